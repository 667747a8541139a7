/*-------------------------------------------------------------------------
 * definition.c
 *		Translate SQL:2011's clauses of CREATE TABLE and ALTER TABLE.
 *
 * What they mean depends on the catalog, and one statement must stay one.  So each clause becomes
 * a mark that PostgreSQL parses, and core/ddl/standard_clauses.c acts on the marks.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/translator.h"

#define CHECK_MARK(name) "CHECK (" DIALECT_MARK_SCHEMA "." name

typedef struct Definition
{
	Range elements; /* of a CREATE, or the actions of an ALTER */
	bool is_alter;
	int period; /* the name of the valid period that it declares, or zero */
} Definition;

static void
replace(Translator *tr, int first, int count, const char *text)
{
	dialect_edit_replace(tr, (Range){first, first + count});
	dialect_add_text(tr, text);
}

/* The character that a name has at "p", as the server would fold it. */
static char
folded(const Lexeme *name, const char *p)
{
	return (char) (*name->start != '"' && *p >= 'A' && *p <= 'Z' ? *p - 'A' + 'a' : *p);
}

static bool
same_name(const Translator *tr, int first, int second)
{
	const Lexeme *a = &token_at(tr, first)->lexeme;
	const Lexeme *b = &token_at(tr, second)->lexeme;
	int a_quote = *a->start == '"';
	int b_quote = *b->start == '"';
	ptrdiff_t length = a->end - a->start - a_quote - a_quote;

	if (length != b->end - b->start - b_quote - b_quote)
		return false;
	for (ptrdiff_t i = 0; i < length; i++)
	{
		if (folded(a, a->start + a_quote + i) != folded(b, b->start + b_quote + i))
			return false;
	}
	return true;
}

/*
 * Is the name at token i, in a key, that of a period?  PostgreSQL 18 has the same syntax for a
 * range column.  Where the statement does not settle it, such a server gets the text as it is.
 */
static bool
names_period(const Translator *tr, const Definition *definition, int i)
{
	if (kind_at(tr, i) != TOKEN_NAME || kind_at(tr, i - 1) == TOKEN_DOT)
		return false;
	if (definition->period != 0 && same_name(tr, definition->period, i))
		return true;
	return definition->is_alter && tr->settings->lacks_temporal_keys;
}

/* Marks the period of (..., PERIOD p), where a list that opens at "open" ends so. */
static bool
mark_period_of_list(Translator *tr, const Definition *definition, int open)
{
	int name = skip_item(tr, open) - 2;

	if (kind_at(tr, open) != TOKEN_OPEN || name - 1 <= open ||
		keyword_at(tr, name - 1) != KW_PERIOD ||
		(definition != NULL && !names_period(tr, definition, name)))
		return false;
	replace(tr, name - 1, 1, "\"" DIALECT_MARK_KEY "\",");
	return true;
}

static void
translate_foreign_key(Translator *tr, const Definition *definition, int open)
{
	int references = skip_item(tr, open);

	if (keyword_at(tr, references) == KW_REFERENCES && mark_period_of_list(tr, definition, open))
		(void) mark_period_of_list(tr, NULL, dialect_skip_name(tr, references + 1));
}

static void
translate_key(Translator *tr, const Definition *definition, int open)
{
	int name = skip_item(tr, open) - 4;

	if (name <= open || !keywords_at(tr, name + 1, KW_WITHOUT, KW_OVERLAPS) ||
		!names_period(tr, definition, name))
		return;
	dialect_edit_before(tr, name, name);
	dialect_add_text(tr, "\"" DIALECT_MARK_KEY "\", ");
	replace(tr, name + 1, 2, "");
}

/* PERIOD FOR p (a, b) becomes CONSTRAINT p CHECK (relata_internal.period (a, b)). */
static int
translate_period(Translator *tr, int i, int end)
{
	int open = i + 3;

	if (kind_at(tr, i + 2) != TOKEN_NAME || kind_at(tr, open) != TOKEN_OPEN ||
		kind_at(tr, open + 1) != TOKEN_NAME || kind_at(tr, open + 2) != TOKEN_COMMA ||
		kind_at(tr, open + 3) != TOKEN_NAME || kind_at(tr, open + 4) != TOKEN_CLOSE ||
		open + 5 != end)
		dialect_refuse(tr, i, SQLSTATE_SYNTAX_ERROR, "a period needs a name and two columns",
					   "Write PERIOD FOR name (start_column, end_column).");
	replace(tr, i, 2, "CONSTRAINT ");
	dialect_edit_before(tr, open, i);
	dialect_add_text(tr, " " CHECK_MARK(DIALECT_MARK_PERIOD));
	dialect_edit_after_previous(tr, end, i);
	dialect_add_text(tr, ")");
	return end;
}

static bool
is_system_versioning(const Translator *tr, int i, Keyword verb)
{
	return keyword_at(tr, i) == verb && keywords_at(tr, i + 1, KW_SYSTEM, KW_VERSIONING);
}

static bool
is_row_time(const Translator *tr, int i)
{
	return keywords_at(tr, i, KW_GENERATED, KW_ALWAYS) && keywords_at(tr, i + 2, KW_AS, KW_ROW) &&
		   (keyword_at(tr, i + 4) == KW_START || keyword_at(tr, i + 4) == KW_END);
}

/* A column, a constraint or a period, with any ADD before it left out. */
static void
translate_element(Translator *tr, const Definition *definition, Range element)
{
	if (keywords_at(tr, element.first, KW_PERIOD, KW_FOR))
		element.first = translate_period(tr, element.first, element.end);
	for (int i = element.first; i < element.end; i = skip_item(tr, i))
	{
		if (is_system_versioning(tr, i, KW_WITH) || is_system_versioning(tr, i, KW_WITHOUT))
			dialect_refuse(tr, i, SQLSTATE_NOT_SUPPORTED,
						   "cannot choose system versioning for one column",
						   "Write WITH SYSTEM VERSIONING after the list of columns, or ALTER TABLE "
						   "... ADD SYSTEM VERSIONING.");
		if (is_row_time(tr, i))
			replace(tr, i, 5,
					keyword_at(tr, i + 4) == KW_START ? CHECK_MARK(DIALECT_MARK_ROW_START) "())" :
														CHECK_MARK(DIALECT_MARK_ROW_END) "())");
		else if (kind_at(tr, i) == TOKEN_OPEN && keywords_at(tr, i - 2, KW_FOREIGN, KW_KEY))
			translate_foreign_key(tr, definition, i);
		else if (kind_at(tr, i) == TOKEN_OPEN)
			translate_key(tr, definition, i);
	}
}

/* DROP PERIOD FOR p becomes ADD CONSTRAINT p CHECK (relata_internal.drop_period()). */
static void
translate_drop_period(Translator *tr, Range action)
{
	int name = action.first + 3;
	bool restricts = keyword_at(tr, name + 1) == KW_RESTRICT;

	if (kind_at(tr, name) != TOKEN_NAME || name + 1 + restricts != action.end)
		dialect_refuse(tr, action.first, SQLSTATE_SYNTAX_ERROR, "a period is dropped by its name",
					   "Write DROP PERIOD FOR name. There is no CASCADE: drop its keys first.");
	replace(tr, action.first, 3, "ADD CONSTRAINT ");
	if (restricts)
		replace(tr, name + 1, 1, "");
	dialect_edit_after_previous(tr, action.end, action.first);
	dialect_add_text(tr, " " CHECK_MARK(DIALECT_MARK_DROP_PERIOD) "())");
}

static void
translate_action(Translator *tr, const Definition *definition, Range action)
{
	int i = action.first;

	if (is_system_versioning(tr, i, KW_ADD) && i + 3 == action.end)
		replace(tr, i, 3, "ADD " CHECK_MARK(DIALECT_MARK_ADD_VERSIONING) "())");
	else if (is_system_versioning(tr, i, KW_DROP))
	{
		bool has_behavior = keyword_at(tr, i + 3) == KW_RESTRICT ||
							keyword_at(tr, i + 3) == KW_CASCADE;

		replace(tr, i, 3 + has_behavior, "ADD " CHECK_MARK(DIALECT_MARK_DROP_VERSIONING) "())");
	}
	else if (keyword_at(tr, i) == KW_DROP && keywords_at(tr, i + 1, KW_PERIOD, KW_FOR))
		translate_drop_period(tr, action);
	else if (keyword_at(tr, i) == KW_ADD)
		translate_element(tr, definition, (Range){i + 1, action.end});
}

static void
translate_elements(Translator *tr, Range elements, bool is_alter)
{
	Definition definition = {elements, is_alter, 0};
	int first = elements.first;

	for (int i = first; i < elements.end; i = skip_item(tr, i))
	{
		if (keywords_at(tr, i, KW_PERIOD, KW_FOR) && keyword_at(tr, i + 2) != KW_SYSTEM_TIME &&
			definition.period == 0)
			definition.period = i + 2;
	}
	for (int i = first; i <= elements.end; i = i < elements.end ? skip_item(tr, i) : i + 1)
	{
		if (i < elements.end && kind_at(tr, i) != TOKEN_COMMA)
			continue;
		if (is_alter)
			translate_action(tr, &definition, (Range){first, i});
		else
			translate_element(tr, &definition, (Range){first, i});
		first = i + 1;
	}
}

/* Skips the clauses that PostgreSQL wants before USING. */
static int
skip_parents_and_partitioning(const Translator *tr, int i)
{
	if (keyword_at(tr, i) == KW_INHERITS)
		i = skip_parentheses(tr, i + 1);
	if (keywords_at(tr, i, KW_PARTITION, KW_BY) && kind_at(tr, i + 3) == TOKEN_OPEN)
		i = skip_item(tr, i + 3);
	return i;
}

/* Translates WITH SYSTEM VERSIONING, among the clauses that follow a table's elements. */
static void
translate_versioning(Translator *tr, Range clauses)
{
	int with = clauses.first;
	int place = skip_parents_and_partitioning(tr, clauses.first);

	while (with < clauses.end && keyword_at(tr, with) != KW_AS &&
		   !is_system_versioning(tr, with, KW_WITH))
		with = skip_item(tr, with);
	if (with >= clauses.end || keyword_at(tr, with) == KW_AS)
		return;
	if (place == with)
		place = skip_parents_and_partitioning(tr, with + 3);
	if (keyword_at(tr, place) == KW_USING)
		dialect_refuse(tr, place, SQLSTATE_SYNTAX_ERROR,
					   "a table cannot have both USING and WITH SYSTEM VERSIONING",
					   "Leave out one of them.");
	replace(tr, with, 3, "");
	dialect_edit_after_previous(tr, place, with);
	dialect_add_text(tr, place == with + 3 ? "USING relata_adopted" : " USING relata_adopted");
}

/* Translate a statement, if it is a CREATE TABLE or an ALTER TABLE, but not a query in it. */
void
dialect_translate_definition(Translator *tr, Range statement)
{
	int i = statement.first + 1;
	Range name;

	if (keywords_at(tr, statement.first, KW_ALTER, KW_TABLE))
	{
		i = dialect_skip_relation(tr, keywords_at(tr, i + 1, KW_IF, KW_EXISTS) ? i + 3 : i + 1,
								  &name);
		translate_elements(tr, (Range){i, statement.end}, true);
	}
	if (keyword_at(tr, statement.first) != KW_CREATE)
		return;

	/* UNLOGGED, GLOBAL TEMPORARY and the like.  The server has the better refusal. */
	while (i < statement.first + 3 && kind_at(tr, i) == TOKEN_NAME)
		i++;
	if (keyword_at(tr, i) != KW_TABLE)
		return;
	i = dialect_skip_name(tr, keywords_at(tr, i + 1, KW_IF, KW_NOT) ? i + 4 : i + 1);
	if (i >= statement.end)
		return;
	if (kind_at(tr, i) == TOKEN_OPEN)
		translate_elements(tr, (Range){i + 1, skip_item(tr, i) - 1}, false);
	translate_versioning(tr, (Range){skip_parentheses(tr, i), statement.end});
}
