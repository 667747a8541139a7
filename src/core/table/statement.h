/*-------------------------------------------------------------------------
 * statement.h
 *		What the start and the end of a statement mean for the journal.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_STATEMENT_H
#define RELATA_TABLE_STATEMENT_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "hooks.h"

/* How many of the running statements, COPY included, write to a relata table. */
extern int relata_statements_writing;

extern void relata_statement_start(RelataExecution *execution);
extern void relata_statement_run(RelataExecution *execution);
extern void relata_statement_utility(RelataUtility *utility);
extern void relata_statement_end(RelataExecution *execution);
extern void relata_statement_check_policies(Relation rel, TupleTableSlot *slot);
extern bool relata_statement_sets_only(Relation rel, const Bitmapset *attnums);
extern void relata_statement_finish(uint64 since);

#endif
