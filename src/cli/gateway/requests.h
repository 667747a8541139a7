/*-------------------------------------------------------------------------
 * requests.h
 *		Know which request the server is answering.
 *
 * A client may pipeline, so an error's position can be mapped back to the
 * user's text only by following the answers to all requests in order.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GATEWAY_REQUESTS_H
#define RELATA_GATEWAY_REQUESTS_H

#include "lib/dialect/dialect.h"

/* The server compares this much of a statement's or a portal's name. */
#define NAME_BYTES 63

/* What became of a statement.  Requests keep one only if it was not ordinary SQL. */
typedef struct Translation
{
	int references;
	DialectStatus status;
	DialectResult result;
} Translation;

typedef struct Request
{
	char type;				  /* of the client's message */
	Translation *translation; /* or NULL */
} Request;

typedef struct NamedTranslation
{
	char kind; /* 'S' for a statement, 'P' for a portal */
	char name[NAME_BYTES + 1];
	Translation *translation;
} NamedTranslation;

/* Starts as zeros. */
typedef struct Requests
{
	Request *ring;
	size_t room;
	size_t first;
	size_t count;
	size_t awaiting_ready; /* how many will get a ReadyForQuery */
	bool skipping;		   /* the server discards all up to a Sync */
	bool copying;		   /* the server ignores any Sync */

	NamedTranslation *named;
	size_t nnamed;
} Requests;

extern Translation *translation_make(const char *sql, const DialectSettings *settings);
extern Translation *translation_refuse(const DialectError *error);
extern void translation_release(Translation *translation);

/* These two take their own references to a translation, which may be NULL. */
extern void requests_sent(Requests *requests, char type, Translation *translation);
extern void requests_name(Requests *requests, char kind, const char *name,
						  Translation *translation);

extern Translation *requests_find(const Requests *requests, char kind, const char *name);
extern const Translation *requests_current(const Requests *requests);
extern void requests_answered(Requests *requests, char type);
extern void requests_free(Requests *requests);

#endif /* RELATA_GATEWAY_REQUESTS_H */
