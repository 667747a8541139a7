/*-------------------------------------------------------------------------
 * expression.c
 *		Find where a time expression ends.
 *
 * An alias may follow a time with no word between them, so the end can only
 * be found by following the grammar: operands joined by operators.  That is
 * all that can yield a time outside parentheses; AND, IS and their like end
 * it.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/translator.h"

/* Skips a name with its qualifiers, if there is one. */
int
dialect_skip_name(const Translator *tr, int i)
{
	if (kind_at(tr, i) != TOKEN_NAME)
		return i;
	for (i++;; i += 2)
	{
		bool has_escape = keyword_at(tr, i) == KW_UESCAPE && kind_at(tr, i + 1) == TOKEN_STRING;

		if (!has_escape && !(kind_at(tr, i) == TOKEN_DOT && kind_at(tr, i + 1) == TOKEN_NAME))
			return i;
	}
}

/* Can token i be the first of a time expression? */
bool
dialect_starts_expression(const Translator *tr, int i)
{
	switch (kind_at(tr, i))
	{
		case TOKEN_NAME:
		case TOKEN_VALUE_WORD:
		case TOKEN_STRING:
		case TOKEN_NUMBER:
		case TOKEN_PARAMETER:
		case TOKEN_OPERATOR:
		case TOKEN_OPEN:
			return true;
		default:
			if (keyword_at(tr, i) == KW_LEFT || keyword_at(tr, i) == KW_RIGHT)
				return kind_at(tr, i + 1) == TOKEN_OPEN;
			return keyword_at(tr, i) == KW_CASE;
	}
}

static bool
is_interval_field(Keyword keyword)
{
	return keyword == KW_YEAR || keyword == KW_MONTH || keyword == KW_DAY || keyword == KW_HOUR ||
		   keyword == KW_MINUTE || keyword == KW_SECOND;
}

/* Skips DAY, HOUR TO SECOND(3) and so on.  Any other TO ends a period. */
static int
skip_interval_fields(const Translator *tr, int i)
{
	if (!is_interval_field(keyword_at(tr, i)))
		return i;
	if (keyword_at(tr, i + 1) == KW_TO && is_interval_field(keyword_at(tr, i + 2)))
		i += 2;
	return keyword_at(tr, i) == KW_SECOND ? skip_parentheses(tr, i + 1) : i + 1;
}

/* Skips a type's name, which has the shape of a column or a call too. */
static int
skip_type_or_call(const Translator *tr, int i)
{
	i = dialect_skip_name(tr, i);
	if (keyword_at(tr, i) == KW_PRECISION || keyword_at(tr, i) == KW_VARYING)
		i++;
	i = skip_parentheses(tr, i);
	if ((keyword_at(tr, i) == KW_WITH || keyword_at(tr, i) == KW_WITHOUT) &&
		keywords_at(tr, i + 1, KW_TIME, KW_ZONE))
		i += 3;
	return i;
}

static int
skip_string(const Translator *tr, int i)
{
	return keyword_at(tr, i + 1) == KW_UESCAPE && kind_at(tr, i + 2) == TOKEN_STRING ? i + 3 :
																					   i + 1;
}

static int
skip_case(Translator *tr, int start)
{
	int depth = 0;

	for (int i = start;; i = skip_item(tr, i))
	{
		TokenKind kind = kind_at(tr, i);

		if (kind == TOKEN_END || kind == TOKEN_SEMICOLON || kind == TOKEN_CLOSE ||
			kind == TOKEN_CLOSE_BRACKET)
			dialect_refuse(tr, start, SQLSTATE_SYNTAX_ERROR, "CASE has no END", NULL);
		if (keyword_at(tr, i) == KW_CASE)
			depth++;
		else if (keyword_at(tr, i) == KW_END && --depth == 0)
			return i + 1;
	}
}

static int
skip_primary(Translator *tr, int i)
{
	int next;

	if (!dialect_starts_expression(tr, i))
		dialect_refuse(tr, i, SQLSTATE_SYNTAX_ERROR, "expected an expression", NULL);
	if (keyword_at(tr, i) == KW_CASE)
		return skip_case(tr, i);

	switch (kind_at(tr, i))
	{
		case TOKEN_STRING:
			return skip_string(tr, i);
		case TOKEN_VALUE_WORD:
		case TOKEN_RESERVED:
			return skip_parentheses(tr, i + 1);
		case TOKEN_NAME:
			next = skip_type_or_call(tr, i);
			if (kind_at(tr, next) != TOKEN_STRING)
				return next;
			next = skip_string(tr, next);
			return keyword_at(tr, i) == KW_INTERVAL ? skip_interval_fields(tr, next) : next;
		default:
			return skip_item(tr, i);
	}
}

static int
skip_operand(Translator *tr, int i)
{
	while (kind_at(tr, i) == TOKEN_OPERATOR)
		i++;
	i = skip_primary(tr, i);

	for (;;)
	{
		if (kind_at(tr, i) == TOKEN_OPEN_BRACKET)
			i = skip_item(tr, i);
		else if (kind_at(tr, i) == TOKEN_TYPECAST && keyword_at(tr, i + 1) == KW_INTERVAL)
			i = skip_interval_fields(tr, skip_parentheses(tr, i + 2));
		else if (kind_at(tr, i) == TOKEN_TYPECAST)
			i = skip_type_or_call(tr, i + 1);
		else if (kind_at(tr, i) == TOKEN_DOT || keyword_at(tr, i) == KW_COLLATE)
			i = dialect_skip_name(tr, i + 1);
		else if (keywords_at(tr, i, KW_AT, KW_LOCAL))
			i += 2;
		else
			return i;
	}
}

static int
skip_operator(const Translator *tr, int i)
{
	if (kind_at(tr, i) == TOKEN_OPERATOR)
		return i + 1;
	if (keyword_at(tr, i) == KW_OPERATOR && kind_at(tr, i + 1) == TOKEN_OPEN)
		return skip_item(tr, i + 1);
	if (keyword_at(tr, i) == KW_AT && keywords_at(tr, i + 1, KW_TIME, KW_ZONE))
		return i + 3;
	return i;
}

/*
 * Return the range of the expression that starts at token i, or refuse the
 * statement if none does.
 */
Range
dialect_read_expression(Translator *tr, int i)
{
	Range range = {i, skip_operand(tr, i)};

	while ((i = skip_operator(tr, range.end)) != range.end)
		range.end = skip_operand(tr, i);
	return range;
}
