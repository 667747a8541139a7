/*-------------------------------------------------------------------------
 * keywords.c
 *		Look words up.
 *
 * The table has every word that PostgreSQL refuses as a bare table alias,
 * since that is how the end of a time expression is found, and the
 * unreserved words that the translator looks for.  The dialect reserves none
 * of its own.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/keywords.h"

#include <stdlib.h>
#include <string.h>

/* In strcmp() order. */
static const KeywordEntry keywords[] = {
	{"add", KW_ADD, WORD_NAME},
	{"all", KW_ALL, WORD_RESERVED},
	{"alter", KW_ALTER, WORD_NAME},
	{"always", KW_ALWAYS, WORD_NAME},
	{"analyse", KW_NONE, WORD_RESERVED},
	{"analyze", KW_NONE, WORD_RESERVED},
	{"and", KW_AND, WORD_RESERVED},
	{"any", KW_NONE, WORD_RESERVED},
	{"array", KW_NONE, WORD_VALUE},
	{"as", KW_AS, WORD_RESERVED},
	{"asc", KW_NONE, WORD_RESERVED},
	{"asymmetric", KW_ASYMMETRIC, WORD_RESERVED},
	{"at", KW_AT, WORD_NAME},
	{"authorization", KW_NONE, WORD_RESERVED},
	{"between", KW_BETWEEN, WORD_NAME},
	{"binary", KW_NONE, WORD_RESERVED},
	{"both", KW_NONE, WORD_RESERVED},
	{"by", KW_BY, WORD_NAME},
	{"cascade", KW_CASCADE, WORD_NAME},
	{"case", KW_CASE, WORD_RESERVED},
	{"cast", KW_NONE, WORD_VALUE},
	{"check", KW_NONE, WORD_RESERVED},
	{"collate", KW_COLLATE, WORD_RESERVED},
	{"collation", KW_COLLATION, WORD_RESERVED},
	{"column", KW_NONE, WORD_RESERVED},
	{"concurrently", KW_NONE, WORD_RESERVED},
	{"constraint", KW_NONE, WORD_RESERVED},
	{"create", KW_CREATE, WORD_RESERVED},
	{"cross", KW_NONE, WORD_RESERVED},
	{"current", KW_CURRENT, WORD_NAME},
	{"current_catalog", KW_NONE, WORD_VALUE},
	{"current_date", KW_NONE, WORD_VALUE},
	{"current_role", KW_NONE, WORD_VALUE},
	{"current_schema", KW_NONE, WORD_VALUE},
	{"current_time", KW_NONE, WORD_VALUE},
	{"current_timestamp", KW_NONE, WORD_VALUE},
	{"current_user", KW_NONE, WORD_VALUE},
	{"day", KW_DAY, WORD_NAME},
	{"default", KW_NONE, WORD_RESERVED},
	{"deferrable", KW_NONE, WORD_RESERVED},
	{"delete", KW_DELETE, WORD_NAME},
	{"desc", KW_NONE, WORD_RESERVED},
	{"distinct", KW_DISTINCT, WORD_RESERVED},
	{"do", KW_DO, WORD_RESERVED},
	{"drop", KW_DROP, WORD_NAME},
	{"else", KW_NONE, WORD_RESERVED},
	{"end", KW_END, WORD_RESERVED},
	{"except", KW_EXCEPT, WORD_RESERVED},
	{"exists", KW_EXISTS, WORD_NAME},
	{"explain_replay", KW_EXPLAIN_REPLAY, WORD_NAME},
	{"false", KW_NONE, WORD_VALUE},
	{"fetch", KW_FETCH, WORD_RESERVED},
	{"for", KW_FOR, WORD_RESERVED},
	{"foreign", KW_FOREIGN, WORD_RESERVED},
	{"forget", KW_FORGET, WORD_NAME},
	{"freeze", KW_NONE, WORD_RESERVED},
	{"from", KW_FROM, WORD_RESERVED},
	{"full", KW_NONE, WORD_RESERVED},
	{"generated", KW_GENERATED, WORD_NAME},
	{"grant", KW_NONE, WORD_RESERVED},
	{"group", KW_GROUP, WORD_RESERVED},
	{"having", KW_HAVING, WORD_RESERVED},
	{"hour", KW_HOUR, WORD_NAME},
	{"if", KW_IF, WORD_NAME},
	{"ilike", KW_NONE, WORD_RESERVED},
	{"in", KW_NONE, WORD_RESERVED},
	{"inherits", KW_INHERITS, WORD_NAME},
	{"initially", KW_NONE, WORD_RESERVED},
	{"inner", KW_NONE, WORD_RESERVED},
	{"intersect", KW_INTERSECT, WORD_RESERVED},
	{"interval", KW_INTERVAL, WORD_NAME},
	{"into", KW_INTO, WORD_RESERVED},
	{"is", KW_IS, WORD_RESERVED},
	{"isnull", KW_NONE, WORD_RESERVED},
	{"join", KW_JOIN, WORD_RESERVED},
	{"key", KW_KEY, WORD_NAME},
	{"lateral", KW_LATERAL, WORD_RESERVED},
	{"leading", KW_NONE, WORD_RESERVED},
	{"left", KW_LEFT, WORD_RESERVED},
	{"like", KW_NONE, WORD_RESERVED},
	{"limit", KW_LIMIT, WORD_RESERVED},
	{"local", KW_LOCAL, WORD_NAME},
	{"localtime", KW_NONE, WORD_VALUE},
	{"localtimestamp", KW_NONE, WORD_VALUE},
	{"merge", KW_MERGE, WORD_NAME},
	{"minute", KW_MINUTE, WORD_NAME},
	{"month", KW_MONTH, WORD_NAME},
	{"natural", KW_NONE, WORD_RESERVED},
	{"not", KW_NOT, WORD_RESERVED},
	{"notnull", KW_NONE, WORD_RESERVED},
	{"null", KW_NONE, WORD_VALUE},
	{"of", KW_OF, WORD_NAME},
	{"offset", KW_OFFSET, WORD_RESERVED},
	{"on", KW_NONE, WORD_RESERVED},
	{"only", KW_ONLY, WORD_RESERVED},
	{"operator", KW_OPERATOR, WORD_NAME},
	{"or", KW_NONE, WORD_RESERVED},
	{"order", KW_ORDER, WORD_RESERVED},
	{"ordinality", KW_ORDINALITY, WORD_NAME},
	{"outer", KW_NONE, WORD_RESERVED},
	{"overlaps", KW_OVERLAPS, WORD_RESERVED},
	{"partition", KW_PARTITION, WORD_NAME},
	{"paths_between", KW_PATHS_BETWEEN, WORD_NAME},
	{"period", KW_PERIOD, WORD_NAME},
	{"placing", KW_NONE, WORD_RESERVED},
	{"portion", KW_PORTION, WORD_NAME},
	{"precision", KW_PRECISION, WORD_NAME},
	{"primary", KW_NONE, WORD_RESERVED},
	{"provenance", KW_PROVENANCE, WORD_NAME},
	{"purpose", KW_PURPOSE, WORD_NAME},
	{"reason", KW_REASON, WORD_NAME},
	{"references", KW_REFERENCES, WORD_RESERVED},
	{"repeatable", KW_REPEATABLE, WORD_NAME},
	{"restrict", KW_RESTRICT, WORD_NAME},
	{"returning", KW_RETURNING, WORD_RESERVED},
	{"right", KW_RIGHT, WORD_RESERVED},
	{"row", KW_ROW, WORD_NAME},
	{"rows", KW_ROWS, WORD_NAME},
	{"second", KW_SECOND, WORD_NAME},
	{"select", KW_SELECT, WORD_RESERVED},
	{"session_user", KW_NONE, WORD_VALUE},
	{"set", KW_SET, WORD_NAME},
	{"similar", KW_NONE, WORD_RESERVED},
	{"some", KW_NONE, WORD_RESERVED},
	{"start", KW_START, WORD_NAME},
	{"symmetric", KW_SYMMETRIC, WORD_RESERVED},
	{"system", KW_SYSTEM, WORD_NAME},
	{"system_time", KW_SYSTEM_TIME, WORD_NAME},
	{"table", KW_TABLE, WORD_RESERVED},
	{"tablesample", KW_TABLESAMPLE, WORD_RESERVED},
	{"then", KW_NONE, WORD_RESERVED},
	{"time", KW_TIME, WORD_NAME},
	{"to", KW_TO, WORD_RESERVED},
	{"trailing", KW_NONE, WORD_RESERVED},
	{"true", KW_NONE, WORD_VALUE},
	{"uescape", KW_UESCAPE, WORD_NAME},
	{"union", KW_UNION, WORD_RESERVED},
	{"unique", KW_NONE, WORD_RESERVED},
	{"update", KW_UPDATE, WORD_NAME},
	{"user", KW_NONE, WORD_VALUE},
	{"using", KW_USING, WORD_RESERVED},
	{"valid_time", KW_VALID_TIME, WORD_NAME},
	{"values", KW_VALUES, WORD_NAME},
	{"variadic", KW_NONE, WORD_RESERVED},
	{"varying", KW_VARYING, WORD_NAME},
	{"verbose", KW_NONE, WORD_RESERVED},
	{"versioning", KW_VERSIONING, WORD_NAME},
	{"when", KW_NONE, WORD_RESERVED},
	{"where", KW_WHERE, WORD_RESERVED},
	{"window", KW_WINDOW, WORD_RESERVED},
	{"with", KW_WITH, WORD_RESERVED},
	{"without", KW_WITHOUT, WORD_NAME},
	{"year", KW_YEAR, WORD_NAME},
	{"zone", KW_ZONE, WORD_NAME},
};

static int
compare_keyword(const void *name, const void *entry)
{
	return strcmp(name, ((const KeywordEntry *) entry)->name);
}

/* Look a word up, in any case.  Returns NULL for one that is only ever a name. */
const KeywordEntry *
dialect_find_keyword(const char *word, size_t length)
{
	char lower[sizeof("current_timestamp")];

	if (length >= sizeof(lower))
		return NULL;

	/* Not tolower(): keywords fold the same way in every locale. */
	for (size_t i = 0; i < length; i++)
		lower[i] = (char) (word[i] >= 'A' && word[i] <= 'Z' ? word[i] - 'A' + 'a' : word[i]);
	lower[length] = '\0';

	return bsearch(lower, keywords, sizeof(keywords) / sizeof(keywords[0]), sizeof(keywords[0]),
				   compare_keyword);
}
