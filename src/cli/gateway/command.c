/*-------------------------------------------------------------------------
 * command.c
 *		"relata gateway": its options.
 *-------------------------------------------------------------------------
 */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "cli/cli.h"
#include "cli/gateway/gateway.h"
#include "cli/gateway/tls.h"

static const char help[] =
	"relata gateway lets any PostgreSQL client use the AS OF dialect.\n\n"
	"Usage:\n  relata gateway [OPTION]...\n\n"
	"Options:\n"
	"  --listen HOST:PORT      where clients connect (default 127.0.0.1:6543)\n"
	"  --upstream HOST:PORT    the PostgreSQL server (default 127.0.0.1:5432)\n"
	"  --tls-cert FILE         offer clients TLS, with this certificate chain\n"
	"  --tls-key FILE          its private key (default: in the same file)\n"
	"  --upstream-tls MODE     TLS to the server: match (when the client uses it;\n"
	"                          the default), always or never\n"
	"  --upstream-ca FILE      verify the server against these authorities (default:\n"
	"                          the system's, and no check for a server on loopback)\n"
	"  --allow-remote-trust    admit remote clients of whom the server asks no password\n"
	"  --max-connections N     refuse clients beyond this number (default 2000)\n"
	"  --login-timeout SECS    time allowed for logging in (default 60)\n"
	"  --idle-timeout SECS     end sessions idle outside a transaction (default 0, never)\n"
	"  --stop-timeout SECS     time that transactions get to finish after SIGTERM or\n"
	"                          SIGINT (default 10); a second signal ends them at once\n"
	"  --supervised            stop at once when standard input, a pipe, is closed\n"
	"  -h, --help              show this help\n\n"
	"The server authenticates every client, and sees the gateway's address.";

typedef enum Option
{
	OPTION_LISTEN = 256,
	OPTION_UPSTREAM,
	OPTION_TLS_CERT,
	OPTION_TLS_KEY,
	OPTION_UPSTREAM_TLS,
	OPTION_UPSTREAM_CA,
	OPTION_ALLOW_REMOTE_TRUST,
	OPTION_MAX_CONNECTIONS,
	OPTION_LOGIN_TIMEOUT,
	OPTION_IDLE_TIMEOUT,
	OPTION_STOP_TIMEOUT,
	OPTION_SUPERVISED
} Option;

static const struct option options[] =
	{{"listen", required_argument, NULL, OPTION_LISTEN},
	 {"upstream", required_argument, NULL, OPTION_UPSTREAM},
	 {"tls-cert", required_argument, NULL, OPTION_TLS_CERT},
	 {"tls-key", required_argument, NULL, OPTION_TLS_KEY},
	 {"upstream-tls", required_argument, NULL, OPTION_UPSTREAM_TLS},
	 {"upstream-ca", required_argument, NULL, OPTION_UPSTREAM_CA},
	 {"allow-remote-trust", no_argument, NULL, OPTION_ALLOW_REMOTE_TRUST},
	 {"max-connections", required_argument, NULL, OPTION_MAX_CONNECTIONS},
	 {"login-timeout", required_argument, NULL, OPTION_LOGIN_TIMEOUT},
	 {"idle-timeout", required_argument, NULL, OPTION_IDLE_TIMEOUT},
	 {"stop-timeout", required_argument, NULL, OPTION_STOP_TIMEOUT},
	 {"supervised", no_argument, NULL, OPTION_SUPERVISED},
	 {"help", no_argument, NULL, 'h'},
	 {NULL, 0, NULL, 0}};

/* The options that need work before the gateway can use them. */
typedef struct Arguments
{
	const char *listen;
	const char *upstream;
	const char *certificate;
	const char *key;
	const char *authorities;
} Arguments;

static int
parse_number(const char *option, long minimum)
{
	const long maximum = 1000000;
	char *end;
	long number = strtol(optarg, &end, 10);

	if (end == optarg || *end != '\0' || number < minimum || number > maximum)
		cli_usage_error("--%s must be a whole number from %ld to %ld, not \"%s\"", option, minimum,
						maximum, optarg);
	return (int) number;
}

static UpstreamTls
parse_upstream_tls(void)
{
	if (strcmp(optarg, "match") == 0)
		return UPSTREAM_TLS_MATCH;
	if (strcmp(optarg, "always") == 0)
		return UPSTREAM_TLS_ALWAYS;
	if (strcmp(optarg, "never") != 0)
		cli_usage_error("--upstream-tls must be match, always or never, not \"%s\"", optarg);
	return UPSTREAM_TLS_NEVER;
}

static void
parse_options(int argc, char **argv, Gateway *gateway, Arguments *arguments)
{
	int option;
	int which = 0;

	while ((option = getopt_long(argc, argv, ":h", options, &which)) != -1)
	{
		switch (option)
		{
			case OPTION_LISTEN:
				arguments->listen = optarg;
				break;
			case OPTION_UPSTREAM:
				arguments->upstream = optarg;
				break;
			case OPTION_TLS_CERT:
				arguments->certificate = optarg;
				break;
			case OPTION_TLS_KEY:
				arguments->key = optarg;
				break;
			case OPTION_UPSTREAM_TLS:
				gateway->upstream_tls = parse_upstream_tls();
				break;
			case OPTION_UPSTREAM_CA:
				arguments->authorities = optarg;
				break;
			case OPTION_ALLOW_REMOTE_TRUST:
				gateway->allow_remote_trust = true;
				break;
			case OPTION_MAX_CONNECTIONS:
				gateway->max_connections = parse_number(options[which].name, 1);
				break;
			case OPTION_LOGIN_TIMEOUT:
				gateway->login_timeout = parse_number(options[which].name, 1);
				break;
			case OPTION_IDLE_TIMEOUT:
				gateway->idle_timeout = parse_number(options[which].name, 0);
				break;
			case OPTION_STOP_TIMEOUT:
				gateway->stop_timeout = parse_number(options[which].name, 0);
				break;
			case OPTION_SUPERVISED:
				gateway->supervised = true;
				break;
			case 'h':
				puts(help);
				exit(EXIT_SUCCESS);
			default:
				cli_option_error(option, argv);
		}
	}

	if (optind < argc)
		cli_usage_error("unexpected argument \"%s\"", argv[optind]);
	if (arguments->key != NULL && arguments->certificate == NULL)
		cli_usage_error("--tls-key needs --tls-cert");
	if (arguments->authorities != NULL &&
		(gateway->upstream_tls == UPSTREAM_TLS_NEVER ||
		 (gateway->upstream_tls == UPSTREAM_TLS_MATCH && arguments->certificate == NULL)))
		cli_usage_error(
			"--upstream-ca has no effect without TLS to the server; add --upstream-tls always");
}

/* A session takes two descriptors, and the usual soft limit is 1024. */
static void
raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
		cli_log("could not raise the limit on open files: %s", strerror(errno));
}

/* Run "relata gateway" until it is told to stop.  Returns the exit status. */
int
gateway_main(int argc, char **argv)
{
	Gateway gateway = {.max_connections = 2000, .login_timeout = 60, .stop_timeout = 10};
	Arguments arguments = {.listen = "127.0.0.1:6543", .upstream = "127.0.0.1:5432"};

	parse_options(argc, argv, &gateway, &arguments);
	gateway.listen = endpoint_resolve("--listen", arguments.listen);
	gateway.upstream = endpoint_resolve("--upstream", arguments.upstream);
	if (endpoints_overlap(&gateway.listen, &gateway.upstream))
		cli_usage_error("--listen and --upstream are the same address");

	if (arguments.certificate != NULL)
		gateway.listening_context =
			tls_listening_context(arguments.certificate,
								  arguments.key != NULL ? arguments.key : arguments.certificate);
	gateway.upstream_context = tls_upstream_context(gateway.upstream.host,
													arguments.authorities != NULL ||
														!endpoint_is_loopback(&gateway.upstream),
													arguments.authorities);

	raise_file_limit();
	gateway_run(&gateway);

	SSL_CTX_free(gateway.listening_context);
	SSL_CTX_free(gateway.upstream_context);
	endpoint_free(&gateway.listen);
	endpoint_free(&gateway.upstream);
	return EXIT_SUCCESS;
}
