/*-------------------------------------------------------------------------
 * version.c
 *		Read and replace relata's columns in a slot.
 *
 * Those are valid_from, valid_to, system_from, system_to, the row id and the
 * tag.  A RelataVersion holds all six.  Their attribute numbers differ between
 * a table, its partitions and its history, so callers pass them in "attnums".
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "core/clock/clock.h"
#include "core/clock/event_log.h"
#include "core/provenance/pending.h"
#include "core/table/version.h"

/* Read relata's six columns from a slot.  Raises an error if any of them is NULL. */
RelataVersion
relata_version_get(TupleTableSlot *slot, const AttrNumber *attnums)
{
	Datum values[RELATA_COLUMN_COUNT];

	if (attnums[RELATA_TAG] > slot->tts_tupleDescriptor->natts)
		elog(ERROR, "row has its version in a companion");
	slot_getallattrs(slot);
	for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
	{
		if (slot->tts_isnull[attnums[i] - 1])
			ereport(ERROR,
					(errcode(ERRCODE_NOT_NULL_VIOLATION),
					 errmsg("a version has NULL in column \"%s\"", relata_columns[i].name),
					 errhint("Give all of relata's columns, as pg_dump does, or none of the system "
							 "columns.")));
		values[i] = slot->tts_values[attnums[i] - 1];
	}
	return (RelataVersion){
		.valid_from = DatumGetTimestampTz(values[RELATA_VALID_FROM]),
		.valid_to = DatumGetTimestampTz(values[RELATA_VALID_TO]),
		.system_from = DatumGetTimestampTz(values[RELATA_SYSTEM_FROM]),
		.system_to = DatumGetTimestampTz(values[RELATA_SYSTEM_TO]),
		.row_id = DatumGetInt64(values[RELATA_ROW_ID]),
		.tag = relata_tag_decode(values[RELATA_TAG]),
	};
}

/*
 * Store relata's columns in a row's arrays of values and nulls.  If "version"
 * is NULL, the system columns are set to NULL, and the valid period is left
 * alone.
 */
void
relata_version_to_values(const RelataVersion *version, const AttrNumber *attnums, Datum *values,
						 bool *nulls)
{
	for (int i = version ? 0 : RELATA_SYSTEM_FROM; i < RELATA_COLUMN_COUNT; i++)
		nulls[attnums[i] - 1] = version == NULL;
	if (version == NULL)
		return;
	values[attnums[RELATA_VALID_FROM] - 1] = TimestampTzGetDatum(version->valid_from);
	values[attnums[RELATA_VALID_TO] - 1] = TimestampTzGetDatum(version->valid_to);
	values[attnums[RELATA_SYSTEM_FROM] - 1] = TimestampTzGetDatum(version->system_from);
	values[attnums[RELATA_SYSTEM_TO] - 1] = TimestampTzGetDatum(version->system_to);
	values[attnums[RELATA_ROW_ID] - 1] = Int64GetDatum(version->row_id);
	values[attnums[RELATA_TAG] - 1] = relata_tag_encode(&version->tag);
}

/*
 * Replace relata's columns in a slot, as relata_version_to_values() does, and
 * form its tuple anew.  The executor's own slot is changed, because indexes,
 * AFTER triggers and RETURNING read it after us.  Leaks into the caller's
 * memory context.
 */
void
relata_version_set(TupleTableSlot *slot, const AttrNumber *attnums, const RelataVersion *version)
{
	Oid table = slot->tts_tableOid;

	slot_getallattrs(slot);
	relata_version_to_values(version, attnums, slot->tts_values, slot->tts_isnull);
	ExecForceStoreHeapTuple(heap_form_tuple(slot->tts_tupleDescriptor, slot->tts_values,
											slot->tts_isnull),
							slot, false);
	ExecMaterializeSlot(slot);
	slot->tts_tableOid = table;
}

/*
 * Like relata_version_set(), but also recompute the generated columns in
 * "dependents", and raise an error if the row now breaks one of its
 * constraints.
 */
void
relata_version_set_checked(TupleTableSlot *slot, const AttrNumber *attnums,
						   const RelataVersion *version, RelataDependents *dependents)
{
	slot_getallattrs(slot);
	relata_version_to_values(version, attnums, slot->tts_values, slot->tts_isnull);
	relata_dependents_generate(dependents, slot);
	relata_dependents_require(dependents, slot);
	relata_version_set(slot, attnums, version);
}

/*
 * If the table has a period of its own, give a version the period that its row has there.  Raises
 * an error if that is empty or inverted.
 */
void
relata_version_take_period(RelataVersion *version, const RelataTable *table, TupleTableSlot *row)
{
	const RelataPeriod *period = &table->period;

	if (!relata_has_period(table))
		return;
	relata_period_read(period, row, &version->valid_from, &version->valid_to);
	if (version->valid_from >= version->valid_to)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("valid period of a row of table \"%s\" is %s", get_rel_name(table->root),
						version->valid_from == version->valid_to ? "empty" : "inverted"),
				 relata_period_is_range(period) ?
					 errhint("The range in column \"%s\" must not be empty.",
							 NameStr(period->columns[RELATA_VALID_FROM])) :
					 errhint("%s must be earlier than %s, which is not itself in the period.",
							 NameStr(period->columns[RELATA_VALID_FROM]),
							 NameStr(period->columns[RELATA_VALID_TO]))));
}

/*
 * The same for a row that is being inserted into "rel".  Its slot may be that of the statement's
 * source, in which the columns have other names, or none.
 */
void
relata_version_take_new_period(RelataVersion *version, const RelataTable *table, Relation rel,
							   TupleTableSlot *row)
{
	if (!relata_has_period(table))
		return;
	slot_getallattrs(row);
	relata_version_take_period(version, table,
							   &(TupleTableSlot){.tts_tupleDescriptor = RelationGetDescr(rel),
												 .tts_nvalid = row->tts_nvalid,
												 .tts_values = row->tts_values,
												 .tts_isnull = row->tts_isnull});
}

/*
 * Return just the period of a row that has yet to be stored, without checking it.  A row that lacks
 * its valid_from gets an empty one.
 */
RelataVersion
relata_offered_period(const RelataTable *table, TupleTableSlot *row)
{
	RelataVersion version = {.valid_from = DT_NOEND, .valid_to = DT_NOEND};
	bool isnull;
	Datum time;

	if (relata_has_period(table))
	{
		relata_period_read(&table->period, row, &version.valid_from, &version.valid_to);
		return version;
	}
	time = slot_getattr(row, table->attnums[RELATA_VALID_FROM], &isnull);
	if (!isnull)
		version.valid_from = DatumGetTimestampTz(time);
	time = slot_getattr(row, table->attnums[RELATA_VALID_TO], &isnull);
	if (!isnull)
		version.valid_to = DatumGetTimestampTz(time);
	return version;
}

/*
 * Make this the first version of a new row: give it a row id, a secret and a
 * provenance record.
 */
void
relata_version_begin_row(RelataVersion *version)
{
	version->row_id = relata_row_ids_take(1);
	version->tag.flags |= RELATA_TAG_FORMAT_2;
	version->tag.record = relata_record_current();
	relata_random(version->tag.secret, RELATA_SECRET_SIZE);
}

/* The first version of a new row that stays valid, with any further flags for its tag. */
RelataVersion
relata_version_first(TimestampTz valid_from, uint8 flags)
{
	RelataVersion version = {.valid_from = valid_from,
							 .valid_to = DT_NOEND,
							 .system_from = RELATA_PROVISIONAL,
							 .system_to = DT_NOEND,
							 .tag.flags = RELATA_TAG_FIRST | flags};

	relata_version_begin_row(&version);
	return version;
}

/*
 * Turn a version into the next version of its row, with the provisional time
 * and this provenance record.  It derives from the old one, unless that was
 * written by this transaction: such a version leaves no history, so the next
 * takes over its flags and its origin.
 */
void
relata_version_succeed(RelataVersion *version, uint32 record)
{
	if (version->system_from != RELATA_PROVISIONAL)
	{
		version->tag.flags = 0;
		version->tag.has_origin = true;
		version->tag.derived_from = (RelataRef){.system_from = version->system_from};
	}
	version->tag.flags &= ~(RELATA_TAG_ADOPTED | RELATA_TAG_SALTED | RELATA_TAG_REDACTED);
	version->tag.flags |= RELATA_TAG_FORMAT_2;
	version->system_from = RELATA_PROVISIONAL;
	version->tag.record = record;
}

/* Is this the version with which a row came back under its own id? */
bool
relata_version_has_returned(const RelataVersion *version)
{
	return (version->tag.flags & RELATA_TAG_FIRST) && version->tag.has_origin &&
		   version->tag.derived_from.row_id == version->row_id;
}

/* Could another transaction have seen its row, or the row that it was cut from? */
bool
relata_version_was_seen(const RelataVersion *version)
{
	if (version->system_from != RELATA_PROVISIONAL || !(version->tag.flags & RELATA_TAG_FIRST))
		return true;
	return ((version->tag.flags & RELATA_TAG_PIECE) || relata_version_has_returned(version)) &&
		   version->tag.derived_from.system_from != RELATA_PROVISIONAL;
}

/* The version that this one derives from.  Its row_id is 0 if there is none. */
RelataRef
relata_version_origin(const RelataVersion *version, uint64 table_id)
{
	RelataRef origin = version->tag.derived_from;

	if (!version->tag.has_origin)
		return (RelataRef){0};
	if (origin.row_id == 0)
		return (RelataRef){table_id, version->row_id, origin.system_from};

	/* It was written by the same transaction, and so got the same stamp. */
	if (origin.system_from == RELATA_PROVISIONAL)
		origin.system_from = version->system_from;
	return origin;
}

/*
 * A time that a stamp has reached if its commit, or an earlier one, closed the version.  That is
 * system_to, unless an import gave it that.
 */
TimestampTz
relata_version_ceased(const RelataVersion *version)
{
	if (version->tag.closed_at != 0)
		return version->tag.closed_at + 1;
	if (version->tag.flags & RELATA_TAG_IMPORTED)
		return Max(version->system_to, version->tag.loaded_at + 1);
	return version->system_to;
}

/* The stamp of the commit that wrote the version, and holds its record. */
TimestampTz
relata_version_commit(const RelataVersion *version, uint64 table_id)
{
	return version->tag.flags & RELATA_TAG_IMPORTED ?
			   relata_event_next(table_id, version->tag.loaded_at) :
			   version->system_from;
}

/* The stamp of the commit that holds the record of a version's closing, if that has one. */
TimestampTz
relata_version_closing_commit(const RelataVersion *version, uint64 table_id)
{
	return version->tag.closed_at != 0 ? relata_event_next(table_id, version->tag.closed_at) :
										 version->system_to;
}
