/*-------------------------------------------------------------------------
 * tokens.c
 *		Build the token array.
 *
 * Brackets are paired here, once, so that later steps skip a bracketed group
 * in constant time and recurse no deeper than DIALECT_MAX_DEPTH.
 *-------------------------------------------------------------------------
 */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/dialect/translator.h"

/* Count the characters, not the bytes, from "start" up to "end". */
int
dialect_count_chars(const Translator *tr, const char *start, const char *end)
{
	int count = 0;

	for (const char *p = start; p < end; p = dialect_next_char(tr->settings, p))
		count++;
	return count;
}

static void
note_malformed(Translator *tr, const char *message, int position)
{
	if (tr->malformed.message == NULL)
		tr->malformed = (DialectError){SQLSTATE_SYNTAX_ERROR, message, NULL, position};
}

/* The text may hold aliases from an earlier translation, as a view's does. */
static void
avoid_alias(Translator *tr, const Lexeme *name)
{
	const char *p = *name->start == '"' ? name->start + 1 : name->start;

	if (strncasecmp(p, ALIAS_PREFIX, strlen(ALIAS_PREFIX)) == 0)
	{
		long number = strtol(p + strlen(ALIAS_PREFIX), NULL, 10);

		if (number > tr->last_alias && number < 1000000000)
			tr->last_alias = (int) number;
	}
}

static void
pair_brackets(Translator *tr)
{
	int open[DIALECT_MAX_DEPTH];
	int depth = 0;

	for (int i = 0; i < tr->ntokens; i++)
	{
		TokenKind kind = kind_at(tr, i);

		if (kind == TOKEN_OPEN || kind == TOKEN_OPEN_BRACKET)
		{
			if (depth == DIALECT_MAX_DEPTH)
				dialect_refuse(tr, i, "54001", "statement is nested too deeply to translate",
							   "Text that uses the dialect is limited to 500 levels of "
							   "parentheses.");
			open[depth++] = i;
		}
		else if (kind == TOKEN_CLOSE || kind == TOKEN_CLOSE_BRACKET)
		{
			if (depth > 0 && kind_at(tr, open[depth - 1]) ==
								 (kind == TOKEN_CLOSE ? TOKEN_OPEN : TOKEN_OPEN_BRACKET))
				tr->tokens[open[--depth]].after = i + 1;
			else
				note_malformed(tr, "unmatched closing parenthesis or bracket",
							   tr->tokens[i].position);
		}
	}

	while (depth > 0)
	{
		Token *token = &tr->tokens[open[--depth]];

		token->after = tr->ntokens;
		note_malformed(tr, "unmatched opening parenthesis or bracket", token->position);
	}
}

/*
 * Fill tr->tokens, and pair the brackets.  "ntokens" is the count from an
 * earlier pass, including the end token.  An unmatched quote or bracket is
 * noted in tr->malformed, and not refused here.
 */
void
dialect_tokenize(Translator *tr, int ntokens)
{
	Lexer lexer = dialect_lexer(tr->sql, tr->settings);
	const char *counted = tr->sql;
	int position = 1;
	size_t room = 0;

	tr->tokens = dialect_reserve(tr, NULL, &room, (size_t) ntokens, sizeof(Token));
	tr->ntokens = ntokens;
	for (int i = 0; i < ntokens; i++)
	{
		Lexeme lexeme = dialect_lex(&lexer);

		position += dialect_count_chars(tr, counted, lexeme.start);
		counted = lexeme.start;
		tr->tokens[i] = (Token){.lexeme = lexeme, .position = position, .after = i + 1};
		if (lexeme.kind == TOKEN_NAME)
			avoid_alias(tr, &lexeme);
	}

	if (lexer.unterminated != NULL)
		note_malformed(tr,
					   *lexer.unterminated == '/' ? "unterminated comment" :
													"unterminated quoted string or identifier",
					   1 + dialect_count_chars(tr, tr->sql, lexer.unterminated));
	pair_brackets(tr);
}
