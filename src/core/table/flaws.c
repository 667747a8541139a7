/*-------------------------------------------------------------------------
 * flaws.c
 *		Find what is wrong with a live row that release 1.0 let in.
 *
 * That release replaced a NULL in the period only after the executor had routed the row, checked
 * it and computed its generated columns.  A "variant" of a row is the row as the executor may
 * have seen it.  What is wrong with a row counts as a flaw only if it is right in some variant.
 *
 * Callers provide a short-lived memory context.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/try.h"
#include "core/clock/clock.h"
#include "core/table/flaws.h"
#include "core/table/period.h"
#include "core/table/write.h"

/* Prepare to examine the rows of one relation, which the caller keeps open. */
RelataFlaws *
relata_flaws_begin(Relation rel)
{
	RelataFlaws *flaws = palloc_object(RelataFlaws);

	flaws->rel = rel;
	relata_columns_locate(RelationGetRelid(rel), flaws->attnums);
	flaws->on_period = relata_dependents_begin(rel, RELATA_ON_PERIOD);
	flaws->on_system = relata_dependents_begin(rel, RELATA_ON_SYSTEM);
	flaws->generated = relata_dependents_generated(flaws->on_period);
	flaws->work =
		MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(rel)), &TTSOpsVirtual);
	return flaws;
}

static TimestampTz
time_of(const RelataFlaws *flaws, const TupleTableSlot *row, RelataColumn column)
{
	return DatumGetTimestampTz(row->tts_values[flaws->attnums[column] - 1]);
}

static void
compute_and_check(void *argument)
{
	RelataFlaws *flaws = argument;

	relata_dependents_generate(flaws->on_period, flaws->work);
	flaws->passes = relata_dependents_broken(flaws->on_period, flaws->work, true) == NULL;
}

/*
 * Put a variant of the row in flaws->work, compute its generated columns, and
 * set flaws->passes to whether it meets the CHECK constraints.  "variant" has a
 * bit for each end of the period that is to be NULL, so 0 is the row as it
 * should be.  Returns false if the row cannot have had that variant, or an
 * expression fails.
 */
bool
relata_flaws_variant(RelataFlaws *flaws, TupleTableSlot *row, int variant)
{
	TupleTableSlot *work = ExecClearTuple(flaws->work);
	int natts = work->tts_tupleDescriptor->natts;

	slot_getallattrs(row);
	if ((variant & RELATA_NULL_END) && time_of(flaws, row, RELATA_VALID_TO) != DT_NOEND)
		return false;
	memcpy(work->tts_values, row->tts_values, sizeof(Datum) * natts);
	memcpy(work->tts_isnull, row->tts_isnull, sizeof(bool) * natts);
	work->tts_isnull[flaws->attnums[RELATA_VALID_TO] - 1] = (variant & RELATA_NULL_END) != 0;
	work->tts_isnull[flaws->attnums[RELATA_VALID_FROM] - 1] = (variant & RELATA_NULL_START) != 0;
	ExecStoreVirtualTuple(work);
	return relata_try_expression(compute_and_check, flaws);
}

/* Give a row, whose columns have the same names, the generated values of the last variant. */
void
relata_flaws_take_variant(const RelataFlaws *flaws, TupleTableSlot *row)
{
	foreach_int(attnum, flaws->generated)
	{
		int from = attnum - 1;
		const char *name = NameStr(TupleDescAttr(RelationGetDescr(flaws->rel), from)->attname);
		int to = relata_column_in(row->tts_tupleDescriptor, name) - 1;

		row->tts_values[to] = flaws->work->tts_values[from];
		row->tts_isnull[to] = flaws->work->tts_isnull[from];
	}
}

/* Does the row have the generated values of the last variant? */
bool
relata_flaws_has_variant(const RelataFlaws *flaws, const TupleTableSlot *row)
{
	const TupleTableSlot *work = flaws->work;

	foreach_int(attnum, flaws->generated)
	{
		int i = attnum - 1;
		Form_pg_attribute attr = TupleDescAttr(work->tts_tupleDescriptor, i);

		if (row->tts_isnull[i] != work->tts_isnull[i] ||
			(!row->tts_isnull[i] && !datum_image_eq(row->tts_values[i], work->tts_values[i],
													attr->attbyval, attr->attlen)))
			return false;
	}
	return true;
}

/* Put in flaws->work the variant that a restore gives the row: the first that can be computed. */
bool
relata_flaws_variant_as_restored(RelataFlaws *flaws, TupleTableSlot *row)
{
	for (int variant = 0; variant < RELATA_NULL_VARIANTS; variant++)
		if (relata_flaws_variant(flaws, row, variant))
			return true;
	return false;
}

/* Does the row have the generated values that a restore would give it? */
bool
relata_flaws_is_as_restored(RelataFlaws *flaws, TupleTableSlot *row)
{
	return relata_flaws_variant_as_restored(flaws, row) && relata_flaws_has_variant(flaws, row);
}

static bool
fits_column(const RelataFlaws *flaws, const TupleTableSlot *row, RelataColumn column)
{
	TimestampTz time = time_of(flaws, row, column);
	Form_pg_attribute attr =
		TupleDescAttr(RelationGetDescr(flaws->rel), flaws->attnums[column] - 1);

	return relata_time_floor(time, attr->atttypmod) == time;
}

/* The flaws of the row, with its generated columns computed anew, in what depends on its period. */
static int
period_flaws(RelataFlaws *flaws, TupleTableSlot *row)
{
	bool computed = relata_flaws_variant(flaws, row, 0);
	int stale = computed && !relata_flaws_has_variant(flaws, row) ? RELATA_FLAW_STALE : 0;
	int wrong = (computed && flaws->passes ? 0 : RELATA_FLAW_CHECK) |
				(relata_dependents_in_partition(flaws->on_period, row) ? 0 : RELATA_FLAW_PARTITION);

	for (int variant = 1; wrong != 0 && variant < RELATA_NULL_VARIANTS; variant++)
		if (relata_flaws_variant(flaws, row, variant) && flaws->passes &&
			relata_dependents_in_partition(flaws->on_period, flaws->work))
			return stale | wrong;
	return stale;
}

/*
 * The RELATA_FLAW bits of a row that no running transaction has written, and in which none of
 * relata's columns is NULL.
 */
int
relata_flaws_find(RelataFlaws *flaws, TupleTableSlot *row)
{
	int on = relata_dependents_of(flaws->rel);
	int found = 0;

	slot_getallattrs(row);
	if (!fits_column(flaws, row, RELATA_VALID_FROM) || !fits_column(flaws, row, RELATA_VALID_TO))
		found |= RELATA_FLAW_PRECISION;
	if (time_of(flaws, row, RELATA_SYSTEM_FROM) == RELATA_PROVISIONAL)
		found |= RELATA_FLAW_UNSTAMPED;
	if ((on & RELATA_ON_SYSTEM) && relata_dependents_broken(flaws->on_system, row, true) != NULL)
		found |= RELATA_FLAW_CHECK;
	return found | (on & RELATA_ON_PERIOD ? period_flaws(flaws, row) : 0);
}

/* Free what relata_flaws_begin() prepared. */
void
relata_flaws_end(RelataFlaws *flaws)
{
	ExecDropSingleTupleTableSlot(flaws->work);
	relata_dependents_end(flaws->on_period);
	relata_dependents_end(flaws->on_system);
}

static void
visit_rows(RelataFlaws *flaws, RelataFlawVisitor visit, void *argument)
{
	foreach_row(rows, flaws->rel, GetLatestSnapshot())
	{
		TupleTableSlot *row = rows.slot;
		bool own = relata_version_get(row, flaws->attnums).system_from == RELATA_PROVISIONAL &&
				   relata_write_is_own(row);
		int found = own ? 0 : relata_flaws_find(flaws, row);

		if (found != 0)
			visit(flaws, row, found, argument);
	}
}

/*
 * Call "visit" for each live row of a table that has flaws, in a memory context
 * that lasts for that row.  The caller has locked the table; the latest
 * snapshot is used.  Unless "unstamped_too", a partition is skipped if a
 * missing stamp is the only flaw that its definition allows.
 */
void
relata_flaws_visit(Oid relid, bool unstamped_too, RelataFlawVisitor visit, void *argument)
{
	/* Nothing in the table can depend on a companion's times, and release 1.0 had none. */
	if (relata_table(relid)->has_companion)
		return;
	foreach_oid(leaf, relata_table_leaves(relid, AccessShareLock))
	{
		Relation rel = table_open(leaf, NoLock);

		if (unstamped_too || relata_dependents_of(rel) != 0 ||
			relata_period_precision(RelationGetDescr(rel), relata_write_target(rel)->attnums) >= 0)
		{
			RelataFlaws *flaws = relata_flaws_begin(rel);

			visit_rows(flaws, visit, argument);
			relata_flaws_end(flaws);
		}
		table_close(rel, NoLock);
	}
}

/* What one RELATA_FLAW bit says that a row has. */
const char *
relata_flaw_text(int flaw)
{
	switch (flaw)
	{
		case RELATA_FLAW_UNSTAMPED:
			return "the provisional time";
		case RELATA_FLAW_PRECISION:
			return "a period that is too precise for its columns";
		case RELATA_FLAW_STALE:
			return "a stale generated value";
		case RELATA_FLAW_PARTITION:
			return "the wrong partition";
		default:
			return "times that break a constraint or a generated column";
	}
}
