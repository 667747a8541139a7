/*-------------------------------------------------------------------------
 * tag.c
 *		The opaque column of a version, "_relata".
 *
 * It is a bytea, which every driver can load.  The bytes are described in
 * doc/provenance.md.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "port/pg_bswap.h"
#include "utils/typcache.h"

#include "catalog/columns.h"
#include "compat.h"
#include "table/tag.h"

#define TAG_FORMAT 1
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

Datum
relata_tag_encode(const RelataTag *tag)
{
	bytea *encoded = palloc(VARHDRSZ + TAG_MAX_SIZE);
	uint8 *place = (uint8 *) VARDATA(encoded);
	Origin origin = tag->derived_from.row_id != 0 ? ORIGIN_OTHER_ROW : ORIGIN_SAME_ROW;
	uint32 record = pg_hton32(tag->record);
	uint32 ended_by = pg_hton32(tag->ended_by);
	uint64 loaded_at = pg_hton64(tag->loaded_at);
	uint8 ref[RELATA_REF_SIZE];

	if (!tag->has_origin)
		origin = ORIGIN_NONE;
	relata_ref_pack(tag->derived_from, ref);
	*place++ = TAG_FORMAT;
	*place++ = tag->flags;
	place = put(place, tag->secret, RELATA_SECRET_SIZE);
	place = put(place, &record, sizeof(record));
	*place++ = origin;
	place = put(place, ref + RELATA_REF_SIZE - origin_sizes[origin], origin_sizes[origin]);
	if (tag->flags & RELATA_TAG_IMPORTED)
		place = put(place, &loaded_at, sizeof(loaded_at));
	if (tag->ended_by != 0)
		place = put(place, &ended_by, sizeof(ended_by));
	SET_VARSIZE(encoded, place - (uint8 *) encoded);
	return PointerGetDatum(encoded);
}

/* How many of the tag's first bytes never change.  Refuses what is not a tag. */
int
relata_tag_sealed_length(Datum encoded)
{
	bytea *value = DatumGetByteaPP(encoded);
	const uint8 *bytes = (const uint8 *) VARDATA_ANY(value);
	int size = (int) VARSIZE_ANY_EXHDR(value);

	if (size >= TAG_FIXED_SIZE && bytes[0] == TAG_FORMAT && bytes[TAG_ORIGIN_OFFSET] <= ORIGIN_OTHER_ROW)
	{
		int sealed = TAG_FIXED_SIZE + origin_sizes[bytes[TAG_ORIGIN_OFFSET]] + (bytes[1] & RELATA_TAG_IMPORTED ? 8 : 0);

		if (size == sealed || size == sealed + 4)
			return sealed;
	}
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("column \"%s\" has a value of unknown format", relata_columns[RELATA_TAG].name),
			 errhint("Install the release of relata that wrote it, or a later one.")));
}

RelataTag
relata_tag_decode(Datum encoded)
{
	bytea *value = DatumGetByteaPP(encoded);
	const uint8 *bytes = (const uint8 *) VARDATA_ANY(value);
	int sealed = relata_tag_sealed_length(PointerGetDatum(value));
	int origin_size = origin_sizes[bytes[TAG_ORIGIN_OFFSET]];
	RelataTag tag = {.flags = bytes[1], .record = get_number(bytes + TAG_RECORD_OFFSET), .has_origin = origin_size > 0};
	uint8 ref[RELATA_REF_SIZE] = {0};

	memcpy(tag.secret, bytes + 2, RELATA_SECRET_SIZE);
	memcpy(ref + RELATA_REF_SIZE - origin_size, bytes + TAG_FIXED_SIZE, origin_size);
	tag.derived_from = relata_ref_unpack(ref);
	if (tag.flags & RELATA_TAG_IMPORTED)
		tag.loaded_at = (TimestampTz) ((uint64) get_number(bytes + sealed - 8) << 32 | get_number(bytes + sealed - 4));
	if ((int) VARSIZE_ANY_EXHDR(value) > sealed)
		tag.ended_by = get_number(bytes + sealed);
	return tag;
}

/* What a write puts in the column, to name the new version's source. */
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

bool
relata_tag_is_piece(Datum derivation)
{
	bytea *given = DatumGetByteaPP(derivation);

	return *(const uint8 *) VARDATA_ANY(given) == TAG_PIECE;
}

PG_FUNCTION_INFO_V1(relata_derivation);
Datum
relata_derivation(PG_FUNCTION_ARGS)
{
	return relata_tag_derivation((RelataRef){PG_GETARG_INT64(0), PG_GETARG_INT64(1), PG_GETARG_INT64(2)});
}

PG_FUNCTION_INFO_V1(relata_piece_derivation);
Datum
relata_piece_derivation(PG_FUNCTION_ARGS)
{
	return relata_tag_piece((RelataRef){PG_GETARG_INT64(0), PG_GETARG_INT64(1), PG_GETARG_INT64(2)});
}

PG_FUNCTION_INFO_V1(relata_is_piece);
Datum
relata_is_piece(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL((relata_tag_decode(PG_GETARG_DATUM(0)).flags & RELATA_TAG_PIECE) != 0);
}

bool
relata_tag_is_derivation(Datum value, RelataRef *origin)
{
	bytea *given = DatumGetByteaPP(value);
	const uint8 *bytes = (const uint8 *) VARDATA_ANY(given);

	if (VARSIZE_ANY_EXHDR(given) != 1 + RELATA_REF_SIZE || (bytes[0] != TAG_DERIVATION && bytes[0] != TAG_PIECE))
		return false;
	*origin = relata_ref_unpack(bytes + 1);
	return origin->row_id > 0;
}

PG_FUNCTION_INFO_V1(relata_tag_is_imported);
Datum
relata_tag_is_imported(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL((relata_tag_decode(PG_GETARG_DATUM(0)).flags & RELATA_TAG_IMPORTED) != 0);
}

/* The planner answers for a table.  This serves a view's row, or a trigger's. */
PG_FUNCTION_INFO_V1(relata_is_live);
Datum
relata_is_live(PG_FUNCTION_ARGS)
{
	HeapTupleHeader row = PG_GETARG_HEAPTUPLEHEADER(0);
	TupleDesc desc = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
	AttrNumber attnum = relata_column_in(desc, relata_columns[RELATA_TAG].name);
	bool usable = attnum != InvalidAttrNumber && TupleDescAttr(desc, attnum - 1)->atttypid == relata_columns[RELATA_TAG].type;
	bool isnull;
	Datum tag;

	ReleaseTupleDesc(desc);
	if (!usable)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("argument of relata.is_live() is not a row of a relata table"),
				 errhint("A view or subquery must include the column \"%s\".", relata_columns[RELATA_TAG].name)));
	tag = GetAttributeByNum(row, attnum, &isnull);
	PG_RETURN_BOOL(!isnull && (relata_tag_decode(tag).flags & RELATA_TAG_ENDED) == 0);
}
