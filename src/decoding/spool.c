/*-------------------------------------------------------------------------
 * spool.c
 *		A transaction's tuples, kept until its commit and then read row by row.
 *
 * Values become JSON as they arrive, since their types may be gone by the commit.
 * The sort spills to disk, so a transaction of any size takes work_mem.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "decoding/spool.h"
#include "feed/json_value.h"

/* In a payload each value has one of these bytes, and then as many strings. */
enum
{
	VALUE_UNCHANGED,
	VALUE_JSON,
	VALUE_JSON_AND_VERBATIM
};

enum
{
	SORT_TABLE,
	SORT_ROW_ID,
	SORT_SEQUENCE,
	SORT_PAYLOAD,
	SORT_COLUMNS
};

struct RelataSpool
{
	Tuplesortstate *sort;
	TupleTableSlot *in;
	TupleTableSlot *out;
	StringInfoData buffer;
	bool sorted;
	const struct varlena *next; /* the payload that was peeked at, or NULL */
	RelataSpooled head;			/* ... and its start */
};

static void
append_value(StringInfo out, Datum value, bool isnull, const FormData_pg_attribute *attr)
{
	JsonbValue json = RELATA_JSON_NULL;
	const char *verbatim = NULL;

	if (!isnull && attr->attlen == -1 && VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
	{
		appendStringInfoCharMacro(out, VALUE_UNCHANGED);
		return;
	}
	if (!isnull)
	{
		json = relata_json_value(value, attr->atttypid);
		verbatim = relata_json_verbatim(value, attr->atttypid, &json);
	}
	appendStringInfoCharMacro(out, verbatim != NULL ? VALUE_JSON_AND_VERBATIM : VALUE_JSON);
	relata_json_append(out, &json);
	appendStringInfoCharMacro(out, '\0');
	if (verbatim != NULL)
		appendBinaryStringInfo(out, verbatim, (int) strlen(verbatim) + 1);
}

static RelataSpooledValue
read_value(const char **at)
{
	RelataSpooledValue value = {0};
	char form = *(*at)++;

	if (form == VALUE_UNCHANGED)
		return value;
	value.json = *at;
	value.length = (int) strlen(*at);
	*at += value.length + 1;
	if (form == VALUE_JSON_AND_VERBATIM)
	{
		value.verbatim = *at;
		*at += strlen(*at) + 1;
	}
	return value;
}

/* A value that is not in WAL, in the same form. */
RelataSpooledValue
relata_spool_value(Datum value, bool isnull, const FormData_pg_attribute *attr)
{
	StringInfo text = makeStringInfo();
	const char *at;

	append_value(text, value, isnull, attr);
	at = text->data;
	return read_value(&at);
}

RelataSpool *
relata_spool_begin(void)
{
	RelataSpool *spool = palloc0(sizeof(RelataSpool));
	TupleDesc desc = CreateTemplateTupleDesc(SORT_COLUMNS);
	AttrNumber keys[SORT_PAYLOAD] = {SORT_TABLE + 1, SORT_ROW_ID + 1, SORT_SEQUENCE + 1};
	Oid operators[SORT_PAYLOAD] = {Int8LessOperator, Int8LessOperator, Int8LessOperator};
	Oid collations[SORT_PAYLOAD] = {0};
	bool nulls_first[SORT_PAYLOAD] = {0};

	for (int i = 0; i < SORT_COLUMNS; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL, i == SORT_PAYLOAD ? BYTEAOID : INT8OID, -1, 0);
	spool->sort = tuplesort_begin_heap(desc, SORT_PAYLOAD, keys, operators, collations, nulls_first, work_mem, NULL, TUPLESORT_NONE);
	spool->in = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	spool->out = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	initStringInfo(&spool->buffer);
	return spool;
}

/* The first head->natts values go with the head. */
void
relata_spool_add(RelataSpool *spool, const RelataSpooled *head, TupleDesc desc, const Datum *values, const bool *nulls)
{
	StringInfo payload = &spool->buffer;
	TupleTableSlot *slot = ExecClearTuple(spool->in);

	resetStringInfo(payload);
	appendStringInfoSpaces(payload, VARHDRSZ);
	appendBinaryStringInfo(payload, (const char *) head, offsetof(RelataSpooled, values));
	for (int i = 0; i < head->natts; i++)
		append_value(payload, values[i], nulls[i] || TupleDescAttr(desc, i)->attisdropped, TupleDescAttr(desc, i));
	SET_VARSIZE(payload->data, payload->len);

	slot->tts_values[SORT_TABLE] = Int64GetDatum(head->table);
	slot->tts_values[SORT_ROW_ID] = Int64GetDatum(head->row_id);
	slot->tts_values[SORT_SEQUENCE] = Int64GetDatum(head->sequence);
	slot->tts_values[SORT_PAYLOAD] = PointerGetDatum(payload->data);
	memset(slot->tts_isnull, 0, SORT_COLUMNS);
	tuplesort_puttupleslot(spool->sort, ExecStoreVirtualTuple(slot));
}

/* The next in order of table, row and sequence, without its values; NULL at the end. */
const RelataSpooled *
relata_spool_peek(RelataSpool *spool)
{
	bool isnull;

	if (!spool->sorted)
		tuplesort_performsort(spool->sort);
	spool->sorted = true;
	if (spool->next == NULL && tuplesort_gettupleslot(spool->sort, true, false, spool->out, NULL))
	{
		spool->next = (const struct varlena *) DatumGetPointer(slot_getattr(spool->out, SORT_PAYLOAD + 1, &isnull));
		memcpy(&spool->head, VARDATA_ANY(spool->next), offsetof(RelataSpooled, values));
	}
	return spool->next != NULL ? &spool->head : NULL;
}

static const char *
copy_string(const char *string, char **to)
{
	Size size;

	if (string == NULL)
		return NULL;
	size = strlen(string) + 1;
	*to += size;
	return memcpy(*to - size, string, size);
}

/*
 * What was peeked at, in one allocation.  Values that it lacks are taken from the
 * row's previous tuple, if given; an update leaves a row in the same relation.
 */
RelataSpooled *
relata_spool_take(RelataSpool *spool, const RelataSpooled *previous)
{
	const char *at = VARDATA_ANY(spool->next) + offsetof(RelataSpooled, values);
	int natts = spool->head.natts;
	RelataSpooledValue *values = palloc(sizeof(RelataSpooledValue) * natts);
	Size length = 0;
	RelataSpooled *taken;
	char *strings;

	for (int i = 0; i < natts; i++)
	{
		values[i] = read_value(&at);
		if (values[i].json == NULL && previous != NULL && i < previous->natts)
			values[i] = previous->values[i];
		length += values[i].length + 1 + (values[i].verbatim != NULL ? strlen(values[i].verbatim) + 1 : 0);
	}
	taken = palloc(sizeof(RelataSpooled) + sizeof(RelataSpooledValue) * natts + length);
	*taken = spool->head;
	taken->values = (RelataSpooledValue *) (taken + 1);
	strings = (char *) (taken->values + natts);
	for (int i = 0; i < natts; i++)
	{
		taken->values[i].length = values[i].length;
		taken->values[i].json = copy_string(values[i].json, &strings);
		taken->values[i].verbatim = copy_string(values[i].verbatim, &strings);
	}
	pfree(values);
	spool->next = NULL;
	return taken;
}

void
relata_spool_end(RelataSpool *spool)
{
	tuplesort_end(spool->sort);
}
