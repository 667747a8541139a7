/*-------------------------------------------------------------------------
 * journal.h
 *		What the current transaction has written to relata tables.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_JOURNAL_H
#define RELATA_TABLE_JOURNAL_H

#include "core/catalog/tables.h"
#include "datatype/timestamp.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"

/* An entry may carry several of these, or none. */
#define JOURNAL_OPEN 0x01	  /* the tuple has a provisional time */
#define JOURNAL_FROM_NOW 0x02 /* ... and is a new row, valid from "now" */
#define JOURNAL_CLOSE 0x04	  /* the dead tuple goes to history */
#define JOURNAL_END 0x08	  /* ... and a successor that ends at "now" */
#define JOURNAL_NEW_KEY 0x40  /* an open tuple whose key or period may be new */
#define JOURNAL_STATED 0x80	  /* ... and claims time that deleted rows must give up */
#define JOURNAL_SWEEP 0x10	  /* any tuple may have a provisional time */
#define JOURNAL_LOADED 0x20	  /* rows came with stamps of their own */

typedef struct JournalRelation
{
	Oid relid;
	Oid root;	  /* of its table, if it is a partition or a companion */
	Oid filenode; /* TIDs are stale once this changes */
	int number;	  /* counts from 0 */
	uint64 table_id;
	bool has_timeline_key;
	bool has_deferred_key;
	bool has_stated;			   /* has it had a JOURNAL_STATED entry? */
	TimestampTz earliest_from_now; /* of its JOURNAL_FROM_NOW entries */
} JournalRelation;

typedef struct JournalEntry
{
	JournalRelation *relation;
	union
	{
		TimestampTz now;
		int64 deleted_row; /* with a record and no flags: see deleters.c */
	};
	CommandId command;
	uint32 record; /* the provenance of a JOURNAL_CLOSE or JOURNAL_END */
	ItemPointerData tid;
	ItemPointerData beside; /* for the same two: the row that the companion had, if any */
	uint8 flags;
} JournalEntry;

typedef struct JournalReader
{
	uint64 next;
	uint64 end;
	int nread;
	int used;
	JournalEntry read[128];
} JournalReader;

/* Positions in the journal; a rollback moves them back. */
typedef enum JournalMark
{
	JOURNAL_MARK_FLUSHED,	   /* history is written up to here */
	JOURNAL_MARK_CHECKED,	   /* keys are checked up to here */
	JOURNAL_MARK_DEFERRED,	   /* ... and deferred keys up to here */
	JOURNAL_MARK_LAST_OWED,	   /* past the last entry that history is owed */
	JOURNAL_MARK_LAST_END,	   /* past the last that is owed a successor */
	JOURNAL_MARK_LAST_KEY,	   /* past the last with JOURNAL_NEW_KEY */
	JOURNAL_MARK_LAST_STATED,  /* likewise with JOURNAL_STATED */
	JOURNAL_MARK_LAST_DELETER, /* likewise with a deleted_row */
	JOURNAL_MARK_COUNT
} JournalMark;

/* A mode: these two commands only cut rows into pieces, whose keys need no check. */
typedef struct RelataCutting
{
	uint64 table_id; /* 0 if there are none */
	CommandId commands[2];
} RelataCutting;

extern uint64 relata_journal_marks[JOURNAL_MARK_COUNT];
extern RelataCutting relata_cutting;

/* The nesting level whose rollback has discarded the history of writes outside it, or 0. */
extern int relata_journal_lost_at;

/* A mode: the id of a table that is being given the periods of another's rows, or 0. */
extern uint64 relata_copying_periods;

extern void relata_journal_add(Relation rel, const RelataTable *table, uint8 flags, ItemPointer tid,
							   CommandId command);
extern void relata_journal_add_pair(Relation rel, const RelataTable *table, uint8 flags,
									ItemPointer tid, ItemPointer beside, CommandId command);
extern void relata_journal_add_deleter(Relation rel, const RelataTable *table, int64 row_id,
									   CommandId command);
extern uint64 relata_journal_length(void);
extern bool relata_journal_owes(JournalMark what);
extern List *relata_journal_relations(void);
extern void relata_journal_read(JournalReader *reader, uint64 from);
extern const JournalEntry *relata_journal_next(JournalReader *reader);
extern void relata_journal_stamp_after(TimestampTz time);
extern TimestampTz relata_journal_seal(void);
extern void relata_journal_begin_subtransaction(void);
extern void relata_journal_end_subtransaction(SubTransactionId subtransaction, bool committed);
extern void relata_journal_close_file(void);
extern void relata_journal_reset(void);

#endif
