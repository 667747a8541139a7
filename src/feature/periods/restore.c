/*-------------------------------------------------------------------------
 * restore.c
 *		relata.restore(): believe again what was believed at an earlier time.
 *
 * "earlier" has the versions of that time that have been closed since, and "later" those
 * that are believed now and were not then.  A live pair that is one row, or has one key,
 * is an UPDATE, which leaves foreign keys alone.  The rest of "later" is deleted for all of
 * valid time, and the rest of "earlier" inserted.  It is one statement, so that timeline
 * keys and foreign keys are checked only on the outcome.
 *
 * Where a column has no value to go back to, a row keeps the last one that it has had.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/columns.h"
#include "core/catalog/privileges.h"
#include "core/catalog/read_context.h"
#include "core/common/sql_text.h"
#include "core/provenance/settings.h"
#include "core/store/key_object.h"
#include "core/table/revision.h"
#include "feature/periods/changed_columns.h"
#include "feature/periods/subject.h"
#include "feature/portion/key_lock.h"

#define LIVE RELATA_WAS_LIVE_NAME
#define WRITES (ACL_INSERT | ACL_UPDATE | ACL_DELETE)

typedef struct Restore
{
	Subject subject;
	const char *time;
	const char *chosen; /* a condition on t */
	List *row_ids;		/* pointers to those that it names, if it does */
	List *changed;		/* ChangedColumns */
} Restore;

static char *
all_versions(const Restore *restore)
{
	return psprintf("%s t WHERE relata.all_versions(t.*)", restore->subject.name);
}

static char *
believed_then(const Restore *restore)
{
	return psprintf("%1$s AND t.system_from" SQL_LE "%2$s AND t.system_to" SQL_GT "%2$s",
					all_versions(restore), restore->time);
}

static char *
believed_now(const Restore *restore)
{
	return psprintf("%s AND t.system_to" SQL_EQ "'infinity'", all_versions(restore));
}

static char *
among(const char *row_ids)
{
	return psprintf("t._row_id" SQL_EQ "ANY ('%s'::pg_catalog.int8[])",
					row_ids != NULL ? row_ids : "{}");
}

/* All would be deleted, as if it had been known to be empty.  An import may reach further back. */
static void
require_known(const Restore *restore, const RelataRevision *first, TimestampTz time)
{
	/* Unlike all_versions(), this predicate refuses a time that has not been kept. */
	relata_sql_run(psprintf("SELECT FROM %s t WHERE relata.as_of_system(t.*, %s) LIMIT 1",
							restore->subject.name, restore->time),
				   &(SPIExecuteOptions){0});
	if (time >= first->stamp)
		return;
	relata_sql_run(psprintf("SELECT FROM %s t WHERE relata.all_versions(t.*) AND "
							"t.system_from" SQL_LE "%s LIMIT 1",
							restore->subject.name, restore->time),
				   &(SPIExecuteOptions){0});
	if (SPI_processed == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot restore table \"%s\" to a time before its history began",
						get_rel_name(restore->subject.relid)),
				 errhint("To empty the table, use DELETE.")));
}

/* A key that has a column which was added since says nothing about the rows of that time. */
static void
give_up_new_key(Restore *restore)
{
	foreach_ptr(const FormData_pg_attribute, column, restore->subject.columns)
	{
		const ChangedColumn *changed = relata_changed_column(restore->changed, column);

		if (changed != NULL && changed->lost_rows == NULL &&
			relata_subject_in_key(&restore->subject, column))
			restore->subject.key = NULL;
	}
}

/* From the text of an array that is not empty. */
static List *
parse_row_ids(char *array)
{
	List *ids = NIL;

	while (*array != '}')
	{
		int64 *id = palloc(sizeof(int64));

		*id = strtoi64(array + 1, &array, 10);
		ids = lappend(ids, id);
	}
	return ids;
}

/* The rows that had the key then, or have it now.  Other writers of those wait. */
static void
choose_rows(Restore *restore, Jsonb *key)
{
	const char *condition = relata_key_condition(restore->subject.relid, key);

	relata_key_set_lock(&(RelataKeySet){.all = true}, restore->subject.relid, true);
	relata_sql_run(psprintf("SELECT pg_catalog.array_agg(_row_id) FROM (SELECT t._row_id FROM %1$s "
							"AND %3$s UNION SELECT t._row_id FROM %2$s AND %3$s) r",
							believed_then(restore), believed_now(restore), condition),
				   &(SPIExecuteOptions){0});
	restore->chosen = among(relata_result_text(0, 1));
	restore->row_ids =
		parse_row_ids(pstrdup(relata_result_text(0, 1) != NULL ? relata_result_text(0, 1) : "{0}"));
	relata_sql_run(psprintf("SELECT FROM %s t WHERE %s FOR NO KEY UPDATE", restore->subject.name,
							restore->chosen),
				   &(SPIExecuteOptions){.dest = None_Receiver});
}

/* What a new row gets in a column that an INSERT leaves out. */
static char *
default_of(const Restore *restore, const FormData_pg_attribute *attr)
{
	Relation rel = table_open(restore->subject.relid, NoLock);
	Node *expression = build_column_default(rel, attr->attnum);

	table_close(rel, NoLock);
	return expression != NULL ? deparse_expression(expression, NIL, false, true) : "NULL";
}

/* The value to write, given the earlier version o and its row's last version t. */
static char *
restored_value(const Restore *restore, const FormData_pg_attribute *attr)
{
	const ChangedColumn *changed = relata_changed_column(restore->changed, attr);
	const char *name = relata_subject_column(attr);
	char *last;

	if (changed == NULL)
		return psprintf("o.%s", name);

	/* A deleted row's value may be erased.  One deleted before the column came never had any. */
	last = psprintf("CASE WHEN relata_internal.is_erased(t._relata, %1$d) OR (t.system_from" SQL_LT
					"%2$s AND pg_catalog.num_nulls(t.%3$s)" SQL_EQ "1)"
					" THEN %4$s ELSE t.%3$s END",
					changed->id, relata_time_literal(changed->added_at), name,
					default_of(restore, attr));
	if (changed->lost_rows == NULL)
		return last;
	return psprintf("CASE WHEN relata_internal.is_erased(o._relata, %d) OR o._row_id" SQL_EQ
					"ANY ('{0%s}'::pg_catalog.int8[]) THEN %s ELSE o.%s END",
					changed->id, changed->lost_rows->data, last, name);
}

/*
 * The columns that a statement may set, each after a comma: their names after a prefix, or with
 * none the values to write.  An update leaves those that were added since as they are.
 */
static char *
column_list(const Restore *restore, const char *prefix, bool for_update)
{
	StringInfo list = makeStringInfo();
	ListCell *cell;

	foreach(cell, restore->subject.columns)
	{
		Form_pg_attribute attr = lfirst(cell);
		const ChangedColumn *changed = relata_changed_column(restore->changed, attr);
		bool added = changed != NULL && changed->lost_rows == NULL;

		if (attr->attgenerated ||
			(for_update && (added || attr->attidentity == ATTRIBUTE_IDENTITY_ALWAYS)))
			continue;
		if (prefix != NULL)
			appendStringInfo(list, ", %s%s", prefix, relata_subject_column(attr));
		else
			appendStringInfo(list, ", %s", restored_value(restore, attr));
	}
	return list->data;
}

/* Joins to o its row's last version t, if the values to write need that. */
static const char *
last_version(const Restore *restore)
{
	if (restore->changed == NIL)
		return "";
	return psprintf(" LEFT JOIN (SELECT DISTINCT ON (t._row_id) t.* FROM %s AND t.system_to" SQL_GT
					"%s AND %s"
					" AND t._row_id" SQL_EQ
					"ANY (SELECT _row_id FROM paired WHERE _relata_target IS NULL)"
					" ORDER BY t._row_id, t.system_from DESC) t ON t._row_id" SQL_EQ "o._row_id",
					all_versions(restore), restore->time, restore->chosen);
}

/* Adds to "earlier" the row that it is to update, if any. */
static char *
pairing(const Restore *restore)
{
	const Subject *subject = &restore->subject;
	const char *by_key = "false";

	if (subject->key != NULL)
		by_key = psprintf("%s%s", relata_subject_same_key(subject, "o", "k"),
						  subject->key->timeline ? " AND o.valid_from" SQL_EQ "k.valid_from" : "");
	return psprintf("SELECT o.*, coalesce(r._row_id, k._row_id) AS _relata_target FROM earlier o"
					" LEFT JOIN later r ON o." LIVE " AND r." LIVE " AND r._row_id" SQL_EQ
					"o._row_id"
					" LEFT JOIN (SELECT * FROM later k WHERE k." LIVE
					" AND NOT EXISTS (SELECT FROM earlier x WHERE x." LIVE " AND x._row_id" SQL_EQ
					"k._row_id)) k"
					" ON o." LIVE " AND %s",
					by_key);
}

/*
 * An expression that names an identity column in which a row to be updated differs from its
 * earlier version, or is NULL.  No UPDATE can set one that is GENERATED ALWAYS.
 */
static char *
changed_identity(const Restore *restore)
{
	StringInfo tests = makeStringInfo();
	ListCell *cell;

	foreach(cell, restore->subject.columns)
	{
		Form_pg_attribute attr = lfirst(cell);
		const ChangedColumn *changed = relata_changed_column(restore->changed, attr);

		if (attr->attidentity != ATTRIBUTE_IDENTITY_ALWAYS ||
			(changed != NULL && changed->lost_rows == NULL))
			continue;
		appendStringInfo(tests,
						 "(SELECT %1$s FROM paired o JOIN later t ON t." LIVE
						 " AND t._row_id" SQL_EQ "o._relata_target"
						 " WHERE NOT (o.%2$s" SQL_EQ "t.%2$s) LIMIT 1), ",
						 quote_literal_cstr(NameStr(attr->attname)), relata_subject_column(attr));
	}
	return psprintf("coalesce(%sNULL)", tests->data);
}

/*
 * Each write counts the one before, which orders them.  A row that had been deleted by then
 * comes back as a piece, so that deleting it again leaves it ended and not undone.
 */
static char *
writes(const Restore *restore)
{
	const char *origin = psprintf("('" INT64_FORMAT "', o._row_id, o.system_from)",
								  (int64) restore->subject.table_id);
	const char *versions = "SELECT t.*, relata.is_live(t.*) AS " LIVE;

	return psprintf("WITH earlier AS MATERIALIZED (%1$s FROM %2$s AND t.system_to" SQL_LT
					"'infinity' AND %4$s),"
					" later AS MATERIALIZED (%1$s FROM %3$s AND t.system_from" SQL_GT
					"%5$s AND %4$s), paired AS MATERIALIZED (%6$s),"
					" deleted AS (DELETE FROM %7$s t USING (SELECT _row_id FROM later EXCEPT "
					"SELECT _relata_target FROM paired) g"
					"  WHERE t._row_id" SQL_EQ
					"g._row_id AND relata.portion('-infinity', 'infinity') RETURNING 1),"
					" updated AS (UPDATE %7$s t SET (_relata%9$s) = "
					"ROW(relata_internal.derivation%8$s%10$s) FROM paired o"
					"  WHERE t._row_id" SQL_EQ
					"o._relata_target AND pg_catalog.record_image_ne(ROW(true%10$s), "
					"ROW(true%11$s))"
					"  AND (SELECT pg_catalog.count(*) FROM deleted) IS NOT NULL RETURNING 1),"
					" inserted AS (INSERT INTO %7$s AS t (_relata%12$s) OVERRIDING SYSTEM VALUE"
					"  SELECT CASE WHEN o." LIVE
					" THEN relata_internal.derivation%8$s"
					" ELSE relata_internal.piece_derivation%8$s END%13$s FROM "
					"paired o%14$s"
					"  WHERE o._relata_target IS NULL AND (SELECT pg_catalog.count(*) FROM (TABLE "
					"deleted UNION ALL TABLE updated) w) IS NOT NULL"
					"  RETURNING t._row_id, relata_internal.is_piece(t._relata) AS ended)"
					" SELECT pg_catalog.count(*), (SELECT pg_catalog.count(*) FROM updated), "
					"(SELECT pg_catalog.count(*) FROM deleted),"
					"  pg_catalog.array_agg(_row_id) FILTER (WHERE ended), %15$s FROM inserted",
					versions, believed_then(restore), believed_now(restore), restore->chosen,
					restore->time, pairing(restore), restore->subject.name, origin,
					column_list(restore, "", true), column_list(restore, NULL, true),
					column_list(restore, "t.", true), column_list(restore, "", false),
					column_list(restore, NULL, false), last_version(restore),
					changed_identity(restore));
}

static void
write_differences(const Restore *restore, Datum *counts)
{
	const char *ended;

	relata_sql_run(writes(restore), &(SPIExecuteOptions){0});
	if (relata_result_text(0, 5) != NULL)
		ereport(ERROR, (errcode(ERRCODE_GENERATED_ALWAYS),
						errmsg("cannot restore the earlier value of column \"%s\"",
							   relata_result_text(0, 5)),
						errdetail("It is an identity column that is GENERATED ALWAYS."),
						errhint("Set it to GENERATED BY DEFAULT for the time of the restore.")));
	for (int i = 0; i < 3; i++)
		counts[i] = relata_result(0, i + 1);
	ended = relata_result_text(0, 4);
	if (ended != NULL)
		relata_sql_run(psprintf("DELETE FROM %s t WHERE %s", restore->subject.name, among(ended)),
					   &(SPIExecuteOptions){0});
}

PG_FUNCTION_INFO_V1(relata_restore);
/*
 * SQL function relata.restore(): bring back what a key, or a whole table, held
 * at an earlier system time.
 */
Datum
relata_restore(PG_FUNCTION_ARGS)
{
	Restore restore = {.chosen = "true"};
	Datum counts[3];
	bool nulls[3] = {0};
	TupleDesc desc;
	List *revisions;
	int method_level;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(2))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				 errmsg("table and system_time must not be NULL")));

	/* Before the locks, which would hold up others. */
	if (!relata_has_table_privileges(PG_GETARG_OID(0), GetUserId(), WRITES))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(PG_GETARG_OID(0)));
	restore.subject = relata_subject(PG_GETARG_OID(0),
									 PG_ARGISNULL(1) ? ShareRowExclusiveLock : RowExclusiveLock);
	restore.time = relata_time_literal(PG_GETARG_TIMESTAMPTZ(2));
	relata_read_context_require_present(restore.subject.relid);

	method_level = NewGUCNestLevel();
	if (relata_settings.method[0] == '\0')
		relata_set_config("relata.method", "restore", GUC_ACTION_SAVE);
	SPI_connect();
	revisions = relata_revisions_with_pending(restore.subject.table_id, restore.subject.relid,
											  SnapshotSelf);
	require_known(&restore, linitial(revisions), PG_GETARG_TIMESTAMPTZ(2));
	if (!PG_ARGISNULL(1))
		choose_rows(&restore, PG_GETARG_JSONB_P(1));
	restore.changed = relata_changed_columns(&restore.subject, PG_GETARG_TIMESTAMPTZ(2),
											 restore.row_ids);
	give_up_new_key(&restore);
	write_differences(&restore, counts);
	SPI_finish();
	AtEOXact_GUC(true, method_level);
	get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), counts, nulls)));
}
