/*-------------------------------------------------------------------------
 * pieces.h
 *		Store the pieces into which a portion write cuts a row.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PORTION_PIECES_H
#define RELATA_PORTION_PIECES_H

#include "commands/trigger.h"
#include "nodes/execnodes.h"

#include "core/table/history.h"

typedef struct RelataPieces
{
	ModifyTableState *modify; /* the statement */
	RelataTable table;		  /* the one that it names */
	CommandId command;
	bool hides_rows; /* from errors: see relata_pieces_hide_row() */

	/* The row being cut, in the shape of that table. */
	TupleTableSlot *whole;
	RelataVersion version;

	/* An INSERT into that table, set up for the first piece. */
	ModifyTableState *insert;
	TupleTableSlot *piece;
	bool inserted;
	RelataHistoryWriter *history;

	/* See serial_keys.c. */
	Bitmapset *leaves_seen;
	List *serial_columns;
	List *serial_values; /* of ExprState */
	bool keeps_serial;	 /* one is unique by itself, but also in a timeline key */
	bool keys_are_free;	 /* the row was deleted, and no piece has taken its serial keys yet */
} RelataPieces;

/* A mode: the id of a table whose pieces are stored as deleted rows, or 0.  They must be past. */
extern uint64 relata_pieces_end_in;

extern RelataPieces *relata_pieces_begin(ModifyTableState *modify, CommandId command);
extern void relata_pieces_cut(RelataPieces *pieces, ResultRelInfo *leaf, TupleTableSlot *row,
							  const RelataVersion *version);
extern TupleTableSlot *relata_pieces_keep(RelataPieces *pieces, TimestampTz from, TimestampTz to);
extern RelataVersion relata_pieces_new_row(const RelataPieces *pieces, TimestampTz from,
										   TimestampTz to);
extern void relata_pieces_add_ended(RelataPieces *pieces, ResultRelInfo *leaf, TupleTableSlot *row,
									const RelataVersion *version);
extern void relata_pieces_hide_row(const RelataPieces *pieces);
extern void relata_pieces_finish(RelataPieces *pieces);
extern void relata_pieces_end(RelataPieces *pieces);

/* kept_references.c */
extern void relata_pieces_keep_references(RelataPieces *pieces);

/* serial_keys.c */
extern void relata_pieces_find_serials(RelataPieces *pieces, const ResultRelInfo *leaf);
extern void relata_pieces_renumber(RelataPieces *pieces, Datum *values, bool *nulls);

#endif
