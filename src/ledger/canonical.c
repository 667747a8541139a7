/*-------------------------------------------------------------------------
 * canonical.c
 *		The bytes of a value that are hashed.
 *
 * They are its output text, in UTF-8 and under fixed settings.  That is what a dump
 * keeps, every type has it, it holds no OID, a reader of a proof can read it, and it
 * stays the same when a column is widened, or when history keeps a dropped type as text.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_conversion.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "ledger/canonical.h"
#include "merkle/value.h"

struct RelataCanonical
{
	void (*append)(StringInfo out, RelataCanonical *how, Datum value);
	FmgrInfo output;
};

static void
append_sized(StringInfo out, char kind, const char *data, int size)
{
	pq_sendbyte(out, kind);
	pq_sendint32(out, size);
	appendBinaryStringInfo(out, data, size);
}

/* Text that Unicode cannot express must not stop the ledger, and is kept as bytes. */
static void
append_converted(StringInfo out, const char *text, int size)
{
	static Oid conversion = InvalidOid;
	int encoding = GetDatabaseEncoding();
	Size room = (Size) size * MAX_CONVERSION_GROWTH + 1;
	char *converted;

	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII || size == 0)
	{
		append_sized(out, MERKLE_VALUE_TEXT, text, size);
		return;
	}
	if (!OidIsValid(conversion))
		conversion = FindDefaultConversion(PG_CATALOG_NAMESPACE, encoding, PG_UTF8);
	if (OidIsValid(conversion) && AllocSizeIsValid(room))
	{
		converted = palloc(room);
		if (pg_do_encoding_conversion_buf(conversion, encoding, PG_UTF8, (unsigned char *) text, size, (unsigned char *) converted, (int) room, true) == size)
		{
			append_sized(out, MERKLE_VALUE_TEXT, converted, (int) strlen(converted));
			return;
		}
	}
	append_sized(out, MERKLE_VALUE_BYTES, text, size);
}

void
relata_canonical_append_text(StringInfo out, const char *text)
{
	if (text == NULL)
		pq_sendbyte(out, MERKLE_VALUE_NULL);
	else
		append_converted(out, text, (int) strlen(text));
}

static void
append_output(StringInfo out, RelataCanonical *how, Datum value)
{
	relata_canonical_append_text(out, OutputFunctionCall(&how->output, value));
}

static void
append_string(StringInfo out, RelataCanonical *how, Datum value)
{
	text *string = DatumGetTextPP(value);

	append_converted(out, VARDATA_ANY(string), (int) VARSIZE_ANY_EXHDR(string));
}

static void
append_bytea(StringInfo out, RelataCanonical *how, Datum value)
{
	bytea *bytes = DatumGetByteaPP(value);

	append_sized(out, MERKLE_VALUE_BYTES, VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
}

RelataCanonical *
relata_canonical_for(Oid type)
{
	RelataCanonical *how = palloc0(sizeof(RelataCanonical));
	Oid base = getBaseType(type);
	Oid output;
	bool is_varlena;

	if (base == TEXTOID || base == VARCHAROID || base == BPCHAROID)
		how->append = append_string;
	else if (base == BYTEAOID)
		how->append = append_bytea;
	else
	{
		how->append = append_output;
		getTypeOutputInfo(base, &output, &is_varlena);
		fmgr_info(output, &how->output);
	}
	return how;
}

void
relata_canonical_append(StringInfo out, RelataCanonical *how, Datum value, bool isnull)
{
	if (isnull)
		pq_sendbyte(out, MERKLE_VALUE_NULL);
	else
		how->append(out, how, value);
}
