/*-------------------------------------------------------------------------
 * plugin_records.c
 *		The provenance records of a transaction that is being decoded.
 *
 * A transaction may have a record for each row.  They come in the parts of its commit
 * log entry, of which one is kept in memory and the others in a file.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/base/spill.h"
#include "core/provenance/stored.h"
#include "feature/feed/plugin_records.h"

typedef struct Part
{
	uint32 first_number;
	Size length;
	off_t offset;
} Part;

static void
write_part(RelataDecodedRecords *records, struct varlena *bytes)
{
	const Part *last = records->parts != NIL ? llast(records->parts) : NULL;
	Part *part = palloc_object(Part);

	part->first_number = relata_records_first_number(PointerGetDatum(bytes));
	part->length = VARSIZE(bytes);
	part->offset = last != NULL ? last->offset + last->length : 0;
	relata_spill_write(&records->file, CurrentResourceOwner, part->offset, bytes, part->length);
	records->parts = lappend(records->parts, part);
}

/* Keep the records of one commit log row.  "provenance" is that column, or 0 for a null. */
void
relata_decoded_records_add(RelataDecodedRecords *records, MemoryContext lasting, Datum provenance)
{
	struct varlena *bytes =
		provenance != (Datum) 0 && records->only != NULL ? PG_DETOAST_DATUM(provenance) : NULL;
	MemoryContext caller = MemoryContextSwitchTo(lasting);

	if (provenance != (Datum) 0 && records->only == NULL)
	{
		records->only = PG_DETOAST_DATUM_COPY(provenance);
		records->decoded = relata_records_decode(PointerGetDatum(records->only));
	}
	else if (bytes != NULL)
	{
		if (records->file == NULL)
		{
			records->context = AllocSetContextCreate(lasting, "relata decoded records",
													 ALLOCSET_DEFAULT_SIZES);
			write_part(records, records->only);
		}
		write_part(records, bytes);
	}
	MemoryContextSwitchTo(caller);
}

/* Return the transaction's record with this number, valid until the next call, or NULL. */
const RelataRecord *
relata_decoded_record(RelataDecodedRecords *records, uint32 number)
{
	const RelataRecord *record = relata_record_among(records->decoded, number);
	const Part *part = NULL;
	MemoryContext caller;
	void *bytes;

	for (int i = 0; record == NULL && i < list_length(records->parts); i++)
		if (((const Part *) list_nth(records->parts, i))->first_number <= number)
			part = list_nth(records->parts, i);
	if (part == NULL)
		return record;

	MemoryContextReset(records->context);
	caller = MemoryContextSwitchTo(records->context);
	bytes = relata_spill_read(records->file, part->offset, palloc(part->length), part->length);
	records->decoded = relata_records_decode(PointerGetDatum(bytes));
	MemoryContextSwitchTo(caller);
	return relata_record_among(records->decoded, number);
}

/* Close the temporary file of records, if one was needed. */
void
relata_decoded_records_end(RelataDecodedRecords *records)
{
	relata_spill_close(&records->file);
}
