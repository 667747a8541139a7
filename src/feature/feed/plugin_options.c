/*-------------------------------------------------------------------------
 * plugin_options.c
 *		The options that a client gives the plugin.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/varlena.h"

#include "compat.h"
#include "feature/feed/plugin_options.h"

static void
refuse_value(const DefElem *option, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("invalid value for option \"%s\" of plugin relata", option->defname),
			 errhint("%s", hint)));
}

/* A pattern is a list of one or two names.  A comma within quotes is part of a name. */
static List *
parse_patterns(DefElem *option)
{
	char *start = pstrdup(defGetString(option));
	List *patterns = NIL;
	bool quoted = false;
	bool more = true;

	for (char *at = start; more; at++)
	{
		List *names;

		quoted ^= *at == '"';
		more = *at != '\0';
		if (more && (quoted || *at != ','))
			continue;
		*at = '\0';
		if (!SplitIdentifierString(start, '.', &names) || names == NIL || list_length(names) > 2)
			refuse_value(option, "Give names such as person, sales.invoice or sales.*, with commas "
								 "between them.");
		patterns = lappend(patterns, names);
		start = at + 1;
	}
	return patterns;
}

static RelataCursor
parse_position(DefElem *option)
{
	RelataCursor cursor = relata_cursor_parse(defGetString(option));

	if (cursor.phase != RELATA_PHASE_BETWEEN)
		refuse_value(option, "Give the position of a commit, snapshot_end or caught_up event.");
	return cursor;
}

/* Parse the plugin's options, a list of DefElem.  Raises an error for an unknown one. */
RelataPluginOptions
relata_plugin_options(const List *given)
{
	RelataPluginOptions options = {0};

	foreach_ptr(DefElem, option, given)
	{
		if (strcmp(option->defname, "tables") == 0)
			options.included = list_concat(options.included, parse_patterns(option));
		else if (strcmp(option->defname, "exclude-tables") == 0)
			options.excluded = list_concat(options.excluded, parse_patterns(option));
		else if (strcmp(option->defname, "after") == 0)
			options.after = parse_position(option);
		else if (strcmp(option->defname, "until") == 0)
			options.until = parse_position(option);
		else if (strcmp(option->defname, "format") == 0)
		{
			options.debezium = strcmp(defGetString(option), "debezium") == 0;
			if (!options.debezium && strcmp(defGetString(option), "relata") != 0)
				refuse_value(option, "The formats are relata and debezium.");
		}
		else
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("plugin relata has no option \"%s\"", option->defname),
					 errhint("Its options are tables, exclude-tables, after, until and format.")));
	}
	return options;
}

static bool
name_matches(const char *pattern, const char *name)
{
	return strcmp(pattern, "*") == 0 || strcmp(pattern, name) == 0;
}

static bool
any_matches(const List *patterns, const char *schema, const char *table)
{
	foreach_ptr(const List, names, patterns)
		if (name_matches(llast(names), table) &&
			(list_length(names) == 1 || name_matches(linitial(names), schema)))
			return true;
	return false;
}

/* Do the options "tables" and "exclude-tables" let this table's events through? */
bool
relata_plugin_wants(const RelataPluginOptions *options, const char *schema, const char *table)
{
	return (options->included == NIL || any_matches(options->included, schema, table)) &&
		   !any_matches(options->excluded, schema, table);
}

static bool
has_table(const RelataCursor *cursor, uint64 table_id)
{
	for (int i = 0; cursor->tables != NULL && i < cursor->tables->count; i++)
		if (cursor->tables->ids[i] == table_id)
			return true;
	return false;
}

/* Do the options "after" and "until" let a commit's events in this table through? */
bool
relata_plugin_wants_commit(const RelataPluginOptions *options, uint64 table_id, TimestampTz stamp)
{
	return !(stamp <= options->after.position && has_table(&options->after, table_id)) &&
		   !(stamp > options->until.position && has_table(&options->until, table_id));
}
