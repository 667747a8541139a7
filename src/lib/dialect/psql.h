/*-------------------------------------------------------------------------
 * psql.h
 *		What a script for psql has besides SQL.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DIALECT_PSQL_H
#define RELATA_DIALECT_PSQL_H

#include "lib/dialect/lexer.h"

extern const char *dialect_skip_psql_command(const char *command);
extern const char *dialect_psql_resume(Lexer *lexer, const Lexeme *token);

#endif
