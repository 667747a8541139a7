/*-------------------------------------------------------------------------
 * from_client.c
 *		Judge the client's messages: translate queries, and note requests.
 *-------------------------------------------------------------------------
 */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/gateway/relay.h"

/* Covers the names at the start of Bind, Describe, Execute and Close. */
#define NAMES_BYTES 512

/* A statement that is this long takes milliseconds to translate. */
#define LONG_STATEMENT_BYTES (32 * 1024)

/* A client that is this far ahead of the server waits for it. */
#define MAX_PENDING 65536

/*
 * Sent in place of a refused statement.  The server's syntax error aborts the
 * transaction and the pipeline as it should, and is replaced on its way back.
 */
static const char refused_statement[] = "RELATA GATEWAY REFUSED A STATEMENT";

static const char binding_mechanism[] = "SCRAM-SHA-256-PLUS";

static const DialectError binding_fails =
	{"28000", "channel binding cannot succeed through this gateway",
	 "Give the gateway the server's certificate and key, or connect with channel_binding=disable.",
	 0};

/* A query that is too long to hold goes to the server as it is. */
size_t
client_bytes_to_inspect(const Relay *relay, const Message *message)
{
	switch (message->type)
	{
		case 'Q':
		case 'P':
			if (!relay->logged_in)
				return 0;
			return message->length <= DIALECT_MAX_BYTES ? message->length : NAMES_BYTES;
		case 'B':
		case 'C':
		case 'D':
		case 'E':
			return relay->requests.nnamed > 0 ? NAMES_BYTES : 0;
		case 'p':
			return sizeof(binding_mechanism);
		default:
			return 0;
	}
}

static Verdict
hold(Relay *relay)
{
	relay->holding = true;
	return VERDICT_WAIT;
}

/* Could standard_conforming_strings or client_encoding change its tokens? */
static bool
depends_on_settings(const char *sql)
{
	return strchr(sql, '\\') != NULL;
}

static Verdict
judge_query(Relay *relay, const Message *message, struct evbuffer *out)
{
	size_t offset = 0;
	const char *name = message->type == 'P' ? message_get_string(message, &offset) : NULL;
	const char *sql = message->available == message->length ? message_get_string(message, &offset) :
															  NULL;
	Translation *translation = relay->translated;
	bool changed;

	/* An earlier request may change the settings, and the server will say. */
	if (sql != NULL && relay->requests.awaiting_ready > 0 && depends_on_settings(sql))
		return hold(relay);

	relay->at_rest = false;
	if (sql != NULL && translation == NULL)
	{
		if (relay->policy.hands_over && message->length >= LONG_STATEMENT_BYTES)
		{
			relay->untranslated = sql;
			return hold(relay);
		}
		translation = translation_make(sql, &relay->settings);
	}
	relay->translated = NULL;
	changed = sql != NULL && translation->status != DIALECT_UNCHANGED;
	if (changed)
	{
		message_put_spliced(out, message, sql, strlen(sql),
							translation->status == DIALECT_TRANSLATED ? translation->result.text :
																		refused_statement);
		dialect_release_text(&translation->result);
	}

	requests_sent(&relay->requests, message->type, changed ? translation : NULL);
	requests_name(&relay->requests, 'S', name, changed ? translation : NULL);
	translation_release(translation);
	return changed ? VERDICT_REPLACED : VERDICT_FORWARD;
}

/* Bind, Close, Describe and Execute can report errors in a statement's text. */
static Translation *
follow_names(Requests *requests, const Message *message)
{
	bool has_kind = message->type == 'C' || message->type == 'D';
	size_t offset = has_kind ? 1 : 0;
	const char *name = message_get_string(message, &offset);
	Translation *statement;

	if (name == NULL)
		return NULL;
	switch (message->type)
	{
		case 'B':
			statement = requests_find(requests, 'S', message_get_string(message, &offset));
			requests_name(requests, 'P', name, statement);
			return statement;
		case 'C':
			requests_name(requests, message->body[0], name, NULL);
			return NULL;
		default:
			return requests_find(requests, has_kind ? message->body[0] : 'P', name);
	}
}

/*
 * Until the login has succeeded only answers to the server's challenges pass.
 * A query sent early would otherwise run before a login could be refused.
 */
static Verdict
judge_login(Relay *relay, const Message *message)
{
	if (message->type != 'p' && message->type != 'X')
		return hold(relay);
	if (!relay->policy.same_certificate && message->available == sizeof(binding_mechanism) &&
		memcmp(message->body, binding_mechanism, sizeof(binding_mechanism)) == 0)
	{
		relay->failure = &binding_fails;
		return VERDICT_WAIT;
	}
	return VERDICT_FORWARD;
}

/*
 * Decide what the relay does with one message from the client.  The text of a
 * Query or Parse message is translated, and a replacement is written to "out".
 * Requests are queued, so that the server's answers can be matched with them.
 * The message is held back while too many are unanswered.
 */
Verdict
client_judge(Relay *relay, const Message *message, struct evbuffer *out)
{
	if (!relay->logged_in)
		return judge_login(relay, message);
	if (relay->requests.count >= MAX_PENDING)
		return hold(relay);

	switch (message->type)
	{
		case 'Q':
		case 'P':
			return judge_query(relay, message, out);
		case 'B':
		case 'C':
		case 'D':
		case 'E':
		case 'F':
		case 'S':
			relay->at_rest = false;
			requests_sent(&relay->requests, message->type, follow_names(&relay->requests, message));
			break;
		case 'c':
		case 'f':
			requests_sent(&relay->requests, 'c', NULL);
			break;
		default:
			break;
	}
	return VERDICT_FORWARD;
}
