/*-------------------------------------------------------------------------
 * startup.c
 *		Recognise the packets with which a client opens a connection.
 *-------------------------------------------------------------------------
 */
#include "cli/gateway/startup.h"

#define STARTUP_CANCEL_CODE 80877102
#define STARTUP_GSS_CODE 80877104

/* The server's own limit. */
#define STARTUP_MAX_BYTES 10004

/*
 * Tell which kind of packet is at the start of "in", without consuming it.
 * *length is set to the packet's length once its header has arrived.
 */
StartupKind
startup_classify(struct evbuffer *in, size_t *length)
{
	char header[2 * sizeof(uint32_t)];
	uint32_t code;

	if (evbuffer_copyout(in, header, sizeof(header)) < (ev_ssize_t) sizeof(header))
		return STARTUP_INCOMPLETE;
	*length = message_get_uint32(header);
	code = message_get_uint32(header + sizeof(uint32_t));
	if (*length < sizeof(header) || *length > STARTUP_MAX_BYTES)
		return STARTUP_INVALID;

	/*
	 * Nothing may follow a request for encryption.  It would be taken to have
	 * come through the encrypted channel.
	 */
	if (code == STARTUP_TLS_CODE || code == STARTUP_GSS_CODE)
	{
		if (*length != sizeof(header) || evbuffer_get_length(in) != sizeof(header))
			return STARTUP_INVALID;
		return code == STARTUP_TLS_CODE ? STARTUP_TLS : STARTUP_GSS;
	}

	/* The server negotiates the minor version. */
	if (code != STARTUP_CANCEL_CODE && code >> 16 != 3)
		return STARTUP_INVALID;
	if (evbuffer_get_length(in) < *length)
		return STARTUP_INCOMPLETE;
	return code == STARTUP_CANCEL_CODE ? STARTUP_CANCEL : STARTUP_LOGIN;
}
