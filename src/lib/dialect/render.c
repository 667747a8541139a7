/*-------------------------------------------------------------------------
 * render.c
 *		Write the translation, and the map from it back to the user's text.
 *-------------------------------------------------------------------------
 */
#include <stdio.h>
#include <string.h>

#include "lib/dialect/translator.h"

typedef struct Renderer
{
	Translator *tr;
	size_t text_room;
	size_t spans_room;
	int position; /* of the next character to be written */
} Renderer;

static void render_tokens(Renderer *out, Range range);

static void
start_span(Renderer *out, int source_position, bool copied)
{
	DialectResult *result = out->tr->result;

	if (result->nspans > 0)
	{
		const DialectSpan *last = &result->spans[result->nspans - 1];
		int advance = copied ? out->position - last->position : 0;

		if (last->copied == copied && last->source_position + advance == source_position)
			return;
	}
	result->spans = dialect_reserve(out->tr, result->spans, &out->spans_room,
									(size_t) result->nspans + 1, sizeof(DialectSpan));
	result->spans[result->nspans++] = (DialectSpan){out->position, source_position, copied};
}

static void
write_bytes(Renderer *out, const char *start, const char *end)
{
	DialectResult *result = out->tr->result;
	size_t length = (size_t) (end - start);

	result->text = dialect_reserve(out->tr, result->text, &out->text_room,
								   result->length + length + 1, 1);
	memcpy(result->text + result->length, start, length);
	result->length += length;
	result->text[result->length] = '\0';
	out->position += dialect_count_chars(out->tr, start, end);
}

static void
write_text(Renderer *out, const char *text)
{
	write_bytes(out, text, text + strlen(text));
}

/* The E form, where it is needed, reads the same under any setting. */
static void
write_quoted(Renderer *out, Range range)
{
	const Translator *tr = out->tr;
	const char *start = token_at(tr, range.first)->lexeme.start;
	const char *end = token_at(tr, range.end - 1)->lexeme.end;

	write_text(out, memchr(start, '\\', (size_t) (end - start)) ? "E'" : "'");
	for (int i = range.first; i < range.end; i++)
	{
		const Lexeme *lexeme = &token_at(tr, i)->lexeme;

		for (const char *p = lexeme->start; p < lexeme->end;)
		{
			const char *next = dialect_next_char(tr->settings, p);

			if (*p == '\'' || *p == '\\')
				write_bytes(out, p, next);
			write_bytes(out, p, next);
			p = next;
		}
	}
	write_text(out, "'");
}

static void
render_edit(Renderer *out, Edit edit)
{
	for (int i = edit.head; i != 0; i = out->tr->pieces[i].next)
	{
		const Piece *piece = &out->tr->pieces[i];
		int blame = piece->kind == PIECE_QUOTED ? piece->range.first : piece->blame;
		char alias[sizeof(ALIAS_PREFIX "-2147483648")];

		if (piece->kind != PIECE_TOKENS)
			start_span(out, token_at(out->tr, blame)->position, false);

		switch (piece->kind)
		{
			case PIECE_TEXT:
				write_text(out, piece->text);
				break;
			case PIECE_ALIAS:
				(void) snprintf(alias, sizeof(alias), ALIAS_PREFIX "%d", piece->number);
				write_text(out, alias);
				break;
			case PIECE_TOKENS:
				render_tokens(out, piece->range);
				break;
			case PIECE_QUOTED:
				write_quoted(out, piece->range);
				break;
		}
	}
}

/* Writes the white space and comments that lead to a token. */
static void
render_gap(Renderer *out, int i)
{
	const Token *token = token_at(out->tr, i);
	const char *start = i > 0 ? token_at(out->tr, i - 1)->lexeme.end : out->tr->sql;

	render_edit(out, token->before_gap);
	if (start < token->lexeme.start)
	{
		start_span(out, token->position - dialect_count_chars(out->tr, start, token->lexeme.start),
				   true);
		write_bytes(out, start, token->lexeme.start);
	}
}

/* Writes tokens with the gaps between them, but not those around them. */
static void
render_tokens(Renderer *out, Range range)
{
	for (int i = range.first; i < range.end;)
	{
		const Token *token = token_at(out->tr, i);

		if (i > range.first)
		{
			render_gap(out, i);
			render_edit(out, token->prefix);
		}
		if (token->replaced_until != 0)
		{
			render_edit(out, token->replacement);
			i = token->replaced_until;
		}
		else
		{
			start_span(out, token->position, true);
			write_bytes(out, token->lexeme.start, token->lexeme.end);
			i++;
		}
	}
}

/* Apply the recorded edits, and write the text and its map to tr->result. */
void
dialect_render(Translator *tr)
{
	Renderer out = {.tr = tr, .position = 1};

	render_gap(&out, 0);
	render_edit(&out, tr->tokens[0].prefix);
	render_tokens(&out, (Range){0, tr->ntokens});
}
