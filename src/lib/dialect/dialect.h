/*-------------------------------------------------------------------------
 * dialect.h
 *		Translate the AS OF dialect into SQL that PostgreSQL parses.
 *
 * This is the library's whole interface.  It includes no server header and
 * keeps no global state, so the server, the tool and the fuzzers link the
 * same code.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DIALECT_DIALECT_H
#define RELATA_DIALECT_DIALECT_H

#include <stdbool.h>
#include <stddef.h>

/* Limits on text that uses the dialect.  Ordinary SQL has none. */
#define DIALECT_MAX_BYTES ((size_t) 16 * 1024 * 1024)
#define DIALECT_MAX_DEPTH 500

/* The session settings that decide how text splits into tokens, and what is ordinary SQL. */
typedef struct DialectSettings
{
	bool backslash_escapes; /* standard_conforming_strings is off */
	int encoding;			/* handed to char_length */

	/* Has the signature of PQmblen().  NULL means one byte a character. */
	int (*char_length)(const char *text, int encoding);

	bool lacks_temporal_keys; /* the server is older than 18, and has no WITHOUT OVERLAPS */

	bool psql; /* the text is a script, with backslash commands, variables and COPY data */
} DialectSettings;

typedef enum DialectStatus
{
	DIALECT_UNCHANGED, /* ordinary SQL: use the text as it is */
	DIALECT_TRANSLATED,
	DIALECT_REFUSED
} DialectStatus;

/* The strings are constants. */
typedef struct DialectError
{
	const char *sqlstate;
	const char *message;
	const char *hint; /* or NULL */
	int position;	  /* in characters from 1, or 0 for none */
} DialectError;

/* A stretch of the translation, up to the start of the next. */
typedef struct DialectSpan
{
	int position; /* in the translation, in characters from 1 */
	int source_position;
	bool copied; /* else all of it stands for one position */
} DialectSpan;

typedef struct DialectResult
{
	char *text; /* if translated; ends with a zero byte */
	size_t length;
	DialectSpan *spans;
	int nspans;
	DialectError error; /* if refused */
} DialectResult;

/* "sql" holds any number of statements and ends with a zero byte. */
extern DialectStatus dialect_translate(const char *sql, const DialectSettings *settings,
									   DialectResult *result);

/* Where the user wrote what stands at "position" in the translation. */
extern int dialect_source_position(const DialectResult *result, int position);

/* Frees the text and keeps what dialect_source_position() needs. */
extern void dialect_release_text(DialectResult *result);
extern void dialect_release(DialectResult *result);

#endif /* RELATA_DIALECT_H */
