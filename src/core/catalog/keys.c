/*-------------------------------------------------------------------------
 * keys.c
 *		The primary key and unique constraints of a relata table.
 *
 * They are read from the catalogs without opening the table, so that a write to
 * a partition takes no lock on its root.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/base/scan.h"
#include "core/catalog/keys.h"

static RelataKey *
describe_key(Form_pg_constraint constraint, Form_pg_index index, const char *start)
{
	RelataKey *key = palloc0_object(RelataKey);

	key->name = constraint->conname;
	key->primary = constraint->contype == CONSTRAINT_PRIMARY;
	key->deferred = constraint->condeferred;
	key->nulls_equal = index->indnullsnotdistinct;
	for (int i = 0; i < index->indnkeyatts; i++)
	{
		char *name = get_attname(index->indrelid, index->indkey.values[i], false);

		if (start != NULL && strcmp(name, start) == 0)
			key->timeline = true;
		else
			namestrcpy(&key->columns[key->ncolumns++], name);
	}
	return key;
}

/* A list of RelataKey, with the primary key first.  "start" names the period's, or is NULL. */
List *
relata_keys_read(Oid relid, const char *start)
{
	List *keys = NIL;

	foreach_catalog_tuple(scan, ConstraintRelationId, ConstraintRelidTypidNameIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_constraint_conrelid, relid)))
	{
		Form_pg_constraint constraint = scan->form;
		HeapTuple index;

		if (constraint->contype != CONSTRAINT_PRIMARY && constraint->contype != CONSTRAINT_UNIQUE)
			continue;
		index = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(constraint->conindid));

		/* WITHOUT OVERLAPS makes an exclusion constraint under a key's name. */
		if (index != NULL && !((Form_pg_index) GETSTRUCT(index))->indisexclusion)
		{
			RelataKey *key = describe_key(constraint, (Form_pg_index) GETSTRUCT(index), start);

			keys = key->primary ? lcons(key, keys) : lappend(keys, key);
		}
	}
	return keys;
}

/* Is the column with this name part of the key? */
bool
relata_key_has_column(const RelataKey *key, const char *name)
{
	for (int i = 0; i < key->ncolumns; i++)
		if (strcmp(NameStr(key->columns[i]), name) == 0)
			return true;
	return false;
}
