/*-------------------------------------------------------------------------
 * collation.c
 *		Collation descriptors, and the sort key of a value under each.
 *
 * PostgreSQL cannot be given a collation of our own making, so an order is a function
 * whose results compare as bytes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#ifdef USE_ICU
#include <unicode/ucol.h>
#endif

#include "fmgr.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "compat.h"
#include "core/base/support.h"
#include "feature/compaction/collation.h"
#include "lib/codec/mainframe.h"

typedef void (*KeyMaker)(const char *utf8, size_t size, StringInfo key);

static void
binary_key(const char *utf8, size_t size, StringInfo key)
{
	appendBinaryStringInfo(key, utf8, (int) size);
}

static void
caseless_key(const char *utf8, size_t size, StringInfo key)
{
	for (size_t i = 0; i < size; i++)
		appendStringInfoChar(key, (char) pg_ascii_tolower((unsigned char) utf8[i]));
}

/*
 * A character that the code page lacks sorts after all that it has: 0xff leads both its UTF-8 and,
 * with a 0, the last code.
 */
static void
ebcdic_key(const char *utf8, size_t size, StringInfo key)
{
	for (size_t at = 0, length; at < size; at += length)
	{
		uint8 code;
		size_t written;

		length = Min((size_t) pg_utf_mblen((const unsigned char *) utf8 + at), size - at);
		if (codec_ebcdic_write((const uint8 *) utf8 + at, 1 + (length == 2), &code, &written) <
			length)
		{
			appendStringInfoChar(key, '\xff');
			appendBinaryStringInfo(key, utf8 + at, (int) length);
			continue;
		}
		appendStringInfoChar(key, (char) code);
		if (code == 0xff)
			appendStringInfoChar(key, '\0');
	}
}

static void
icu_key(const char *utf8, size_t size, StringInfo key)
{
#ifdef USE_ICU
	static UCollator *root = NULL;
	UErrorCode status = U_ZERO_ERROR;
	uint32_t state[2] = {0};
	UCharIterator characters;
	int32_t room;
	int32_t written;

	if (root == NULL)
		root = ucol_open("", &status);
	uiter_setUTF8(&characters, utf8, (int32_t) size);
	do
	{
		room = key->maxlen;
		enlargeStringInfo(key, room);
		written = ucol_nextSortKeyPart(root, &characters, state, (uint8_t *) key->data + key->len,
									   room, &status);
		if (U_FAILURE(status))
			ereport(ERROR,
					(errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
					 errmsg("ICU could not make a sort key: %s", u_errorName(status))));
		key->len += written;
	} while (written == room);
#else
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("collation descriptor \"icu_root\" needs ICU"),
			 errhint("Use a PostgreSQL that was built with ICU.")));
#endif
}

static KeyMaker
key_maker(const char *name)
{
	static const struct
	{
		const char *name;
		KeyMaker make;
	} descriptors[] = {{"none", binary_key},
					   {"utf8_binary", binary_key},
					   {"ascii_ci", caseless_key},
					   {"ebcdic_cp037", ebcdic_key},
					   {"icu_root", icu_key}};

	for (size_t i = 0; i < lengthof(descriptors); i++)
		if (strcmp(descriptors[i].name, name) == 0)
			return descriptors[i].make;
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("unknown collation descriptor \"%s\"", name),
			 errhint(
				 "The descriptors are none, utf8_binary, ascii_ci, ebcdic_cp037 and icu_root.")));
}

/* Raise an error unless "name" is a collation descriptor that this database can use. */
void
relata_collation_require_known(const char *name)
{
	key_maker(name)("", 0, makeStringInfo());
}

PG_FUNCTION_INFO_V1(relata_sort_key);
/*
 * SQL function relata.sort_key(): bytes that sort as the value does under a
 * collation descriptor.
 */
Datum
relata_sort_key(PG_FUNCTION_ARGS)
{
	const char *value = text_to_cstring(PG_GETARG_TEXT_PP(0));
	const char *utf8 = relata_to_utf8(value);
	StringInfoData key;

	initStringInfo(&key);
	appendStringInfoSpaces(&key, VARHDRSZ);
	key_maker(text_to_cstring(PG_GETARG_TEXT_PP(1)))(utf8, strlen(utf8), &key);
	SET_VARSIZE(key.data, key.len);
	PG_RETURN_BYTEA_P(key.data);
}
