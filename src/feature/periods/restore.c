/*-------------------------------------------------------------------------
 * restore.c
 *		relata.restore(): believe again what was believed at an earlier time.
 *
 * "earlier" has the versions of that time that have been closed since, and "later" those
 * that are believed now and were not then.  A live pair that is one row, or has one key,
 * is an UPDATE, which leaves foreign keys alone.  The rest of "later" is deleted for all of
 * valid time, and the rest of "earlier" inserted under their own row ids.  It is one statement,
 * so that timeline keys and foreign keys are checked only on the outcome.
 *
 * Where a column has no value to go back to, a row keeps the last one that it has had.
 *
 * No writer sets the valid period of a table with a companion.  That goes on saying when each row
 * was in the table, so only live versions count, and the writes are ordinary ones.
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
#include "core/base/mode.h"
#include "core/base/support.h"
#include "core/catalog/columns.h"
#include "core/catalog/excluded.h"
#include "core/catalog/privileges.h"
#include "core/catalog/read_context.h"
#include "core/common/sql_text.h"
#include "core/provenance/settings.h"
#include "core/store/key_object.h"
#include "core/store/returning.h"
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
	const char *target; /* the same, where t is written or locked */
	List *row_ids;		/* pointers to those that it names, if it does */
	List *changed;		/* ChangedColumns */
} Restore;

static char *
all_versions(const Restore *restore)
{
	return psprintf("%s t WHERE relata.all_versions(t.*)", restore->subject.name);
}

/* Can its valid time be written?  If not, what was deleted stays as it is. */
static bool
has_portions(const Restore *restore)
{
	return !restore->subject.has_companion || relata_has_period(&restore->subject);
}

/* A select list: the columns of t, and those of relata's that the statement uses. */
static const char *
whole_version(const Restore *restore)
{
	const char *const *own = restore->subject.own;

	if (!restore->subject.has_companion)
		return "t.*, t._row_id AS _relata_id, t.system_from AS _relata_system_from";
	return psprintf("t.*, %s AS _relata_id, %s AS _relata_system_from, %s AS _relata",
					own[RELATA_ROW_ID], own[RELATA_SYSTEM_FROM],
					restore->changed != NIL ? own[RELATA_TAG] : "NULL");
}

static char *
believed(const Restore *restore)
{
	return psprintf("%s%s", all_versions(restore),
					has_portions(restore) ? "" : " AND relata.is_live(t.*)");
}

static char *
believed_then(const Restore *restore)
{
	return psprintf("%1$s AND %2$s" SQL_LE "%4$s AND %3$s" SQL_GT "%4$s", believed(restore),
					restore->subject.own[RELATA_SYSTEM_FROM],
					restore->subject.own[RELATA_SYSTEM_TO], restore->time);
}

static char *
believed_now(const Restore *restore)
{
	return psprintf("%s AND %s" SQL_EQ "'infinity'", believed(restore),
					restore->subject.own[RELATA_SYSTEM_TO]);
}

static char *
among(const Restore *restore, const char *row_ids)
{
	return psprintf("%s" SQL_EQ "ANY ('%s'::pg_catalog.int8[])",
					restore->subject.own[RELATA_ROW_ID], row_ids != NULL ? row_ids : "{}");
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
	relata_sql_run(psprintf("SELECT FROM %s AND %s" SQL_LE "%s LIMIT 1", all_versions(restore),
							restore->subject.own[RELATA_SYSTEM_FROM], restore->time),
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

/*
 * A condition for the chosen rows as they are now.  A companion's index on row ids serves only a
 * table that is read, so a writer goes by their places, if it may read those.
 */
static const char *
as_target(const Restore *restore)
{
	const Subject *subject = &restore->subject;

	if (!subject->has_companion ||
		!relata_has_table_privileges(subject->relid, GetUserId(), ACL_SELECT))
		return restore->chosen;
	relata_sql_run(psprintf("SELECT coalesce(pg_catalog.array_agg(p ORDER BY p), '{}')"
							" FROM (SELECT t.ctid FROM %s AND %s) r (p)",
							believed_now(restore), restore->chosen),
				   &(SPIExecuteOptions){0});
	return psprintf("t.ctid" SQL_EQ "ANY ('%s'::pg_catalog.tid[]) AND %s", relata_result_text(0, 1),
					restore->chosen);
}

/* Lock the chosen rows, and set restore->target.  A row may move until it is locked. */
static void
lock_rows(Restore *restore)
{
	const char *found = as_target(restore);

	do
	{
		restore->target = found;
		relata_sql_run(psprintf("SELECT FROM %s t WHERE %s FOR NO KEY UPDATE",
								restore->subject.name, restore->target),
					   &(SPIExecuteOptions){.dest = None_Receiver});
		found = as_target(restore);
	} while (strcmp(found, restore->target) != 0);
}

/* The rows that had the key then, or have it now.  Other writers of those wait. */
static void
choose_rows(Restore *restore, Jsonb *key)
{
	const char *condition = relata_key_condition(restore->subject.relid, key);

	relata_key_set_lock(&(RelataKeySet){.all = true}, restore->subject.relid, true);
	relata_sql_run(psprintf("SELECT pg_catalog.array_agg(_relata_id) FROM (SELECT %4$s FROM %1$s "
							"AND %3$s UNION SELECT %4$s FROM %2$s AND %3$s) r (_relata_id)",
							believed_then(restore), believed_now(restore), condition,
							restore->subject.own[RELATA_ROW_ID]),
				   &(SPIExecuteOptions){0});
	restore->chosen = among(restore, relata_result_text(0, 1));
	restore->row_ids =
		parse_row_ids(pstrdup(relata_result_text(0, 1) != NULL ? relata_result_text(0, 1) : "{0}"));
	lock_rows(restore);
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

/*
 * The value to write, given the earlier version o and its row's last version t.  In an update,
 * that is the table itself.
 */
static char *
restored_value(const Restore *restore, const FormData_pg_attribute *attr, bool for_update)
{
	const ChangedColumn *changed = relata_changed_column(restore->changed, attr);
	const char *name = relata_subject_column(attr);
	char *missing;
	char *last;

	if (changed == NULL)
		return psprintf("o.%s", name);

	/* A deleted row's value may be erased.  One not live since the column came never had any. */
	missing = psprintf("relata_internal.is_erased(%s, %d)",
					   for_update ? restore->subject.own[RELATA_TAG] : "t._relata", changed->id);
	if (changed->lost_rows == NULL)
		missing = psprintf("%s OR (t._relata_live_until" SQL_LE
						   "%s AND pg_catalog.num_nulls(t.%s)" SQL_EQ "1)",
						   missing, relata_time_literal(changed->added_at), name);
	last = psprintf("CASE WHEN %s THEN %s ELSE t.%s END", missing, default_of(restore, attr), name);
	if (changed->lost_rows == NULL)
		return last;
	return psprintf("CASE WHEN relata_internal.is_erased(o._relata, %d) OR o._relata_id" SQL_EQ
					"ANY ('{0%s}'::pg_catalog.int8[]) THEN %s ELSE o.%s END",
					changed->id, changed->lost_rows->data, last, name);
}

/*
 * The columns that a statement may set, each after a comma: their names after a prefix, or with
 * none the values to write.  An update leaves those that were added since as they are.
 * No statement sets an excluded one.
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
			relata_column_is_excluded(restore->subject.relid, NameStr(attr->attname)) ||
			(restore->subject.has_companion &&
			 relata_subject_own(&restore->subject, attr) != RELATA_COLUMN_COUNT) ||
			(for_update && (added || attr->attidentity == ATTRIBUTE_IDENTITY_ALWAYS)))
			continue;
		if (prefix != NULL)
			appendStringInfo(list, ", %s%s", prefix, relata_subject_column(attr));
		else
			appendStringInfo(list, ", %s", restored_value(restore, attr, for_update));
	}
	return list->data;
}

/* Joins to o its row's last version t, if the values to write need that. */
static const char *
last_version(const Restore *restore)
{
	if (restore->changed == NIL)
		return "";
	return psprintf(" LEFT JOIN (SELECT DISTINCT ON (%5$s) %1$s, pg_catalog.max(CASE WHEN"
					" relata.is_live(t.*) THEN %7$s ELSE '-infinity' END) OVER (PARTITION BY %5$s)"
					" AS _relata_live_until FROM %2$s AND %7$s" SQL_GT
					"%3$s AND %4$s AND %5$s" SQL_EQ "ANY (SELECT _relata_id FROM paired WHERE "
					"_relata_target IS NULL)"
					" ORDER BY %5$s, %6$s DESC) t ON t._relata_id" SQL_EQ "o._relata_id",
					whole_version(restore), all_versions(restore), restore->time, restore->chosen,
					restore->subject.own[RELATA_ROW_ID], restore->subject.own[RELATA_SYSTEM_FROM],
					restore->subject.own[RELATA_SYSTEM_TO]);
}

/* Adds to "earlier" the row that it is to update, if any. */
static char *
pairing(const Restore *restore)
{
	const Subject *subject = &restore->subject;
	const char *by_key = "false";

	if (subject->key != NULL)
		by_key = relata_subject_same_key(subject, "o", "k");
	if (subject->key != NULL && subject->key->timeline)
		by_key = psprintf("%s AND %s" SQL_EQ "%s", by_key,
						  relata_period_bound_sql(&subject->period, "o", RELATA_VALID_FROM),
						  relata_period_bound_sql(&subject->period, "k", RELATA_VALID_FROM));
	return psprintf("SELECT o.*, coalesce(r._relata_id, k._relata_id) AS _relata_target FROM "
					"earlier o"
					" LEFT JOIN later r ON o." LIVE " AND r." LIVE " AND r._relata_id" SQL_EQ
					"o._relata_id"
					" LEFT JOIN (SELECT * FROM later k WHERE k." LIVE " AND NOT EXISTS (SELECT "
					"FROM earlier x WHERE x." LIVE
					" AND x._relata_id" SQL_EQ "k._relata_id)) k"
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
						 " AND t._relata_id" SQL_EQ "o._relata_target"
						 " WHERE NOT (o.%2$s" SQL_EQ "t.%2$s) LIMIT 1), ",
						 quote_literal_cstr(NameStr(attr->attname)), relata_subject_column(attr));
	}
	return psprintf("coalesce(%sNULL)", tests->data);
}

/* True, once these writes are done.  Each write counts those before it, which orders them. */
#define AFTER(writes) "(SELECT pg_catalog.count(*) FROM (" writes ") w) IS NOT NULL"
#define AFTER_BOTH AFTER("TABLE deleted UNION ALL TABLE updated")

/* The arguments that name the earlier version o as an origin. */
static char *
origin(const Restore *restore)
{
	return psprintf("('" INT64_FORMAT "', o._relata_id, o._relata_system_from)",
					(int64) restore->subject.table_id);
}

/*
 * Do the same for a table with a companion: see given_version.c.  With no period of its own, a row
 * that comes back has a new one, so erasure could not tell it from a copy unless it were a piece.
 */
static char *
give_origin(const Restore *restore, bool updates)
{
	const char *as_it_was = has_portions(restore) ? "o." LIVE : "false";

	return psprintf("relata_internal.give_origin('" INT64_FORMAT "', CASE WHEN %s"
					" THEN relata_internal.derivation%s ELSE relata_internal.piece_derivation%s "
					"END, %s)",
					(int64) restore->subject.table_id, updates ? "true" : as_it_was,
					origin(restore), origin(restore), updates ? "true" : "false");
}

static char *
deletion(const Restore *restore)
{
	return psprintf("DELETE FROM %s t USING (SELECT _relata_id FROM later EXCEPT "
					"SELECT _relata_target FROM paired) g"
					" WHERE %s" SQL_EQ "g._relata_id AND %s RETURNING 1",
					restore->subject.name, restore->subject.own[RELATA_ROW_ID],
					has_portions(restore) ? "relata.portion('-infinity', 'infinity')" :
											restore->target);
}

static char *
update(const Restore *restore)
{
	const Subject *subject = &restore->subject;
	const char *names = column_list(restore, "", true);
	const char *values = column_list(restore, NULL, true);
	const char *assignment;

	if (!subject->has_companion)
		assignment = psprintf("(_relata%s) = ROW(relata_internal.derivation%s%s)", names,
							  origin(restore), values);
	else if (names[0] != '\0')
		assignment = psprintf("(%s) = (SELECT %s WHERE %s)", names + 1, values + 1,
							  give_origin(restore, true));
	else
		return "SELECT 1 WHERE false";
	return psprintf("UPDATE %s t SET %s FROM paired o WHERE %s" SQL_EQ "o._relata_target AND %s"
					" AND pg_catalog.record_image_ne(ROW(true%s), ROW(true%s))"
					" AND " AFTER("TABLE deleted") " RETURNING 1",
					subject->name, assignment, subject->own[RELATA_ROW_ID],
					subject->has_companion ? restore->target : "true", values,
					column_list(restore, "t.", true));
}

/*
 * A row that had been deleted by then comes back as a piece, so that deleting it again leaves it
 * ended and not undone.
 */
static char *
insertion(const Restore *restore)
{
	const char *names = column_list(restore, "", false);
	const char *values = column_list(restore, NULL, false);
	const char *rows = psprintf("paired o%s WHERE o._relata_target IS NULL AND " AFTER_BOTH,
								last_version(restore));

	if (!restore->subject.has_companion)
		return psprintf("INSERT INTO %1$s AS t (_relata%2$s) OVERRIDING SYSTEM VALUE"
						" SELECT CASE WHEN o." LIVE " THEN relata_internal.derivation%3$s"
						" ELSE relata_internal.piece_derivation%3$s END%4$s FROM %5$s"
						" RETURNING t._row_id AS _relata_id,"
						" relata_internal.is_piece(t._relata) AS ended",
						restore->subject.name, names, origin(restore), values, rows);
	return psprintf("INSERT INTO %1$s AS t %2$s OVERRIDING SYSTEM VALUE"
					" SELECT %3$s FROM (SELECT %4$s%5$s FROM %6$s) o (_relata%7$s)"
					" RETURNING %8$s AS ended",
					restore->subject.name, names[0] != '\0' ? psprintf("(%s)", names + 1) : "",
					names[0] != '\0' ? names + 1 : "", give_origin(restore, false), values, rows,
					names,
					has_portions(restore) ? "relata.row_id(t.*) AS _relata_id, "
											"relata_internal.is_piece(relata_internal.tag(t.*))" :
											"0 AS _relata_id, false");
}

static char *
writes(const Restore *restore)
{
	const Subject *subject = &restore->subject;
	const char *versions =
		psprintf("SELECT %s, relata.is_live(t.*) AS " LIVE, whole_version(restore));

	return psprintf("WITH earlier AS MATERIALIZED (%1$s FROM %2$s AND %7$s" SQL_LT
					"'infinity' AND %4$s),"
					" later AS MATERIALIZED (%1$s FROM %3$s AND %8$s" SQL_GT "%5$s AND %4$s),"
					" paired AS MATERIALIZED (%6$s),"
					" deleted AS (%9$s), updated AS (%10$s), inserted AS (%11$s)"
					" SELECT pg_catalog.count(*), (SELECT pg_catalog.count(*) FROM updated), "
					"(SELECT pg_catalog.count(*) FROM deleted),"
					"  pg_catalog.array_agg(_relata_id) FILTER (WHERE ended), %12$s FROM inserted",
					versions, believed_then(restore), believed_now(restore), restore->chosen,
					restore->time, pairing(restore), subject->own[RELATA_SYSTEM_TO],
					subject->own[RELATA_SYSTEM_FROM], deletion(restore), update(restore),
					insertion(restore), changed_identity(restore));
}

static void
write_differences(const Restore *restore, Datum *counts)
{
	RelataReturning returning = relata_returning_begin(restore->subject.table_id);
	const char *ended;

	RELATA_WITH(relata_id_giver, &returning.giver,
				relata_sql_run(writes(restore), &(SPIExecuteOptions){0}));
	relata_returning_end(&returning);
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
		relata_sql_run(psprintf("DELETE FROM %s t WHERE %s", restore->subject.name,
								among(restore, ended)),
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
	Restore restore = {.chosen = "true", .target = "true"};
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
	relata_returning_lock(restore.subject.relid);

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
