/*-------------------------------------------------------------------------
 * edit.c
 *		Record changes to the text.
 *
 * A dialect_edit_* call chooses a place, and the dialect_add_* calls that
 * follow say what goes there.  Nothing is copied until render.c runs, so
 * tokens can be moved by one edit and changed inside by a later one.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/translator.h"

static Token *
editable_token(Translator *tr, int i)
{
	return &tr->tokens[i < tr->ntokens ? i : tr->ntokens - 1];
}

/*
 * Begin an edit that inserts text before a token.  Errors in the added text
 * will point at the token "blame".
 */
void
dialect_edit_before(Translator *tr, int token, int blame)
{
	tr->edit = &editable_token(tr, token)->prefix;
	tr->blame = blame;
}

/* Like dialect_edit_before(), but the text goes before any comment that precedes the token. */
void
dialect_edit_after_previous(Translator *tr, int token, int blame)
{
	tr->edit = &editable_token(tr, token)->before_gap;
	tr->blame = blame;
}

/*
 * Begin an edit that replaces a range of tokens.  What is added may include
 * tokens of the range, except for its first.
 */
void
dialect_edit_replace(Translator *tr, Range range)
{
	Token *token = editable_token(tr, range.first);

	token->replaced_until = range.end;
	tr->edit = &token->replacement;
	tr->blame = range.first;
}

static void
add_piece(Translator *tr, Piece piece)
{
	int index = tr->npieces + 1;

	tr->pieces = dialect_reserve(tr, tr->pieces, &tr->pieces_room, (size_t) index + 1,
								 sizeof(Piece));
	piece.blame = tr->blame;
	tr->pieces[index] = piece;
	tr->npieces = index;

	if (tr->edit->head == 0)
		tr->edit->head = index;
	else
		tr->pieces[tr->edit->tail].next = index;
	tr->edit->tail = index;
}

/* Add text to the current edit.  It is not copied, so it must be a constant, and in ASCII. */
void
dialect_add_text(Translator *tr, const char *text)
{
	add_piece(tr, (Piece){.kind = PIECE_TEXT, .text = text});
}

/* Add the generated alias that has this number to the current edit. */
void
dialect_add_alias(Translator *tr, int number)
{
	add_piece(tr, (Piece){.kind = PIECE_ALIAS, .number = number});
}

/* Add a range of the user's tokens to the current edit. */
void
dialect_add_tokens(Translator *tr, Range range)
{
	add_piece(tr, (Piece){.kind = PIECE_TOKENS, .range = range});
}

/* Add a range of the user's tokens to the current edit, as a string literal. */
void
dialect_add_quoted(Translator *tr, Range range)
{
	add_piece(tr, (Piece){.kind = PIECE_QUOTED, .range = range});
}
