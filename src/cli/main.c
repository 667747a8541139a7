/*-------------------------------------------------------------------------
 * main.c
 *		The relata tool: chooses a subcommand.
 *-------------------------------------------------------------------------
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

/* As default_version in relata.control. */
#define RELATA_VERSION "1.1"

typedef struct Subcommand
{
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} Subcommand;

static const Subcommand subcommands[] = {
	{"gateway", gateway_main, "let any PostgreSQL client use the AS OF dialect"},
	{"log", log_main, "print who changed a table or a row, and how"},
	{"tail", tail_main, "print the changes of tables as JSON lines"},
	{"translate", translate_main, "rewrite the AS OF dialect as native SQL"},
	{"verify", verify_main, "check proofs, receipts and exported exhibits"},
	{NULL, NULL, NULL}};

static void
print_help(void)
{
	puts("relata is the command-line tool of the relata extension for PostgreSQL.\n\n"
		 "Usage:\n  relata COMMAND [OPTION]...\n  relata --help | --version\n\nCommands:");
	for (const Subcommand *command = subcommands; command->name != NULL; command++)
		printf("  %-12s%s\n", command->name, command->summary);
	puts("\n\"relata COMMAND --help\" describes a command.");
}

/* Run the subcommand that the first argument names, and return its exit status. */
int
main(int argc, char **argv)
{
	if (argc < 2)
		cli_usage_error("no command given");
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
	{
		print_help();
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0)
	{
		puts("relata " RELATA_VERSION);
		return EXIT_SUCCESS;
	}

	for (const Subcommand *command = subcommands; command->name != NULL; command++)
	{
		if (strcmp(argv[1], command->name) == 0)
		{
			cli_command = command->name;
			return command->run(argc - 1, argv + 1);
		}
	}
	cli_usage_error("unknown command \"%s\"", argv[1]);
}
