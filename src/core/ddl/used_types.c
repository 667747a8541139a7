/*-------------------------------------------------------------------------
 * used_types.c
 *		Refuse changes to a type that would alter the stored past of a relata table.
 *
 * Renaming an enum's value, or changing a composite's attributes, changes what
 * every old version reads as, and so what its seal was made from.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/tables.h"
#include "core/ddl/used_types.h"

/* A relata table that stores the type, within however many others; or InvalidOid. */
static Oid
table_using(Oid type)
{
	Oid found = InvalidOid;

	check_stack_depth();
	foreach_ptr(FormData_pg_depend, user, relata_scan_dependents(TypeRelationId, type))
	{
		if (user->classid == TypeRelationId)
			found = table_using(user->objid);
		else if (user->classid == RelationRelationId && user->objsubid > 0 &&
				 relata_table(user->objid) != NULL &&
				 OidIsValid(relata_table(user->objid)->history))
			found = user->objid;
		else if (user->classid == RelationRelationId && user->objsubid > 0 &&
				 OidIsValid(get_rel_type_id(user->objid)))
			found = table_using(get_rel_type_id(user->objid));
		if (OidIsValid(found))
			break;
	}
	return found;
}

static void
refuse_if_used(Oid type, const char *what)
{
	Oid relid = OidIsValid(type) ? table_using(type) : InvalidOid;

	if (OidIsValid(relid))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot %s of type %s, which relata table \"%s\" uses", what,
						format_type_be(type), get_rel_name(relid)),
				 errdetail("Past versions would change."),
				 errhint("Create a new type, and change the column to it with ALTER TABLE.")));
}

/* Refuse to rename a value of an enum that a relata table uses.  Adding one is allowed. */
void
relata_check_enum_change(const AlterEnumStmt *stmt)
{
	if (stmt->oldVal != NULL)
		refuse_if_used(LookupTypeNameOid(NULL, makeTypeNameFromNameList(stmt->typeName), true),
					   "rename a value");
}

/* Refuse to add or drop a column of a relation whose row type is used in a relata table. */
void
relata_check_row_type_change(Oid relid)
{
	refuse_if_used(get_rel_type_id(relid), "add or drop an attribute");
}
