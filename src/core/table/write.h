/*-------------------------------------------------------------------------
 * write.h
 *		What INSERT, UPDATE and DELETE mean for a version.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_WRITE_H
#define RELATA_TABLE_WRITE_H

#include "core/table/journal.h"
#include "core/table/version.h"

/* A write between its two halves: before the heap changes, and after. */
typedef struct RelataWrite
{
	Relation rel;
	RelataTable *table;
	uint8 old_flags; /* for the journal entry of the old tuple */
	uint8 new_flags; /* ... and of the new */
	RelataVersion old;
	ItemPointerData beside;	  /* its row in the companion, if the table has one */
	bool counts_as_unchanged; /* see RelataUnchanged */
	bool only_excluded;		  /* see excluded_write.c */
} RelataWrite;

/* A count of one command's updates that leave a row's stored bytes as they were. */
typedef struct RelataUnchanged
{
	uint64 table_id; /* 0 while nobody is counting */
	CommandId command;
	int64 count;
} RelataUnchanged;

extern RelataUnchanged relata_unchanged;

extern RelataTable *relata_write_target(Relation rel);
extern void relata_write_begin(RelataTable *table, Relation rel);
extern bool relata_write_is_own(TupleTableSlot *slot);
extern void relata_write_require_stamp(Relation rel, TupleTableSlot *slot,
									   const RelataVersion *version);
extern uint8 relata_write_before_insert(Relation rel, RelataTable *table, TupleTableSlot *slot);
extern void relata_write_before_update(RelataWrite *write, ItemPointer tid, TupleTableSlot *slot);
extern void relata_write_before_delete(RelataWrite *write, ItemPointer tid);
extern void relata_write_note_move(const RelataWrite *write, ItemPointer tid, CommandId command);
extern bool relata_write_take_move(uint64 table_id, CommandId command, RelataVersion *old);
extern void relata_write_skip_move(void);
extern void relata_write_finish_moves(uint64 since);
extern void relata_write_forget_moves(uint64 since);
extern void relata_write_apply_stated_origin(RelataVersion *version);
extern bool relata_write_column_equal(const TupleTableSlot *old, const TupleTableSlot *new, int i);
extern bool relata_write_values_equal(const RelataTable *table, TupleTableSlot *old,
									  TupleTableSlot *new);
extern uint8 relata_write_delete_flags(const RelataTable *table, const RelataVersion *version);
extern uint8 relata_write_key_flags(const RelataWrite *write, const RelataVersion *version,
									TupleTableSlot *old, TupleTableSlot *new);
extern void relata_write_check_period(const char *table_name, const RelataVersion *version);

#endif
