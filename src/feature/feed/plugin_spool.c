/*-------------------------------------------------------------------------
 * plugin_spool.c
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
#include "port/pg_bswap.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/base/paged.h"
#include "feature/feed/plugin_spool.h"
#include "feature/feed/plugin_value_text.h"

/*
 * A payload is written to a file and read back, so each byte counts.  It has the start of a Head,
 * and then for each value a byte, which is its length or one of these, and its text.
 */
#define VALUE_UNCHANGED 0
#define VALUE_NULL 253
#define VALUE_LONG 254	   /* the length follows, as an int32 */
#define VALUE_VERBATIM 255 /* likewise; and after the text its verbatim one, ended by a zero */

typedef struct Head
{
	uint32 key[5]; /* table, row id and sequence, so that they sort as bytes */
	Oid relid;
	TimestampTz written;
	TimestampTz system_from;
	uint32 record;
	uint32 ended_by;
	int16 natts;
	uint8 flags;
	uint8 side;
	bool undone;
	bool by_import;
	RelataRef origin;	  /* only if the version was opened */
	TimestampTz valid_to; /* only if it is an ended one, too */
} Head;

/* So many tuples are sorted without the set-up that tuplesort needs. */
#define FEW 8

enum
{
	SORT_LEADING, /* table and row id as far as they fit: the first key is compared fastest */
	SORT_PAYLOAD,
	SORT_COLUMNS
};

struct RelataSpool
{
	MemoryContext context;
	int nfew;
	struct varlena *few[FEW]; /* last first */
	Tuplesortstate *sort;	  /* NULL while there are few */
	TupleTableSlot *in;
	TupleTableSlot *out;
	StringInfoData buffer;
	bool sorted;
	const struct varlena *next; /* the payload that was peeked at, or NULL */
	RelataSpooled head;			/* ... and its start */

	/* The payloads that were taken, each after its length; NULL unless they are kept. */
	RelataPaged *kept;
	int64 offset;	  /* of the next */
	int64 replay_end; /* 0 until they are read again */
};

static pg_attribute_always_inline void
append_value(StringInfo out, Datum value, bool isnull, const FormData_pg_attribute *attr)
{
	int start = out->len + 1;
	const char *verbatim = NULL;
	int32 length;

	*relata_json_room(out, 1) = (char) VALUE_NULL;
	out->len = start;
	if (isnull || attr->attisdropped)
		return;
	if (attr->attlen != -1 || !VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
		verbatim = relata_value_text_append(out, value, attr->atttypid);
	length = out->len - start;
	out->data[start - 1] = (char) length;
	if (length < VALUE_NULL && verbatim == NULL)
		return;

	out->data[start - 1] = (char) (verbatim != NULL ? VALUE_VERBATIM : VALUE_LONG);
	relata_json_room(out, sizeof(length));
	memmove(out->data + start + sizeof(length), out->data + start, length);
	memcpy(out->data + start, &length, sizeof(length));
	out->len += sizeof(length);
	if (verbatim != NULL)
		appendBinaryStringInfo(out, verbatim, (int) strlen(verbatim) + 1);
}

static inline RelataSpooledValue
read_value(const char **at)
{
	uint8 first = (uint8) * (*at)++;
	RelataSpooledValue value = {.length = first};

	if (first == VALUE_NULL)
		return (RelataSpooledValue){.json = "null", .length = sizeof("null") - 1};
	if (first > VALUE_NULL)
	{
		memcpy(&value.length, *at, sizeof(int32));
		*at += sizeof(int32);
	}
	value.json = first != VALUE_UNCHANGED ? *at : NULL;
	*at += value.length;
	if (first == VALUE_VERBATIM)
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

/* Make an empty spool in the current memory context. */
RelataSpool *
relata_spool_begin(void)
{
	RelataSpool *spool = palloc0_object(RelataSpool);

	spool->context = CurrentMemoryContext;
	initStringInfo(&spool->buffer);
	return spool;
}

static inline int
head_size(RelataSide side)
{
	if (side == RELATA_ENDED)
		return sizeof(Head);
	return side == RELATA_AFTER ? offsetof(Head, valid_to) : offsetof(Head, origin);
}

static void
append_head(StringInfo out, const RelataSpooled *tuple)
{
	Head head = {.key = {pg_hton32(tuple->table)},
				 .relid = tuple->relid,
				 .written = tuple->written,
				 .system_from = tuple->facts.system_from,
				 .record = tuple->facts.record,
				 .ended_by = tuple->facts.ended_by,
				 .natts = (int16) tuple->natts,
				 .flags = tuple->facts.flags,
				 .side = (uint8) tuple->side,
				 .undone = tuple->undone,
				 .by_import = tuple->by_import,
				 .origin = tuple->facts.origin,
				 .valid_to = tuple->facts.valid_to};
	uint64 numbers[] = {pg_hton64(tuple->row_id), pg_hton64(tuple->sequence)};

	memcpy(&head.key[1], numbers, sizeof(numbers));
	memcpy(relata_json_room(out, sizeof(head)), &head, sizeof(head));
	out->len += head_size(tuple->side);
}

static void
read_head(const struct varlena *payload, RelataSpooled *tuple)
{
	const char *bytes = VARDATA_ANY(payload);
	Head head = {0};
	uint64 numbers[2];

	memcpy(&head, bytes, head_size((uint8) bytes[offsetof(Head, side)]));
	memcpy(numbers, &head.key[1], sizeof(numbers));
	*tuple = (RelataSpooled){.table = (int32) pg_ntoh32(head.key[0]),
							 .row_id = (int64) pg_ntoh64(numbers[0]),
							 .sequence = (int64) pg_ntoh64(numbers[1]),
							 .side = head.side,
							 .undone = head.undone,
							 .by_import = head.by_import,
							 .relid = head.relid,
							 .written = head.written,
							 .facts = {.flags = head.flags,
									   .record = head.record,
									   .ended_by = head.ended_by,
									   .system_from = head.system_from,
									   .valid_to = head.valid_to,
									   .origin = head.origin},
							 .natts = head.natts};
}

static void
add_to_sort(RelataSpool *spool, const RelataSpooled *head, const struct varlena *payload)
{
	TupleTableSlot *slot = ExecClearTuple(spool->in);

	slot->tts_values[SORT_LEADING] = Int64GetDatum(
		((int64) Min(head->table, PG_INT16_MAX) << 48) |
		(head->table < PG_INT16_MAX ? Min(head->row_id, (INT64CONST(1) << 48) - 1) : 0));
	slot->tts_values[SORT_PAYLOAD] = PointerGetDatum(payload);
	memset(slot->tts_isnull, 0, SORT_COLUMNS);
	tuplesort_puttupleslot(spool->sort, ExecStoreVirtualTuple(slot));
}

static void
begin_sort(RelataSpool *spool)
{
	MemoryContext caller = MemoryContextSwitchTo(spool->context);
	TupleDesc desc = CreateTemplateTupleDesc(SORT_COLUMNS);
	AttrNumber keys[] = {SORT_LEADING + 1, SORT_PAYLOAD + 1};
	Oid operators[] = {Int8LessOperator, lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr};
	Oid collations[SORT_COLUMNS] = {0};
	bool nulls_first[SORT_COLUMNS] = {0};

	TupleDescInitEntry(desc, keys[SORT_LEADING], NULL, INT8OID, -1, 0);
	TupleDescInitEntry(desc, keys[SORT_PAYLOAD], NULL, BYTEAOID, -1, 0);
	spool->sort = tuplesort_begin_heap(desc, SORT_COLUMNS, keys, operators, collations, nulls_first,
									   work_mem, NULL, TUPLESORT_NONE);
	spool->in = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	spool->out = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	MemoryContextSwitchTo(caller);
	while (spool->nfew > 0)
	{
		RelataSpooled head;

		read_head(spool->few[--spool->nfew], &head);
		add_to_sort(spool, &head, spool->few[spool->nfew]);
	}
}

static void
add_to_few(RelataSpool *spool, const StringInfoData *payload)
{
	int at = spool->nfew++;

	for (; at > 0; at--)
	{
		if (memcmp(VARDATA(spool->few[at - 1]), VARDATA(payload->data), offsetof(Head, relid)) > 0)
			break;
		spool->few[at] = spool->few[at - 1];
	}
	spool->few[at] = memcpy(MemoryContextAlloc(spool->context, payload->len), payload->data,
							payload->len);
}

/* Add a tuple to the spool: "head", and the first head->natts values. */
void
relata_spool_add(RelataSpool *spool, const RelataSpooled *head, TupleDesc desc, const Datum *values,
				 const bool *nulls)
{
	StringInfo payload = &spool->buffer;

	payload->len = VARHDRSZ;
	append_head(payload, head);
	for (int i = 0; i < head->natts; i++)
		append_value(payload, values[i], nulls[i], TupleDescAttr(desc, i));
	SET_VARSIZE(payload->data, payload->len);

	if (spool->sort == NULL && (spool->nfew == FEW || payload->len > BLCKSZ))
		begin_sort(spool);
	if (spool->sort != NULL)
		add_to_sort(spool, head, (const struct varlena *) payload->data);
	else
		add_to_few(spool, payload);
}

static const struct varlena *
next_kept(RelataSpool *spool)
{
	int32 length;

	if (spool->offset == spool->replay_end)
		return NULL;
	relata_paged_read(spool->kept, spool->offset, &length, sizeof(length));
	resetStringInfo(&spool->buffer);
	enlargeStringInfo(&spool->buffer, length);
	relata_paged_read(spool->kept, spool->offset + (int64) sizeof(length), spool->buffer.data,
					  length);
	spool->offset += (int64) sizeof(length) + length;
	return (const struct varlena *) spool->buffer.data;
}

static void
keep(RelataSpool *spool, const struct varlena *payload)
{
	int32 length = (int32) VARSIZE_ANY(payload);

	relata_paged_write(spool->kept, spool->offset, &length, sizeof(length));
	relata_paged_write(spool->kept, spool->offset + (int64) sizeof(length), payload, length);
	spool->offset += (int64) sizeof(length) + length;
}

static const struct varlena *
next_payload(RelataSpool *spool)
{
	bool isnull;

	if (spool->replay_end != 0)
		return next_kept(spool);
	if (spool->sort == NULL)
		return spool->nfew > 0 ? spool->few[--spool->nfew] : NULL;
	if (!spool->sorted)
		tuplesort_performsort(spool->sort);
	spool->sorted = true;
	if (!tuplesort_gettupleslot(spool->sort, true, false, spool->out, NULL))
		return NULL;
	return (const struct varlena *) DatumGetPointer(
		slot_getattr(spool->out, SORT_PAYLOAD + 1, &isnull));
}

/* The next in order of table, row and sequence, without its values; NULL at the end. */
const RelataSpooled *
relata_spool_peek(RelataSpool *spool)
{
	if (spool->next == NULL && (spool->next = next_payload(spool)) != NULL)
		read_head(spool->next, &spool->head);
	return spool->next != NULL ? &spool->head : NULL;
}

/* Make a value of a tuple that is about to be freed last by itself. */
static RelataSpooledValue
borrow_value(RelataSpooledValue value)
{
	if (value.json == NULL || value.borrowed)
		return value;
	value.json = pnstrdup(value.json, value.length);
	value.verbatim = value.verbatim != NULL ? pstrdup(value.verbatim) : NULL;
	value.borrowed = true;
	return value;
}

/*
 * Remove and return the tuple that relata_spool_peek() showed, with its values.
 * Those that WAL lacked are copied from the row's previous tuple, if that is
 * given; an update leaves a row in the same relation.
 */
RelataSpooled *
relata_spool_take(RelataSpool *spool, const RelataSpooled *previous)
{
	int skipped = head_size(spool->head.side);
	Size length = VARSIZE_ANY_EXHDR(spool->next) - skipped;
	RelataSpooled *taken =
		palloc(sizeof(RelataSpooled) + sizeof(RelataSpooledValue) * spool->head.natts + length);
	const char *at;

	*taken = spool->head;
	taken->values = (RelataSpooledValue *) (taken + 1);
	at = memcpy(taken->values + taken->natts, VARDATA_ANY(spool->next) + skipped, length);
	for (int i = 0; i < taken->natts; i++)
	{
		taken->values[i] = read_value(&at);
		if (taken->values[i].json == NULL && previous != NULL && i < previous->natts)
			taken->values[i] = borrow_value(previous->values[i]);
	}
	if (spool->kept != NULL && spool->replay_end == 0)
		keep(spool, spool->next);
	spool->next = NULL;
	return taken;
}

/* Keep the tuples that are taken from now on, and return the place that the next will have. */
int64
relata_spool_keep(RelataSpool *spool)
{
	if (spool->kept == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(spool->context);

		spool->kept = relata_paged_create((Size) work_mem * 1024);
		MemoryContextSwitchTo(caller);
	}
	return spool->offset;
}

/* Once all tuples have been taken, give those from one place up to another again. */
void
relata_spool_replay(RelataSpool *spool, int64 from, int64 to)
{
	Assert(spool->next == NULL && from < to);
	spool->offset = from;
	spool->replay_end = to;
}

/* Release the spool's sort and its files.  The rest goes with its memory context. */
void
relata_spool_end(RelataSpool *spool)
{
	if (spool->sort != NULL)
		tuplesort_end(spool->sort);
}
