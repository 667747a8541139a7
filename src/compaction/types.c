/*-------------------------------------------------------------------------
 * types.c
 *		Changes to a type that its values in segments would not survive.
 *
 * Segments keep an enum as its label, and a composite as its text.  Before a label is renamed,
 * or an attribute added or dropped, the versions that may have such values go back to the heap.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/extension.h"
#include "compaction/types.h"
#include "segment/remove.h"

static ProcessUtility_hook_type next_utility;

static Oid
type_reshaped_by(const Node *stmt)
{
	if (IsA(stmt, AlterEnumStmt) && ((const AlterEnumStmt *) stmt)->oldVal != NULL)
		return LookupTypeNameOid(NULL, makeTypeNameFromNameList(((const AlterEnumStmt *) stmt)->typeName), true);
	if (IsA(stmt, AlterTableStmt) && ((const AlterTableStmt *) stmt)->objtype == OBJECT_TYPE)
		return get_rel_type_id(RangeVarGetRelid(((const AlterTableStmt *) stmt)->relation, NoLock, true));
	return InvalidOid;
}

static bool
owns_type(Oid type)
{
	HeapTuple tuple = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type));

	return tuple != NULL && has_privs_of_role(GetUserId(), ((Form_pg_type) GETSTRUCT(tuple))->typowner);
}

static void
process_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
				ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination, QueryCompletion *completion)
{
	Oid type = type_reshaped_by(plan->utilityStmt);

	if (OidIsValid(type) && relata_extension() != NULL && !XactReadOnly && !IsInParallelMode() && owns_type(type))
		relata_segments_release_type(type);
	next_utility(plan, text, read_only_tree, context, parameters, environment, destination, completion);
}

void
relata_compacted_types_init(void)
{
	next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
