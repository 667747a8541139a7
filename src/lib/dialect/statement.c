/*-------------------------------------------------------------------------
 * statement.c
 *		Walk statements, looking for the places where the dialect can stand.
 *
 * This is no parser of SQL.  At each level of parentheses it follows only
 * which command it is in and whether it is in a FROM list, and passes over
 * everything else, so syntax of later PostgreSQL versions goes through as
 * well.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/translator.h"

typedef enum Command
{
	COMMAND_NONE,
	COMMAND_SELECT,
	COMMAND_UPDATE,
	COMMAND_DELETE_OR_MERGE /* whose FROM list starts with USING */
} Command;

/* The state of the walk at one level of parentheses. */
typedef struct Level
{
	Range range;
	Command command;
	bool in_output_list; /* after SELECT or RETURNING */
	bool in_from_list;
	bool at_table;
} Level;

static void walk_group(Translator *tr, int open, bool is_join);

/* Does a clause of a query start here, ending the one before? */
bool
dialect_starts_clause(const Translator *tr, int i)
{
	Keyword previous = keyword_at(tr, i - 1);

	switch (keyword_at(tr, i))
	{
		case KW_FROM:
			return previous != KW_DISTINCT ||
				   (keyword_at(tr, i - 2) != KW_IS && keyword_at(tr, i - 2) != KW_NOT);
		case KW_FOR:
			return previous != KW_COLLATION;
		case KW_GROUP:
		case KW_ORDER:
			return keyword_at(tr, i + 1) == KW_BY;
		case KW_EXCEPT:
		case KW_FETCH:
		case KW_HAVING:
		case KW_INTERSECT:
		case KW_INTO:
		case KW_LIMIT:
		case KW_OFFSET:
		case KW_RETURNING:
		case KW_UNION:
		case KW_WHERE:
		case KW_WINDOW:
			return true;
		default:
			return false;
	}
}

/* Walks what is in brackets among tokens that have been dealt with. */
static void
walk_groups(Translator *tr, Range range)
{
	for (int i = range.first; i < range.end; i = skip_item(tr, i))
		walk_group(tr, i, false);
}

static int
walk_table(Translator *tr, int i)
{
	int next = dialect_translate_table_ref(tr, i);

	if (kind_at(tr, i) == TOKEN_OPEN)
	{
		walk_group(tr, i, !dialect_is_subquery(tr, i));
		i = skip_item(tr, i);
	}
	walk_groups(tr, (Range){i, next});
	return next;
}

static int
walk_write_target(Translator *tr, Level *level, int i, Command command)
{
	int next = dialect_translate_write_target(tr, i, level->range.end);

	if (command != COMMAND_UPDATE || keyword_at(tr, next) == KW_SET)
		level->command = command;
	walk_groups(tr, (Range){i, next});
	return next;
}

/* "TABLE t" is short for "SELECT * FROM t", which can take a clause. */
static int
walk_table_command(Translator *tr, Level *level, int i)
{
	Range name;

	if (!dialect_starts_time_clause(tr, dialect_skip_relation(tr, i + 1, &name), true) ||
		range_is_empty(name))
		return i + 1;
	dialect_edit_replace(tr, (Range){i, i + 1});
	dialect_add_text(tr, "SELECT * FROM");
	level->at_table = true;
	return i + 1;
}

/* UPDATE, DELETE and MERGE are not reserved: within a command they are names. */
static int
walk_command_start(Translator *tr, Level *level, int i)
{
	if (keywords_at(tr, i, KW_DELETE, KW_FROM) || keywords_at(tr, i, KW_MERGE, KW_INTO))
		return walk_write_target(tr, level, i + 2, COMMAND_DELETE_OR_MERGE);
	if (keyword_at(tr, i) == KW_UPDATE)
		return walk_write_target(tr, level, i + 1, COMMAND_UPDATE);
	return i + 1;
}

/* Any word may label a column. */
static int
skip_label(Translator *tr, int i)
{
	if (kind_at(tr, i) != TOKEN_RESERVED)
		return i;
	tr->tokens[i].lexeme.kind = TOKEN_NAME;
	tr->tokens[i].lexeme.keyword = KW_NONE;
	return i + 1;
}

static int
walk_word(Translator *tr, Level *level, int i)
{
	Keyword keyword = keyword_at(tr, i);

	if (dialect_starts_clause(tr, i))
	{
		level->in_output_list = keyword == KW_RETURNING;
		level->in_from_list = keyword == KW_FROM && level->command != COMMAND_NONE;
		level->at_table = level->in_from_list;
		return i + 1;
	}

	switch (keyword)
	{
		case KW_SELECT:
			*level =
				(Level){.range = level->range, .command = COMMAND_SELECT, .in_output_list = true};
			return i + 1;
		case KW_DO:
			/* The action of a rule, or of ON CONFLICT. */
			if (!level->in_output_list)
				*level = (Level){.range = level->range};
			return i + 1;
		case KW_AS:
			return level->in_output_list ? skip_label(tr, i + 1) : i + 1;
		case KW_JOIN:
			level->at_table = level->in_from_list;
			return i + 1;
		case KW_USING:
			if (level->command == COMMAND_DELETE_OR_MERGE && !level->in_from_list &&
				!level->in_output_list)
				level->in_from_list = level->at_table = true;
			return i + 1;
		case KW_TABLE:
			return walk_table_command(tr, level, i);
		case KW_WITH:
			if (!dialect_starts_with_provenance(tr, i) ||
				(level->command == COMMAND_NONE && kind_at(tr, level->range.first) != TOKEN_OPEN))
				return i + 1;
			dialect_translate_provenance(tr, (Range){level->range.first, i});
			return i + 2;
		default:
			return level->command == COMMAND_NONE ? walk_command_start(tr, level, i) : i + 1;
	}
}

static void
walk_level(Translator *tr, Range range, bool is_join)
{
	Level level = {.range = range, .in_from_list = is_join, .at_table = is_join};

	for (int i = range.first; i < range.end;)
	{
		if (level.at_table)
		{
			level.at_table = false;
			i = walk_table(tr, i);
		}
		else if (keyword_at(tr, i) != KW_NONE)
			i = walk_word(tr, &level, i);
		else
		{
			level.at_table = level.in_from_list && kind_at(tr, i) == TOKEN_COMMA;
			walk_group(tr, i, false);
			i = skip_item(tr, i);
		}
	}
}

static Range
first_statement(const Translator *tr, int i, int end)
{
	Range statement = {i, i};

	while (statement.end < end && kind_at(tr, statement.end) != TOKEN_SEMICOLON)
		statement.end = skip_item(tr, statement.end);
	if (statement.end > end)
		statement.end = end;
	return statement;
}

/* Does nothing unless a bracket opens here.  A rule's may hold semicolons. */
static void
walk_group(Translator *tr, int open, bool is_join)
{
	int end = skip_item(tr, open) - 1;

	for (int i = open + 1; i < end;)
	{
		Range statement = first_statement(tr, i, end);

		walk_level(tr, statement, is_join);
		i = statement.end + 1;
	}
}

static void
translate_statement(Translator *tr, Range statement)
{
	int i = dialect_translate_purpose(tr, statement);

	statement.first = i;
	if (keywords_at(tr, i, KW_FORGET, KW_FROM))
	{
		dialect_translate_forget(tr, statement);
		walk_groups(tr, statement);
		return;
	}
	if (keyword_at(tr, i) == KW_EXPLAIN_REPLAY && kind_at(tr, i + 1) == TOKEN_OPEN)
	{
		dialect_edit_before(tr, i, i);
		dialect_add_text(tr, "SELECT * FROM relata.");
	}
	dialect_translate_definition(tr, statement);
	walk_level(tr, statement, false);
}

/* Record the edits that each statement needs.  The text must have been tokenized. */
void
dialect_translate_statements(Translator *tr)
{
	int end = tr->ntokens - 1;

	for (int i = 0; i < end;)
	{
		Range statement = first_statement(tr, i, end);

		translate_statement(tr, statement);
		i = statement.end + 1;
	}
}
