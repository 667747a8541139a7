/*-------------------------------------------------------------------------
 * actor.h
 *		The application's user and request, for which the session now works.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PROVENANCE_ACTOR_H
#define RELATA_PROVENANCE_ACTOR_H

#include "nodes/plannodes.h"

/* A text that is not given is empty. */
typedef struct RelataActor
{
	const char *name;
	const char *context; /* the text of a JSON object that jsonb accepts */
} RelataActor;

extern void relata_actor_init(void);
extern void relata_actor_note_statement(const char *text, const PlannedStmt *plan);
extern RelataActor relata_actor(void);
extern Datum relata_context_jsonb(const char *context);
extern char *relata_context_words(const char *context);

#endif
