/*-------------------------------------------------------------------------
 * support.c
 *		Short forms of calls to the server that are always made alike.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/base/support.h"

/* A copy of some bytes, in the current memory context. */
void *
relata_copy_bytes(const void *bytes, Size size)
{
	return memcpy(palloc(size), bytes, size);
}

/* A hash table in a memory context, whose keys are compared as bytes. */
HTAB *
relata_hash_create(const char *name, Size key_size, Size entry_size, MemoryContext context)
{
	HASHCTL control = {.keysize = key_size, .entrysize = entry_size, .hcxt = context};

	return hash_create(name, 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/*
 * Change a setting that any user may change.  GUC_ACTION_SAVE lasts until the caller leaves its
 * NewGUCNestLevel(), and GUC_ACTION_LOCAL until the transaction ends.
 */
void
relata_set_config(const char *name, const char *value, GucAction action)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, action, true, 0, false);
}

/* A string of the database's encoding in UTF-8.  This may be the string itself. */
char *
relata_to_utf8(const char *string)
{
	return pg_server_to_any(string, (int) strlen(string), PG_UTF8);
}

/* The owner of a relation, or InvalidOid if there is no such relation. */
Oid
relata_relation_owner(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relowner, ObjectIdGetDatum(relid));
}

/* The btree operator family of timestamptz, which also compares it with timestamp and date. */
Oid
relata_time_family(void)
{
	return get_opclass_family(TIMESTAMPTZ_BTREE_OPS_OID);
}

/* The operator of a btree strategy for two timestamptz values. */
Oid
relata_time_operator(StrategyNumber strategy)
{
	return get_opfamily_member(relata_time_family(), TIMESTAMPTZOID, TIMESTAMPTZOID,
							   (int16) strategy);
}
