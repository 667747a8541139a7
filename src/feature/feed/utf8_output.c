/*-------------------------------------------------------------------------
 * utf8_output.c
 *		JSON text that is UTF-8, whatever the encoding of the database.
 *
 * A walsender passes the plugin's bytes on as they are, while the SQL functions take them to be in
 * the database's encoding.  ASCII suits both, so other characters are written as JSON's escapes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "mb/pg_wchar.h"

#include "compat.h"
#include "feature/feed/utf8_output.h"

#define REPLACEMENT_CHARACTER 0xFFFD

/*
 * Look up what relata_utf8_escape() needs, in the current memory context.  Call this in a
 * transaction.  NULL is a good result: some encodings have no conversion.
 */
FmgrInfo *
relata_utf8_conversion(void)
{
	Oid function = FindDefaultConversion(PG_CATALOG_NAMESPACE, GetDatabaseEncoding(), PG_UTF8);
	FmgrInfo *conversion;

	if (!OidIsValid(function))
	{
		if (GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("cannot convert from encoding %s to UTF-8", GetDatabaseEncodingName()),
					 errhint("Follow the table with relata.changes() instead.")));
		return NULL;
	}
	conversion = palloc_object(FmgrInfo);
	fmgr_info(function, conversion);
	return conversion;
}

static void
append_code_point(StringInfo out, pg_wchar point)
{
	if (point > 0xFFFF)
	{
		appendStringInfo(out, "\\u%04x", 0xD800 + ((point - 0x10000) >> 10));
		point = 0xDC00 + (point & 0x3FF);
	}
	appendStringInfo(out, "\\u%04x", point);
}

/* A character that Unicode lacks must not stop the stream.  Returns its length. */
static int
append_converted(StringInfo out, const char *at, int left, FmgrInfo *conversion)
{
	unsigned char utf8[MAX_CONVERSION_INPUT_LENGTH * MAX_CONVERSION_GROWTH + 1] = {0};
	int length = Min(pg_encoding_mblen(GetDatabaseEncoding(), at), left);

	FunctionCall6(conversion, Int32GetDatum(GetDatabaseEncoding()), Int32GetDatum(PG_UTF8),
				  CStringGetDatum(at), CStringGetDatum((char *) utf8), Int32GetDatum(length),
				  BoolGetDatum(true));
	if (utf8[0] == 0)
		append_code_point(out, REPLACEMENT_CHARACTER);
	for (const unsigned char *next = utf8; *next != 0; next += pg_utf_mblen(next))
		append_code_point(out, utf8_to_unicode(next));
	return length;
}

/* SQL_ASCII does not say what its bytes mean.  Those that are not UTF-8 are read as Latin-1. */
static int
append_unknown(StringInfo out, const char *at, int left)
{
	int length = pg_encoding_verifymbchar(PG_UTF8, at, left);

	if (length > 0)
		appendBinaryStringInfo(out, at, length);
	else
		append_code_point(out, (unsigned char) *at);
	return Max(length, 1);
}

/* Make the JSON text from "start" on valid as UTF-8.  This needs no transaction. */
void
relata_utf8_escape(StringInfo json, int start, FmgrInfo *conversion)
{
	char *rest;
	int length;

	if (GetDatabaseEncoding() == PG_UTF8)
		return;
	while (start < json->len && !IS_HIGHBIT_SET(json->data[start]))
		start++;
	length = json->len - start;
	rest = pnstrdup(json->data + start, length);
	json->len = start;
	for (int i = 0; i < length;)
	{
		if (!IS_HIGHBIT_SET(rest[i]))
			appendStringInfoCharMacro(json, rest[i++]);
		else if (conversion != NULL)
			i += append_converted(json, rest + i, length - i, conversion);
		else
			i += append_unknown(json, rest + i, length - i);
	}
	pfree(rest);
}
