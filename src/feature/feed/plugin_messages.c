/*-------------------------------------------------------------------------
 * plugin_messages.c
 *		Logical messages: those of users, and the keys of erased rows.
 *
 * Those of a transaction wait for its commit, in sorts that spill to disk.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "common/base64.h"
#include "executor/tuptable.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "core/value/json_value.h"
#include "feature/feed/forgotten_key.h"
#include "feature/feed/plugin_messages.h"

/* Messages in order of a number: each is that, its prefix and its content. */
typedef struct RelataKept
{
	Tuplesortstate *sort;
	TupleTableSlot *slot;
	bool sorted;
	int64 left;
} RelataKept;

static bool
is_text(const char *content, Size size)
{
	int encoding = GetDatabaseEncoding() == PG_SQL_ASCII ? PG_UTF8 : GetDatabaseEncoding();

	return pg_verify_mbstr(encoding, content, (int) size, true);
}

/* Send a message of a user, as relata_output_message() does.  This needs no transaction. */
void
relata_message_send(RelataOutput *output, XLogRecPtr lsn, const char *prefix, const char *content,
					Size size, bool last)
{
	RelataMessage message = {.lsn = lsn, .prefix = relata_json_string(prefix)};

	if (output->debezium == NULL && is_text(content, size))
		message.text = relata_json_string(pnstrdup(content, size));
	else
	{
		int room = pg_b64_enc_len((int) size);
		char *digits = palloc0(room + 1);

		if (pg_b64_encode((const void *) content, (int) size, digits, room) < 0)
			elog(ERROR, "could not encode a message");
		message.base64 = relata_json_string(digits);
	}
	relata_output_message(output, &message, last);
}

/* Keep a message under a number, by which it will be sorted. */
static void
keep(RelataDecoded *decoded, RelataKept **kept, int64 number, const char *prefix,
	 const char *content, Size size)
{
	TupleTableSlot *slot;

	if (*kept == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(decoded->context);
		TupleDesc desc = CreateTemplateTupleDesc(3);

		TupleDescInitEntry(desc, 1, NULL, INT8OID, -1, 0);
		TupleDescInitEntry(desc, 2, NULL, TEXTOID, -1, 0);
		TupleDescInitEntry(desc, 3, NULL, BYTEAOID, -1, 0);
		*kept = palloc0_object(RelataKept);
		(*kept)->sort = tuplesort_begin_heap(desc, 1, &(AttrNumber){1}, &(Oid){Int8LessOperator},
											 &(Oid){InvalidOid}, &(bool){false}, work_mem, NULL,
											 TUPLESORT_NONE);
		(*kept)->slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
		decoded->sorts = lappend(decoded->sorts, (*kept)->sort);
		MemoryContextSwitchTo(caller);
	}
	slot = ExecClearTuple((*kept)->slot);
	slot->tts_values[0] = Int64GetDatum(number);
	slot->tts_values[1] = CStringGetTextDatum(prefix);
	slot->tts_values[2] = PointerGetDatum(cstring_to_text_with_len(content, (int) size));
	memset(slot->tts_isnull, 0, 3);
	tuplesort_puttupleslot((*kept)->sort, ExecStoreVirtualTuple(slot));
	(*kept)->left++;
}

/* Put the next message in kept->slot.  There must be one left. */
static void
fetch(RelataKept *kept)
{
	if (!kept->sorted)
		tuplesort_performsort(kept->sort);
	kept->sorted = true;
	tuplesort_gettupleslot(kept->sort, true, false, kept->slot, NULL);
	slot_getallattrs(kept->slot);
	kept->left--;
}

/* Collect a transactional message.  The caller provides a short-lived memory context. */
void
relata_decoded_message(RelataDecoded *decoded, XLogRecPtr lsn, const char *prefix,
					   const char *content, Size size)
{
	uint64 table_id;
	int64 row_id;
	const char *key;

	if (strcmp(prefix, RELATA_FORGOTTEN_KEY_PREFIX) != 0)
	{
		if (decoded->options->messages)
			keep(decoded, &decoded->messages, (int64) lsn, prefix, content, size);
	}
	else if ((key = relata_forgotten_key_split(content, size, &table_id, &row_id)) != NULL)
	{
		relata_layouts_refresh();
		if (relata_table_layout(table_id) != NULL)
			keep(decoded, &relata_decoded_table(decoded, table_id)->keys, row_id, "", key,
				 strlen(key));
	}
}

/* Send the transaction's messages, after its other events.  "scratch" may be reset. */
void
relata_decoded_send_messages(RelataDecoded *decoded, RelataOutput *output, MemoryContext scratch)
{
	RelataKept *kept = decoded->messages;
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (; kept != NULL && kept->left > 0; MemoryContextReset(scratch))
	{
		const bytea *content;

		fetch(kept);
		content = DatumGetByteaPP(kept->slot->tts_values[2]);
		relata_message_send(output, (XLogRecPtr) DatumGetInt64(kept->slot->tts_values[0]),
							TextDatumGetCString(kept->slot->tts_values[1]), VARDATA_ANY(content),
							VARSIZE_ANY_EXHDR(content), kept->left == 0);
	}
	MemoryContextSwitchTo(caller);
}

/* Return the key of a row that the transaction erased, or null.  Ask in order of row id. */
JsonbValue
relata_decoded_forgotten_key(RelataDecodedTable *table, int64 row_id)
{
	RelataKept *kept = table->keys;
	JsonbValue key;

	if (kept == NULL)
		return RELATA_JSON_NULL;
	while (kept->left > 0 && (!kept->sorted || DatumGetInt64(kept->slot->tts_values[0]) < row_id))
		fetch(kept);
	if (DatumGetInt64(kept->slot->tts_values[0]) != row_id)
		return RELATA_JSON_NULL;
	key = relata_json_value(kept->slot->tts_values[2], JSONOID);
	return key.type == jbvObject ? key : RELATA_JSON_NULL;
}
