/*-------------------------------------------------------------------------
 * upsert.c
 *		relata.upsert(): make a table agree with a set of keys, periods and values.
 *
 * One sort lays the source's periods beside the table's, and cuts each key's timeline
 * wherever either has a boundary.  A stretch that both cover is a portion to update,
 * if the values differ.  One that only the source covers is inserted, and one that only
 * the table covers may be deleted.  These are ordinary statements of the caller's.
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
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/try.h"
#include "core/catalog/tables.h"
#include "core/common/sql_text.h"
#include "core/table/period.h"
#include "feature/portion/key_lock.h"

/* A row that a policy hides is in the way every time. */
#define MAX_TRIES 5

#define BELIEVED "relata.all_versions(t.*) AND t.system_to" SQL_EQ "'infinity'"

/*
 * Lists for our statements, in which each item follows a comma or AND.  The key's
 * columns are called k1, k2 and so on, and the other columns c1, c2.
 */
typedef struct Upsert
{
	Oid target;
	const char *name;
	const RelataKey *key;
	bool deletes;
	Datum counts[3];		 /* inserted, updated, deleted */
	const char *source;		 /* a query for: since, until, keys, values */
	StringInfoData casts;	 /* those keys and values, from the source's columns */
	StringInfoData columns;	 /* their names in the table */
	StringInfoData keys;	 /* k1 */
	StringInfoData own_keys; /* t.sku AS k1 */
	StringInfoData same_key; /* t.sku = g.k1 */
	int nvalues;
	StringInfoData values;	  /* c1 */
	StringInfoData no_values; /* NULL */
	StringInfoData spread;	  /* c1, from the row that begins the source's period */
	StringInfoData assignments;
	StringInfoData old_values;
	StringInfoData new_values;
} Upsert;

static const RelataKey *
choose_key(Oid relid, const char *name)
{
	relata_require_columns(relata_table(relid), "upsert into");
	if (relata_has_period(relata_table(relid)))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot upsert into a table with a period of its own")));
	foreach_ptr(const RelataKey, key, relata_table_keys(relata_table(relid)))
		if (key->timeline && (name == NULL || strcmp(name, NameStr(key->name)) == 0))
			return key;
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
			 name == NULL ?
				 errmsg("table \"%s\" has no timeline key", get_rel_name(relid)) :
				 errmsg("table \"%s\" has no timeline key \"%s\"", get_rel_name(relid), name),
			 errhint("An upsert finds rows by a primary key or unique constraint that includes "
					 "valid_from.")));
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
					 relata_sql_equal(own, attr->atttypid, psprintf("g.k%d", number), type));
}

static void
add_value_column(Upsert *upsert, const FormData_pg_attribute *attr)
{
	const char *name = quote_identifier(NameStr(attr->attname));
	const char *alias = psprintf("c%d", ++upsert->nvalues);
	int32 typmod = attr->atttypmod;
	Oid type = getBaseTypeAndTypmod(attr->atttypid, &typmod);

	add_source_column(upsert, attr, alias);
	appendStringInfo(&upsert->values, ", %s", alias);
	appendStringInfoString(&upsert->no_values, ", NULL");
	appendStringInfo(&upsert->spread, ", pg_catalog.first_value(%1$s) OVER period AS %1$s", alias);
	appendStringInfo(&upsert->assignments, ", %s = g.%s", name, alias);
	appendStringInfo(&upsert->old_values, ", %s",
					 relata_sql_cast(psprintf("t.%s", name), type, -1, InvalidOid));
	appendStringInfo(&upsert->new_values, ", %s",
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

/* Periods are compared as they will be stored. */
static const char *
source_time(Relation target, Relation source, RelataColumn column, const char *otherwise)
{
	const char *name = relata_columns[column].name;
	const char *time = otherwise;
	int32 precision = relata_period_precision(RelationGetDescr(target),
											  relata_table(RelationGetRelid(target))->attnums);

	if (relata_column_in(RelationGetDescr(source), name) != InvalidAttrNumber)
		time = psprintf("coalesce(t.%s::pg_catalog.timestamptz, %s)", name, otherwise);
	return precision < 0 ? time : psprintf("relata_internal.fit_time(%s, %d)", time, precision);
}

static void
describe(Upsert *upsert, Relation target, Relation source)
{
	StringInfo lists[] = {&upsert->casts, &upsert->columns, &upsert->keys,
						  &upsert->own_keys, &upsert->same_key, &upsert->values,
						  &upsert->no_values, &upsert->spread, &upsert->assignments,
						  &upsert->old_values, &upsert->new_values};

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

		if (!attr->attisdropped && relata_column_by_name(name) == RELATA_COLUMN_COUNT &&
			!relata_key_has_column(upsert->key, name) && !column_of(target, name)->attgenerated)
			add_value_column(upsert, column_of(target, name));
	}
	upsert->source =
		psprintf("SELECT %s AS since, %s AS until%s FROM %s",
				 source_time(target, source, RELATA_VALID_FROM, "pg_catalog.statement_timestamp()"),
				 source_time(target, source, RELATA_VALID_TO, "'infinity'::pg_catalog.timestamptz"),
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

	run(psprintf("SELECT ROW(%1$s), since, until, before, lacks_key, since" SQL_LT "until FROM"
				 " (SELECT *, pg_catalog.lag(until) OVER (PARTITION BY %1$s ORDER BY since) AS "
				 "before,"
				 " pg_catalog.num_nulls(%1$s)" SQL_GT "0 AS lacks_key FROM (%2$s) s) s"
				 " WHERE lacks_key OR NOT since" SQL_LT "until OR since" SQL_LT "before LIMIT 1",
				 keys, upsert->source));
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
				 errhint("valid_from must be earlier than valid_to. It is now, unless given.")));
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
	return psprintf("(SELECT pg_catalog.min(since) AS since, pg_catalog.max(until) AS until%1$s "
					"FROM source GROUP BY ()%1$s) g,"
					" LATERAL (SELECT t.valid_from, t.valid_to%2$s FROM %3$s t WHERE " BELIEVED
					"%4$s"
					" AND t.valid_from" SQL_LT "g.until AND t.valid_to" SQL_GT
					"g.since OFFSET 0) AS near",
					upsert->keys.data, upsert->own_keys.data, upsert->name, upsert->same_key.data);
}

static char *
all_rows(const Upsert *upsert)
{
	return psprintf("(SELECT t.valid_from, t.valid_to%s FROM %s t WHERE " BELIEVED ") AS near",
					upsert->own_keys.data, upsert->name);
}

/*
 * A WITH clause for "stretch": [at, upto) of a key, in_source and in_table, the
 * source's values, and the valid_from of the table's row.  Neither side overlaps
 * itself, so the latest times so far are those of the row that is open.
 */
static char *
stretches(const Upsert *upsert, const char *rows)
{
	return psprintf("WITH source AS (%1$s), believed AS (SELECT near.* FROM %2$s),"
					" edge AS (SELECT at, since, until, NULL AS valid_from, NULL AS "
					"valid_to%3$s%4$s"
					"  FROM source, LATERAL (VALUES (since), (until)) e (at)"
					"  UNION ALL SELECT at, NULL, NULL, valid_from, valid_to%3$s%5$s"
					"  FROM believed, LATERAL (VALUES (valid_from), (valid_to)) e (at)),"
					" swept AS (SELECT at, pg_catalog.lead(at) OVER so_far AS upto, at" SQL_EQ
					"since AS begins,"
					"  pg_catalog.max(since) OVER so_far AS since, pg_catalog.max(valid_from) OVER "
					"so_far AS valid_from,"
					"  (pg_catalog.max(until) OVER so_far" SQL_GT "at) IS TRUE AS in_source,"
					"  (pg_catalog.max(valid_to) OVER so_far" SQL_GT
					"at) IS TRUE AS in_table%3$s%4$s"
					"  FROM edge WINDOW so_far AS (PARTITION BY true::pg_catalog.bool%3$s ORDER BY "
					"at ROWS UNBOUNDED PRECEDING)),"
					" spread AS (SELECT at, upto, valid_from, in_source, in_table%3$s%6$s"
					"  FROM swept WINDOW period AS (PARTITION BY since%3$s ORDER BY begins IS NOT "
					"TRUE)),"
					" stretch AS (SELECT * FROM spread WHERE at" SQL_LT "upto)",
					upsert->source, rows, upsert->keys.data, upsert->values.data,
					upsert->no_values.data, upsert->spread.data);
}

static char *
in_stretch(const Upsert *upsert)
{
	return psprintf("g.in_table AND t.valid_from" SQL_EQ
					"g.valid_from%s AND relata.portion(g.at, g.upto)",
					upsert->same_key.data);
}

static void
delete_missing(const Upsert *upsert)
{
	run(psprintf("%s DELETE FROM %s t USING stretch g WHERE NOT g.in_source AND %s",
				 stretches(upsert, all_rows(upsert)), upsert->name, in_stretch(upsert)));
}

/*
 * One statement, so that both writes start again if either must.  Stored bytes are compared, as any
 * type has those.
 */
static void
insert_and_update(const Upsert *upsert)
{
	const char *update = "SELECT WHERE false";

	if (upsert->nvalues > 0)
		update = psprintf("UPDATE %s t SET %s FROM stretch g WHERE g.in_source AND %s AND "
						  "pg_catalog.record_image_ne(ROW(%s), ROW(%s)) RETURNING 1",
						  upsert->name, upsert->assignments.data + 1, in_stretch(upsert),
						  upsert->old_values.data + 1, upsert->new_values.data + 1);
	run(psprintf("%s, updated AS (%s), inserted AS (INSERT INTO %s (valid_from, valid_to%s) "
				 "OVERRIDING SYSTEM VALUE"
				 " SELECT at, upto%s%s FROM stretch WHERE in_source AND NOT in_table RETURNING 1)"
				 " SELECT (SELECT pg_catalog.count(*) FROM inserted), (SELECT pg_catalog.count(*) "
				 "FROM updated)",
				 stretches(upsert, rows_near_source(upsert)), update, upsert->name,
				 upsert->columns.data, upsert->keys.data, upsert->values.data));
}

static void
write_differences(void *argument)
{
	Upsert *upsert = argument;

	if (upsert->deletes)
	{
		delete_missing(upsert);
		upsert->counts[2] = Int64GetDatum((int64) SPI_processed);
	}
	insert_and_update(upsert);
	upsert->counts[0] = relata_result(0, 1);
	upsert->counts[1] = relata_result(0, 2);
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

PG_FUNCTION_INFO_V1(relata_upsert);
/*
 * SQL function relata.upsert(): give keys the values of another relation, for
 * its periods, writing only what differs.
 */
Datum
relata_upsert(PG_FUNCTION_ARGS)
{
	Upsert upsert = {0};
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
	relata_table_required(upsert.target);
	upsert.key = choose_key(upsert.target, PG_ARGISNULL(3) ? NULL : NameStr(*PG_GETARG_NAME(3)));
	describe(&upsert, target, source);
	relation_close(source, NoLock);
	relation_close(target, NoLock);

	SPI_connect();
	check_source(&upsert);
	upsert.deletes = PG_GETARG_BOOL(2);
	lock_keys(&upsert, upsert.deletes);
	for (int tries = 1; !try_to_write(&upsert, tries == MAX_TRIES || IsolationUsesXactSnapshot());
		 tries++)
		;
	SPI_finish();
	get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), upsert.counts, nulls)));
}
