/*-------------------------------------------------------------------------
 * address.c
 *		HOST:PORT arguments and socket addresses.
 *-------------------------------------------------------------------------
 */
#include "cli/gateway/address.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

/*
 * Parse and resolve the HOST:PORT value of an option, or exit with an error.
 * With no host it is the loopback address, never every address.
 */
Endpoint
endpoint_resolve(const char *option, const char *value)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	const char *colon = strrchr(value, ':');
	const char *port = colon != NULL ? colon + 1 : value;
	size_t length = colon != NULL ? (size_t) (colon - value) : 0;
	Endpoint endpoint = {0};
	int error;

	/* The server would take every client for the user who runs the gateway. */
	if (value[0] == '/' || value[0] == '@')
		cli_usage_error("%s cannot be a Unix socket, where peer authentication would see the "
						"gateway's user; give HOST:PORT",
						option);
	if (port[0] == '\0' || port[strspn(port, "0123456789")] != '\0' ||
		strtol(port, NULL, 10) > 65535)
		cli_usage_error("%s must be HOST:PORT with a port up to 65535, not \"%s\"", option, value);

	if (length >= 2 && value[0] == '[' && value[length - 1] == ']')
		endpoint.host = cli_allocated(strndup(value + 1, length - 2));
	else
		endpoint.host = cli_allocated(length > 0 ? strndup(value, length) : strdup("127.0.0.1"));

	error = getaddrinfo(endpoint.host, port, &hints, &endpoint.addresses);
	if (error != 0)
		cli_fail("could not resolve \"%s\": %s", endpoint.host, gai_strerror(error));
	return endpoint;
}

/* Is every address of the endpoint a loopback address? */
bool
endpoint_is_loopback(const Endpoint *endpoint)
{
	for (const struct addrinfo *address = endpoint->addresses; address != NULL;
		 address = address->ai_next)
	{
		if (!address_is_loopback(address->ai_addr))
			return false;
	}
	return true;
}

/* Do the two endpoints have an address and port in common? */
bool
endpoints_overlap(const Endpoint *a, const Endpoint *b)
{
	for (const struct addrinfo *x = a->addresses; x != NULL; x = x->ai_next)
	{
		for (const struct addrinfo *y = b->addresses; y != NULL; y = y->ai_next)
		{
			if (x->ai_addrlen == y->ai_addrlen &&
				memcmp(x->ai_addr, y->ai_addr, x->ai_addrlen) == 0)
				return true;
		}
	}
	return false;
}

/* Free what endpoint_resolve() allocated, but not the struct itself. */
void
endpoint_free(Endpoint *endpoint)
{
	freeaddrinfo(endpoint->addresses);
	free(endpoint->host);
}

/*
 * Is this a loopback address?  Listeners are IPv6-only, so no IPv4 address
 * comes mapped into IPv6.
 */
bool
address_is_loopback(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET)
		return ntohl(((const struct sockaddr_in *) address)->sin_addr.s_addr) >> 24 ==
			   IN_LOOPBACKNET;
	return address->sa_family == AF_INET6 &&
		   IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *) address)->sin6_addr);
}

/* Write a socket address as numeric HOST:PORT, for the log. */
void
address_format(const struct sockaddr *address, socklen_t length, char text[ADDRESS_TEXT_BYTES])
{
	char host[64] = "?";
	char port[8] = "?";

	(void) getnameinfo(address, length, host, sizeof(host), port, sizeof(port),
					   NI_NUMERICHOST | NI_NUMERICSERV);
	(void) snprintf(text, ADDRESS_TEXT_BYTES, address->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s",
					host, port);
}
