/*-------------------------------------------------------------------------
 * try.h
 *		Do some work that may fail, and go on.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_BASE_TRY_H
#define RELATA_BASE_TRY_H

/* What becomes of work that succeeds. */
typedef enum RelataTryKind
{
	RELATA_TRY_AND_KEEP,
	RELATA_TRY_AND_UNDO, /* its writes, settings and locks go; it ran in the caller's memory */
	RELATA_TRY_AND_FREE	 /* the same, but it ran in memory that goes too */
} RelataTryKind;

/* The lock_timeout of work that gives way.  It outlasts a lock that is taken for a moment. */
#define RELATA_BRIEF_WAIT "100ms"

typedef void (*RelataWork)(void *argument);

extern ErrorData *relata_try(RelataTryKind kind, RelataWork work, void *argument);
extern bool relata_try_unless_locked(RelataTryKind kind, RelataWork work, void *argument);
extern bool relata_try_expression(RelataWork work, void *argument);
extern ErrorData *relata_take_error(MemoryContext context);
extern bool relata_error_is_transient(int sqlstate);

#endif
