/*-------------------------------------------------------------------------
 * session.h
 *		One client and its own connection to the server.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GATEWAY_SESSION_H
#define RELATA_GATEWAY_SESSION_H

#include "cli/gateway/gateway.h"
#include "cli/gateway/relay.h"
#include "cli/gateway/stream.h"
#include "cli/gateway/translator.h"

typedef enum SessionPhase
{
	PHASE_GREETING, /* up to the client's startup packet */
	PHASE_CONNECTING,
	PHASE_ASKING_FOR_TLS,
	PHASE_SECURING,
	PHASE_RELAYING,
	PHASE_CLOSING /* writing out what is left */
} SessionPhase;

typedef struct Session
{
	LIST_ENTRY(Session)
	link;
	Gateway *gateway;
	SessionPhase phase;
	Stream client;
	Stream server;
	Relay relay;
	TranslatorJob *translator; /* of the statement that the relay holds, or NULL */
	struct event *deadline;

	char peer[ADDRESS_TEXT_BYTES];
	bool is_remote;
	bool is_surplus; /* came after the limit was reached */
	size_t startup_bytes;
	const struct addrinfo *next_address;
} Session;

extern void session_start(Gateway *gateway, evutil_socket_t socket, const struct sockaddr *peer,
						  socklen_t length);
extern bool sessions_cancel_translation(Gateway *gateway, const void *key, size_t length);
extern void sessions_stop_idle(Gateway *gateway);
extern void sessions_stop_all(Gateway *gateway);

/* Ends the session with a FATAL error.  "cause" may be NULL. */
extern void session_fail(Session *session, const DialectError *error, const char *cause);

/* setup.c: takes a session as far towards PHASE_RELAYING as it can go. */
extern void session_set_up(Session *session);

#endif /* RELATA_GATEWAY_SESSION_H */
