/*-------------------------------------------------------------------------
 * translator.h
 *		What the translator's own files share.
 *
 * Tokens are named by their index.  The array ends with TOKEN_END, and every
 * accessor treats an index outside it as that token, so looking ahead needs
 * no bounds check.  A function that skips a construct returns the index
 * after it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DIALECT_TRANSLATOR_H
#define RELATA_DIALECT_TRANSLATOR_H

#include <setjmp.h>

#include "lib/dialect/lexer.h"
#include "lib/dialect/marks.h"

#define SQLSTATE_SYNTAX_ERROR "42601"
#define SQLSTATE_NOT_SUPPORTED "0A000"

/* Stands before a number in the aliases that the translator makes up. */
#define ALIAS_PREFIX "_as_of_"

/* The ends of a period that takes in all time. */
#define ALL_TIME "'-infinity', 'infinity'"

/* The tokens from "first" up to, and without, "end". */
typedef struct Range
{
	int first;
	int end;
} Range;

/* A list of pieces, by their indexes.  Zero is no piece. */
typedef struct Edit
{
	int head;
	int tail;
} Edit;

typedef enum PieceKind
{
	PIECE_TEXT,
	PIECE_ALIAS,  /* ALIAS_PREFIX and a number */
	PIECE_TOKENS, /* the user's text, with the edits inside it */
	PIECE_QUOTED  /* the user's tokens, as a string constant */
} PieceKind;

typedef struct Piece
{
	PieceKind kind;
	int next;
	int blame; /* token that an error in it points at */
	int number;
	const char *text;
	Range range;
} Piece;

typedef struct Token
{
	Lexeme lexeme;
	int position;		/* of its first character, from 1 */
	int after;			/* next token, or next after its brackets */
	int replaced_until; /* zero if it is not replaced */
	Edit before_gap;	/* goes before the space that leads to it */
	Edit prefix;		/* goes right before it */
	Edit replacement;
} Token;

typedef struct Translator
{
	const char *sql;
	const DialectSettings *settings;
	DialectResult *result;
	jmp_buf on_refusal;

	Token *tokens;
	int ntokens;
	DialectError malformed; /* first unmatched quote or bracket */
	Piece *pieces;
	int npieces;
	size_t pieces_room;
	int last_alias;

	/* Where the edit_* functions add pieces. */
	Edit *edit;
	int blame;
} Translator;

/* Return token i.  Any index out of range gives the end token, so looking ahead is safe. */
static inline const Token *
token_at(const Translator *tr, int i)
{
	return &tr->tokens[i >= 0 && i < tr->ntokens ? i : tr->ntokens - 1];
}

/* Return the kind of token i. */
static inline TokenKind
kind_at(const Translator *tr, int i)
{
	return token_at(tr, i)->lexeme.kind;
}

/* Return the keyword that token i is, or KW_NONE. */
static inline Keyword
keyword_at(const Translator *tr, int i)
{
	return token_at(tr, i)->lexeme.keyword;
}

/* Are tokens i and i + 1 these two keywords? */
static inline bool
keywords_at(const Translator *tr, int i, Keyword first, Keyword second)
{
	return keyword_at(tr, i) == first && keyword_at(tr, i + 1) == second;
}

/* Skips a token, or the whole of what it opens. */
static inline int
skip_item(const Translator *tr, int i)
{
	return token_at(tr, i)->after;
}

/* Return the index after the parentheses that open at token i, or i if none do. */
static inline int
skip_parentheses(const Translator *tr, int i)
{
	return kind_at(tr, i) == TOKEN_OPEN ? skip_item(tr, i) : i;
}

/* Does the range have no tokens? */
static inline bool
range_is_empty(Range range)
{
	return range.first >= range.end;
}

/* dialect.c */
extern _Noreturn void dialect_refuse(Translator *tr, int token, const char *sqlstate,
									 const char *message, const char *hint);
extern void *dialect_reserve(Translator *tr, void *array, size_t *room, size_t needed,
							 size_t item_size);

/* tokens.c */
extern void dialect_tokenize(Translator *tr, int ntokens);
extern int dialect_count_chars(const Translator *tr, const char *start, const char *end);

/* edit.c */
extern void dialect_edit_before(Translator *tr, int token, int blame);
extern void dialect_edit_after_previous(Translator *tr, int token, int blame);
extern void dialect_edit_replace(Translator *tr, Range range);
extern void dialect_add_text(Translator *tr, const char *text);
extern void dialect_add_alias(Translator *tr, int number);
extern void dialect_add_tokens(Translator *tr, Range range);
extern void dialect_add_quoted(Translator *tr, Range range);

/* render.c */
extern void dialect_render(Translator *tr);

/* expression.c */
extern int dialect_skip_name(const Translator *tr, int i);
extern bool dialect_starts_expression(const Translator *tr, int i);
extern Range dialect_read_expression(Translator *tr, int i);

/* time_clause.c */
typedef struct TimeClause
{
	Range range; /* empty if there is none */
	const char *predicate;
	Range arguments[2];
	bool all_time;
	bool includes_upper_end;
} TimeClause;

extern bool dialect_starts_time_clause(const Translator *tr, int i, bool may_be_alias);
extern TimeClause dialect_read_time_clause(Translator *tr, int i);
extern _Noreturn void dialect_refuse_second_clause(Translator *tr, int i);
extern void dialect_add_predicate_call(Translator *tr, const TimeClause *clause);
extern void dialect_add_predicate_times(Translator *tr, const TimeClause *clause);

/* table_ref.c */
extern int dialect_skip_relation(const Translator *tr, int i, Range *name);
extern int dialect_skip_alias(const Translator *tr, int i, Range *name);
extern bool dialect_is_subquery(const Translator *tr, int open);
extern int dialect_translate_table_ref(Translator *tr, int first);

/* write.c */
extern int dialect_translate_write_target(Translator *tr, int i, int end);
extern void dialect_translate_forget(Translator *tr, Range statement);

/* definition.c */
extern void dialect_translate_definition(Translator *tr, Range statement);

/* provenance.c */
extern bool dialect_starts_with_provenance(const Translator *tr, int i);
extern void dialect_translate_provenance(Translator *tr, Range query);
extern int dialect_translate_purpose(Translator *tr, Range statement);

/* statement.c */
extern bool dialect_starts_clause(const Translator *tr, int i);
extern void dialect_translate_statements(Translator *tr);

#endif /* RELATA_DIALECT_TRANSLATOR_H */
