/*-------------------------------------------------------------------------
 * plugin_options.c
 *		The options that a client gives the plugin.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "compat.h"
#include "feature/feed/plugin_options.h"

#define TABLES_HINT "Give names such as person, sales.invoice or sales.*, with commas between them."
#define COLUMNS_HINT "Give names such as hash, person.hash or person.*, with commas between them."

static const char *const formats[] = {"relata", "debezium", "debezium-records"};

static void
refuse_value(const DefElem *option, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("invalid value for option \"%s\"", option->defname),
			 errhint("%s", hint)));
}

/* A pattern is a list of up to "most" names.  A comma within quotes is part of a name. */
static List *
parse_patterns(DefElem *option, int most, const char *hint)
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
		if (!SplitIdentifierString(start, '.', &names) || names == NIL || list_length(names) > most)
			refuse_value(option, hint);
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

static RelataFormat
parse_format(DefElem *option)
{
	RelataFormat format = 0;

	while (strcmp(defGetString(option), formats[format]) != 0)
		if (++format == lengthof(formats))
			refuse_value(option, "The formats are relata, debezium and debezium-records.");
	return format;
}

static bool
parse_flag(DefElem *option)
{
	bool flag = true;

	if (option->arg != NULL && !parse_bool(defGetString(option), &flag))
		refuse_value(option, "Give true or false.");
	return flag;
}

/* Each format has the options of those before it. */
static void
require_format(const RelataPluginOptions *options, const DefElem *option, RelataFormat least)
{
	if (options->format < least)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("format %s has no option \"%s\"", formats[options->format],
						option->defname),
				 errhint("Set the option \"format\" to %s.", formats[least])));
}

/* Parse the plugin's options, a list of DefElem.  Raises an error for an unknown one. */
RelataPluginOptions
relata_plugin_options(const List *given)
{
	RelataPluginOptions options = {.messages = true, .tombstones = true};

	foreach_ptr(DefElem, option, given)
		if (strcmp(option->defname, "format") == 0)
			options.format = parse_format(option);
	foreach_ptr(DefElem, option, given)
	{
		const char *name = option->defname;

		if (strcmp(name, "tables") == 0)
			options.included =
				list_concat(options.included, parse_patterns(option, 2, TABLES_HINT));
		else if (strcmp(name, "exclude-tables") == 0)
			options.excluded =
				list_concat(options.excluded, parse_patterns(option, 2, TABLES_HINT));
		else if (strcmp(name, "exclude-columns") == 0)
			options.excluded_columns =
				list_concat(options.excluded_columns, parse_patterns(option, 3, COLUMNS_HINT));
		else if (strcmp(name, "after") == 0)
			options.after = parse_position(option);
		else if (strcmp(name, "until") == 0)
			options.until = parse_position(option);
		else if (strcmp(name, "messages") == 0)
			options.messages = parse_flag(option);
		else if (strcmp(name, "transactions") == 0)
		{
			require_format(&options, option, RELATA_FORMAT_DEBEZIUM);
			options.transactions = parse_flag(option);
		}
		else if (strcmp(name, "topic-prefix") == 0)
		{
			require_format(&options, option, RELATA_FORMAT_DEBEZIUM);
			options.topic_prefix = pstrdup(defGetString(option));
		}
		else if (strcmp(name, "tombstones") == 0)
		{
			require_format(&options, option, RELATA_FORMAT_DEBEZIUM_RECORDS);
			options.tombstones = parse_flag(option);
		}
		else if (strcmp(name, "format") != 0)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("plugin relata has no option \"%s\"", name),
					 errhint("Its options are tables, exclude-tables, exclude-columns, messages, "
							 "after, until, format, transactions, topic-prefix and tombstones.")));
	}
	return options;
}

/* A short pattern is compared with the last of the names. */
static bool
matches(const List *pattern, const char *const *names, int count)
{
	names += count - list_length(pattern);
	foreach_ptr(const char, part, pattern)
		if (strcmp(part, "*") != 0 && strcmp(part, names[foreach_current_index(part)]) != 0)
			return false;
	return true;
}

static bool
any_matches(const List *patterns, const char *const *names, int count)
{
	foreach_ptr(const List, pattern, patterns)
		if (matches(pattern, names, count))
			return true;
	return false;
}

/* Do the options "tables" and "exclude-tables" let this table's events through? */
bool
relata_plugin_wants(const RelataPluginOptions *options, const char *schema, const char *table)
{
	const char *const names[] = {schema, table};

	return (options->included == NIL || any_matches(options->included, names, lengthof(names))) &&
		   !any_matches(options->excluded, names, lengthof(names));
}

/* Does the option "exclude-columns" leave this column in the images? */
bool
relata_plugin_wants_column(const RelataPluginOptions *options, const char *schema,
						   const char *table, const char *column)
{
	const char *const names[] = {schema, table, column};

	return !any_matches(options->excluded_columns, names, lengthof(names));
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
