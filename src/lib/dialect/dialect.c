/*-------------------------------------------------------------------------
 * dialect.c
 *		Entry points of the translator.
 *
 * Most text is ordinary SQL, and is recognised as such in one pass that
 * allocates nothing.
 *-------------------------------------------------------------------------
 */
#include <stdlib.h>
#include <string.h>

#include "lib/dialect/translator.h"

/* Every construct of the dialect contains one of these pairs of tokens. */
static bool
may_be_dialect(const Lexeme *first, const Lexeme *second, bool in_foreign_key)
{
	switch (first->keyword)
	{
		case KW_AS:
			return second->keyword == KW_OF || second->keyword == KW_ROW;
		case KW_SYSTEM:
			return second->keyword == KW_VERSIONING;
		case KW_WITHOUT:
			return second->keyword == KW_OVERLAPS;
		case KW_PERIOD:
			return second->keyword == KW_FOR ||
				   (second->kind == TOKEN_NAME && in_foreign_key);
		case KW_FOR:
			return second->keyword == KW_SYSTEM_TIME || second->keyword == KW_VALID_TIME ||
				   second->keyword == KW_PORTION;
		case KW_WITH:
			return second->keyword == KW_PROVENANCE;
		case KW_FORGET:
			return second->keyword == KW_FROM;
		case KW_PURPOSE:
			return second->kind == TOKEN_STRING || second->kind == TOKEN_PARAMETER;
		case KW_EXPLAIN_REPLAY:
		case KW_PATHS_BETWEEN:
			return second->kind == TOKEN_OPEN;
		default:
			return false;
	}
}

/* Returns the number of tokens, or zero if the text is surely ordinary. */
static size_t
count_tokens_if_dialect(const char *sql, const DialectSettings *settings)
{
	Lexer lexer = dialect_lexer(sql, settings);
	Lexeme previous = dialect_lex(&lexer);
	size_t count = 1;
	bool found = false;
	bool in_foreign_key = false;

	while (previous.kind != TOKEN_END)
	{
		Lexeme token = dialect_lex(&lexer);

		if (previous.keyword == KW_FOREIGN || previous.kind == TOKEN_CLOSE)
			in_foreign_key = previous.keyword == KW_FOREIGN;
		found = found || may_be_dialect(&previous, &token, in_foreign_key);
		previous = token;
		count++;
	}
	return found ? count : 0;
}

static _Noreturn void
refuse_with(Translator *tr, DialectError error)
{
	tr->result->error = error;
	longjmp(tr->on_refusal, 1);
}

/* Abandon the translation with an error that points at a token.  Does not return. */
void
dialect_refuse(Translator *tr, int token, const char *sqlstate, const char *message,
			   const char *hint)
{
	/* An unmatched quote or bracket explains whatever else seems wrong. */
	if (tr->malformed.message != NULL)
		refuse_with(tr, tr->malformed);
	refuse_with(tr, (DialectError){sqlstate, message, hint, token_at(tr, token)->position});
}

/* Grows an array, which stays the caller's to free if that fails. */
void *
dialect_reserve(Translator *tr, void *array, size_t *room, size_t needed, size_t item_size)
{
	if (needed <= *room)
		return array;
	*room = needed > *room * 2 ? needed : *room * 2;
	array = realloc(array, *room * item_size);
	if (array == NULL)
		refuse_with(tr, (DialectError){"53200", "out of memory", NULL, 0});
	return array;
}

/* Apart from its caller, so that no local variable changes after setjmp(). */
static DialectStatus
run_translator(Translator *tr, size_t ntokens)
{
	if (setjmp(tr->on_refusal) != 0)
		return DIALECT_REFUSED;

	if (strnlen(tr->sql, DIALECT_MAX_BYTES + 1) > DIALECT_MAX_BYTES)
		refuse_with(tr, (DialectError){"54000", "text is too long to translate",
									   "Text that uses the dialect is limited to 16 MB. Send large "
									   "values as parameters.",
									   0});

	dialect_tokenize(tr, (int) ntokens);
	dialect_translate_statements(tr);
	if (tr->npieces == 0)
		return DIALECT_UNCHANGED;
	if (tr->malformed.message != NULL)
		refuse_with(tr, tr->malformed);
	dialect_render(tr);
	return DIALECT_TRANSLATED;
}

/*
 * Translate the temporal clauses in "sql", which may hold several statements,
 * into plain PostgreSQL.
 *
 * With DIALECT_TRANSLATED, *result has the new text and a map back to the old,
 * and the caller frees them with dialect_release().  With any other status
 * there is nothing to free.
 */
DialectStatus
dialect_translate(const char *sql, const DialectSettings *settings, DialectResult *result)
{
	size_t ntokens = count_tokens_if_dialect(sql, settings);
	Translator tr;
	DialectStatus status;

	*result = (DialectResult){0};
	if (ntokens == 0)
		return DIALECT_UNCHANGED;

	tr = (Translator){.sql = sql, .settings = settings, .result = result};
	status = run_translator(&tr, ntokens);
	free(tr.tokens);
	free(tr.pieces);
	if (status != DIALECT_TRANSLATED)
		dialect_release(result);
	return status;
}

/*
 * Map a character position in the translation to one in the user's text, for an
 * error report.  A position in generated text maps to the place that the text
 * was generated for.
 */
int
dialect_source_position(const DialectResult *result, int position)
{
	for (int i = result->nspans - 1; i >= 0; i--)
	{
		const DialectSpan *span = &result->spans[i];

		if (span->position <= position)
			return span->source_position + (span->copied ? position - span->position : 0);
	}
	return position;
}

/* Free the translated text, but keep the map for dialect_source_position(). */
void
dialect_release_text(DialectResult *result)
{
	free(result->text);
	result->text = NULL;
	result->length = 0;
}

/* Free the translated text and its map.  It is safe to do so twice. */
void
dialect_release(DialectResult *result)
{
	dialect_release_text(result);
	free(result->spans);
	result->spans = NULL;
	result->nspans = 0;
}
