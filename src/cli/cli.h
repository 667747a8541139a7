/*-------------------------------------------------------------------------
 * cli.h
 *		What the subcommands of the relata tool share.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLI_H
#define RELATA_CLI_H

#include <stddef.h>

#define EXIT_USAGE 2

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

/* Each takes its own name as argv[0], and returns the exit status. */
extern int gateway_main(int argc, char **argv);
extern int log_main(int argc, char **argv);
extern int tail_main(int argc, char **argv);
extern int translate_main(int argc, char **argv);
extern int verify_main(int argc, char **argv);

/* The subcommand that is running, or NULL. */
extern const char *cli_command;

/* These write a line to standard error, after the subcommand's name. */
extern void cli_log(const char *format, ...) PRINTF_LIKE(1, 2);
extern _Noreturn void cli_fail(const char *format, ...) PRINTF_LIKE(1, 2);
extern _Noreturn void cli_usage_error(const char *format, ...) PRINTF_LIKE(1, 2);

/* For what getopt_long() rejects, with an option string that starts with ":". */
extern _Noreturn void cli_option_error(int option, char **argv);

/* Returns its argument, and exits if an allocation gave NULL. */
extern void *cli_allocated(void *pointer);

#endif /* RELATA_CLI_H */
