/*-------------------------------------------------------------------------
 * implied_columns.c
 *		Refuse statements that would use relata's columns without naming them.
 *
 * On a table that has the columns, a NATURAL JOIN would match on them and find nothing, and a value
 * that is meant for a column added later would become valid_from.  Neither would be noticed.
 *
 * This sees every statement as it is analyzed, so it looks for the words before it walks a tree.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/query/implied_columns.h"

/* Where a statement is in a string that may have others. */
typedef struct Source
{
	const char *text;
	int start;
	int end;
} Source;

/* Is a word, given in lower case, in the statement before "end"? */
static bool
has_word(const Source *source, const char *word, int end)
{
	int length = (int) strlen(word);

	for (int i = source->start; i + length <= end; i++)
		if ((source->text[i] | 0x20) == word[0] &&
			pg_strncasecmp(source->text + i, word, length) == 0)
			return true;
	return false;
}

/* Where the first of an INSERT's values is, which its list of columns must precede. */
static int
first_value(const Query *query, List *targets, const Source *source)
{
	int location = exprLocation((Node *) linitial_node(TargetEntry, targets)->expr);

	foreach_node(RangeTblEntry, rte, query->rtable)
		if (location < 0 && rte->rtekind == RTE_VALUES)
			location = exprLocation(linitial(rte->values_lists));
	return location >= 0 ? Min(location, source->end) : source->end;
}

/* A dump's INSERT gives all of relata's columns, and any other that gives the last is refused. */
static void
check_insert(const Query *query, const RelataTable *table, List *targets, const Source *source)
{
	const char *reached = NULL;

	foreach_node(TargetEntry, target, targets)
	{
		if (target->resno == table->attnums[RELATA_SYSTEM_FROM])
			return;
		for (RelataColumn column = RELATA_VALID_FROM; column <= RELATA_VALID_TO; column++)
			if (reached == NULL && target->resno == table->attnums[column] &&
				!table->declares[column] && !IsA(target->expr, SetToDefault))
				reached = relata_columns[column].name;
	}
	if (reached != NULL && !has_word(source, reached, first_value(query, targets, source)))
		ereport(ERROR,
				(errcode(ERRCODE_SYNTAX_ERROR),
				 errmsg("INSERT into \"%s\" has more expressions than the columns before \"%s\"",
						get_rel_name(table->relid), reached),
				 errdetail("relata added that column, and any that were added later follow it."),
				 errhint("List the columns that the values are for.")));
}

static void
check_writes(const Query *query, const Source *source)
{
	const RelataTable *table;

	if (query->hasModifyingCTE)
		foreach_node(CommonTableExpr, cte, query->cteList)
			check_writes(castNode(Query, cte->ctequery), source);
	if (query->commandType != CMD_INSERT && query->commandType != CMD_MERGE)
		return;
	table = relata_table(rt_fetch(query->resultRelation, query->rtable)->relid);
	if (table == NULL || !table->has_columns)
		return;
	if (query->commandType == CMD_INSERT)
		check_insert(query, table, query->targetList, source);
	foreach_node(MergeAction, action, query->mergeActionList)
		if (action->commandType == CMD_INSERT)
			check_insert(query, table, action->targetList, source);
}

/* Both sides have the tag only if each has all of a relata table's columns. */
static bool
check_joins(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, check_joins, context, 0);
	if (IsA(node, JoinExpr) && ((JoinExpr *) node)->isNatural &&
		list_member(((JoinExpr *) node)->usingClause,
					makeString(pstrdup(relata_columns[RELATA_TAG].name))))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot use NATURAL JOIN on relata's columns"),
				 errdetail("Both sides have them, so no rows would match."),
				 errhint("Name the columns to match with USING.")));
	return expression_tree_walker(node, check_joins, context);
}

/* Check a statement that has just been analyzed.  "text" is the string that it is part of. */
void
relata_refuse_implied_columns(Query *query, const char *text)
{
	Source source = {text, Max(query->stmt_location, 0), 0};
	int length = query->stmt_len;

	if (query->commandType == CMD_UTILITY)
		query = UtilityContainsQuery(query->utilityStmt);
	if (text == NULL || query == NULL)
		return;
	source.end = length > 0 ? source.start + length : (int) strlen(text);
	check_writes(query, &source);
	if (has_word(&source, "natural", source.end))
		check_joins((Node *) query, NULL);
}
