/*-------------------------------------------------------------------------
 * overlap_join.c
 *		relata.overlap_join(): the pairs of rows whose periods overlap.
 *
 * Number each side's rows in order of key and start.  A row overlaps exactly those of the
 * other side that start while it is open, and those in which it starts itself.  The first
 * kind have consecutive numbers, which one sweep over all starts and ends finds.  So no
 * pair is ever compared and thrown away.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "core/catalog/columns.h"
#include "core/common/sql_text.h"
#include "feature/periods/periods.h"

/* Lists in which each item follows a comma or AND. */
typedef struct OverlapJoin
{
	PeriodCall call;
	PeriodQuery sides[2];
	StringInfo values[2];
	StringInfo keys;
	StringInfo has_keys;
	StringInfo results;
} OverlapJoin;

static List *
key_names(const OverlapJoin *join, ArrayType *array)
{
	List *names = NIL;
	Datum *elements;
	int count;

	deconstruct_array(array, NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR, &elements, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		char *name = NameStr(*DatumGetName(elements[i]));

		if (relata_column_in(join->call.result, name) == InvalidAttrNumber ||
			relata_column_by_name(name) <= RELATA_VALID_TO)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
					 errmsg("cannot join on column \"%s\"", name),
					 errhint("Each key must be in the column definition list, and not part of the "
							 "period.")));
		names = lappend(names, makeString(name));
	}
	return names;
}

static void
add_column(OverlapJoin *join, Form_pg_attribute attr, int number, const List *keys)
{
	bool is_key = list_member(keys, makeString(NameStr(attr->attname)));
	bool in_left = relata_column_in(join->sides[0].columns, NameStr(attr->attname)) !=
				   InvalidAttrNumber;

	if (!is_key && in_left &&
		relata_column_in(join->sides[1].columns, NameStr(attr->attname)) != InvalidAttrNumber)
		ereport(ERROR,
				(errcode(ERRCODE_AMBIGUOUS_COLUMN),
				 errmsg("both queries have a column \"%s\"", NameStr(attr->attname)),
				 errhint("Make it a key, or rename one of the two with AS.")));
	for (int side = 0; side < 2; side++)
		if (is_key || in_left == (side == 0))
			appendStringInfo(join->values[side], ", %s AS c%d",
							 relata_periods_value(&join->sides[side], attr), number);
	appendStringInfo(join->results, ", %s.c%d", in_left ? "l" : "r", number);
	if (is_key)
	{
		appendStringInfo(join->keys, ", c%d", number);
		appendStringInfo(join->has_keys, " AND pg_catalog.num_nulls(c%1$d)" SQL_EQ "0", number);
	}
}

static char *
numbered(const OverlapJoin *join, int side)
{
	return psprintf("SELECT *, pg_catalog.row_number() OVER (ORDER BY true::pg_catalog.bool%s, "
					"since) AS n FROM (%s) p WHERE true%s",
					join->keys->data,
					relata_periods_rows(&join->call, &join->sides[side], join->values[side]->data),
					join->has_keys->data);
}

/*
 * The joins are FULL so that no estimate can make them nested loops.  The first name is one that no
 * table of the second query has.
 */
static char *
pairs(const OverlapJoin *join)
{
	return psprintf("WITH \"relata left\" AS MATERIALIZED (%1$s), \"relata right\" AS MATERIALIZED "
					"(%2$s),"
					" edge AS (SELECT true AS on_left, n, at, starts%3$s FROM \"relata left\", "
					"LATERAL (VALUES (since, true), (until, false)) e (at, starts)"
					"  UNION ALL SELECT false, n, at, starts%3$s FROM \"relata right\", LATERAL "
					"(VALUES (since, true), (until, false)) e (at, starts)),"
					" swept AS (SELECT on_left, n, CASE WHEN on_left THEN pg_catalog.count(*) "
					"FILTER (WHERE starts AND NOT on_left) OVER so_far"
					"  ELSE pg_catalog.count(*) FILTER (WHERE starts AND on_left) OVER so_far END "
					"AS others"
					"  FROM edge WINDOW so_far AS (ORDER BY true::pg_catalog.bool%3$s, at, starts, "
					"on_left, n ROWS UNBOUNDED PRECEDING)),"
					" met AS (SELECT on_left, n, "
					"pg_catalog.generate_series(pg_catalog.min(others)" SQL_PLUS
					"1, pg_catalog.max(others)) AS other"
					"  FROM swept GROUP BY on_left, n)"
					" SELECT greatest(l.since, r.since) AS since, least(l.until, r.until) AS "
					"until%4$s FROM met m"
					" FULL JOIN \"relata left\" l ON l.n" SQL_EQ
					"CASE WHEN m.on_left THEN m.n ELSE m.other END"
					" FULL JOIN \"relata right\" r ON r.n" SQL_EQ
					"CASE WHEN m.on_left THEN m.other ELSE m.n END"
					" WHERE pg_catalog.num_nulls(l.n, r.n)" SQL_EQ "0",
					numbered(join, 0), numbered(join, 1), join->keys->data, join->results->data);
}

PG_FUNCTION_INFO_V1(relata_overlap_join);
/*
 * SQL function relata.overlap_join(): pairs of rows with equal keys and
 * overlapping periods, and the period that they share.
 */
Datum
relata_overlap_join(PG_FUNCTION_ARGS)
{
	OverlapJoin join = {.call = relata_periods_begin(fcinfo, NULL)};
	List *keys = key_names(&join, PG_GETARG_ARRAYTYPE_P(2));
	ListCell *cell;

	for (int side = 0; side < 2; side++)
	{
		join.sides[side] = relata_periods_query(&join.call, side);
		join.values[side] = makeStringInfo();
	}
	join.keys = makeStringInfo();
	join.has_keys = makeStringInfo();
	join.results = makeStringInfo();
	foreach(cell, join.call.others)
		add_column(&join, lfirst(cell), foreach_current_index(cell) + 1, keys);
	return relata_periods_return(&join.call, pairs(&join));
}
