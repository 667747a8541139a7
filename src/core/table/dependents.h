/*-------------------------------------------------------------------------
 * dependents.h
 *		The parts of a table's definition that depend on relata's columns.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_DEPENDENTS_H
#define RELATA_TABLE_DEPENDENTS_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/* What a generated column, a constraint or a partition's bound reads. */
#define RELATA_ON_PERIOD 0x01 /* valid_from or valid_to, if only through a generated column */
#define RELATA_ON_SYSTEM 0x02 /* a system column */
#define RELATA_ON_OTHERS 0x04 /* neither */

/* With RELATA_ON_PERIOD: a generated column gives the period to code that is not the server's. */
#define RELATA_ON_PERIOD_BY_USER_CODE 0x08

typedef struct RelataDependents RelataDependents;

extern int relata_dependents_of(Relation rel);
extern int relata_dependence(Relation rel, const Bitmapset *columns);

extern RelataDependents *relata_dependents_begin(Relation rel, int on);
extern List *relata_dependents_generated(const RelataDependents *dependents);
extern void relata_dependents_generate(RelataDependents *dependents, TupleTableSlot *slot);
extern void relata_dependents_generate_ended(RelataDependents *dependents, TupleTableSlot *slot);
extern const char *relata_dependents_broken(RelataDependents *dependents, TupleTableSlot *slot,
											bool validated_only);
extern bool relata_dependents_in_partition(RelataDependents *dependents, TupleTableSlot *slot);
extern void relata_dependents_require(RelataDependents *dependents, TupleTableSlot *slot);
extern void relata_dependents_end(RelataDependents *dependents);

#endif
