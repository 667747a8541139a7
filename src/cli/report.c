/*-------------------------------------------------------------------------
 * report.c
 *		Messages and exits of the relata tool.
 *-------------------------------------------------------------------------
 */
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"

const char *cli_command;

static void write_line(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* One write for the line, so that a reader of the log never sees half of it. */
static void
write_line(const char *format, va_list arguments)
{
	char line[1024];

	(void) vsnprintf(line, sizeof(line), format, arguments);
	(void) fprintf(stderr, "relata%s%s: %s\n", cli_command ? " " : "",
				   cli_command ? cli_command : "", line);
}

/* Write one line to standard error. */
void
cli_log(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(format, arguments);
	va_end(arguments);
}

/* Write one line to standard error, and exit with EXIT_FAILURE. */
void
cli_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(format, arguments);
	va_end(arguments);
	exit(EXIT_FAILURE);
}

/* Report a mistake on the command line, point to --help, and exit with EXIT_USAGE. */
void
cli_usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(format, arguments);
	va_end(arguments);
	(void) fprintf(stderr, "Try \"relata%s%s --help\" for more information.\n",
				   cli_command ? " " : "", cli_command ? cli_command : "");
	exit(EXIT_USAGE);
}

/* Report the bad option for which getopt_long() returned "option", and exit. */
void
cli_option_error(int option, char **argv)
{
	if (option == ':')
		cli_usage_error("option \"%s\" needs a value", argv[optind - 1]);
	if (optopt > ' ' && optopt <= '~')
		cli_usage_error("unknown option \"-%c\"", optopt);
	cli_usage_error("unknown option \"%s\"", argv[optind - 1]);
}

/* Return the result of an allocation, or exit if it is NULL. */
void *
cli_allocated(void *pointer)
{
	if (pointer == NULL)
		cli_fail("out of memory");
	return pointer;
}
