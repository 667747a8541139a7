/*-------------------------------------------------------------------------
 * listener.c
 *		The event loop: accept clients, and stop when told to.
 *-------------------------------------------------------------------------
 */
#include <errno.h>
#include <event2/listener.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gateway/session.h"

#define MAX_LISTENERS 8

typedef struct Service
{
	Gateway *gateway;
	struct evconnlistener *listeners[MAX_LISTENERS];
	int nlisteners;
	struct event *resume;
} Service;

static void
on_accept(struct evconnlistener *listener, evutil_socket_t socket, struct sockaddr *address,
		  int length, void *argument)
{
	session_start(((Service *) argument)->gateway, socket, address, (socklen_t) length);
}

/* With no descriptor to spare, trying again at once would spin. */
static void
on_accept_error(struct evconnlistener *listener, void *argument)
{
	cli_log("could not accept a connection: %s", strerror(errno));
	evconnlistener_disable(listener);
	evtimer_add(((Service *) argument)->resume, (&(struct timeval){.tv_sec = 1}));
}

static void
on_resume(evutil_socket_t unused, short what, void *argument)
{
	Service *service = argument;

	for (int i = 0; i < service->nlisteners; i++)
		evconnlistener_enable(service->listeners[i]);
}

/* A name may have an address that this host lacks, as localhost has ::1. */
static void
listen_on(Service *service, const struct addrinfo *address)
{
	unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_REUSEABLE |
					 (address->ai_family == AF_INET6 ? LEV_OPT_BIND_IPV6ONLY : 0);
	struct evconnlistener *listener;
	struct sockaddr_storage bound;
	socklen_t length = sizeof(bound);
	char text[ADDRESS_TEXT_BYTES];

	address_format(address->ai_addr, address->ai_addrlen, text);
	listener = evconnlistener_new_bind(service->gateway->events, on_accept, service, flags,
									   SOMAXCONN, address->ai_addr, (int) address->ai_addrlen);
	if (listener == NULL)
	{
		cli_log("could not listen on %s: %s", text, strerror(errno));
		return;
	}
	evconnlistener_set_error_cb(listener, on_accept_error);
	service->listeners[service->nlisteners++] = listener;

	/* The system chooses the port if it was given as zero. */
	if (getsockname(evconnlistener_get_fd(listener), (struct sockaddr *) &bound, &length) == 0)
		address_format((struct sockaddr *) &bound, length, text);
	cli_log("listening on %s", text);
}

static void
on_signal(evutil_socket_t signal_number, short what, void *argument)
{
	Service *service = argument;
	Gateway *gateway = service->gateway;
	struct timeval grace = {.tv_sec = gateway->stopping ? 0 : gateway->stop_timeout};

	cli_log("stopping, with %d open connections", gateway->nsessions);
	gateway->stopping = true;
	while (service->nlisteners > 0)
		evconnlistener_free(service->listeners[--service->nlisteners]);
	event_base_loopexit(gateway->events, gateway->nsessions > 0 ? &grace : NULL);
	sessions_stop_idle(gateway);
}

static struct event *
watch_signal(Service *service, int signal_number)
{
	struct event *event =
		cli_allocated(evsignal_new(service->gateway->events, signal_number, on_signal, service));

	evsignal_add(event, NULL);
	return event;
}

static void
on_input(evutil_socket_t input, short what, void *argument)
{
	char ignored[256];

	if (read(input, ignored, sizeof(ignored)) != 0)
		return;
	cli_log("stopping, as its supervisor has ended");
	event_base_loopbreak(((Gateway *) argument)->events);
}

/* Listen on the gateway's addresses, and serve clients until a signal or a supervisor stops it. */
void
gateway_run(Gateway *gateway)
{
	Service service = {.gateway = gateway};
	struct event *terminate;
	struct event *interrupt;
	struct event *input;

	(void) signal(SIGPIPE, SIG_IGN);
	gateway->events = cli_allocated(event_base_new());
	service.resume = cli_allocated(evtimer_new(gateway->events, on_resume, &service));
	terminate = watch_signal(&service, SIGTERM);
	interrupt = watch_signal(&service, SIGINT);
	input = cli_allocated(
		event_new(gateway->events, STDIN_FILENO, EV_READ | EV_PERSIST, on_input, gateway));
	if (gateway->supervised && event_add(input, NULL) != 0)
		cli_usage_error("--supervised needs a pipe as standard input");

	for (const struct addrinfo *address = gateway->listen.addresses;
		 address != NULL && service.nlisteners < MAX_LISTENERS; address = address->ai_next)
		listen_on(&service, address);
	if (service.nlisteners == 0)
		cli_fail("no address to listen on");

	if (event_base_dispatch(gateway->events) < 0)
		cli_fail("the event loop failed: %s", strerror(errno));

	sessions_stop_all(gateway);
	event_free(terminate);
	event_free(interrupt);
	event_free(input);
	event_free(service.resume);
	event_base_free(gateway->events);
}
