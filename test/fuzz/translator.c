/*-------------------------------------------------------------------------
 * translator.c
 *		Fuzz the translator.
 *
 * The first byte chooses the settings and the rest is the text.
 *-------------------------------------------------------------------------
 */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "lib/dialect/lexer.h"

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Like SJIS, where the second byte of a character may be a backslash. */
static int
two_byte_length(const char *text, int encoding)
{
	return (unsigned char) text[1] >= 0x40 ? 2 : 1;
}

/* Nothing that was written may have opened a quote, a comment or a bracket. */
static void
check_well_formed(const char *text, const DialectSettings *settings)
{
	Lexer lexer = dialect_lexer(text, settings);
	int depth = 0;

	for (Lexeme token = dialect_lex(&lexer); token.kind != TOKEN_END; token = dialect_lex(&lexer))
	{
		depth += (token.kind == TOKEN_OPEN) - (token.kind == TOKEN_CLOSE);
		assert(depth >= 0);
	}
	assert(depth == 0 && lexer.unterminated == NULL);
}

static void
check_positions(const char *sql, const DialectResult *result, bool single_byte)
{
	int source_length = (int) strlen(sql);

	for (int i = 0; i < result->nspans; i++)
	{
		const DialectSpan *span = &result->spans[i];
		int end = i + 1 < result->nspans ? span[1].position : (int) result->length + 1;

		assert(span->source_position >= 1 && span->source_position <= source_length + 1);
		if (single_byte && span->copied)
			assert(memcmp(result->text + span->position - 1, sql + span->source_position - 1,
						  (size_t) (end - span->position)) == 0);
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	DialectSettings settings = {0};
	DialectResult result;
	char *sql;

	if (size == 0)
		return 0;
	settings.backslash_escapes = data[0] & 1;
	settings.char_length = data[0] & 2 ? two_byte_length : NULL;
	settings.psql = data[0] & 4;
	settings.lacks_temporal_keys = data[0] & 8;
	sql = strndup((const char *) data + 1, size - 1);

	switch (dialect_translate(sql, &settings, &result))
	{
		case DIALECT_TRANSLATED:
			assert(strlen(result.text) == result.length);
			assert(result.length <= 32 * size + 256);
			check_well_formed(result.text, &settings);
			check_positions(sql, &result, settings.char_length == NULL);
			break;
		case DIALECT_REFUSED:
			assert(strlen(result.error.sqlstate) == 5 && result.error.message != NULL);
			assert(result.error.position >= 0 && (size_t) result.error.position <= size);
			break;
		case DIALECT_UNCHANGED:
			assert(result.text == NULL);
			break;
	}
	dialect_release(&result);
	free(sql);
	return 0;
}
