/*-------------------------------------------------------------------------
 * requests.c
 *		Know which request the server is answering.
 *-------------------------------------------------------------------------
 */
#include "cli/gateway/requests.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

/*
 * DEALLOCATE drops a statement out of our sight, so the oldest names make way
 * for new ones.  All that is lost is the position of an error that arises
 * after the statement has been parsed.
 */
#define MAX_NAMED 256
#define MAX_NAMED_SPANS 4096

static Translation *
retain(Translation *translation)
{
	if (translation != NULL)
		translation->references++;
	return translation;
}

/* Translate a text.  The result has one reference.  Any thread may call this. */
Translation *
translation_make(const char *sql, const DialectSettings *settings)
{
	Translation *translation = cli_allocated(malloc(sizeof(Translation)));

	*translation = (Translation){.references = 1};
	translation->status = dialect_translate(sql, settings, &translation->result);
	return translation;
}

/* Make what stands for a statement that is to fail with this error.  It has one reference. */
Translation *
translation_refuse(const DialectError *error)
{
	Translation *translation = cli_allocated(malloc(sizeof(Translation)));

	*translation =
		(Translation){.references = 1, .status = DIALECT_REFUSED, .result.error = *error};
	return translation;
}

/* Give up one reference to a translation, and free it with the last.  NULL is allowed. */
void
translation_release(Translation *translation)
{
	if (translation != NULL && --translation->references == 0)
	{
		dialect_release(&translation->result);
		free(translation);
	}
}

static Request *
request_at(const Requests *requests, size_t i)
{
	return &requests->ring[(requests->first + i) % requests->room];
}

static char
type_at(const Requests *requests, size_t i)
{
	return i < requests->count ? request_at(requests, i)->type : '\0';
}

/* Sync, Query and FunctionCall. */
static bool
gets_ready(char type)
{
	return type == 'S' || type == 'Q' || type == 'F';
}

static void
grow_ring(Requests *requests)
{
	size_t room = requests->room > 0 ? requests->room * 2 : 8;
	Request *ring = cli_allocated(calloc(room, sizeof(Request)));

	for (size_t i = 0; i < requests->count; i++)
		ring[i] = *request_at(requests, i);
	free(requests->ring);
	requests->ring = ring;
	requests->room = room;
	requests->first = 0;
}

static void
drop_first(Requests *requests)
{
	Request *request = request_at(requests, 0);

	requests->awaiting_ready -= gets_ready(request->type);
	translation_release(request->translation);
	requests->first = (requests->first + 1) % requests->room;
	requests->count--;
}

/* The end of a COPY is in the ring only as a mark, and gets no answer. */
static void
complete_first(Requests *requests)
{
	do
		drop_first(requests);
	while (type_at(requests, 0) == 'c');
}

/*
 * Queue a message that the client sent, unless the server will not answer it.
 * "type" is 'c' for CopyDone and CopyFail alike.
 */
void
requests_sent(Requests *requests, char type, Translation *translation)
{
	if (type == 'c')
	{
		requests->copying = false;
		if (requests->count == 0)
			return;
	}
	if (type == 'S' ? requests->copying : requests->skipping)
		return;
	requests->skipping = false;

	if (requests->count == requests->room)
		grow_ring(requests);
	*request_at(requests, requests->count++) = (Request){type, retain(translation)};
	requests->awaiting_ready += gets_ready(type);
}

/* Return the translation of the request that the server is answering, or NULL if none. */
const Translation *
requests_current(const Requests *requests)
{
	return requests->count > 0 ? request_at(requests, 0)->translation : NULL;
}

/* Drivers send a Sync before they learn that the statement is a COPY. */
static void
start_copy(Requests *requests)
{
	while (type_at(requests, 1) == 'S')
	{
		*request_at(requests, 1) = *request_at(requests, 0);
		*request_at(requests, 0) = (Request){'S', NULL};
		drop_first(requests);
	}
	requests->copying = requests->count == 1;
}

static void
fail_first(Requests *requests)
{
	requests->copying = false;
	if (requests->count == 0 || gets_ready(type_at(requests, 0)))
		return;
	while (requests->count > 0 && type_at(requests, 0) != 'S')
		drop_first(requests);
	requests->skipping = requests->count == 0;
}

/* Whatever went before, a ReadyForQuery brings the ring back into step. */
static void
complete_until_ready(Requests *requests)
{
	size_t awaiting = requests->awaiting_ready;

	while (awaiting > 0 && requests->awaiting_ready == awaiting)
		complete_first(requests);
}

/* The type of request that a message of the server ends, if any. */
static char
request_ended_by(char type)
{
	switch (type)
	{
		case '1':
			return 'P';
		case '2':
			return 'B';
		case '3':
			return 'C';
		case 'T':
		case 'n':
			return 'D';
		case 'C':
		case 'I':
		case 's':
			return 'E';
		default:
			return '\0';
	}
}

/* Advance the queue of requests, given the type of a message from the server. */
void
requests_answered(Requests *requests, char type)
{
	if (type == 'E')
		fail_first(requests);
	else if (requests->count == 0)
		return;
	else if (type == 'G')
		start_copy(requests);
	else if (type == 'Z')
		complete_until_ready(requests);
	else if (request_ended_by(type) == type_at(requests, 0))
		complete_first(requests);
}

static NamedTranslation *
find_named(const Requests *requests, char kind, const char *name)
{
	for (size_t i = 0; name != NULL && i < requests->nnamed; i++)
	{
		if (requests->named[i].kind == kind &&
			strncmp(requests->named[i].name, name, NAME_BYTES) == 0)
			return &requests->named[i];
	}
	return NULL;
}

/*
 * Return the translation that is remembered for a prepared statement or portal,
 * or NULL.  The caller gets no reference of its own.
 */
Translation *
requests_find(const Requests *requests, char kind, const char *name)
{
	NamedTranslation *entry = find_named(requests, kind, name);

	return entry != NULL ? entry->translation : NULL;
}

static void
forget_named(Requests *requests, NamedTranslation *entry)
{
	size_t after = --requests->nnamed - (size_t) (entry - requests->named);

	translation_release(entry->translation);
	memmove(entry, entry + 1, after * sizeof(NamedTranslation));
}

/*
 * Remember the translation of a prepared statement or portal, in place of any
 * earlier one of that name.  With a NULL translation the name is only
 * forgotten.  Memory is bounded: a translation with too many spans is not kept,
 * and the oldest name makes way for a new one.
 */
void
requests_name(Requests *requests, char kind, const char *name, Translation *translation)
{
	NamedTranslation *entry = find_named(requests, kind, name);
	bool keep = name != NULL && translation != NULL && translation->status == DIALECT_TRANSLATED &&
				translation->result.nspans <= MAX_NAMED_SPANS;

	/* First, since the entry that makes way may hold the only reference. */
	if (keep)
		retain(translation);
	if (entry != NULL)
		forget_named(requests, entry);
	if (!keep)
		return;
	if (requests->nnamed == MAX_NAMED)
		forget_named(requests, &requests->named[0]);

	requests->named =
		cli_allocated(realloc(requests->named, (requests->nnamed + 1) * sizeof(NamedTranslation)));
	entry = &requests->named[requests->nnamed++];
	*entry = (NamedTranslation){.kind = kind, .translation = translation};
	memcpy(entry->name, name, strnlen(name, NAME_BYTES));
}

/* Free the queue of requests and the remembered names, but not the struct itself. */
void
requests_free(Requests *requests)
{
	while (requests->count > 0)
		drop_first(requests);
	for (size_t i = 0; i < requests->nnamed; i++)
		translation_release(requests->named[i].translation);
	free(requests->ring);
	free(requests->named);
}
