/*-------------------------------------------------------------------------
 * setup.c
 *		Bring up a session's two connections.
 *
 * The server applies pg_hba.conf to our connection, not the client's.  So by
 * default ours uses TLS exactly when the client's does, and hostssl and
 * hostnossl lines keep their meaning.
 *-------------------------------------------------------------------------
 */
#include <errno.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/gateway/session.h"
#include "cli/gateway/startup.h"
#include "cli/gateway/tls.h"

static const DialectError bad_startup =
	{SQLSTATE_PROTOCOL_VIOLATION, "invalid startup packet",
	 "The gateway speaks protocol version 3, and needs sslnegotiation=postgres.", 0};
static const DialectError too_many_clients = {"53300", "the gateway has too many clients already",
											  "Raise its --max-connections.", 0};
static const DialectError needs_tls = {
	"28000", "the gateway does not admit remote clients without TLS",
	"With --upstream-tls always, the server would take this connection to be encrypted.", 0};
static const DialectError unreachable = {"08001",
										 "the gateway could not connect to the upstream server",
										 NULL, 0};
static const DialectError tls_declined =
	{"08001", "the upstream server does not accept TLS",
	 "Set ssl = on there, or start the gateway with --upstream-tls never.", 0};
static const DialectError tls_failed = {"08001",
										"the gateway could not set up TLS with the upstream server",
										NULL, 0};

/* Tries the server's addresses in turn.  "problem" is that of the last one. */
static void
connect_to_next_address(Session *session, const char *problem)
{
	stream_close(&session->server);
	while (session->next_address != NULL)
	{
		const struct addrinfo *address = session->next_address;
		evutil_socket_t connection = socket(address->ai_family, SOCK_STREAM, 0);

		session->next_address = address->ai_next;
		if (connection >= 0 && evutil_make_socket_nonblocking(connection) == 0 &&
			(connect(connection, address->ai_addr, address->ai_addrlen) == 0 ||
			 errno == EINPROGRESS))
		{
			stream_open(&session->server, session->gateway->events, connection, STREAM_CONNECTING);
			session->phase = PHASE_CONNECTING;
			return;
		}
		problem = strerror(errno);
		if (connection >= 0)
			evutil_closesocket(connection);
	}
	session_fail(session, &unreachable, problem);
}

static void
answer_encryption_request(Session *session, bool accept)
{
	Stream *client = &session->client;

	evbuffer_drain(client->in, session->startup_bytes);
	message_put_bytes(client->out, accept ? "S" : "N", 1);
	stream_flush(client);

	/* Only a client that asks without reading can have filled the socket. */
	if (evbuffer_get_length(client->out) > 0)
		session_fail(session, &bad_startup, NULL);
	else if (accept)
		stream_start_tls(client, tls_for_client(session->gateway->listening_context));
}

/* Give a cancel request to the gateway's own sessions.  Returns true if that is all it needs. */
static bool
cancels_here(Session *session)
{
	size_t header = 2 * sizeof(uint32_t);
	const char *packet =
		cli_allocated(evbuffer_pullup(session->client.in, (ev_ssize_t) session->startup_bytes));

	return sessions_cancel_translation(session->gateway, packet + header,
									   session->startup_bytes - header);
}

static void
greet_client(Session *session)
{
	const Gateway *gateway = session->gateway;
	bool has_tls = session->client.tls != NULL;
	StartupKind kind = startup_classify(session->client.in, &session->startup_bytes);
	bool asks_encryption = kind == STARTUP_TLS || kind == STARTUP_GSS;

	if (session->client.problem != NULL)
		cli_log("%s: could not set up TLS: %s", session->peer, session->client.problem);
	if (kind == STARTUP_INCOMPLETE)
		return;

	if (kind == STARTUP_INVALID || (asks_encryption && has_tls))
		session_fail(session, &bad_startup, NULL);
	else if (asks_encryption)
		answer_encryption_request(session,
								  kind == STARTUP_TLS && gateway->listening_context != NULL);
	else if (kind == STARTUP_LOGIN && session->is_surplus)
		session_fail(session, &too_many_clients, NULL);
	else if (kind == STARTUP_LOGIN && session->is_remote && !has_tls &&
			 gateway->upstream_tls == UPSTREAM_TLS_ALWAYS)
		session_fail(session, &needs_tls, NULL);
	else if (kind == STARTUP_CANCEL && cancels_here(session))
		session->phase = PHASE_CLOSING;
	else
		connect_to_next_address(session, NULL);
}

static void
start_relaying(Session *session)
{
	session->relay.policy = (RelayPolicy){
		.needs_challenge = session->is_remote && !session->gateway->allow_remote_trust,
		.client_tls = session->client.tls != NULL,
		.same_certificate = tls_same_certificate(session->client.tls, session->server.tls),
		.hands_over = true,
	};
	evbuffer_remove_buffer(session->client.in, session->server.out, session->startup_bytes);
	session->phase = PHASE_RELAYING;
}

static void
greet_server(Session *session)
{
	UpstreamTls mode = session->gateway->upstream_tls;

	if (session->server.state == STREAM_ENDED)
		connect_to_next_address(session, session->server.problem);
	else if (session->server.state != STREAM_OPEN)
		return;
	else if (mode == UPSTREAM_TLS_NEVER ||
			 (mode == UPSTREAM_TLS_MATCH && session->client.tls == NULL))
		start_relaying(session);
	else
	{
		message_put_uint32(session->server.out, 2 * sizeof(uint32_t));
		message_put_uint32(session->server.out, STARTUP_TLS_CODE);
		session->phase = PHASE_ASKING_FOR_TLS;
	}
}

/* Bytes that follow the answer were not encrypted, so they are an error. */
static void
read_tls_answer(Session *session)
{
	Stream *server = &session->server;
	char answer[2];
	int length = evbuffer_remove(server->in, answer, sizeof(answer));

	if (length == 1 && answer[0] == 'S')
	{
		stream_start_tls(server, tls_for_upstream(session->gateway->upstream_context,
												  session->gateway->upstream.host));
		session->phase = PHASE_SECURING;
	}
	else if (length == 1 && answer[0] == 'N')
		session_fail(session, &tls_declined, NULL);
	else if (length > 0 || server->state == STREAM_ENDED)
		session_fail(session, &tls_failed, "it gave no valid answer");
}

/*
 * Take the session through as many steps of connecting as the bytes received
 * allow: the client's startup packet, the connection to the server, and TLS.
 */
void
session_set_up(Session *session)
{
	if (session->phase == PHASE_GREETING)
		greet_client(session);
	if (session->phase == PHASE_CONNECTING)
		greet_server(session);
	if (session->phase == PHASE_ASKING_FOR_TLS)
		read_tls_answer(session);
	if (session->phase == PHASE_SECURING && session->server.state == STREAM_OPEN)
		start_relaying(session);
	if (session->phase == PHASE_SECURING && session->server.state == STREAM_ENDED)
		session_fail(session, &tls_failed, session->server.problem);
}
