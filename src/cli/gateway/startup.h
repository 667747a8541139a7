/*-------------------------------------------------------------------------
 * startup.h
 *		Recognise the packets with which a client opens a connection.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GATEWAY_STARTUP_H
#define RELATA_GATEWAY_STARTUP_H

#include "cli/gateway/message.h"

#define STARTUP_TLS_CODE 80877103

typedef enum StartupKind
{
	STARTUP_INCOMPLETE,
	STARTUP_INVALID,
	STARTUP_TLS,
	STARTUP_GSS,
	STARTUP_CANCEL,
	STARTUP_LOGIN
} StartupKind;

/* Leaves the packet in the buffer, and sets "length" once it is whole. */
extern StartupKind startup_classify(struct evbuffer *in, size_t *length);

#endif /* RELATA_GATEWAY_STARTUP_H */
