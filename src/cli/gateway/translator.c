/*-------------------------------------------------------------------------
 * translator.c
 *		Translate a long statement in a thread, while other sessions go on.
 *
 * Megabytes of SQL take a second, for which the event loop would serve no one.  A thread touches
 * only its own copy of the text and its result, and says that it has finished by closing a pipe.
 * All else is done in the event loop, so nothing here needs a lock.
 *-------------------------------------------------------------------------
 */
#include "cli/gateway/translator.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "cli/cli.h"

/* A translation can take 60 times its text in memory, so only one of these has a huge text. */
#define MAX_THREADS 4
#define HUGE_BYTES ((size_t) 1024 * 1024)

/* The parser recurses, and some C libraries give a thread little stack. */
#define STACK_BYTES ((size_t) 8 * 1024 * 1024)

struct TranslatorJob
{
	TAILQ_ENTRY(TranslatorJob)
	link;
	struct event_base *events;
	char *sql;
	DialectSettings settings;
	TranslatorDone done; /* NULL once it is abandoned */
	void *owner;
	bool is_huge;
	bool started;
	bool has_thread;
	pthread_t thread;
	int ends[2]; /* of the pipe */
	Translation *translation;
};

static TAILQ_HEAD(, TranslatorJob) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static int running = 0;
static int running_huge = 0;

static void start_waiting(void);

static void *
run_thread(void *argument)
{
	TranslatorJob *job = argument;

	job->translation = translation_make(job->sql, &job->settings);
	close(job->ends[1]);
	return NULL;
}

static void
on_finished(evutil_socket_t unused, short what, void *argument)
{
	TranslatorJob *job = argument;

	if (job->has_thread)
	{
		pthread_join(job->thread, NULL);
		close(job->ends[0]);
	}
	else
		job->translation = translation_make(job->sql, &job->settings);
	running--;
	running_huge -= job->is_huge;
	if (job->done != NULL)
		job->done(job->owner, job->translation);
	else
		translation_release(job->translation);
	free(job->sql);
	free(job);
	start_waiting();
}

static bool
start_thread(TranslatorJob *job)
{
	pthread_attr_t attributes;
	bool started;

	if (pipe(job->ends) != 0)
		return false;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	started = pthread_create(&job->thread, &attributes, run_thread, job) == 0;
	pthread_attr_destroy(&attributes);
	for (int end = 0; end < 2 && !started; end++)
		close(job->ends[end]);
	return started;
}

static TranslatorJob *
next_in_turn(void)
{
	TranslatorJob *job = TAILQ_FIRST(&waiting);

	while (job != NULL && job->is_huge && running_huge > 0)
		job = TAILQ_NEXT(job, link);
	return job;
}

/* If the system has no thread or descriptor to spare, the event loop does the work. */
static void
start_waiting(void)
{
	TranslatorJob *next;

	while (running < MAX_THREADS && (next = next_in_turn()) != NULL)
	{
		TAILQ_REMOVE(&waiting, next, link);
		running++;
		running_huge += next->is_huge;
		next->started = true;
		next->has_thread = start_thread(next);
		if (event_base_once(next->events, next->has_thread ? next->ends[0] : -1,
							next->has_thread ? EV_READ : EV_TIMEOUT, on_finished, next, NULL) != 0)
			cli_fail("could not wait for a translation");
	}
}

/* Translate a copy of the text, and call done(owner, ...) later, unless it is abandoned first. */
TranslatorJob *
translator_start(struct event_base *events, const char *sql, const DialectSettings *settings,
				 TranslatorDone done, void *owner)
{
	TranslatorJob *job = cli_allocated(malloc(sizeof(TranslatorJob)));

	*job = (TranslatorJob){.events = events,
						   .sql = cli_allocated(strdup(sql)),
						   .settings = *settings,
						   .is_huge = strlen(sql) > HUGE_BYTES,
						   .done = done,
						   .owner = owner};
	TAILQ_INSERT_TAIL(&waiting, job, link);
	start_waiting();
	return job;
}

/* Give up a translation that is not done yet.  A thread that has begun runs to its end. */
void
translator_abandon(TranslatorJob *job)
{
	job->done = NULL;
	if (job->started)
		return;
	TAILQ_REMOVE(&waiting, job, link);
	free(job->sql);
	free(job);
}
