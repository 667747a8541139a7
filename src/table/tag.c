/*-------------------------------------------------------------------------
 * tag.c
 *		The opaque column of a version, "_relata".
 *
 * It is a bytea, which every driver can load.  The bytes are described in
 * doc/formats.md.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "utils/typcache.h"

#include "catalog/columns.h"
#include "table/tag.h"

#define TAG_FORMAT 1
#define TAG_SIZE 2

Datum
relata_tag_encode(const RelataTag *tag)
{
	bytea *encoded = palloc(VARHDRSZ + TAG_SIZE);
	uint8 *bytes = (uint8 *) VARDATA(encoded);

	SET_VARSIZE(encoded, VARHDRSZ + TAG_SIZE);
	bytes[0] = TAG_FORMAT;
	bytes[1] = tag->flags;
	return PointerGetDatum(encoded);
}

RelataTag
relata_tag_decode(Datum encoded)
{
	bytea *value = DatumGetByteaPP(encoded);
	const uint8 *bytes = (const uint8 *) VARDATA_ANY(value);

	if (VARSIZE_ANY_EXHDR(value) != TAG_SIZE || bytes[0] != TAG_FORMAT)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("column \"%s\" has a value of unknown format", relata_columns[RELATA_TAG].name),
				 errhint("Install the release of relata that wrote it, or a later one.")));
	return (RelataTag){.flags = bytes[1]};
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
