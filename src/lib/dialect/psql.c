/*-------------------------------------------------------------------------
 * psql.c
 *		What a script for psql has besides SQL.
 *
 * A backslash command that sends the statement is its end, and any other is passed over
 * like a comment.  So is the data of a COPY.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/psql.h"

#include <string.h>
#include <strings.h>

static bool
is_word(const char *start, size_t length, const char *word)
{
	return length == strlen(word) && strncasecmp(start, word, length) == 0;
}

/* Goes past the line "\.", from somewhere in the line before the data. */
static const char *
after_data(const char *p)
{
	for (const char *end = p; (end = strstr(end, "\n\\.")) != NULL;)
	{
		end += strlen("\n\\.");
		if (*end == '\0' || *end == '\n' || *end == '\r')
			return end;
	}
	return p + strlen(p);
}

static bool
reads_from_script(const char *p, const char *end)
{
	bool after_from = false;

	while ((p += strspn(p, " \t")) < end)
	{
		size_t length = strcspn(p, " \t\r\n");

		if (after_from && is_word(p, strcspn(p, " \t\r\n;("), "stdin"))
			return true;
		after_from = is_word(p, length, "from");
		p += length;
	}
	return false;
}

/*
 * Skip a psql backslash command, and return where the SQL goes on.  A command
 * that ends the statement is not skipped.
 */
const char *
dialect_skip_psql_command(const char *command)
{
	static const char *const senders[] = {"g", "gx", "gset", "gexec", "gdesc", "crosstabview",
										  "watch", "r", "reset"};
	const char *name = command + 1;
	const char *end = command + strcspn(command, "\r\n");
	size_t length = strcspn(name, " \t\r\n\\");

	if (*name == ';')
		return command;
	for (size_t i = 0; i < sizeof(senders) / sizeof(*senders); i++)
		if (is_word(name, length, senders[i]))
			return command;
	return is_word(name, length, "copy") && reads_from_script(name, end) ? after_data(end) : end;
}

/*
 * Return where the token after this one is to be sought, skipping the data of
 * COPY FROM STDIN.
 */
const char *
dialect_psql_resume(Lexer *lexer, const Lexeme *token)
{
	size_t length = (size_t) (token->end - token->start);
	bool data_follows = lexer->data_follows;

	if (lexer->previous == TOKEN_END || lexer->previous == TOKEN_SEMICOLON)
		lexer->in_copy = is_word(token->start, length, "copy");
	lexer->data_follows = token->kind != TOKEN_SEMICOLON &&
						  (data_follows || (lexer->in_copy && lexer->previous == TOKEN_RESERVED &&
											is_word(token->start, length, "stdin")));
	return data_follows && token->kind == TOKEN_SEMICOLON ? after_data(token->end - 1) : token->end;
}
