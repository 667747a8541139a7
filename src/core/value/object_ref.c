/*-------------------------------------------------------------------------
 * object_ref.c
 *		Values that stand for objects of the database: regclass and its kin, and aclitem.
 *
 * Such a value is an OID, and a dump has its name, or its number if the object is gone.  Past
 * versions can name what a restore does not find: a temporary table, an index that comes later,
 * a role of the old cluster, one of several functions.  Such a name is given an OID that
 * follows from it, so that all its mentions still agree.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/value/attempt.h"
#include "core/value/object_ref.h"
#include "core/value/type_parts.h"

/* A database that has just been restored has no OID with this bit. */
#define FAR_OID 0x80000000

/* Is a value of this very type the OID of an object, or for aclitem of two? */
bool
relata_type_names_objects(Oid type)
{
	switch (type)
	{
		case ACLITEMOID:
		case REGCLASSOID:
		case REGCOLLATIONOID:
		case REGCONFIGOID:
		case REGDICTIONARYOID:
		case REGNAMESPACEOID:
		case REGOPERATOROID:
		case REGOPEROID:
		case REGPROCEDUREOID:
		case REGPROCOID:
		case REGROLEOID:
		case REGTYPEOID:
			return true;
		default:
			return false;
	}
}

/* The object's present name, as the type prints it under the present settings. */
char *
relata_object_name(RelataObjectRef ref)
{
	AclItem item = {.ai_grantee = ACL_ID_PUBLIC, .ai_grantor = ref.object};

	if (ref.type != ACLITEMOID)
		return relata_value_output(ObjectIdGetDatum(ref.object), ref.type);
	return pstrdup(relata_value_output(PointerGetDatum(&item), ACLITEMOID) + strlen("=/"));
}

/* The text of a value of a type that names objects, with the names that "name" gives them. */
char *
relata_object_value_print(Datum value, Oid type, RelataObjectNamer name, void *argument)
{
	AclItem item;
	const char *grantee = "";
	char *privileges;

	Assert(relata_type_names_objects(type));
	if (type != ACLITEMOID)
		return name((RelataObjectRef){type, DatumGetObjectId(value)}, argument);
	item = *DatumGetAclItemP(value);
	if (item.ai_grantee != ACL_ID_PUBLIC)
		grantee = name((RelataObjectRef){type, item.ai_grantee}, argument);
	item.ai_grantee = ACL_ID_PUBLIC;
	privileges = relata_value_output(PointerGetDatum(&item), ACLITEMOID);
	return psprintf("%s%.*s/%s", grantee, (int) strcspn(privileges, "/"), privileges,
					name((RelataObjectRef){type, item.ai_grantor}, argument));
}

/* A parallel restore makes indexes while it loads rows, and all rows must get one answer. */
static bool
is_taken(RelataObjectRef ref, const char *number)
{
	char kind = ref.type == REGCLASSOID ? get_rel_relkind(ref.object) : '\0';

	return OidIsValid(ref.object) && kind != RELKIND_INDEX && kind != RELKIND_PARTITIONED_INDEX &&
		   strcmp(relata_object_name(ref), number) != 0;
}

/* A dump may quote every identifier. */
static Oid
stand_in_for(const char *name)
{
	uint32 hash = 0;

	for (const char *at = name; *at != '\0'; at++)
		if (*at != '"')
			hash = hash_bytes_uint32(hash + (unsigned char) *at);
	return hash | FAR_OID;
}

/*
 * Find the object that a dump means by a name.  If there is none, this returns false and gives
 * an OID of no object.  A number was no object when it was dumped, and does not become one.
 */
bool
relata_object_find(const char *name, Oid type, Oid *object)
{
	const char *text = type == ACLITEMOID ? psprintf("=/%s", name) : name;
	bool is_number = *name != '\0' && strspn(name, "0123456789") == strlen(name);
	Datum value;

	/* An aclitem does not quote a role's name that is all digits. */
	if ((!is_number || type == ACLITEMOID) && relata_attempt_input(text, type, -1, &value))
	{
		*object =
			type == ACLITEMOID ? DatumGetAclItemP(value)->ai_grantor : DatumGetObjectId(value);
		return true;
	}
	*object = is_number ? atooid(name) : stand_in_for(name);
	if (is_number && is_taken((RelataObjectRef){type, *object}, name))
		*object ^= FAR_OID;
	return is_number;
}

/* Take what precedes a character that is not within quotes. */
static char *
take_until(const char **text, char end)
{
	const char *start = *text;
	const char *at = start;

	for (bool quoted = false; *at != '\0' && (quoted || *at != end); at++)
		quoted ^= *at == '"';
	*text = *at != '\0' ? at + 1 : at;
	return pnstrdup(start, at - start);
}

/* Read what relata_object_value_print() gave.  False if an object has a stand-in. */
bool
relata_object_value_read(const char *text, Oid type, Datum *value)
{
	const char *grantee;
	const char *privileges;
	AclItem *item;
	Oid object;
	bool found;

	if (type != ACLITEMOID)
	{
		found = relata_object_find(text, type, &object);
		*value = ObjectIdGetDatum(object);
		return found;
	}
	grantee = take_until(&text, '=');
	privileges = psprintf("=%s/", take_until(&text, '/'));
	privileges = psprintf("%s%s", privileges,
						  relata_object_name((RelataObjectRef){type, BOOTSTRAP_SUPERUSERID}));
	*value = DirectFunctionCall1(aclitemin, CStringGetDatum(privileges));
	item = DatumGetAclItemP(*value);
	found = relata_object_find(text, type, &item->ai_grantor);
	return (*grantee == '\0' || relata_object_find(grantee, type, &item->ai_grantee)) && found;
}
