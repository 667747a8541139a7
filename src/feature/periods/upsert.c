/*-------------------------------------------------------------------------
 * upsert.c
 *		relata.upsert(): make a table agree with a set of keys, periods and values.
 *
 * One sort lays the source's periods beside the table's, and cuts each key's timeline
 * wherever either has a boundary.  A stretch that both cover is a portion to update,
 * if the values differ.  One that only the source covers is inserted, and one that only
 * the table covers may be deleted.  These are ordinary statements of the caller's.
 *
 * Under an ordinary key there is one live row to update, and what it said of earlier
 * times is kept as a deleted row.  All times here are in period time: see own_period.c.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/support.h"
#include "core/base/try.h"
#include "core/catalog/clock_literals.h"
#include "core/catalog/excluded.h"
#include "core/catalog/tables.h"
#include "core/common/sql_text.h"
#include "core/table/period.h"
#include "feature/portion/key_lock.h"
#include "feature/portion/pieces.h"

/* A row that a policy hides is in the way every time. */
#define MAX_TRIES 5

#define FOR_EVER "'infinity'::pg_catalog.timestamptz"

/* Some columns' values in the table's row "t" and in the source's "g", each after a comma. */
typedef struct ValueLists
{
	StringInfoData old;
	StringInfoData new;
	StringInfoData assignments;
} ValueLists;

/*
 * Lists for our statements, in which each item follows a comma or AND.  The key's
 * columns are called k1, k2 and so on, and the other columns c1, c2.
 */
typedef struct Upsert
{
	Oid target;
	const char *name;
	RelataTable table;
	const RelataKey *key;
	bool deletes;
	TimestampTz now;
	TimestampTz start; /* of rows that give none */
	bool start_given;
	const char *from; /* the period of the table's row "t" */
	const char *to;
	const char *believed; /* is that row live, or what a DELETE left? */
	bool may_be_null[2];  /* by end: may its column be NULL? */
	int64 inserted;
	int64 updated;
	int64 deleted;
	const char *source;		 /* a query for: since, until, undated, keys, values */
	StringInfoData casts;	 /* those keys and values, from the source's columns */
	StringInfoData columns;	 /* their names in the table */
	StringInfoData keys;	 /* k1 */
	StringInfoData own_keys; /* t.sku AS k1 */
	StringInfoData same_key; /* t.sku = g.k1 */
	StringInfoData no_key;	 /* t.sku IS NULL, each after OR */
	int nvalues;
	StringInfoData values;	  /* c1 */
	StringInfoData no_values; /* NULL */
	StringInfoData spread;	  /* c1, from the row that begins the source's period */
	ValueLists kept;		  /* the columns that history keeps */
	ValueLists excluded;	  /* and the others */
} Upsert;

/* The key with this name, or else the first timeline key, or else the primary key. */
static const RelataKey *
choose_key(Oid relid, const char *name)
{
	const RelataKey *primary = NULL;

	relata_require_stated_periods(relata_table(relid), "upsert into");
	foreach_ptr(RelataKey, key, relata_table_keys(relata_table(relid)))
	{
		if (name != NULL ? strcmp(name, NameStr(key->name)) == 0 : key->timeline)
			return relata_copy(*key);
		if (name == NULL && key->primary)
			primary = relata_copy(*key);
	}
	if (primary != NULL)
		return primary;
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
			 name == NULL ?
				 errmsg("table \"%s\" has no primary or timeline key", get_rel_name(relid)) :
				 errmsg("table \"%s\" has no key \"%s\"", get_rel_name(relid), name),
			 errhint("Name a primary key or unique constraint with key =>.")));
}

/* The end changes as rows are cut, so it cannot say which rows belong together. */
static void
refuse_end_in_key(const RelataTable *table, const RelataKey *key)
{
	const char *end = relata_has_period(table) ? NameStr(table->period.columns[RELATA_VALID_TO]) :
												 relata_columns[RELATA_VALID_TO].name;

	if (relata_key_has_column(key, end))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				 errmsg("cannot upsert by key \"%s\", which has the end of the period",
						NameStr(key->name)),
				 errhint("Add a unique constraint without \"%s\", and name it with key =>.", end)));
}

/*
 * A cast would cut a string short where an assignment refuses it.  Other values are rounded alike
 * by both.
 */
static Oid
add_source_column(Upsert *upsert, const FormData_pg_attribute *attr, const char *alias)
{
	const char *name = quote_identifier(NameStr(attr->attname));
	int32 typmod = attr->atttypmod;
	Oid type = getBaseTypeAndTypmod(attr->atttypid, &typmod);
	bool rounds = TypeCategory(type) == TYPCATEGORY_NUMERIC ||
				  TypeCategory(type) == TYPCATEGORY_DATETIME ||
				  TypeCategory(type) == TYPCATEGORY_TIMESPAN;

	appendStringInfo(&upsert->casts, ", %s AS %s",
					 relata_sql_cast(psprintf("t.%s", name), type, rounds ? typmod : -1,
									 attr->attcollation),
					 alias);
	appendStringInfo(&upsert->columns, ", %s", name);
	return type;
}

static void
add_key_column(Upsert *upsert, const FormData_pg_attribute *attr, int number)
{
	const char *own = psprintf("t.%s", quote_identifier(NameStr(attr->attname)));
	Oid type = add_source_column(upsert, attr, psprintf("k%d", number));

	appendStringInfo(&upsert->keys, ", k%d", number);
	appendStringInfo(&upsert->own_keys, ", %s AS k%d", relata_sql_cast(own, type, -1, InvalidOid),
					 number);
	appendStringInfo(&upsert->same_key, " AND %s",
					 relata_sql_same_key(upsert->key, attr, psprintf("g.k%d", number), type));
	if (!upsert->key->nulls_equal && !attr->attnotnull)
		appendStringInfo(&upsert->no_key, " OR %s IS NULL", own);
}

static void
add_value_column(Upsert *upsert, const FormData_pg_attribute *attr)
{
	const char *name = quote_identifier(NameStr(attr->attname));
	const char *alias = psprintf("c%d", ++upsert->nvalues);
	int32 typmod = attr->atttypmod;
	Oid type = getBaseTypeAndTypmod(attr->atttypid, &typmod);
	ValueLists *lists = relata_column_is_excluded(upsert->target, NameStr(attr->attname)) ?
							&upsert->excluded :
							&upsert->kept;

	add_source_column(upsert, attr, alias);
	appendStringInfo(&upsert->values, ", %s", alias);
	appendStringInfoString(&upsert->no_values, ", NULL");
	appendStringInfo(&upsert->spread, ", pg_catalog.first_value(%1$s) OVER period AS %1$s", alias);
	appendStringInfo(&lists->assignments, ", %s = g.%s", name, alias);
	appendStringInfo(&lists->old, ", %s",
					 relata_sql_cast(psprintf("t.%s", name), type, -1, InvalidOid));
	appendStringInfo(&lists->new, ", %s",
					 relata_sql_cast(psprintf("g.%s", alias), type, typmod, InvalidOid));
}

static const FormData_pg_attribute *
column_of(Relation rel, const char *name)
{
	AttrNumber attnum = relata_column_in(RelationGetDescr(rel), name);

	if (attnum == InvalidAttrNumber)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN),
				 errmsg("column \"%s\" of relation \"%s\" does not exist", name,
						RelationGetRelationName(rel)),
				 errhint("The source must have the columns of the key, and none that the table "
						 "lacks. A view can rename or leave out columns.")));
	return TupleDescAttr(RelationGetDescr(rel), attnum - 1);
}

static const char *
time_literal(TimestampTz time)
{
	return psprintf("'%s'::pg_catalog.timestamptz", timestamptz_to_str(time));
}

static const char *
period_column(const Upsert *upsert, RelataColumn end)
{
	return relata_has_period(&upsert->table) ? NameStr(upsert->table.period.columns[end]) :
											   relata_columns[end].name;
}

/* The source's value for one end of the period, in the column's type, or NULL if it has none. */
static const char *
source_bound(const Upsert *upsert, Relation target, Relation source, RelataColumn end)
{
	const FormData_pg_attribute *attr = column_of(target, period_column(upsert, end));

	if (relata_column_in(RelationGetDescr(source), NameStr(attr->attname)) == InvalidAttrNumber)
		return NULL;
	return relata_sql_cast(psprintf("t.%s", quote_identifier(NameStr(attr->attname))),
						   attr->atttypid, relata_has_period(&upsert->table) ? attr->atttypmod : -1,
						   InvalidOid);
}

/* Periods are compared as they will be stored.  In a period of the user's own, NULL is open. */
static const char *
source_time(const Upsert *upsert, Relation target, Relation source, RelataColumn end)
{
	const char *bound = source_bound(upsert, target, source, end);
	const char *time = end == RELATA_VALID_FROM ? time_literal(upsert->start) : FOR_EVER;
	int32 precision = relata_period_precision(RelationGetDescr(target), upsert->table.attnums);

	if (bound == NULL)
		return time;
	if (relata_has_period(&upsert->table))
		return psprintf("relata_internal.period_bound(%s, %s)", bound,
						end == RELATA_VALID_TO ? "true" : "false");
	time = psprintf("coalesce(%s, %s)", bound, time);
	return precision < 0 ? time : psprintf("relata_internal.fit_time(%s, %d)", time, precision);
}

/* The columns of the table's period, for an INSERT or a SET. */
static const char *
period_columns(const Upsert *upsert)
{
	const char *from = quote_identifier(period_column(upsert, RELATA_VALID_FROM));

	if (relata_period_is_range(&upsert->table.period))
		return from;
	return psprintf("%s, %s", from, quote_identifier(period_column(upsert, RELATA_VALID_TO)));
}

/* Their values for two times.  An open end is NULL where the user's column allows that. */
static const char *
period_values(const Upsert *upsert, const char *from, const char *to)
{
	const RelataPeriod *period = &upsert->table.period;
	const char *type;

	if (!relata_has_period(&upsert->table))
		return psprintf("%s, %s", from, to);
	type = format_type_be_qualified(period->column_type);
	if (relata_period_is_range(period))
		return psprintf("relata_internal.period_value(relata_internal.period_value("
						"'(,)'::%s, false, %s), true, %s)",
						type, from, to);
	return psprintf("relata_internal.period_value(%2$s::%1$s, false, %3$s), "
					"relata_internal.period_value(%4$s::%1$s, true, %5$s)",
					type, upsert->may_be_null[RELATA_VALID_FROM] ? "NULL" : "'-infinity'", from,
					upsert->may_be_null[RELATA_VALID_TO] ? "NULL" : "'infinity'", to);
}

/* Is a column of the source one to write?  Raises an error if the table has no place for it. */
static bool
is_value(const Upsert *upsert, Relation target, Relation source, const char *name)
{
	RelataColumn own = relata_column_of(RelationGetDescr(source), name);

	if (relata_key_has_column(upsert->key, name) ||
		relata_period_has_column(&upsert->table.period, name) ||
		relata_column_of(RelationGetDescr(target), name) != RELATA_COLUMN_COUNT)
		return false;
	if (own > RELATA_VALID_TO && own < RELATA_COLUMN_COUNT)
		return false;
	return !column_of(target, name)->attgenerated;
}

static void
describe(Upsert *upsert, Relation target, Relation source)
{
	StringInfo lists[] = {&upsert->casts, &upsert->columns, &upsert->keys,
						  &upsert->own_keys, &upsert->same_key, &upsert->values,
						  &upsert->no_values, &upsert->spread, &upsert->no_key,
						  &upsert->kept.old, &upsert->kept.new, &upsert->kept.assignments,
						  &upsert->excluded.old, &upsert->excluded.new,
						  &upsert->excluded.assignments};
	const char *start = source_bound(upsert, target, source, RELATA_VALID_FROM);

	for (size_t i = 0; i < lengthof(lists); i++)
		initStringInfo(lists[i]);
	for (int i = 0; i < upsert->key->ncolumns; i++)
		add_key_column(upsert,
					   column_of(target,
								 NameStr(
									 column_of(source, NameStr(upsert->key->columns[i]))->attname)),
					   i + 1);
	for (int i = 0; i < RelationGetNumberOfAttributes(source); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(source), i);
		const char *name = NameStr(attr->attname);

		if (!attr->attisdropped && is_value(upsert, target, source, name))
			add_value_column(upsert, column_of(target, name));
	}
	for (RelataColumn end = RELATA_VALID_FROM; end <= RELATA_VALID_TO; end++)
		upsert->may_be_null[end] = !column_of(target, period_column(upsert, end))->attnotnull;
	if (start != NULL && upsert->start_given && relata_has_period(&upsert->table))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("source of an upsert has starts of its own, in column \"%s\"",
						period_column(upsert, RELATA_VALID_FROM)),
				 errhint("Leave out that column, or valid_from =>.")));
	upsert->from = relata_period_bound_sql(&upsert->table.period, "t", RELATA_VALID_FROM);
	upsert->to = relata_period_bound_sql(&upsert->table.period, "t", RELATA_VALID_TO);
	upsert->believed = psprintf("relata.all_versions(t.*) AND %s" SQL_EQ FOR_EVER,
								relata_column_sql(&upsert->table, "t", RELATA_SYSTEM_TO));
	upsert->source = psprintf("SELECT %s AS since, %s AS until, %s AS undated%s FROM %s",
							  source_time(upsert, target, source, RELATA_VALID_FROM),
							  source_time(upsert, target, source, RELATA_VALID_TO),
							  start != NULL && !relata_has_period(&upsert->table) ?
								  psprintf("%s IS NULL", start) :
								  "false",
							  upsert->casts.data, relata_sql_live_rows(RelationGetRelid(source)));
}

static void
run(const char *sql)
{
	relata_sql_run(sql, &(SPIExecuteOptions){0});
}

static void
check_source(const Upsert *upsert)
{
	const char *keys = upsert->keys.len > 0 ? upsert->keys.data + 2 : "''::pg_catalog.text";
	const RelataPeriod *period = &upsert->table.period;

	run(psprintf("SELECT ROW(%1$s), %5$s, %6$s, %7$s, lacks_key, since" SQL_LT "until FROM"
				 " (SELECT *, pg_catalog.lag(until) OVER (PARTITION BY %1$s ORDER BY since)"
				 " AS before, %3$s AND pg_catalog.num_nulls(%1$s)" SQL_GT "0 AS lacks_key"
				 " FROM (%2$s) s) s WHERE lacks_key OR NOT since" SQL_LT "until OR %4$s LIMIT 1",
				 keys, upsert->source, upsert->key->nulls_equal ? "false" : "true",
				 upsert->key->timeline ? "since" SQL_LT "before" : "before IS NOT NULL",
				 relata_period_text_sql(period, "since"), relata_period_text_sql(period, "until"),
				 relata_period_text_sql(period, "before")));
	if (SPI_processed == 0)
		return;
	if (*relata_result_text(0, 5) == 't')
		ereport(ERROR,
				(errcode(ERRCODE_NOT_NULL_VIOLATION),
				 errmsg("source of an upsert has NULL in a column of key \"%s\"",
						NameStr(upsert->key->name)),
				 errdetail("The key is %s.", relata_result_text(0, 1)),
				 errhint("Fill it in, or leave the row out.")));
	if (*relata_result_text(0, 6) == 'f')
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("source of an upsert has an empty or inverted period"),
				 errdetail("Key %s is valid in [%s, %s).", relata_result_text(0, 1),
						   relata_result_text(0, 2), relata_result_text(0, 3)),
				 errhint("The start must be earlier than the end. It is now, unless given.")));
	if (!upsert->key->timeline)
		ereport(ERROR,
				(errcode(ERRCODE_CARDINALITY_VIOLATION),
				 errmsg("source of an upsert has two rows for one value of key \"%s\"",
						NameStr(upsert->key->name)),
				 errdetail("The key is %s.", relata_result_text(0, 1)),
				 errhint("Only a timeline key can have a row for each period.")));
	ereport(ERROR,
			(errcode(ERRCODE_CARDINALITY_VIOLATION),
			 errmsg("source of an upsert has overlapping periods"),
			 errdetail("Key %s is valid in [%s, %s), and in another row until %s.",
					   relata_result_text(0, 1), relata_result_text(0, 2), relata_result_text(0, 3),
					   relata_result_text(0, 4)),
			 errhint("Give each key at most one row for any time.")));
}

/* Before the table is read, since a key that has no rows yet has no other lock. */
static void
lock_keys(const Upsert *upsert, bool all)
{
	RelataKeySet keys = {.all = all ||
								strcmp(NameStr(upsert->key->name),
									   NameStr(relata_locking_key(upsert->target)->name)) != 0};

	if (!keys.all)
	{
		TupleTableSlot *slot;

		run(psprintf("SELECT DISTINCT true%s FROM (%s) s LIMIT %d", upsert->keys.data,
					 upsert->source, RELATA_MAX_KEY_LOCKS + 1));
		slot = MakeSingleTupleTableSlot(SPI_tuptable->tupdesc, &TTSOpsHeapTuple);
		for (uint64 i = 0; i < SPI_processed; i++)
			relata_key_set_add(&keys, ExecStoreHeapTuple(SPI_tuptable->vals[i], slot, false), 2,
							   upsert->key->ncolumns);
		ExecDropSingleTupleTableSlot(slot);
	}
	relata_key_set_lock(&keys, upsert->target, true);
}

/*
 * The table's believed rows that the source may touch.  OFFSET holds the plan to one probe a key.
 */
static char *
rows_near_source(const Upsert *upsert)
{
	return psprintf("(SELECT pg_catalog.min(since) AS since, pg_catalog.max(until) AS until%1$s"
					" FROM source GROUP BY ()%1$s) g,"
					" LATERAL (SELECT %5$s AS valid_from, %6$s AS valid_to%2$s FROM %3$s t"
					" WHERE %7$s%4$s AND %5$s" SQL_LT "g.until AND %6$s" SQL_GT "g.since OFFSET 0)"
					" AS near",
					upsert->keys.data, upsert->own_keys.data, upsert->name, upsert->same_key.data,
					upsert->from, upsert->to, upsert->believed);
}

/* Rows with no key may overlap each other, and are left out. */
static char *
all_rows(const Upsert *upsert)
{
	return psprintf("(SELECT %s AS valid_from, %s AS valid_to%s FROM %s t"
					" WHERE %s AND NOT (false%s)) AS near",
					upsert->from, upsert->to, upsert->own_keys.data, upsert->name, upsert->believed,
					upsert->no_key.data);
}

/*
 * A WITH clause for "stretch": [at, upto) of a key, in_source and in_table, the
 * source's values, the valid_from of the table's row, and undated_from, where a row
 * of the key that gave no start begins.  Neither side overlaps
 * itself, so the latest times so far are those of the row that is open.
 */
static char *
stretches(const Upsert *upsert, const char *rows)
{
	return psprintf("WITH source AS (%1$s), believed AS (SELECT near.* FROM %2$s),"
					" edge AS (SELECT at, since, until, NULL AS valid_from, NULL AS "
					"valid_to, undated%3$s%4$s"
					"  FROM source, LATERAL (VALUES (since), (until)) e (at)"
					"  UNION ALL SELECT at, NULL, NULL, valid_from, valid_to, false%3$s%5$s"
					"  FROM believed, LATERAL (VALUES (valid_from), (valid_to)) e (at)),"
					" swept AS (SELECT at, pg_catalog.lead(at) OVER so_far AS upto, at" SQL_EQ
					"since AS begins,"
					"  pg_catalog.max(since) OVER so_far AS since, pg_catalog.max(valid_from) OVER "
					"so_far AS valid_from,"
					"  (pg_catalog.max(until) OVER so_far" SQL_GT "at) IS TRUE AS in_source,"
					"  (pg_catalog.max(valid_to) OVER so_far" SQL_GT
					"at) IS TRUE AS in_table, pg_catalog.min(since) FILTER (WHERE undated)"
					"  OVER (PARTITION BY true::pg_catalog.bool%3$s) AS undated_from%3$s%4$s"
					"  FROM edge WINDOW so_far AS (PARTITION BY true::pg_catalog.bool%3$s ORDER BY "
					"at ROWS UNBOUNDED PRECEDING)),"
					" spread AS (SELECT at, upto, valid_from, in_source, in_table,"
					"  undated_from%3$s%6$s"
					"  FROM swept WINDOW period AS (PARTITION BY since%3$s ORDER BY begins IS NOT "
					"TRUE)),"
					" stretch AS (SELECT * FROM spread WHERE at" SQL_LT "upto)",
					upsert->source, rows, upsert->keys.data, upsert->values.data,
					upsert->no_values.data, upsert->spread.data);
}

static char *
in_stretch(const Upsert *upsert)
{
	return psprintf("g.in_table AND %s" SQL_EQ "g.valid_from%s AND %s", upsert->from,
					upsert->same_key.data,
					relata_sql_portion(&upsert->table.period, "g.at", "g.upto"));
}

/* Does the row "t" lack the values of "g"?  Stored bytes are compared, as any type has those. */
static const char *
differs_in(const ValueLists *lists)
{
	if (lists->old.len == 0)
		return "false";
	return psprintf("pg_catalog.record_image_ne(ROW(%s), ROW(%s))", lists->old.data + 1,
					lists->new.data + 1);
}

/* The same for all columns.  A deleted row has no place for excluded values. */
static const char *
differs(const Upsert *upsert)
{
	if (upsert->excluded.old.len == 0)
		return differs_in(&upsert->kept);
	return psprintf("(%s OR relata.is_live(t.*) AND %s)", differs_in(&upsert->kept),
					differs_in(&upsert->excluded));
}

static const char *
assignments(const Upsert *upsert)
{
	return psprintf("%s%s", upsert->kept.assignments.data, upsert->excluded.assignments.data) + 1;
}

static int64
run_and_count(const char *sql)
{
	run(sql);
	return (int64) SPI_processed;
}

/* The source says nothing of the time before its earliest start. */
static TimestampTz
source_start(const Upsert *upsert)
{
	run(psprintf("SELECT coalesce(least(pg_catalog.min(since), %s), %s) FROM (%s) s",
				 upsert->start_given ? time_literal(upsert->start) : "NULL",
				 time_literal(upsert->start), upsert->source));
	return DatumGetTimestampTz(relata_result(0, 1));
}

/*
 * Delete what the source does not cover, from its start on.  Nor does a row with no start of its
 * own say anything of its key's past.
 */
static int64
delete_uncovered(const Upsert *upsert)
{
	const char *start = time_literal(source_start(upsert));
	int64 count = run_and_count(psprintf(
		"%1$s, missing AS MATERIALIZED (SELECT greatest(at, %2$s) AS at, upto, valid_from,"
		" in_table%3$s FROM stretch WHERE NOT in_source AND upto" SQL_GT "%2$s"
		" AND (upto" SQL_LE "undated_from) IS NOT TRUE)"
		" DELETE FROM %4$s t USING missing g WHERE %5$s",
		stretches(upsert, all_rows(upsert)), start, upsert->keys.data, upsert->name,
		in_stretch(upsert)));

	if (upsert->no_key.len > 0)
		count +=
			run_and_count(psprintf("DELETE FROM %s t WHERE (false%s) AND %s", upsert->name,
								   upsert->no_key.data,
								   relata_sql_portion(&upsert->table.period, start, FOR_EVER)));
	return count;
}

/* The insert and the update are one statement, so that both start again if either must. */
static void
write_timelines(Upsert *upsert)
{
	const char *update = "SELECT WHERE false";

	upsert->deleted = upsert->deletes ? delete_uncovered(upsert) : 0;
	if (upsert->nvalues > 0)
		update = psprintf("UPDATE %s t SET %s FROM stretch g WHERE g.in_source AND %s AND %s"
						  " RETURNING 1",
						  upsert->name, assignments(upsert), in_stretch(upsert),
						  differs(upsert));
	run(psprintf("%s, updated AS (%s), inserted AS (INSERT INTO %s (%s%s) OVERRIDING SYSTEM VALUE"
				 " SELECT %s%s%s FROM stretch WHERE in_source AND NOT in_table RETURNING 1)"
				 " SELECT (SELECT pg_catalog.count(*) FROM inserted),"
				 " (SELECT pg_catalog.count(*) FROM updated)",
				 stretches(upsert, rows_near_source(upsert)), update, upsert->name,
				 period_columns(upsert), upsert->columns.data, period_values(upsert, "at", "upto"),
				 upsert->keys.data, upsert->values.data));
	upsert->inserted = DatumGetInt64(relata_result(0, 1));
	upsert->updated = DatumGetInt64(relata_result(0, 2));
}

/* One live row cannot stand for two periods with a gap, or for the present and a future change. */
static void
require_one_row_suffices(const Upsert *upsert)
{
	const RelataPeriod *period = &upsert->table.period;

	run(psprintf("SELECT ROW(%1$s), %2$s FROM (%3$s) g WHERE EXISTS (SELECT FROM %4$s%5$s"
				 " AND (%7$s" SQL_LT "g.since OR g.since" SQL_GT "%8$s AND %6$s" SQL_LT "g.since"
				 " AND %9$s)) LIMIT 1",
				 upsert->keys.data + 2, relata_period_text_sql(period, "since"), upsert->source,
				 relata_sql_live_rows(upsert->target), upsert->same_key.data, upsert->from,
				 upsert->to, time_literal(upsert->now), differs(upsert)));
	if (SPI_processed > 0)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("upsert would need two rows for one value of key \"%s\"",
							   NameStr(upsert->key->name)),
						errdetail("Key %s starts at %s, which is in the future or after its row "
								  "has ended.",
								  relata_result_text(0, 1), relata_result_text(0, 2)),
						errhint("Delete the row first, or add the period's start to the key.")));
}

/* The rows that the source lacks end now, or at the start that was given. */
static int64
delete_missing_rows(const Upsert *upsert)
{
	const char *missing = psprintf("DELETE FROM %s t WHERE NOT EXISTS (SELECT FROM (%s) g WHERE "
								   "true%s)",
								   upsert->name, upsert->source, upsert->same_key.data);
	int64 count;

	if (upsert->start > upsert->now)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot delete missing rows from a time in the future"),
				 errdetail("Key \"%s\" is not a timeline key.", NameStr(upsert->key->name))));
	count = run_and_count(missing);
	if (upsert->start < upsert->now)
		run(psprintf("%s AND %s", missing,
					 relata_sql_portion(&upsert->table.period, time_literal(upsert->start),
										FOR_EVER)));
	return count;
}

/* Under an ordinary key: fit each row's period, then give it its values, and add the new rows. */
static void
write_rows(Upsert *upsert)
{
	const char *source = psprintf("(%s) g WHERE relata.is_live(t.*)%s", upsert->source,
								  upsert->same_key.data);

	require_one_row_suffices(upsert);
	upsert->deleted = upsert->deletes ? delete_missing_rows(upsert) : 0;
	run(psprintf("WITH moved AS (UPDATE %s t SET (%s) = ROW(%s) FROM %s AND (%s" SQL_GT "g.since"
				 " OR %s" SQL_NE "g.until) RETURNING %s AS differs)"
				 " SELECT pg_catalog.count(*) FROM moved WHERE NOT differs",
				 upsert->name, period_columns(upsert),
				 period_values(upsert, psprintf("least(%s, g.since)", upsert->from), "g.until"),
				 source, upsert->from, upsert->to, differs(upsert)));
	upsert->updated = DatumGetInt64(relata_result(0, 1));
	if (upsert->kept.old.len > 0)
		RELATA_WITH(relata_pieces_end_in, upsert->table.id,
					upsert->updated += run_and_count(psprintf(
						"UPDATE %s t SET %s FROM %s AND %s AND %s", upsert->name,
						assignments(upsert), source, differs_in(&upsert->kept),
						relata_sql_portion(&upsert->table.period, "g.since", FOR_EVER))));
	if (upsert->excluded.old.len > 0)
		upsert->updated += run_and_count(psprintf("UPDATE %s t SET %s FROM %s AND %s", upsert->name,
												  upsert->excluded.assignments.data + 1, source,
												  differs_in(&upsert->excluded)));
	upsert->inserted = run_and_count(
		psprintf("INSERT INTO %s (%s%s) OVERRIDING SYSTEM VALUE SELECT %s%s%s FROM (%s) g"
				 " WHERE NOT EXISTS (SELECT FROM %s t WHERE true%s)",
				 upsert->name, period_columns(upsert), upsert->columns.data,
				 period_values(upsert, "since", "until"), upsert->keys.data, upsert->values.data,
				 upsert->source, upsert->name, upsert->same_key.data));
}

static void
write_differences(void *argument)
{
	Upsert *upsert = argument;

	(upsert->key->timeline ? write_timelines : write_rows)(upsert);
}

static bool
is_key_conflict(const Upsert *upsert, const ErrorData *error)
{
	/* A partition's index has a name of its own. */
	if (error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION &&
		get_rel_relkind(upsert->target) == RELKIND_PARTITIONED_TABLE)
		return true;
	return (error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION ||
			error->sqlerrcode == ERRCODE_EXCLUSION_VIOLATION) &&
		   error->constraint_name != NULL &&
		   strcmp(error->constraint_name, NameStr(upsert->key->name)) == 0;
}

/*
 * A plain INSERT takes no key lock, and may fill a gap before we do.  Returns false, with nothing
 * written, if one has.
 */
static bool
try_to_write(Upsert *upsert, bool last_try)
{
	ErrorData *error = relata_try(RELATA_TRY_AND_KEEP, write_differences, upsert);

	if (error != NULL && (last_try || !is_key_conflict(upsert, error)))
		ReThrowError(error);
	return error == NULL;
}

/* A real time as the start of a period of this table. */
static TimestampTz
as_start(const RelataTable *table, Relation rel, TimestampTz time)
{
	if (relata_has_period(table))
		return relata_period_floor(&table->period, relata_period_time(&table->period, time));
	return relata_time_floor(time, relata_period_precision(RelationGetDescr(rel), table->attnums));
}

/* The argument valid_from.  A timestamp that was only cast is not moved if the zone skips it. */
static TimestampTz
given_start(FunctionCallInfo fcinfo, const RelataTable *table, Relation rel)
{
	const FuncExpr *call = (const FuncExpr *) fcinfo->flinfo->fn_expr;
	const FuncExpr *cast = call != NULL && IsA(call, FuncExpr) ? list_nth(call->args, 4) : NULL;

	if (table->period.type == TIMESTAMPOID && cast != NULL && IsA(cast, FuncExpr) &&
		cast->funcid == F_TIMESTAMPTZ_TIMESTAMP && IsA(linitial(cast->args), Const))
		return relata_period_floor(&table->period,
								   DatumGetTimestamp(linitial_node(Const, cast->args)->constvalue));
	if (table->period.type == TIMESTAMPOID)
		relata_refuse_moved_time(fcinfo, 4);
	return as_start(table, rel, PG_GETARG_TIMESTAMPTZ(4));
}

PG_FUNCTION_INFO_V1(relata_upsert);
/*
 * SQL function relata.upsert(): give keys the values of another relation, for
 * its periods, writing only what differs.
 */
Datum
relata_upsert(PG_FUNCTION_ARGS)
{
	Upsert upsert = {0};
	Datum counts[3];
	bool nulls[3] = {0};
	Relation target;
	Relation source;
	TupleDesc desc;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				 errmsg("table, source and delete_missing must not be NULL")));
	upsert.target = PG_GETARG_OID(0);
	upsert.name = relata_qualified_name(upsert.target);
	target = relation_open(upsert.target, RowExclusiveLock);
	source = relation_open(PG_GETARG_OID(1), AccessShareLock);
	upsert.table = *relata_table_required(upsert.target);
	upsert.key = choose_key(upsert.target, PG_ARGISNULL(3) ? NULL : NameStr(*PG_GETARG_NAME(3)));
	refuse_end_in_key(&upsert.table, upsert.key);
	upsert.now = as_start(&upsert.table, target, GetCurrentStatementStartTimestamp());
	upsert.start_given = !PG_ARGISNULL(4);
	upsert.start = upsert.start_given ? given_start(fcinfo, &upsert.table, target) : upsert.now;
	describe(&upsert, target, source);
	relation_close(source, NoLock);
	relation_close(target, NoLock);

	SPI_connect();
	check_source(&upsert);
	upsert.deletes = PG_GETARG_BOOL(2);
	if (upsert.key->timeline)
		lock_keys(&upsert, upsert.deletes);
	for (int tries = 1; !try_to_write(&upsert, tries == MAX_TRIES || IsolationUsesXactSnapshot());
		 tries++)
		;
	SPI_finish();
	counts[0] = Int64GetDatum(upsert.inserted);
	counts[1] = Int64GetDatum(upsert.updated);
	counts[2] = Int64GetDatum(upsert.deleted);
	get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), counts, nulls)));
}
