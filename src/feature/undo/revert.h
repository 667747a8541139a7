/*-------------------------------------------------------------------------
 * revert.h
 *		The steps of relata.revert(), in their order.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_UNDO_REVERT_H
#define RELATA_UNDO_REVERT_H

#include "feature/undo/changes.h"

/* What the writes of an attempt have set off. */
typedef struct UndoEffects
{
	Undo *undo;
	bool names_conflicts; /* or does it only find out whether there are any? */
	bool failed;
	uint64 checked; /* a position in the journal */
	Oid cascaded;	/* a table in which a foreign key has acted as it must not */
} UndoEffects;

/* A mode: the attempt that is running. */
extern UndoEffects *relata_undo_effects;

/* commit_tables.c */
extern void relata_undo_open_tables(Undo *undo);
extern bool relata_undo_cut_rows(const UndoTable *table, TimestampTz stamp);

/* read_rows.c */
extern void relata_undo_read_rows(Undo *undo, int place);

/* write_times.c */
extern bool relata_undo_is_write_time(const UndoTable *table, int place, Oid leaf,
									  ItemPointerData tid);
extern bool relata_undo_is_present(const UndoColumn *column, NullableDatum datum);
extern bool relata_undo_may_set(const UndoTable *table, AttrNumber attnum);

/* attempt.c */
extern bool relata_undo_attempt(Undo *undo, bool names_all);

/* statements.c */
extern bool relata_undo_write(Undo *undo, const UndoChange *change, bool fires_triggers);

/* effects.c */
extern void relata_undo_fail(UndoEffects *effects, int64 number, const char *text);
extern void relata_undo_check_others(UndoEffects *effects, int64 number);
extern void relata_undo_run_deferred(void *unused);
extern void relata_undo_check_outcome(void *argument);

/* parents.c */
extern void relata_undo_check_parents(UndoEffects *effects, const UndoTable *table, int64 first,
									  int count);

#endif
