/*-------------------------------------------------------------------------
 * case_fold.c
 *		Make texts that differ only in case equal.
 *
 * The database's own locale may be C, which knows only ASCII, or Turkish, which has two letters
 * for "I".  So ASCII is folded here, and all else under a collation that knows every script.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "nodes/value.h"
#include "utils/formatting.h"

#include "core/value/case_fold.h"

#define KNOWN_CHARACTERS 512
#define MAX_FOLDED_BYTES 12

typedef struct Character
{
	char given[MAX_MULTIBYTE_CHAR_LEN + 1];
	char folded[MAX_FOLDED_BYTES + 1];
} Character;

/* The locale libraries are slow, so their answers are kept for the life of the backend. */
static Character known[KNOWN_CHARACTERS];

static Oid
universal_collation(void)
{
	static const char *const names[] = {"pg_c_utf8", "und-x-icu", "C.utf8", "C.UTF-8"};

	for (size_t i = 0; i < lengthof(names); i++)
	{
		List *name = list_make2(makeString("pg_catalog"), makeString(pstrdup(names[i])));
		Oid collation = get_collation_oid(name, true);

		if (OidIsValid(collation))
			return collation;
	}
	return DEFAULT_COLLATION_OID;
}

/* Going by way of upper case joins the letters that have two forms in lower case. */
static const char *
fold_character(const char *bytes, int length)
{
	Character wanted = {0};
	Character *place;
	uint32 hash = 0;

	for (int i = 0; i < length; i++)
		hash = hash * 67 + (unsigned char) (wanted.given[i] = bytes[i]);
	place = &known[hash % KNOWN_CHARACTERS];
	if (strcmp(place->given, wanted.given) != 0)
	{
		Oid collation = universal_collation();
		const char *upper = str_toupper(bytes, length, collation);
		const char *lower = str_tolower(upper, strlen(upper), collation);

		strcpy(wanted.folded,
			   *lower != '\0' && strlen(lower) <= MAX_FOLDED_BYTES ? lower : wanted.given);
		*place = wanted;
	}
	return place->folded;
}

/*
 * A copy of a text in lower case, whose length may differ.  Unless "offsets" is NULL, it is set
 * to an array that says where in the text each byte of the copy came from, the final NUL too.
 */
char *
relata_fold_case(const char *text, int length, int **offsets)
{
	StringInfoData out = {.data = palloc(length + 2), .maxlen = length + 2};
	int filled = 0;

	out.data[0] = '\0';
	if (offsets != NULL)
		*offsets =
			palloc_extended(sizeof(int) * ((Size) length * MAX_FOLDED_BYTES + 1), MCXT_ALLOC_HUGE);
	for (int i = 0, size; i < length; i += size)
	{
		size = IS_HIGHBIT_SET(text[i]) ? pg_encoding_mblen(GetDatabaseEncoding(), text + i) : 1;
		size = Min(size, length - i);
		if (IS_HIGHBIT_SET(text[i]))
			appendStringInfoString(&out, fold_character(text + i, size));
		else
			appendStringInfoCharMacro(&out, text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' :
																			   text[i]);
		while (offsets != NULL && filled < out.len)
			(*offsets)[filled++] = i;
	}
	if (offsets != NULL)
		(*offsets)[filled] = length;
	return out.data;
}
