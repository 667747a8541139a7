/*-------------------------------------------------------------------------
 * log.c
 *		"relata log": the changes to a table or a row, in the manner of git log -p.
 *
 * All that comes from the database is printed with escapes, so that a value can neither pass for
 * other lines nor send commands to a terminal.
 *-------------------------------------------------------------------------
 */
#include <errno.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/connection.h"
#include "lib/merkle/value.h"

#define EQUALS " OPERATOR(pg_catalog.=) "

/* A row for each column of the table's primary key, or just one. */
#define FIND_TABLE \
	"SELECT t::pg_catalog.oid, a.attname FROM relata.find($1) t" \
	" LEFT JOIN pg_catalog.pg_index i ON i.indisprimary AND i.indrelid" EQUALS "t::pg_catalog.oid" \
	" LEFT JOIN pg_catalog.unnest(i.indkey) WITH ORDINALITY k (attnum, n) ON true" \
	" LEFT JOIN pg_catalog.pg_attribute a" \
	" ON a.attrelid" EQUALS "i.indrelid AND a.attnum" EQUALS "k.attnum ORDER BY k.n"

#define TIME_FROM(time, interval) \
	"coalesce(" time "::pg_catalog.timestamptz," \
	" pg_catalog.now() OPERATOR(pg_catalog.+) " interval "::pg_catalog.interval)"

/* The last $10 changes, with a column "place" that puts them in the order wanted. */
#define CHANGES \
	"(SELECT *, CASE WHEN $11 THEN ordinality" \
	" ELSE OPERATOR(pg_catalog.-) ordinality END AS place" \
	" FROM relata.log($1::pg_catalog.oid," \
	" coalesce($2::pg_catalog.jsonb, pg_catalog.jsonb_object($3, $4)), " TIME_FROM( \
		"$5", "$6") ", " TIME_FROM("$7", "$8") ", $9) WITH ORDINALITY" \
											   " ORDER BY ordinality DESC LIMIT $10) l"

#define AS_JSON \
	"SELECT pg_catalog.to_jsonb(l) OPERATOR(pg_catalog.-) '{ordinality,place}'::pg_catalog.text[]" \
	" FROM " CHANGES " ORDER BY place"

/* A row for each column of each change, in the table's order.  The enum Field names them. */
#define AS_LINES \
	"SELECT system_time, actor, role, context, method, reason, place, op, l.key, row_id, live," \
	" pg_catalog.array_to_string(erased, ', '), c.key, c.value OPERATOR(pg_catalog.->) 'old'," \
	" c.value OPERATOR(pg_catalog.->) 'new'" \
	" FROM " CHANGES " LEFT JOIN pg_catalog.jsonb_each(changes) c ON true" \
	" LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid" EQUALS "$1 AND a.attname" EQUALS "c.key" \
	" ORDER BY place, a.attnum, c.key"

#define YELLOW "33"
#define BOLD "1"
#define RED "31"
#define GREEN "32"

static const char help[] =
	"relata log prints who changed a table or one of its rows, when, and from what to what.\n\n"
	"Usage:\n  relata log [OPTION]... TABLE [KEY]...\n\n"
	"KEY is a value of the primary key, or COLUMN=VALUE, or one JSON object of columns.\n\n"
	"Options:\n" DBNAME_HELP
	"  --since TIME            leave out the changes before TIME, such as '1 hour ago'\n"
	"  --until TIME            leave out the changes after TIME\n"
	"  --actor NAME            show only the changes of this actor\n"
	"  -n, --max-count N       show only the latest N changes\n"
	"  --reverse               put the oldest change first\n"
	"  --json                  print each change as a JSON object on one line\n"
	"  --color WHEN            always, never, or auto: on a terminal, unless NO_COLOR is set\n"
	"  -h, --help              show this help";

typedef enum Option
{
	OPTION_SINCE = 256,
	OPTION_UNTIL,
	OPTION_ACTOR,
	OPTION_REVERSE,
	OPTION_JSON,
	OPTION_COLOR
} Option;

/* Those of CHANGES. */
typedef enum Parameter
{
	PARAMETER_TABLE,
	PARAMETER_KEY,
	PARAMETER_KEY_NAMES,
	PARAMETER_KEY_VALUES,
	PARAMETER_SINCE,
	PARAMETER_SINCE_AGO,
	PARAMETER_UNTIL,
	PARAMETER_UNTIL_AGO,
	PARAMETER_ACTOR,
	PARAMETER_COUNT,
	PARAMETER_OLDEST_FIRST,
	PARAMETERS
} Parameter;

/* Changes share a heading while they agree in the fields before FIELD_PLACE. */
typedef enum Field
{
	FIELD_TIME,
	FIELD_ACTOR,
	FIELD_ROLE,
	FIELD_CONTEXT,
	FIELD_METHOD,
	FIELD_REASON,
	FIELD_PLACE,
	FIELD_OP,
	FIELD_KEY,
	FIELD_ROW_ID,
	FIELD_LIVE,
	FIELD_ERASED,
	FIELD_COLUMN,
	FIELD_OLD,
	FIELD_NEW
} Field;

typedef struct Log
{
	const char *dbname;
	const char *table;
	const char *parameters[PARAMETERS];
	bool as_json;
	bool has_color;

	PGresult *row;
	PGresult *previous; /* NULL at the first row */
} Log;

/* A null gives an empty text. */
static const char *
field(const Log *log, Field which)
{
	return PQgetvalue(log->row, 0, which);
}

static bool
has_changed(const Log *log, Field which)
{
	return log->previous == NULL ||
		   strcmp(field(log, which), PQgetvalue(log->previous, 0, which)) != 0;
}

static void
print_text(const char *before, const char *text)
{
	(void) fputs(before, stdout);
	merkle_print_text(merkle_text(text), stdout);
}

static void
begin_line(const Log *log, const char *color)
{
	if (log->has_color)
		printf("\033[%sm", color);
}

static void
end_line(const Log *log)
{
	puts(log->has_color ? "\033[m" : "");
}

static void
print_if_given(const char *label, const char *text)
{
	if (*text == '\0')
		return;
	print_text(label, text);
	putchar('\n');
}

/* The method is left out if it only repeats what the change is. */
static void
print_heading(const Log *log)
{
	if (log->previous != NULL)
		putchar('\n');
	begin_line(log, YELLOW);
	print_text("commit ", field(log, FIELD_TIME));
	end_line(log);
	print_if_given("Actor:   ", field(log, FIELD_ACTOR));
	print_if_given("Role:    ", field(log, FIELD_ROLE));
	print_if_given("Context: ", field(log, FIELD_CONTEXT));
	if (strcmp(field(log, FIELD_METHOD), field(log, FIELD_OP)) != 0)
		print_if_given("Method:  ", field(log, FIELD_METHOD));
	print_if_given("\n    ", field(log, FIELD_REASON));
}

static void
print_change(const Log *log)
{
	putchar('\n');
	begin_line(log, BOLD);
	print_text("", field(log, FIELD_OP));
	print_text(" ", log->table);
	if (*field(log, FIELD_KEY) != '\0')
		print_text(" ", field(log, FIELD_KEY));
	else if (*field(log, FIELD_ROW_ID) != '\0')
		print_text(" row ", field(log, FIELD_ROW_ID));
	if (*field(log, FIELD_LIVE) == 'f')
		print_text(", ", "in the past of a deleted row");
	end_line(log);
	print_if_given(" erased: ", field(log, FIELD_ERASED));
}

/* Print one side of a column's change, unless "absent_in" is what the change is. */
static void
print_side(const Log *log, Field side, const char *absent_in)
{
	if (*field(log, side) == '\0' || strcmp(field(log, FIELD_OP), absent_in) == 0)
		return;
	begin_line(log, side == FIELD_OLD ? RED : GREEN);
	print_text(side == FIELD_OLD ? "-" : "+", field(log, FIELD_COLUMN));
	print_text(": ", field(log, side));
	end_line(log);
}

static void
print_row(const Log *log)
{
	bool has_new_heading = false;

	for (Field which = 0; which < FIELD_PLACE; which++)
		has_new_heading |= has_changed(log, which);
	if (has_new_heading)
		print_heading(log);
	if (has_changed(log, FIELD_PLACE))
		print_change(log);
	print_side(log, FIELD_OLD, "insert");
	print_side(log, FIELD_NEW, "delete");
}

/* Rows are fetched one at a time, so a long log takes no memory here. */
static void
print_log(Log *log, PGconn *connection)
{
	if (!PQsendQueryParams(connection, log->as_json ? AS_JSON : AS_LINES, PARAMETERS, NULL,
						   log->parameters, NULL, NULL, 0) ||
		!PQsetSingleRowMode(connection))
		cli_fail_with(PQerrorMessage(connection));
	while (PQresultStatus(log->row = PQgetResult(connection)) == PGRES_SINGLE_TUPLE)
	{
		if (log->as_json)
			print_if_given("", PQgetvalue(log->row, 0, 0));
		else
			print_row(log);
		PQclear(log->previous);
		log->previous = log->row;
	}
	if (PQresultStatus(log->row) != PGRES_TUPLES_OK)
		cli_fail_with(PQerrorMessage(connection));
	if (fflush(stdout) != 0 || ferror(stdout))
		cli_fail("could not write the log: %s", strerror(errno));
	PQclear(log->previous);
	PQclear(log->row);
}

/* The result is that of FIND_TABLE. */
static PGresult *
find_table(PGconn *connection, const char *name)
{
	PGresult *table = PQexecParams(connection, FIND_TABLE, 1, NULL, &name, NULL, NULL, 0);

	if (PQresultStatus(table) != PGRES_TUPLES_OK)
		cli_fail_with(PQerrorMessage(connection));
	if (PQntuples(table) == 0 || PQgetisnull(table, 0, 0))
		cli_fail("table \"%s\" does not exist", name);
	return table;
}

/* Make arrays of a key's names and values.  Those without a name follow the primary key. */
static void
split_key(const PGresult *table, char **words, int count, char **names, char **values)
{
	for (int i = 0; i < count; i++)
	{
		char *equals = strchr(words[i], '=');

		if (equals != NULL)
			*equals = '\0';
		else if (i >= PQntuples(table) || PQgetisnull(table, i, 1))
			cli_usage_error("no column of a primary key takes \"%s\"; write COLUMN=VALUE",
							words[i]);
		cli_add_element(names, equals != NULL ? words[i] : PQgetvalue(table, i, 1));
		cli_add_element(values, equals != NULL ? equals + 1 : words[i]);
	}
}

/* PostgreSQL reads "1 hour ago" as an interval, which is negative.  Its parameter comes next. */
static void
set_time(Log *log, Parameter parameter, const char *text)
{
	size_t length = strlen(text);
	bool is_interval = length > strlen(" ago") && !strcmp(text + length - strlen(" ago"), " ago");

	log->parameters[parameter] = is_interval ? NULL : text;
	log->parameters[parameter + 1] = is_interval ? text : NULL;
}

static bool
wants_color(const char *when)
{
	const char *refusal = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	if (strcmp(when, "always") == 0 || strcmp(when, "never") == 0)
		return strcmp(when, "always") == 0;
	if (strcmp(when, "auto") != 0)
		cli_usage_error("--color must be always, never or auto");
	return isatty(STDOUT_FILENO) && (refusal == NULL || *refusal == '\0') &&
		   (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

/* Returns false if there is nothing more to do. */
static bool
parse_options(Log *log, int argc, char **argv)
{
	static const struct option options[] = {{"dbname", required_argument, NULL, 'd'},
											{"since", required_argument, NULL, OPTION_SINCE},
											{"until", required_argument, NULL, OPTION_UNTIL},
											{"actor", required_argument, NULL, OPTION_ACTOR},
											{"max-count", required_argument, NULL, 'n'},
											{"reverse", no_argument, NULL, OPTION_REVERSE},
											{"json", no_argument, NULL, OPTION_JSON},
											{"color", required_argument, NULL, OPTION_COLOR},
											{"help", no_argument, NULL, 'h'},
											{NULL, 0, NULL, 0}};
	const char *color = "auto";
	int option;

	while ((option = getopt_long(argc, argv, ":d:n:h", options, NULL)) != -1)
	{
		switch (option)
		{
			case 'd':
				log->dbname = optarg;
				break;
			case OPTION_SINCE:
			case OPTION_UNTIL:
				set_time(log, option == OPTION_SINCE ? PARAMETER_SINCE : PARAMETER_UNTIL, optarg);
				break;
			case OPTION_ACTOR:
				log->parameters[PARAMETER_ACTOR] = optarg;
				break;
			case 'n':
				if (*optarg == '\0' || optarg[strspn(optarg, "0123456789")] != '\0')
					cli_usage_error("--max-count must be a number");
				log->parameters[PARAMETER_COUNT] = optarg;
				break;
			case OPTION_REVERSE:
				log->parameters[PARAMETER_OLDEST_FIRST] = "true";
				break;
			case OPTION_JSON:
				log->as_json = true;
				break;
			case OPTION_COLOR:
				color = optarg;
				break;
			case 'h':
				puts(help);
				return false;
			default:
				cli_option_error(option, argv);
		}
	}
	if (optind == argc)
		cli_usage_error("no table given");
	log->table = argv[optind++];
	log->has_color = wants_color(color);
	return true;
}

/* Run "relata log".  Returns the exit status. */
int
log_main(int argc, char **argv)
{
	Log log = {0};
	PGconn *connection;
	PGresult *table;
	char *names = NULL;
	char *values = NULL;

	if (!parse_options(&log, argc, argv))
		return EXIT_SUCCESS;
	connection = cli_connect(log.dbname, "relata log");
	table = find_table(connection, log.table);
	if (optind == argc - 1 && *argv[optind] == '{')
		log.parameters[PARAMETER_KEY] = argv[optind];
	else
		split_key(table, argv + optind, argc - optind, &names, &values);
	log.parameters[PARAMETER_TABLE] = PQgetvalue(table, 0, 0);
	log.parameters[PARAMETER_KEY_NAMES] = names;
	log.parameters[PARAMETER_KEY_VALUES] = values;
	print_log(&log, connection);
	PQclear(table);
	PQfinish(connection);
	free(names);
	free(values);
	return EXIT_SUCCESS;
}
