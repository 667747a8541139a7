/*-------------------------------------------------------------------------
 * comment_tags.c
 *		The tags that sqlcommenter puts in a statement's comment.
 *
 * The specification has key='value' pairs with commas between them.  Both sides are URL-encoded,
 * and a quote that is left has a backslash before it.  The Python libraries also send numbers
 * with no quotes, and double each percent sign for a driver that does not always undo that.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "parser/scansup.h"
#include "utils/builtins.h"

#include "compat.h"
#include "core/provenance/comment_tags.h"

static char *
skip_space(char *p)
{
	while (scanner_isspace(*p))
		p++;
	return p;
}

/* Return the end of a key, or of a value that has no quotes. */
static char *
end_of_word(char *p)
{
	while (*p != '\0' && *p != '=' && *p != ',' && *p != '\'' && !scanner_isspace(*p))
		p += p[0] == '\\' && p[1] == '\'' ? 2 : 1;
	return p;
}

/* Return the quote that closes a value, or the end of the text. */
static char *
end_of_quoted(char *p)
{
	while (*p != '\0' && *p != '\'')
		p += p[0] == '\\' && p[1] == '\'' ? 2 : 1;
	return p;
}

static bool
is_escape(const char *p)
{
	return p[0] == '%' && isxdigit((unsigned char) p[1]) && isxdigit((unsigned char) p[2]);
}

/* Undo the escapes.  If they do not spell UTF-8 text, they are kept as they came. */
static const char *
decoded(const char *text)
{
	char *bytes;
	int length = 0;
	bool is_ascii = true;

	if (strpbrk(text, "%\\") == NULL)
		return text;
	bytes = palloc(strlen(text) + 1);
	for (const char *p = text; *p != '\0'; p++, length++)
	{
		if ((p[0] == '%' && is_escape(p + 1)) || (p[0] == '\\' && p[1] == '\''))
			p++;
		bytes[length] = *p;
		if (!is_escape(p))
			continue;
		hex_decode(p + 1, 2, bytes + length);
		is_ascii &= bytes[length] != '\0' && !IS_HIGHBIT_SET(bytes[length]);
		p += 2;
	}
	bytes[length] = '\0';
	if (is_ascii)
		return bytes;
	return pg_verify_mbstr(PG_UTF8, bytes, length, true) ?
			   pg_any_to_server(bytes, length, PG_UTF8) :
			   text;
}

/* Parse the inside of a comment, which is cut up in place.  NIL unless it holds only tags. */
static List *
tags_in(char *p)
{
	List *tags = NIL;

	for (bool more = true; more; p++)
	{
		char *key = skip_space(p);
		char *value = end_of_word(key);
		RelataCommentTag *tag;
		bool is_quoted;
		char *end;

		if (value == key || *value != '=')
			return NIL;
		*value++ = '\0';
		is_quoted = *value == '\'';
		value += is_quoted;
		end = is_quoted ? end_of_quoted(value) : end_of_word(value);
		if (is_quoted ? *end != '\'' : end == value)
			return NIL;
		p = skip_space(end + is_quoted);
		more = *p == ',';
		if (!more && *p != '\0')
			return NIL;
		*end = '\0';
		tag = palloc_object(RelataCommentTag);
		*tag = (RelataCommentTag){decoded(key), decoded(value)};
		tags = lappend(tags, tag);
	}
	return tags;
}

/* Return the RelataCommentTags of the last comment around a statement that has any.  This leaks. */
List *
relata_comment_tags(RelataStatementText statement)
{
	List *comments = relata_text_outer_comments(statement);
	List *tags = NIL;

	for (int i = list_length(comments) - 1; i >= 0 && tags == NIL; i--)
		tags = tags_in(list_nth(comments, i));
	return tags;
}
