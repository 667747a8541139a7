/*-------------------------------------------------------------------------
 * translator.h
 *		Translate a long statement in a thread, while other sessions go on.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GATEWAY_TRANSLATOR_H
#define RELATA_GATEWAY_TRANSLATOR_H

#include <event2/event.h>

#include "cli/gateway/requests.h"

typedef struct TranslatorJob TranslatorJob;

/* Called from the event loop.  It takes over the translation, and the job is then gone. */
typedef void (*TranslatorDone)(void *owner, Translation *translation);

extern TranslatorJob *translator_start(struct event_base *events, const char *sql,
									   const DialectSettings *settings, TranslatorDone done,
									   void *owner);
extern void translator_abandon(TranslatorJob *job);

#endif /* RELATA_GATEWAY_TRANSLATOR_H */
