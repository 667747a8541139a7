/*-------------------------------------------------------------------------
 * session.c
 *		The life of a session.
 *
 * Every event leads to advance(), which does all that the buffers allow and
 * then says what to wait for.  A side is read only while the other side
 * keeps up, so a slow peer slows its session and costs no memory.
 *-------------------------------------------------------------------------
 */
#include "cli/gateway/session.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "cli/cli.h"

#define BACKLOG_BYTES ((size_t) 256 * 1024)
#define CLOSING_SECONDS 30

/* Clients over the limit that are kept long enough to be told so. */
#define MAX_SURPLUS 64

static const DialectError stopping = {"57P01",
									  "terminating connection because the gateway is stopping",
									  NULL, 0};
static const DialectError idle_too_long =
	{"57P05", "terminating connection due to the gateway's idle timeout", NULL, 0};
static const DialectError login_too_slow =
	{"57014", "terminating connection due to the gateway's login timeout", NULL, 0};
static const DialectError cancelled = {"57014", "canceling statement due to user request", NULL, 0};

static void advance(void *argument);

static void
set_deadline(Session *session, int seconds)
{
	if (seconds > 0)
		evtimer_add(session->deadline, (&(struct timeval){.tv_sec = seconds}));
	else
		evtimer_del(session->deadline);
}

static void
start_closing(Session *session)
{
	session->phase = PHASE_CLOSING;
	set_deadline(session, CLOSING_SECONDS);
}

/*
 * Begin to close a session because of an error.  The error is logged, and sent
 * to the client as FATAL if the protocol allows a message now.  "cause", if not
 * NULL, is appended to its text.
 */
void
session_fail(Session *session, const DialectError *error, const char *cause)
{
	char message[256];
	DialectError report = *error;

	(void) snprintf(message, sizeof(message), "%s%s%s", error->message, cause != NULL ? ": " : "",
					cause != NULL ? cause : "");
	report.message = message;
	if (error != &stopping)
		cli_log("%s: %s", session->peer, message);

	/* An error cannot go in the middle of a message, or of a handshake. */
	if (session->client.state == STREAM_OPEN && session->relay.from_server.streaming == 0)
		message_put_error(session->client.out, "FATAL", &report);

	/* Terminate spares the server's log a complaint. */
	if (session->relay.logged_in && session->relay.from_client.streaming == 0)
		message_put_bytes(session->server.out, "X\0\0\0\4", MESSAGE_HEADER_BYTES);
	start_closing(session);
}

static void
free_session(Session *session)
{
	Gateway *gateway = session->gateway;

	LIST_REMOVE(session, link);
	stream_free(&session->client);
	stream_free(&session->server);
	relay_free(&session->relay);
	if (session->translator != NULL)
		translator_abandon(session->translator);
	event_free(session->deadline);
	free(session);
	if (--gateway->nsessions == 0 && gateway->stopping)
		event_base_loopexit(gateway->events, NULL);
}

static void
on_translated(void *argument, Translation *translation)
{
	Session *session = argument;

	session->translator = NULL;
	session->relay.translated = translation;
	advance(session);
}

/*
 * The server would ignore a request to cancel a statement that is still being translated, and then
 * run it.  So make it fail here, unless an earlier one is running.  Returns true if the server has
 * nothing to cancel for this key.
 */
bool
sessions_cancel_translation(Gateway *gateway, const void *key, size_t length)
{
	for (Session *session = LIST_FIRST(&gateway->sessions); session != NULL;
		 session = LIST_NEXT(session, link))
	{
		const Relay *relay = &session->relay;
		bool server_is_idle = relay->requests.count == 0;

		if (session->translator == NULL || relay->requests.awaiting_ready > 0 || length == 0 ||
			length != relay->cancel_key_bytes || CRYPTO_memcmp(key, relay->cancel_key, length) != 0)
			continue;
		translator_abandon(session->translator);
		on_translated(session, translation_refuse(&cancelled));
		return server_is_idle;
	}
	return false;
}

static void
relay_messages(Session *session)
{
	Relay *relay = &session->relay;
	bool was_logged_in = relay->logged_in;
	int idle_timeout = session->gateway->idle_timeout;

	relay_from_server(relay, session->server.in, session->client.out);
	relay_from_client(relay, session->client.in, session->server.out);
	if (relay->untranslated != NULL && session->translator == NULL)
		session->translator = translator_start(session->gateway->events, relay->untranslated,
											   &relay->settings, on_translated, session);
	if (relay->failure != NULL)
		session_fail(session, relay->failure, NULL);
	else if (session->server.state == STREAM_ENDED)
		start_closing(session);
	else if (relay->logged_in && (!was_logged_in || idle_timeout > 0))
		set_deadline(session, relay_is_idle(relay) ? idle_timeout : 0);
}

static bool
is_backed_up(const Stream *stream)
{
	return evbuffer_get_length(stream->out) >= BACKLOG_BYTES;
}

static bool
wants_client_input(const Session *session)
{
	if (session->phase == PHASE_RELAYING)
		return !session->relay.holding && !is_backed_up(&session->server);
	return session->phase == PHASE_GREETING;
}

static void
advance(void *argument)
{
	Session *session = argument;

	if (session->phase < PHASE_RELAYING)
		session_set_up(session);
	if (session->phase == PHASE_RELAYING)
		relay_messages(session);

	if (session->phase != PHASE_CLOSING)
	{
		if (session->client.state == STREAM_ENDED)
			start_closing(session);
		else if (session->gateway->stopping &&
				 (!session->relay.logged_in || relay_is_idle(&session->relay)))
			session_fail(session, &stopping, NULL);
	}

	stream_flush(&session->server);
	stream_flush(&session->client);
	if (session->phase == PHASE_CLOSING && evbuffer_get_length(session->client.out) == 0 &&
		evbuffer_get_length(session->server.out) == 0)
	{
		free_session(session);
		return;
	}
	stream_wait(&session->client, wants_client_input(session));
	stream_wait(&session->server,
				session->phase != PHASE_CLOSING && !is_backed_up(&session->client));
}

static void
on_deadline(evutil_socket_t unused, short what, void *argument)
{
	Session *session = argument;

	if (session->phase == PHASE_CLOSING)
	{
		free_session(session);
		return;
	}
	session_fail(session, session->relay.logged_in ? &idle_too_long : &login_too_slow, NULL);
	advance(session);
}

/*
 * Begin a session for a client that has just been accepted.  The session takes
 * over the socket.  A few clients beyond the limit of connections get a session
 * only to be told so; any more are disconnected at once.
 */
void
session_start(Gateway *gateway, evutil_socket_t socket, const struct sockaddr *peer,
			  socklen_t length)
{
	Session *session;

	if (gateway->nsessions >= gateway->max_connections + MAX_SURPLUS)
	{
		evutil_closesocket(socket);
		return;
	}

	session = cli_allocated(calloc(1, sizeof(Session)));
	session->gateway = gateway;
	session->is_remote = !address_is_loopback(peer);
	session->is_surplus = gateway->nsessions++ >= gateway->max_connections;
	session->next_address = gateway->upstream.addresses;
	session->deadline = cli_allocated(evtimer_new(gateway->events, on_deadline, session));
	address_format(peer, length, session->peer);
	LIST_INSERT_HEAD(&gateway->sessions, session, link);

	stream_init(&session->client, advance, session);
	stream_init(&session->server, advance, session);
	stream_open(&session->client, gateway->events, socket, STREAM_OPEN);
	stream_wait(&session->client, true);
	set_deadline(session, gateway->login_timeout);
}

static void
for_each_session(Gateway *gateway, void (*action)(void *session))
{
	Session *next;

	for (Session *session = LIST_FIRST(&gateway->sessions); session != NULL; session = next)
	{
		next = LIST_NEXT(session, link);
		action(session);
	}
}

/* The others end themselves as they fall idle. */
void
sessions_stop_idle(Gateway *gateway)
{
	for_each_session(gateway, advance);
}

static void
stop_now(void *argument)
{
	Session *session = argument;

	if (session->phase != PHASE_CLOSING)
		session_fail(session, &stopping, NULL);
	stream_flush(&session->server);
	stream_flush(&session->client);
	free_session(session);
}

/* End every session now, whatever it is doing. */
void
sessions_stop_all(Gateway *gateway)
{
	for_each_session(gateway, stop_now);
}
