/*-------------------------------------------------------------------------
 * keywords.h
 *		The words that the translator tells apart.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DIALECT_KEYWORDS_H
#define RELATA_DIALECT_KEYWORDS_H

#include <stddef.h>

typedef enum Keyword
{
	KW_NONE,
	KW_ADD,
	KW_ALL,
	KW_ALTER,
	KW_ALWAYS,
	KW_AND,
	KW_AS,
	KW_ASYMMETRIC,
	KW_AT,
	KW_BETWEEN,
	KW_BY,
	KW_CASCADE,
	KW_CASE,
	KW_COLLATE,
	KW_COLLATION,
	KW_CREATE,
	KW_CURRENT,
	KW_DAY,
	KW_DELETE,
	KW_DISTINCT,
	KW_DO,
	KW_DROP,
	KW_END,
	KW_EXCEPT,
	KW_EXISTS,
	KW_EXPLAIN_REPLAY,
	KW_FETCH,
	KW_FOR,
	KW_FOREIGN,
	KW_FORGET,
	KW_FROM,
	KW_GENERATED,
	KW_GROUP,
	KW_HAVING,
	KW_HOUR,
	KW_IF,
	KW_INHERITS,
	KW_INTERSECT,
	KW_INTERVAL,
	KW_INTO,
	KW_IS,
	KW_JOIN,
	KW_KEY,
	KW_LATERAL,
	KW_LEFT,
	KW_LIMIT,
	KW_LOCAL,
	KW_MERGE,
	KW_MINUTE,
	KW_MONTH,
	KW_NOT,
	KW_OF,
	KW_OFFSET,
	KW_ONLY,
	KW_OPERATOR,
	KW_ORDER,
	KW_ORDINALITY,
	KW_OVERLAPS,
	KW_PARTITION,
	KW_PATHS_BETWEEN,
	KW_PERIOD,
	KW_PORTION,
	KW_PRECISION,
	KW_PROVENANCE,
	KW_PURPOSE,
	KW_REASON,
	KW_REFERENCES,
	KW_REPEATABLE,
	KW_RESTRICT,
	KW_RETURNING,
	KW_RIGHT,
	KW_ROW,
	KW_ROWS,
	KW_SECOND,
	KW_SELECT,
	KW_SET,
	KW_START,
	KW_SYMMETRIC,
	KW_SYSTEM,
	KW_SYSTEM_TIME,
	KW_TABLE,
	KW_TABLESAMPLE,
	KW_TIME,
	KW_TO,
	KW_UESCAPE,
	KW_UNION,
	KW_UPDATE,
	KW_USING,
	KW_VALID_TIME,
	KW_VALUES,
	KW_VARYING,
	KW_VERSIONING,
	KW_WHERE,
	KW_WINDOW,
	KW_WITH,
	KW_WITHOUT,
	KW_YEAR,
	KW_ZONE
} Keyword;

typedef enum WordClass
{
	WORD_NAME,	/* may name a table, a column or an alias */
	WORD_VALUE, /* reserved, and starts an expression */
	WORD_RESERVED
} WordClass;

typedef struct KeywordEntry
{
	const char *name;
	Keyword keyword;
	WordClass word_class;
} KeywordEntry;

extern const KeywordEntry *dialect_find_keyword(const char *word, size_t length);

#endif /* RELATA_DIALECT_KEYWORDS_H */
