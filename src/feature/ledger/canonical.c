/*-------------------------------------------------------------------------
 * canonical.c
 *		The bytes of a value that are hashed.
 *
 * They are its output text, in UTF-8 and under fixed settings.  That is what a dump
 * keeps, every type has it, it holds no OID, a reader of a proof can read it, and it
 * stays the same when a column is widened, or when history keeps a dropped type as text.
 * For the few types whose text can change by itself, see lasting_text.c.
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
#include "feature/ledger/canonical.h"
#include "lib/merkle/value.h"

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

/*
 * Convert text in some encoding to a palloc'd UTF-8 string, or return NULL if
 * that is not possible.  SQL_ASCII is taken as it is.
 */
char *
relata_canonical_utf8(const char *text, int size, int encoding)
{
	static Oid conversions[_PG_LAST_ENCODING_];
	Size room = (Size) size * MAX_CONVERSION_GROWTH + 1;
	char *converted;

	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII || size == 0)
		return pnstrdup(text, size);
	if (!OidIsValid(conversions[encoding]))
		conversions[encoding] = FindDefaultConversion(PG_CATALOG_NAMESPACE, encoding, PG_UTF8);
	if (!OidIsValid(conversions[encoding]) || !AllocSizeIsValid(room))
		return NULL;
	converted = palloc(room);
	if (pg_do_encoding_conversion_buf(conversions[encoding], encoding, PG_UTF8,
									  (unsigned char *) text, size, (unsigned char *) converted,
									  (int) room, true) != size)
		return NULL;
	return converted;
}

/*
 * Append the canonical form of text in some encoding.  Text that cannot be
 * converted to UTF-8 must not stop the ledger, so it is appended as plain
 * bytes.
 */
void
relata_canonical_append_encoded(StringInfo out, const char *text, int size, int encoding)
{
	const char *converted;

	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII)
		append_sized(out, MERKLE_VALUE_TEXT, text, size);
	else if ((converted = relata_canonical_utf8(text, size, encoding)) != NULL)
		append_sized(out, MERKLE_VALUE_TEXT, converted, (int) strlen(converted));
	else
		append_sized(out, MERKLE_VALUE_BYTES, text, size);
}

/* Append the canonical form of a C string in the database's encoding; NULL is a SQL null. */
void
relata_canonical_append_text(StringInfo out, const char *text)
{
	if (text == NULL)
		pq_sendbyte(out, MERKLE_VALUE_NULL);
	else
		relata_canonical_append_encoded(out, text, (int) strlen(text), GetDatabaseEncoding());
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

	relata_canonical_append_encoded(out, VARDATA_ANY(string), (int) VARSIZE_ANY_EXHDR(string),
									GetDatabaseEncoding());
}

static void
append_bytea(StringInfo out, RelataCanonical *how, Datum value)
{
	bytea *bytes = DatumGetByteaPP(value);

	append_sized(out, MERKLE_VALUE_BYTES, VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
}

/* Look up how values of a type are made canonical, for relata_canonical_append(). */
RelataCanonical *
relata_canonical_for(Oid type)
{
	RelataCanonical *how = palloc0_object(RelataCanonical);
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

/* Append the canonical form of a value.  The caller has called relata_text_settings_pin(). */
void
relata_canonical_append(StringInfo out, RelataCanonical *how, Datum value, bool isnull)
{
	if (isnull)
		pq_sendbyte(out, MERKLE_VALUE_NULL);
	else
		how->append(out, how, value);
}
