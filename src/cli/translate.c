/*-------------------------------------------------------------------------
 * translate.c
 *		"relata translate": the translator as a filter for SQL files.
 *-------------------------------------------------------------------------
 */
#include <errno.h>
#include <getopt.h>
#include <pg_config.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "lib/dialect/dialect.h"

static const char help[] =
	"relata translate rewrites the AS OF dialect as native SQL.\n\n"
	"Usage:\n  relata translate [FILE]\n\n"
	"It reads FILE, or standard input, and writes standard output.  The text is SQL or a\n"
	"psql script, in UTF-8 or a single-byte encoding.  All else comes out as it went in.";

static const char byte_order_mark[] = "\xEF\xBB\xBF";

static char *
read_text(FILE *file, const char *name)
{
	char *text = NULL;
	size_t room = 0;
	ssize_t length = getdelim(&text, &room, '\0', file);

	if (ferror(file))
		cli_fail("could not read %s: %s", name, strerror(errno));
	if (length > 0 && text[length - 1] == '\0')
		cli_fail("%s contains a zero byte; if it is UTF-16, convert it to UTF-8", name);
	if (length > 0)
		return text;
	free(text);
	return cli_allocated(strdup(""));
}

static void
report_refusal(const char *name, const char *sql, const DialectError *error)
{
	int line = 1;

	for (int i = 0; i < error->position - 1; i++)
		line += sql[i] == '\n';
	cli_log("%s:%d: %s", name, line, error->message);
	if (error->hint != NULL)
		cli_log("hint: %s", error->hint);
}

static int
translate_file(FILE *file, const char *name)
{
	char *text = read_text(file, name);
	int mark = strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0 ?
				   (int) strlen(byte_order_mark) :
				   0;
	DialectResult result;
	DialectSettings settings = {.psql = true, .lacks_temporal_keys = PG_MAJORVERSION_NUM < 18};
	DialectStatus status = dialect_translate(text + mark, &settings,
											 &result);

	if (status == DIALECT_REFUSED)
		report_refusal(name, text + mark, &result.error);
	else if (printf("%.*s%s", mark, text,
					status == DIALECT_TRANSLATED ? result.text : text + mark) < 0 ||
			 fflush(stdout) != 0)
		cli_fail("could not write the translation: %s", strerror(errno));
	dialect_release(&result);
	free(text);
	return status == DIALECT_REFUSED ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Run "relata translate".  Returns the exit status. */
int
translate_main(int argc, char **argv)
{
	static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {NULL, 0, NULL, 0}};
	int option = getopt_long(argc, argv, ":h", options, NULL);

	if (option == 'h')
	{
		puts(help);
		return EXIT_SUCCESS;
	}
	if (option != -1)
		cli_option_error(option, argv);
	if (argc - optind > 1)
		cli_usage_error("too many arguments");

	if (optind == argc || strcmp(argv[optind], "-") == 0)
		return translate_file(stdin, "standard input");
	if (freopen(argv[optind], "r", stdin) == NULL)
		cli_fail("could not open %s: %s", argv[optind], strerror(errno));
	return translate_file(stdin, argv[optind]);
}
