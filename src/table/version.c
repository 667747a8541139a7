/*-------------------------------------------------------------------------
 * version.c
 *		Read and replace relata's columns in a slot.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/timestamp.h"

#include "table/version.h"

/* The slot holds a stored version, in which none of the columns is NULL. */
RelataVersion
relata_version_get(TupleTableSlot *slot, const AttrNumber *attnums)
{
	Datum values[RELATA_COLUMN_COUNT];

	slot_getallattrs(slot);
	for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
	{
		if (slot->tts_isnull[attnums[i] - 1])
			ereport(ERROR,
					(errcode(ERRCODE_NOT_NULL_VIOLATION),
					 errmsg("a version has NULL in column \"%s\"", relata_columns[i].name),
					 errhint("Give all of relata's columns, as pg_dump does, or none of the system columns.")));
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

/* A NULL version sets the system columns to NULL, and leaves the valid period. */
void
relata_version_to_values(const RelataVersion *version, const AttrNumber *attnums, Datum *values, bool *nulls)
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
 * Change the executor's own slot, because indexes, AFTER triggers and RETURNING
 * read it once we are done.  Allocates in the caller's memory context.
 */
void
relata_version_set(TupleTableSlot *slot, const AttrNumber *attnums, const RelataVersion *version)
{
	Oid table = slot->tts_tableOid;

	slot_getallattrs(slot);
	relata_version_to_values(version, attnums, slot->tts_values, slot->tts_isnull);
	ExecForceStoreHeapTuple(heap_form_tuple(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull), slot, false);
	ExecMaterializeSlot(slot);
	slot->tts_tableOid = table;
}
