/*-------------------------------------------------------------------------
 * upcalls.h
 *		The calls that a folder makes to a later one, whose headers it may not include.
 *
 * relata.c fills the table as it is compiled, so no entry is ever missing.  Before adding one,
 * see whether the work can be a stage in hooks.c, or move down.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_UPCALLS_H
#define RELATA_UPCALLS_H

#include "datatype/timestamp.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"

struct PlannerInfo;
struct Query;
struct RelataFaults;
struct RelataKey;
struct Tuplestorestate;
struct TupleTableSlot;

typedef struct RelataUpcalls
{
	/* clock: a time that was once stable, and is stored.  It stands in for what a restart lost. */
	TimestampTz (*stored_stable_time)(void);

	/* clock: an event is being queued, so the commit must say for whom. */
	void (*record_actor)(void);

	/* table: is this deletion that of a portion, which leaves no successor? */
	bool (*deletes_portion)(Relation rel, ItemPointer tid, CommandId command);

	/* table: take from deleted rows the time that these new rows of their key claim. */
	void (*supersede)(Relation rel, const struct RelataKey *key, struct Tuplestorestate *rows);

	/* table: close the rows of a table that a subscription is about to truncate. */
	void (*close_rows)(Oid relid, bool as_deleted);

	/* table: replace the indexes of a table's history that are too short for its versions. */
	bool (*refit_indexes)(Oid relid);

	/* table: refuse a row of segments from a role that is not trusted, if it is ill formed. */
	void (*check_segment)(Relation segments, struct TupleTableSlot *row);

	/* table: the name of a temporal foreign key that refers from this column, or NULL. */
	const char *(*foreign_key_using)(Oid relid, const char *column);

	/* query: rewrite a statement that involves relata, before any table is given its meaning. */
	void (*before_reading)(struct Query *query, struct PlannerInfo *root);

	/* ddl: may refuse relata.release(). */
	void (*before_release)(Oid relid);

	/* ddl: a DROP is about to take a retired history.  This refuses if it is under legal hold. */
	void (*before_loss)(Oid relid);

	/* ledger: check the tables of later folders against their events, in a fresh snapshot. */
	void (*verify_more)(struct RelataFaults *faults);
} RelataUpcalls;

extern const RelataUpcalls relata_upcalls;

#endif
