/*-------------------------------------------------------------------------
 * tail.c
 *		"relata tail": the changes of some tables as JSON lines.
 *
 * The position file never runs ahead of what has been written out, so after a
 * crash events may repeat, from the start of a transaction, but none is lost.
 *-------------------------------------------------------------------------
 */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/connection.h"

#define PAGE_EVENTS "2000"
#define RECONNECT_MS 500

/* The tables in $1, and those of the schemas in $2. */
#define CHOSEN_TABLES \
	"pg_catalog.array_cat($1::pg_catalog.regclass[], ARRAY(" \
	"SELECT table_name FROM relata.tables " \
	"JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) table_name " \
	"WHERE relnamespace OPERATOR(pg_catalog.=) ANY ($2::pg_catalog.regnamespace[])))"

#define READ_EVENTS "SELECT cursor, event, event OPERATOR(pg_catalog.->>) 'op' FROM relata.changes"

static const char help[] =
	"relata tail prints the changes of tables, one JSON object a line.\n\n"
	"Usage:\n  relata tail [OPTION]... [TABLE]...\n\n"
	"Options:\n" DBNAME_HELP
	"  --schema SCHEMA         follow the relata tables that SCHEMA has now; may be repeated\n"
	"  --position-file FILE    resume from the position in FILE, and keep it up to date\n"
	"  --snapshot              begin with the tables' live rows\n"
	"  --history               begin with all their versions\n"
	"  --since TIME            begin with the commits after TIME (default: now)\n"
	"  --exclude-column NAME   leave out a column, such as hash or person.hash; may be repeated\n"
	"  --once                  stop on catching up, and do not reconnect\n"
	"  --interval MS           time between polls (default 200)\n"
	"  -h, --help              show this help\n\n"
	"Once FILE exists, it alone says which tables are read and from where.";

typedef enum Option
{
	OPTION_POSITION_FILE = 256,
	OPTION_SCHEMA,
	OPTION_SNAPSHOT,
	OPTION_HISTORY,
	OPTION_SINCE,
	OPTION_EXCLUDE_COLUMN,
	OPTION_ONCE,
	OPTION_INTERVAL
} Option;

typedef struct Tail
{
	const char *dbname;
	char *tables;			/* the text of an array, or NULL */
	char *schemas;			/* likewise */
	char *excluded_columns; /* likewise */
	const char *position_file;
	int start; /* the Option that says where to begin, or 0 */
	const char *since;
	bool once;
	int interval_ms;

	PGconn *connection;
	char *cursor; /* follows the last event printed */
	bool idle;	  /* was that caught_up? */
} Tail;

/* Runs a query that is safe to repeat, again if the connection is lost. */
static PGresult *
query(Tail *tail, const char *sql, int count, const char *const *parameters)
{
	for (;;)
	{
		PGresult *result =
			PQexecParams(tail->connection, sql, count, NULL, parameters, NULL, NULL, 0);

		if (PQresultStatus(result) == PGRES_TUPLES_OK)
			return result;
		if (tail->once || PQstatus(tail->connection) == CONNECTION_OK)
			cli_fail_with(PQerrorMessage(tail->connection));
		PQclear(result);
		cli_log("lost the connection; trying again");
		do
		{
			(void) poll(NULL, 0, RECONNECT_MS);
			PQreset(tail->connection);
		} while (PQstatus(tail->connection) != CONNECTION_OK);
	}
}

static void
set_cursor(Tail *tail, const char *cursor)
{
	free(tail->cursor);
	tail->cursor = cli_allocated(strdup(cursor));
}

static bool
load_position(Tail *tail)
{
	FILE *file = tail->position_file != NULL ? fopen(tail->position_file, "r") : NULL;
	size_t size = 0;

	if (tail->position_file == NULL || (file == NULL && errno == ENOENT))
		return false;
	if (file == NULL)
		cli_fail("could not open %s: %s", tail->position_file, strerror(errno));
	if (getline(&tail->cursor, &size, file) < 0)
		cli_fail("%s holds no position; remove it to start again", tail->position_file);
	tail->cursor[strcspn(tail->cursor, "\r\n")] = '\0';
	(void) fclose(file);
	return true;
}

/* If the rename is lost in a crash, the older position only repeats events. */
static void
save_position(const Tail *tail, const char *cursor)
{
	size_t size = strlen(tail->position_file) + sizeof(".new");
	char *temporary = cli_allocated(malloc(size));
	int file;

	/* A pipe or a terminal cannot be synchronized. */
	if (fsync(STDOUT_FILENO) != 0 && errno != EINVAL && errno != EROFS && errno != ENOTSUP)
		cli_fail("could not write the events: %s", strerror(errno));
	(void) snprintf(temporary, size, "%s.new", tail->position_file);
	file = open(temporary, O_WRONLY | O_CREAT | O_TRUNC, 0666);
	if (file < 0 || dprintf(file, "%s\n", cursor) < 0 || fsync(file) != 0 || close(file) != 0 ||
		rename(temporary, tail->position_file) != 0)
		cli_fail("could not write %s: %s", tail->position_file, strerror(errno));
	free(temporary);
}

/* The first cursor is saved too, so that a restart reads the same snapshot. */
static void
open_cursor(Tail *tail)
{
	bool is_snapshot = tail->start == OPTION_SNAPSHOT || tail->start == OPTION_HISTORY;
	const char *history = tail->start == OPTION_HISTORY ? "true" : "false";
	const char *const parameters[] = {tail->tables != NULL ? tail->tables : "{}",
									  tail->schemas != NULL ? tail->schemas : "{}",
									  is_snapshot ? history : tail->since};
	PGresult *result;

	if (tail->tables == NULL && tail->schemas == NULL)
		cli_usage_error("no table given");
	result = query(tail,
				   is_snapshot ? "SELECT relata.open_snapshots(" CHOSEN_TABLES ", $3)" :
								 "SELECT relata.open_tails(" CHOSEN_TABLES ", $3)",
				   3, parameters);
	set_cursor(tail, PQgetvalue(result, 0, 0));
	PQclear(result);
	if (tail->position_file != NULL)
		save_position(tail, tail->cursor);
}

/* Of several caught_up events in a row, only the first is printed. */
static void
print_page(Tail *tail)
{
	/* A server of release 1.0 has no third argument. */
	bool excludes = tail->excluded_columns != NULL;
	PGresult *page = query(tail, excludes ? READ_EVENTS "($1, $2, $3)" : READ_EVENTS "($1, $2)",
						   excludes ? 3 : 2,
						   (const char *const[]){tail->cursor, PAGE_EVENTS,
												 tail->excluded_columns});
	const char *position = NULL;

	for (int i = 0; i < PQntuples(page); i++)
	{
		const char *op = PQgetvalue(page, i, 2);
		bool caught_up = strcmp(op, "caught_up") == 0;

		if (!(caught_up && tail->idle))
			puts(PQgetvalue(page, i, 1));
		if (strcmp(op, "commit") == 0 || strcmp(op, "snapshot_end") == 0)
			position = PQgetvalue(page, i, 0);
		tail->idle = caught_up;
		set_cursor(tail, PQgetvalue(page, i, 0));
	}
	if (fflush(stdout) != 0 || ferror(stdout))
		cli_fail("could not write the events: %s", strerror(errno));
	if (position != NULL && tail->position_file != NULL)
		save_position(tail, position);
	PQclear(page);
}

static int
parse_interval(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (*end != '\0' || value < 1 || value > 86400000)
		cli_usage_error("--interval must be from 1 to 86400000 milliseconds");
	return (int) value;
}

/* Returns false if there is nothing more to do. */
static bool
parse_options(Tail *tail, int argc, char **argv)
{
	static const struct option options[] = {{"dbname", required_argument, NULL, 'd'},
											{"position-file", required_argument, NULL,
											 OPTION_POSITION_FILE},
											{"schema", required_argument, NULL, OPTION_SCHEMA},
											{"snapshot", no_argument, NULL, OPTION_SNAPSHOT},
											{"history", no_argument, NULL, OPTION_HISTORY},
											{"since", required_argument, NULL, OPTION_SINCE},
											{"exclude-column", required_argument, NULL,
											 OPTION_EXCLUDE_COLUMN},
											{"once", no_argument, NULL, OPTION_ONCE},
											{"interval", required_argument, NULL, OPTION_INTERVAL},
											{"help", no_argument, NULL, 'h'},
											{NULL, 0, NULL, 0}};
	int option;

	while ((option = getopt_long(argc, argv, ":d:h", options, NULL)) != -1)
	{
		switch (option)
		{
			case 'd':
				tail->dbname = optarg;
				break;
			case OPTION_POSITION_FILE:
				tail->position_file = optarg;
				break;
			case OPTION_SCHEMA:
				cli_add_element(&tail->schemas, optarg);
				break;
			case OPTION_SNAPSHOT:
			case OPTION_HISTORY:
			case OPTION_SINCE:
				if (tail->start != 0)
					cli_usage_error("give only one of --snapshot, --history and --since");
				tail->start = option;
				tail->since = optarg;
				break;
			case OPTION_EXCLUDE_COLUMN:
				cli_add_element(&tail->excluded_columns, optarg);
				break;
			case OPTION_ONCE:
				tail->once = true;
				break;
			case OPTION_INTERVAL:
				tail->interval_ms = parse_interval(optarg);
				break;
			case 'h':
				puts(help);
				return false;
			default:
				cli_option_error(option, argv);
		}
	}
	for (int i = optind; i < argc; i++)
		cli_add_element(&tail->tables, argv[i]);
	if (tail->tables == NULL && tail->schemas == NULL && tail->position_file == NULL)
		cli_usage_error("no table given");
	return true;
}

/* Run "relata tail".  Returns the exit status. */
int
tail_main(int argc, char **argv)
{
	Tail tail = {.interval_ms = 200};

	if (!parse_options(&tail, argc, argv))
		return EXIT_SUCCESS;
	tail.connection = cli_connect(tail.dbname, "relata tail");
	if (!load_position(&tail))
		open_cursor(&tail);
	for (print_page(&tail); !(tail.once && tail.idle); print_page(&tail))
		if (tail.idle)
			(void) poll(NULL, 0, tail.interval_ms);
	PQfinish(tail.connection);
	free(tail.cursor);
	free(tail.tables);
	free(tail.schemas);
	free(tail.excluded_columns);
	return EXIT_SUCCESS;
}
