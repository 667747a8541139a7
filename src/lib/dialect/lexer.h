/*-------------------------------------------------------------------------
 * lexer.h
 *		Split SQL text into tokens, where PostgreSQL would.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DIALECT_LEXER_H
#define RELATA_DIALECT_LEXER_H

#include "lib/dialect/dialect.h"
#include "lib/dialect/keywords.h"

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_NAME,		  /* identifier, quoted or not */
	TOKEN_VALUE_WORD, /* CURRENT_DATE, NULL and their like */
	TOKEN_RESERVED,
	TOKEN_STRING,
	TOKEN_NUMBER,
	TOKEN_PARAMETER,
	TOKEN_OPERATOR,
	TOKEN_TYPECAST,
	TOKEN_OPEN,
	TOKEN_CLOSE,
	TOKEN_OPEN_BRACKET,
	TOKEN_CLOSE_BRACKET,
	TOKEN_COMMA,
	TOKEN_DOT,
	TOKEN_SEMICOLON,
	TOKEN_OTHER
} TokenKind;

typedef struct Lexeme
{
	TokenKind kind;
	Keyword keyword;
	const char *start;
	const char *end;
} Lexeme;

typedef struct Lexer
{
	const DialectSettings *settings;
	const char *next;
	TokenKind previous;
	bool in_copy;			  /* for psql: the statement began with COPY */
	bool data_follows;		  /* ... and reads from the script */
	const char *unterminated; /* start of a quote or comment left open */
} Lexer;

extern Lexer dialect_lexer(const char *sql, const DialectSettings *settings);
extern Lexeme dialect_lex(Lexer *lexer);
extern const char *dialect_next_char(const DialectSettings *settings, const char *text);

#endif /* RELATA_DIALECT_LEXER_H */
