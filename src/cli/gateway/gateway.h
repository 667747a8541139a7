/*-------------------------------------------------------------------------
 * gateway.h
 *		The state of a running gateway.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GATEWAY_H
#define RELATA_GATEWAY_H

#include <event2/event.h>
#include <openssl/ssl.h>
#include <sys/queue.h>

#include "cli/gateway/address.h"

typedef enum UpstreamTls
{
	UPSTREAM_TLS_MATCH, /* when the client uses it */
	UPSTREAM_TLS_ALWAYS,
	UPSTREAM_TLS_NEVER
} UpstreamTls;

typedef struct Gateway
{
	Endpoint listen;
	Endpoint upstream;
	UpstreamTls upstream_tls;
	SSL_CTX *listening_context; /* NULL without a certificate */
	SSL_CTX *upstream_context;
	bool allow_remote_trust;
	bool supervised; /* it stops when its standard input ends */
	int max_connections;

	/* In seconds.  Zero is no limit on idling, and no wait at a stop. */
	int login_timeout;
	int idle_timeout;
	int stop_timeout;

	struct event_base *events;
	LIST_HEAD(SessionList, Session)
	sessions;
	int nsessions;
	bool stopping;
} Gateway;

/* Serves clients until a signal has stopped it. */
extern void gateway_run(Gateway *gateway);

#endif /* RELATA_GATEWAY_H */
