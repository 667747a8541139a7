/*-------------------------------------------------------------------------
 * address.h
 *		HOST:PORT arguments and socket addresses.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GATEWAY_ADDRESS_H
#define RELATA_GATEWAY_ADDRESS_H

#include <netdb.h>
#include <stdbool.h>

/* Holds "[address%zone]:port". */
#define ADDRESS_TEXT_BYTES 80

typedef struct Endpoint
{
	char *host;
	struct addrinfo *addresses;
} Endpoint;

/* Exits if the value of the option cannot be resolved. */
extern Endpoint endpoint_resolve(const char *option, const char *value);
extern bool endpoint_is_loopback(const Endpoint *endpoint);
extern bool endpoints_overlap(const Endpoint *a, const Endpoint *b);
extern void endpoint_free(Endpoint *endpoint);

extern bool address_is_loopback(const struct sockaddr *address);
extern void address_format(const struct sockaddr *address, socklen_t length,
						   char text[ADDRESS_TEXT_BYTES]);

#endif /* RELATA_GATEWAY_ADDRESS_H */
