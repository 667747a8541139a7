/*-------------------------------------------------------------------------
 * rewritten.c
 *		Refuse a snapshot that a rewrite has left with nothing to see.
 *
 * A snapshot from before a rewriting ALTER sees no rows.  That is so for any
 * table, but here it would change the past.  VACUUM FULL and CLUSTER rewrite
 * too, but keep what old snapshots need; so an ALTER marks the history's label.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_seclabel.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "catalog/label.h"
#include "catalog/rewritten.h"

/* A copy of the first row of a catalog whose first column is this OID; or NULL. */
static HeapTuple
catalog_row(Oid catalog, Oid index, Oid object, Snapshot snapshot)
{
	Relation rel = table_open(catalog, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
	scan = systable_beginscan(rel, index, true, snapshot, 1, &key);
	tuple = heap_copytuple(systable_getnext(scan));
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return tuple;
}

static bool
has_new_file(Oid relid, Snapshot snapshot)
{
	Relation rel = table_open(relid, AccessShareLock);
	HeapTuple tuple = catalog_row(RelationRelationId, ClassOidIndexId, relid, snapshot);
	Form_pg_class then = tuple != NULL ? (Form_pg_class) GETSTRUCT(tuple) : rel->rd_rel;
	bool is_new = then->relfilenode != rel->rd_rel->relfilenode && then->relam == rel->rd_rel->relam;

	table_close(rel, NoLock);
	return is_new;
}

static bool
has_new_label(Oid history, Snapshot snapshot)
{
	HeapTuple then = catalog_row(SecLabelRelationId, SecLabelObjectIndexId, history, snapshot);
	HeapTuple now = catalog_row(SecLabelRelationId, SecLabelObjectIndexId, history, NULL);

	return then != NULL && now != NULL && !ItemPointerEquals(&then->t_self, &now->t_self);
}

/* For an ALTER that has rewritten a table or its history. */
void
relata_note_rewritten(Oid history)
{
	relata_label_set_flag(RelationRelationId, history, "rewritten", true);
}

/* "relid" holds live rows, or is the history itself. */
void
relata_check_not_rewritten(Oid relid, Oid history, Snapshot snapshot)
{
	if ((has_new_file(relid, snapshot) || has_new_file(history, snapshot)) && has_new_label(history, snapshot))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not read the past of table \"%s\", which was rewritten after this transaction began",
						get_rel_name(relid)),
				 errhint("The transaction might succeed if retried.")));
}
