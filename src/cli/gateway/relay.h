/*-------------------------------------------------------------------------
 * relay.h
 *		Pass protocol messages between a client and the server.
 *
 * The relay works on buffers and knows no socket.  It starts after the
 * startup packet.  It holds a whole message only where it may have to change
 * it; everything else streams through.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GATEWAY_RELAY_H
#define RELATA_GATEWAY_RELAY_H

#include "cli/gateway/message.h"
#include "cli/gateway/requests.h"

/* A process id, and the longest secret that the protocol allows. */
#define CANCEL_KEY_BYTES (4 + 256)

/* What is known of the two connections. */
typedef struct RelayPolicy
{
	bool needs_challenge; /* refuse a login that asks for no secret */
	bool client_tls;
	bool same_certificate; /* channel binding can succeed */
	bool hands_over;	   /* the relay's owner translates long statements */
} RelayPolicy;

typedef struct Direction
{
	size_t streaming; /* bytes left of a message already judged */
	size_t needed;	  /* input without which nothing can be done */
} Direction;

typedef struct Relay
{
	RelayPolicy policy;
	Direction from_client;
	Direction from_server;
	Requests requests;

	DialectSettings settings;
	int client_encoding;
	int server_encoding;

	char cancel_key[CANCEL_KEY_BYTES];
	size_t cancel_key_bytes;

	bool challenged;
	bool logged_in;
	bool at_rest;				 /* no request, and no open transaction */
	bool holding;				 /* the client must wait for the server */
	const DialectError *failure; /* why the session must end */

	/* A long statement, within the input, that is held until the owner sets "translated". */
	const char *untranslated;
	Translation *translated;
} Relay;

/*
 * These move what they can from "in" to "out".  While "holding" is set, call
 * relay_from_client() again after the server has spoken.
 */
extern void relay_from_client(Relay *relay, struct evbuffer *in, struct evbuffer *out);
extern void relay_from_server(Relay *relay, struct evbuffer *in, struct evbuffer *out);

extern bool relay_is_idle(const Relay *relay);
extern void relay_free(Relay *relay);

/* Between relay.c and the files that judge each side's messages. */
typedef enum Verdict
{
	VERDICT_FORWARD,
	VERDICT_REPLACED, /* something else has been written */
	VERDICT_WAIT	  /* for the server, or for ever on failure */
} Verdict;

extern size_t client_bytes_to_inspect(const Relay *relay, const Message *message);
extern size_t server_bytes_to_inspect(const Relay *relay, const Message *message);
extern Verdict client_judge(Relay *relay, const Message *message, struct evbuffer *out);
extern Verdict server_judge(Relay *relay, const Message *message, struct evbuffer *out);

#endif /* RELATA_GATEWAY_RELAY_H */
