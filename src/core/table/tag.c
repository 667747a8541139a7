/*-------------------------------------------------------------------------
 * tag.c
 *		The opaque column of a version, "_relata".
 *
 * It is a bytea, which every driver can load.  The bytes are described in
 * doc/formats/versions.md.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/catalog/columns.h"
#include "core/table/tag.h"

#define TAG_RECORD_OFFSET (2 + RELATA_SECRET_SIZE)
#define TAG_ORIGIN_OFFSET (TAG_RECORD_OFFSET + 4)
#define TAG_FIXED_SIZE (TAG_ORIGIN_OFFSET + 1)
#define TAG_MAX_SIZE (TAG_FIXED_SIZE + RELATA_REF_SIZE + 8 + 4)

/* In place of a format: not a tag, but the ref that a new row derives from. */
#define TAG_DERIVATION 0xff
#define TAG_PIECE 0xfe /* ... and is a piece of */

typedef enum Origin
{
	ORIGIN_NONE,
	ORIGIN_SAME_ROW,
	ORIGIN_OTHER_ROW
} Origin;

/* How much of the end of a ref each kind of origin stores. */
static const int origin_sizes[] = {0, sizeof(TimestampTz), RELATA_REF_SIZE};

static uint8 *
put(uint8 *place, const void *bytes, size_t size)
{
	memcpy(place, bytes, size);
	return place + size;
}

static uint32
get_number(const uint8 *place)
{
	uint32 number;

	memcpy(&number, place, sizeof(number));
	return pg_ntoh32(number);
}

static TimestampTz
get_time(const uint8 *place)
{
	return (TimestampTz) ((uint64) get_number(place) << 32 | get_number(place + 4));
}

/*
 * Return the format that goes with a tag.  Only one that relata.forget_columns()
 * or a later import has changed is in format 2.
 */
static uint8
format_for(const RelataTag *tag)
{
	return (tag->flags & (RELATA_TAG_SALTED | RELATA_TAG_REDACTED)) || tag->closed_at != 0 ? 2 : 1;
}

/* Encode a tag as the palloc'd bytea that is stored in "_relata". */
Datum
relata_tag_encode(const RelataTag *tag)
{
	uint8 format = format_for(tag);
	bytea *encoded = palloc(VARHDRSZ + TAG_MAX_SIZE + (format > 1 ? RELATA_TAG_ADDITIONS_SIZE : 0));
	uint8 *place = (uint8 *) VARDATA(encoded);
	Origin origin = tag->derived_from.row_id != 0 ? ORIGIN_OTHER_ROW : ORIGIN_SAME_ROW;
	uint32 record = pg_hton32(tag->record);
	uint32 ended_by = pg_hton32(tag->ended_by);
	uint64 loaded_at = pg_hton64(tag->loaded_at);
	uint8 ref[RELATA_REF_SIZE];

	if (!tag->has_origin)
		origin = ORIGIN_NONE;
	relata_ref_pack(tag->derived_from, ref);
	*place++ = format;
	*place++ = tag->flags;
	place = put(place, tag->secret, RELATA_SECRET_SIZE);
	place = put(place, &record, sizeof(record));
	*place++ = origin;
	place = put(place, ref + RELATA_REF_SIZE - origin_sizes[origin], origin_sizes[origin]);
	if (tag->flags & RELATA_TAG_IMPORTED)
		place = put(place, &loaded_at, sizeof(loaded_at));
	place += relata_tag_put_additions(tag, place);
	if (tag->ended_by != 0)
		place = put(place, &ended_by, sizeof(ended_by));
	SET_VARSIZE(encoded, place - (uint8 *) encoded);
	return PointerGetDatum(encoded);
}

static void
refuse_tag(void)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("column \"%s\" has a value of unknown format", relata_columns[RELATA_TAG].name),
			 errhint("Install the release of relata that wrote it, or a later one.")));
}

/* Decode a stored "_relata" value.  Raises an error if it is not a tag of a known format. */
RelataTag
relata_tag_decode(Datum encoded)
{
	bytea *value = DatumGetByteaPP(encoded);
	const uint8 *bytes = (const uint8 *) VARDATA_ANY(value);
	int size = (int) VARSIZE_ANY_EXHDR(value);
	uint8 ref[RELATA_REF_SIZE] = {0};
	RelataTag tag;
	int origin_size;
	int used;

	if (size < TAG_FIXED_SIZE || bytes[TAG_ORIGIN_OFFSET] > ORIGIN_OTHER_ROW)
		refuse_tag();
	origin_size = origin_sizes[bytes[TAG_ORIGIN_OFFSET]];
	used = TAG_FIXED_SIZE + origin_size + (bytes[1] & RELATA_TAG_IMPORTED ? 8 : 0);
	if (size < used)
		refuse_tag();
	tag = (RelataTag){.flags = bytes[1],
					  .record = get_number(bytes + TAG_RECORD_OFFSET),
					  .has_origin = origin_size > 0};
	memcpy(tag.secret, bytes + 2, RELATA_SECRET_SIZE);
	memcpy(ref + RELATA_REF_SIZE - origin_size, bytes + TAG_FIXED_SIZE, origin_size);
	tag.derived_from = relata_ref_unpack(ref);
	if (tag.flags & RELATA_TAG_IMPORTED)
		tag.loaded_at = get_time(bytes + used - 8);
	used += relata_tag_take_additions(&tag, bytes + used, size - used);
	if (size == used + 4)
		tag.ended_by = get_number(bytes + used);
	else if (size != used)
		refuse_tag();
	if (bytes[0] != format_for(&tag))
		refuse_tag();
	return tag;
}

/*
 * Return a copy of a set of erased columns that lasts as long as the backend.
 * There are few different sets, and this way a tag can point to one and still
 * be copied freely.
 */
static const RelataErasedColumns *
lasting_set(const uint8 *bits, int size)
{
	static List *sets = NIL;
	RelataErasedColumns *set;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, sets)
	{
		set = lfirst(cell);
		if (set->size == size && memcmp(set->bits, bits, size) == 0)
			return set;
	}
	caller = MemoryContextSwitchTo(TopMemoryContext);
	set = palloc(offsetof(RelataErasedColumns, bits) + size);
	set->size = size;
	memcpy(set->bits, bits, size);
	sets = lappend(sets, set);
	MemoryContextSwitchTo(caller);
	return set;
}

/* Write the fields that format 2 adds to a tag, if it has any, and return their size. */
int
relata_tag_put_additions(const RelataTag *tag, uint8 *out)
{
	uint8 *place = out;

	if (tag->flags & RELATA_TAG_SALTED)
		place = put(place, tag->salt, RELATA_TAG_SALT_SIZE);
	if (tag->flags & RELATA_TAG_REDACTED)
	{
		uint64 after = pg_hton64(tag->redacted_after);

		place = put(place, &after, sizeof(after));
		*place++ = tag->erased->size;
		place = put(place, tag->erased->bits, tag->erased->size);
	}
	if (tag->closed_at != 0)
	{
		uint64 closed_at = pg_hton64(tag->closed_at);

		place = put(place, &closed_at, sizeof(closed_at));
	}
	return (int) (place - out);
}

static int
take_redaction(RelataTag *tag, const uint8 *bytes, int size)
{
	int used = tag->flags & RELATA_TAG_SALTED ? RELATA_TAG_SALT_SIZE : 0;
	int count;

	if (size < used)
		refuse_tag();
	if (used > 0)
		memcpy(tag->salt, bytes, used);
	if (!(tag->flags & RELATA_TAG_REDACTED))
		return used;
	count = size > used + 8 ? bytes[used + 8] : 0;
	if (count == 0 || count > RELATA_ERASED_BYTES || size < used + 8 + 1 + count)
		refuse_tag();
	tag->redacted_after = get_time(bytes + used);
	tag->erased = lasting_set(bytes + used + 8 + 1, count);
	return used + 8 + 1 + count;
}

/*
 * Read the fields of format 2 into a tag that has its flags.  Returns how many of the bytes they
 * took.  Four more may follow, for "ended_by".
 */
int
relata_tag_take_additions(RelataTag *tag, const uint8 *bytes, int size)
{
	int used = take_redaction(tag, bytes, size);

	if (!(tag->flags & RELATA_TAG_IMPORTED) || size < used + 8)
		return used;
	tag->closed_at = get_time(bytes + used);
	return used + 8;
}

/* Was the version's value in the column with this id erased? */
bool
relata_tag_is_erased(const RelataTag *tag, int32 column_id)
{
	int32 bit = column_id - 1;

	return (tag->flags & RELATA_TAG_REDACTED) && column_id > 0 && bit / 8 < tag->erased->size &&
		   (tag->erased->bits[bit / 8] & (1 << bit % 8));
}

/* Mark the column with this id as erased in a tag.  The caller sets redacted_after. */
void
relata_tag_mark_erased(RelataTag *tag, int32 column_id)
{
	uint8 bits[RELATA_ERASED_BYTES] = {0};
	int32 bit = column_id - 1;
	int size = 0;

	if (bit < 0 || bit / 8 >= RELATA_ERASED_BYTES)
		elog(ERROR, "column id %d is out of range", column_id);
	if (tag->flags & RELATA_TAG_REDACTED)
		memcpy(bits, tag->erased->bits, size = tag->erased->size);
	bits[bit / 8] |= 1 << bit % 8;
	tag->erased = lasting_set(bits, Max(size, bit / 8 + 1));
	tag->flags |= RELATA_TAG_REDACTED;
}

PG_FUNCTION_INFO_V1(relata_is_erased);
/*
 * SQL function relata_internal.is_erased(): given a tag, was the value of the
 * column with this id erased?
 */
Datum
relata_is_erased(PG_FUNCTION_ARGS)
{
	RelataTag tag = relata_tag_decode(PG_GETARG_DATUM(0));

	PG_RETURN_BOOL(relata_tag_is_erased(&tag, PG_GETARG_INT32(1)));
}

/*
 * Make a derivation: the value that a write puts in "_relata" to name the new
 * version's origin.  The access method replaces it with a real tag.
 */
Datum
relata_tag_derivation(RelataRef origin)
{
	bytea *value = palloc(VARHDRSZ + 1 + RELATA_REF_SIZE);
	uint8 *bytes = (uint8 *) VARDATA(value);

	SET_VARSIZE(value, VARHDRSZ + 1 + RELATA_REF_SIZE);
	bytes[0] = TAG_DERIVATION;
	relata_ref_pack(origin, bytes + 1);
	return PointerGetDatum(value);
}

/* A derivation that also asks for RELATA_TAG_PIECE. */
Datum
relata_tag_piece(RelataRef origin)
{
	Datum value = relata_tag_derivation(origin);

	*(uint8 *) VARDATA(DatumGetPointer(value)) = TAG_PIECE;
	return value;
}

/* Did relata_tag_piece() make this value?  It must be known to be a derivation. */
bool
relata_tag_is_piece(Datum derivation)
{
	bytea *given = DatumGetByteaPP(derivation);

	return *(const uint8 *) VARDATA_ANY(given) == TAG_PIECE;
}

PG_FUNCTION_INFO_V1(relata_derivation);
/*
 * SQL function relata_internal.derivation(): the value for "_relata" that names
 * a new version's origin.
 */
Datum
relata_derivation(PG_FUNCTION_ARGS)
{
	return relata_tag_derivation(
		(RelataRef){PG_GETARG_INT64(0), PG_GETARG_INT64(1), PG_GETARG_INT64(2)});
}

PG_FUNCTION_INFO_V1(relata_piece_derivation);
/*
 * SQL function relata_internal.piece_derivation(): like derivation(), for a
 * piece that is cut from its origin.
 */
Datum
relata_piece_derivation(PG_FUNCTION_ARGS)
{
	return relata_tag_piece(
		(RelataRef){PG_GETARG_INT64(0), PG_GETARG_INT64(1), PG_GETARG_INT64(2)});
}

PG_FUNCTION_INFO_V1(relata_is_piece);
/*
 * SQL function relata_internal.is_piece(): does this tag mark its version as a
 * piece of another row?
 */
Datum
relata_is_piece(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL((relata_tag_decode(PG_GETARG_DATUM(0)).flags & RELATA_TAG_PIECE) != 0);
}

/* Is this "_relata" value a derivation, and not a stored tag?  If so, sets *origin. */
bool
relata_tag_is_derivation(Datum value, RelataRef *origin)
{
	bytea *given = DatumGetByteaPP(value);
	const uint8 *bytes = (const uint8 *) VARDATA_ANY(given);

	if (VARSIZE_ANY_EXHDR(given) != 1 + RELATA_REF_SIZE ||
		(bytes[0] != TAG_DERIVATION && bytes[0] != TAG_PIECE))
		return false;
	*origin = relata_ref_unpack(bytes + 1);
	return origin->row_id > 0;
}

PG_FUNCTION_INFO_V1(relata_tag_is_imported);
/*
 * SQL function relata.is_imported(): given the _relata column: did this version
 * bring its own system time?
 */
Datum
relata_tag_is_imported(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL((relata_tag_decode(PG_GETARG_DATUM(0)).flags & RELATA_TAG_IMPORTED) != 0);
}

PG_FUNCTION_INFO_V1(relata_is_live);
/*
 * SQL function relata.is_live(): false for the successor that DELETE leaves,
 * true for other versions.  The planner answers for a table.  This serves a
 * view's row, or a trigger's.
 */
Datum
relata_is_live(PG_FUNCTION_ARGS)
{
	HeapTupleHeader row = PG_GETARG_HEAPTUPLEHEADER(0);
	TupleDesc desc = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row),
											HeapTupleHeaderGetTypMod(row));
	AttrNumber attnum = relata_column_in(desc, relata_columns[RELATA_TAG].name);
	bool usable = attnum != InvalidAttrNumber &&
				  TupleDescAttr(desc, attnum - 1)->atttypid == relata_columns[RELATA_TAG].type;
	bool isnull;
	Datum tag;

	ReleaseTupleDesc(desc);
	if (!usable)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("argument of relata.is_live() is not a row of a relata table"),
				 errhint("A view or subquery must include the column \"%s\".",
						 relata_columns[RELATA_TAG].name)));
	tag = GetAttributeByNum(row, attnum, &isnull);
	PG_RETURN_BOOL(!isnull && (relata_tag_decode(tag).flags & RELATA_TAG_ENDED) == 0);
}
