/*-------------------------------------------------------------------------
 * write.c
 *		Translate FOR PORTION OF and FORGET.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/translator.h"

/* Returns "end" if the keyword is not there, outside brackets. */
static int
find_keyword(const Translator *tr, int i, int end, Keyword keyword)
{
	while (i < end && keyword_at(tr, i) != keyword)
		i = skip_item(tr, i);
	return i < end ? i : end;
}

/* SET is not reserved, but an UPDATE never takes it for a bare alias. */
static int
skip_target_alias(const Translator *tr, int i, Range *name)
{
	return keyword_at(tr, i) == KW_SET ? i : dialect_skip_alias(tr, i, name);
}

static void
refuse_time_clause(Translator *tr, int i)
{
	if (dialect_starts_time_clause(tr, i, false))
		dialect_refuse(tr, i, SQLSTATE_NOT_SUPPORTED,
					   "cannot apply a time clause to the table that a statement changes",
					   "To change part of a row's valid time, use UPDATE or DELETE with FOR "
					   "PORTION OF VALID_TIME FROM a TO b.");
}

/* A name that goes to the server in a string cannot have them. */
static void
refuse_unicode_escapes(Translator *tr, Range name)
{
	for (int i = name.first; i < name.end; i++)
	{
		const char *start = token_at(tr, i)->lexeme.start;

		if ((start[0] == 'u' || start[0] == 'U') && start[1] == '&')
			dialect_refuse(tr, i, SQLSTATE_NOT_SUPPORTED, "cannot use Unicode escapes in this name",
						   "Write the characters themselves.");
	}
}

/* Only the server knows whether a table's period has the name at token "period". */
static void
add_period_check(Translator *tr, Range table, int period)
{
	refuse_unicode_escapes(tr, table);
	refuse_unicode_escapes(tr, (Range){period, period + 1});
	dialect_add_text(tr, " AND relata_internal.require_period(");
	dialect_add_quoted(tr, table);
	dialect_add_text(tr, ", ");
	dialect_add_quoted(tr, (Range){period, period + 1});
	dialect_add_text(tr, ")");
}

/* Moves the clause at "first" to the end of the statement's WHERE. */
static int
translate_portion(Translator *tr, Range table, int first, int end)
{
	static const char hint[] = "Write FOR PORTION OF VALID_TIME FROM a TO b.";
	Range from;
	Range to;
	int where;

	if (keyword_at(tr, first + 2) != KW_OF || kind_at(tr, first + 3) != TOKEN_NAME ||
		keyword_at(tr, first + 3) == KW_SYSTEM_TIME)
		dialect_refuse(tr, first + 3, SQLSTATE_SYNTAX_ERROR,
					   "a portion must be of VALID_TIME, or of the table's period", hint);
	if (keyword_at(tr, first + 4) != KW_FROM)
		dialect_refuse(tr, first + 4, SQLSTATE_SYNTAX_ERROR, "portion has no start", hint);
	from = dialect_read_expression(tr, first + 5);
	if (keyword_at(tr, from.end) != KW_TO)
		dialect_refuse(tr, from.end, SQLSTATE_SYNTAX_ERROR, "portion has no end", hint);
	to = dialect_read_expression(tr, from.end + 1);

	end = find_keyword(tr, to.end, end, KW_RETURNING);
	where = find_keyword(tr, to.end, end, KW_WHERE);
	for (int i = to.end; i < end; i = skip_item(tr, i))
	{
		if (keywords_at(tr, i, KW_FOR, KW_PORTION))
			dialect_refuse(tr, i, SQLSTATE_SYNTAX_ERROR,
						   "a statement can have only one FOR PORTION OF", NULL);
	}
	if (where < end && keywords_at(tr, where + 1, KW_CURRENT, KW_OF))
		dialect_refuse(tr, where, SQLSTATE_NOT_SUPPORTED,
					   "cannot use WHERE CURRENT OF with FOR PORTION OF",
					   "Name the row by its key.");
	if (where + 1 == end)
		dialect_refuse(tr, end, SQLSTATE_SYNTAX_ERROR, "expected a condition after WHERE", NULL);

	/* The space keeps apart the tokens on either side. */
	dialect_edit_replace(tr, (Range){first, to.end});
	dialect_add_text(tr, " ");
	if (where < end)
	{
		dialect_edit_before(tr, where + 1, where);
		dialect_add_text(tr, "(");
	}
	dialect_edit_after_previous(tr, end, first);
	dialect_add_text(tr, where < end ? ") AND relata.portion(" : " WHERE relata.portion(");
	dialect_add_tokens(tr, from);
	dialect_add_text(tr, ", ");
	dialect_add_tokens(tr, to);
	dialect_add_text(tr, ")");
	if (keyword_at(tr, first + 3) != KW_VALID_TIME)
		add_period_check(tr, table, first + 3);
	return to.end;
}

/*
 * Translates the target of an UPDATE, DELETE or MERGE that ends at "end".
 * Returns the index after it.
 */
int
dialect_translate_write_target(Translator *tr, int i, int end)
{
	Range table;
	Range name;
	int next = dialect_skip_relation(tr, i, &table);

	if (next == i)
		return i;
	next = skip_target_alias(tr, next, &name);
	refuse_time_clause(tr, next);
	if (!keywords_at(tr, next, KW_FOR, KW_PORTION))
		return next;
	next = skip_target_alias(tr, translate_portion(tr, table, next, end), &name);
	refuse_time_clause(tr, next);
	return next;
}

/* The last REASON is the clause: an earlier one is a column of that name. */
static int
find_reason(const Translator *tr, int i, int end)
{
	int reason = end;

	for (; i < end; i = skip_item(tr, i))
	{
		if (keyword_at(tr, i) == KW_REASON && kind_at(tr, i + 1) != TOKEN_OPERATOR &&
			dialect_starts_expression(tr, i + 1))
			reason = i;
	}
	return reason;
}

/*
 * Translate FORGET FROM into a call of relata.forget().  The condition is tried
 * on every version, whatever the table's reads mode.
 */
void
dialect_translate_forget(Translator *tr, Range statement)
{
	static const char hint[] = "Write FORGET FROM table WHERE condition REASON 'text'.";
	Range table = {statement.first + 2, dialect_skip_name(tr, statement.first + 2)};
	Range name = table;
	int where;
	int reason;
	Range text;

	if (range_is_empty(table))
		dialect_refuse(tr, table.first, SQLSTATE_SYNTAX_ERROR, "FORGET needs a table", hint);
	refuse_unicode_escapes(tr, table);

	where = dialect_skip_alias(tr, table.end, &name);
	refuse_time_clause(tr, where);
	reason = find_reason(tr, where + 1, statement.end);
	if (keyword_at(tr, where) != KW_WHERE || reason == where + 1)
		dialect_refuse(tr, where, SQLSTATE_SYNTAX_ERROR, "FORGET needs a WHERE condition", hint);
	if (reason == statement.end)
		dialect_refuse(tr, reason, SQLSTATE_SYNTAX_ERROR, "FORGET needs a REASON", hint);
	text = dialect_read_expression(tr, reason + 1);
	if (text.end != statement.end)
		dialect_refuse(tr, text.end, SQLSTATE_SYNTAX_ERROR, "FORGET must end with its REASON",
					   hint);

	dialect_edit_replace(tr, statement);
	dialect_add_text(tr, "SELECT relata.forget(");
	dialect_add_quoted(tr, table);
	dialect_add_text(tr, "::pg_catalog.regclass, row_ids => ARRAY(SELECT DISTINCT relata.row_id(");
	dialect_add_tokens(tr, name);
	dialect_add_text(tr, ".*) FROM ");
	dialect_add_tokens(tr, (Range){table.first, where});
	dialect_add_text(tr, " WHERE relata.all_versions(");
	dialect_add_tokens(tr, name);
	dialect_add_text(tr, ".*) AND (");
	dialect_add_tokens(tr, (Range){where + 1, reason});
	dialect_add_text(tr, ")), reason => ");
	dialect_add_tokens(tr, text);
	dialect_add_text(tr, ")");
}
