/*-------------------------------------------------------------------------
 * connection.h
 *		What the subcommands that query a database share.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLI_CONNECTION_H
#define RELATA_CLI_CONNECTION_H

#include <libpq-fe.h>

#define DBNAME_HELP \
	"  -d, --dbname CONNINFO   the database, as for psql (default: from PGDATABASE, PGHOST...)\n"

extern PGconn *cli_connect(const char *dbname, const char *application);
extern _Noreturn void cli_fail_with(const char *message);
extern void cli_add_element(char **array, const char *element);

#endif /* RELATA_CLI_CONNECTION_H */
