/*-------------------------------------------------------------------------
 * gateway_supervisor.c
 *		Run "relata gateway" for as long as the server runs, if relata.gateway_listen is set.
 *
 * The gateway is a program of its own, so nothing that a client sends it can reach shared memory,
 * and its crash is not the server's.  A background worker starts it and ends when it does, and
 * the postmaster then starts another.  The gateway's standard input is a pipe from that worker,
 * by which it learns of the worker's end, however that comes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "postmaster/postmaster.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/varlena.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "core/worker/gateway_supervisor.h"

#define RESTART_SECONDS 2

/* The tool's status for a mistake in its options, which a restart would not mend. */
#define EXIT_USAGE 2

PGDLLEXPORT void relata_gateway_supervisor_main(Datum argument);

static char *gateway_listen = NULL;
static char *gateway_options = NULL;

/* Define the settings, and register the worker if they ask for it.  Called at library load. */
void
relata_gateway_supervisor_init(void)
{
	BackgroundWorker worker = {
		.bgw_name = "relata gateway supervisor",
		.bgw_type = "relata gateway supervisor",
		.bgw_flags = BGWORKER_SHMEM_ACCESS,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = RESTART_SECONDS,
		.bgw_library_name = "relata",
		.bgw_function_name = "relata_gateway_supervisor_main",
	};

	DefineCustomStringVariable("relata.gateway_listen",
							   "Sets the HOST:PORT on which the server runs the gateway.",
							   "If empty, it runs none.", &gateway_listen, "", PGC_POSTMASTER, 0,
							   NULL, NULL, NULL);
	DefineCustomStringVariable("relata.gateway_options",
							   "Sets further options of the gateway that the server runs.",
							   "They are separated by spaces.", &gateway_options, "",
							   PGC_POSTMASTER, GUC_SUPERUSER_ONLY, NULL, NULL, NULL);
	if (gateway_listen[0] != '\0')
		RegisterBackgroundWorker(&worker);
}

/* An address on which the server listens, loopback if there is one.  NULL if there is none. */
static const char *
server_host(void)
{
	List *hosts;

	if (!SplitGUCList(pstrdup(ListenAddresses), ',', &hosts) || hosts == NIL)
		return NULL;
	foreach_ptr(char, host, hosts)
	{
		if (strcmp(host, "*") == 0 || strcmp(host, "0.0.0.0") == 0)
			return "127.0.0.1";
		if (strcmp(host, "::") == 0 || strcmp(host, "::1") == 0)
			return "::1";
		if (strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0)
			return host;
	}
	return linitial(hosts);
}

static List *
add_option(List *words, const char *name, const char *value)
{
	return lappend(words, psprintf("--%s=%s", name, value));
}

/* The command, as execv() takes it.  The user's options come last, and so override ours. */
static char **
gateway_command(const char *host)
{
	char *directory = pstrdup(my_exec_path);
	char *rest = NULL;
	List *words;
	char **command;
	int count = 0;

	get_parent_directory(directory);
	words = list_make3(psprintf("%s/relata", directory), "gateway", "--supervised");
	words = add_option(words, "listen", gateway_listen);
	words = add_option(words, "upstream", psprintf("[%s]:%d", host, PostPortNumber));

	/* With the server's own certificate, channel binding works through the gateway. */
	if (strcmp(GetConfigOption("ssl", false, false), "on") == 0)
	{
		words = add_option(words, "tls-cert", GetConfigOption("ssl_cert_file", false, false));
		words = add_option(words, "tls-key", GetConfigOption("ssl_key_file", false, false));
	}
	for (char *word = strtok_r(pstrdup(gateway_options), " \t", &rest); word != NULL;
		 word = strtok_r(NULL, " \t", &rest))
		words = lappend(words, word);

	command = palloc0_array(char *, list_length(words) + 1);
	foreach_ptr(char, word, words)
		command[count++] = word;
	return command;
}

/* Start the gateway.  Our end of its standard input stays open until this process ends. */
static pid_t
start_gateway(char **command)
{
	int lifeline[2];
	pid_t child = -1;
	sigset_t none;

	/* Without O_NONBLOCK, a key with a passphrase would have it wait there for ever. */
	if (access(command[0], X_OK) != 0 || pipe(lifeline) != 0 ||
		fcntl(lifeline[0], F_SETFL, O_NONBLOCK) != 0 || (child = fork()) < 0)
		ereport(ERROR,
				(errcode_for_file_access(), errmsg("could not run \"%s\": %m", command[0])));
	if (child > 0)
	{
		close(lifeline[0]);
		return child;
	}

	/* The postmaster signals our whole group, and a second SIGTERM would cut clients off. */
	(void) setsid();
	(void) signal(SIGTERM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	close(lifeline[1]);
	if (dup2(lifeline[0], STDIN_FILENO) >= 0)
		execv(command[0], command);
	_exit(127);
}

static void
on_child_exit(SIGNAL_ARGS)
{
	int saved_errno = errno;

	SetLatch(MyLatch);
	errno = saved_errno;
}

/* Wait until the gateway has ended, and return its status.  Passes on a request to stop. */
static int
await_gateway(pid_t gateway)
{
	bool told = false;
	int status = 0;

	while (waitpid(gateway, &status, WNOHANG) == 0)
	{
		if (ShutdownRequestPending && !told)
			told = kill(gateway, SIGTERM) == 0;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
	return status;
}

/* Main function of the worker.  The postmaster starts another unless it exits with 0. */
void
relata_gateway_supervisor_main(Datum argument)
{
	const char *host = server_host();
	pid_t gateway;
	int status;

	if (host == NULL)
	{
		ereport(WARNING,
				(errcode(ERRCODE_CONFIG_FILE_ERROR),
				 errmsg("cannot run the relata gateway while listen_addresses is empty"),
				 errdetail("On a Unix socket, peer authentication would see the gateway's user."),
				 errhint("Set listen_addresses to \"localhost\".")));
		proc_exit(0);
	}
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGCHLD, on_child_exit);
	gateway = start_gateway(gateway_command(host));
	BackgroundWorkerUnblockSignals();
	ereport(LOG, (errmsg("started the relata gateway (PID %d)", (int) gateway)));

	status = await_gateway(gateway);
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_USAGE)
	{
		ereport(WARNING,
				(errcode(ERRCODE_CONFIG_FILE_ERROR),
				 errmsg("the relata gateway refused its options, and will not be started again"),
				 errhint("Correct relata.gateway_listen or relata.gateway_options, and restart the "
						 "server.")));
		proc_exit(0);
	}
	if (!ShutdownRequestPending)
		ereport(LOG,
				(errmsg("the relata gateway has ended, and will be started again"),
				 errdetail_internal("%s", wait_result_to_str(status))));
	proc_exit(1);
}
