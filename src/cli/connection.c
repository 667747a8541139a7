/*-------------------------------------------------------------------------
 * connection.c
 *		What the subcommands that query a database share.
 *-------------------------------------------------------------------------
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/connection.h"

/* Exit with a message from libpq. */
void
cli_fail_with(const char *message)
{
	size_t length = strlen(message);

	cli_fail("%.*s", (int) (length > 0 && message[length - 1] == '\n' ? length - 1 : length),
			 message);
}

/* Connect, or exit.  "dbname" may be NULL.  Text is UTF-8 whatever the locale, as JSON must be. */
PGconn *
cli_connect(const char *dbname, const char *application)
{
	const char *const keywords[] = {"dbname", "fallback_application_name", "client_encoding", NULL};
	const char *const values[] = {dbname, application, "UTF8", NULL};
	PGconn *connection = cli_allocated(PQconnectdbParams(keywords, values, true));

	if (PQstatus(connection) != CONNECTION_OK)
		cli_fail_with(PQerrorMessage(connection));
	return connection;
}

/* Add an element to the text of an array, which is NULL while it has none. */
void
cli_add_element(char **array, const char *element)
{
	size_t length = *array != NULL ? strlen(*array) - 1 : 0;
	char *out;

	*array = cli_allocated(realloc(*array, length + 2 * strlen(element) + sizeof(",\"\"}")));
	out = *array + length;
	*out++ = length > 0 ? ',' : '{';
	*out++ = '"';
	for (; *element != '\0'; element++)
	{
		if (*element == '"' || *element == '\\')
			*out++ = '\\';
		*out++ = *element;
	}
	memcpy(out, "\"}", sizeof("\"}"));
}
