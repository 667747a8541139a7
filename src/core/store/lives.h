/*-------------------------------------------------------------------------
 * lives.h
 *		The tables through which rows have passed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_LIVES_H
#define RELATA_STORE_LIVES_H

#include "core/base/id_set.h"
#include "core/store/stored_table.h"

/* One table's part in the life of some rows. */
typedef struct RelataLife
{
	uint64 table_id;
	bool is_earlier;		 /* the first life has rows that came from it, or is it */
	TimestampTz released_at; /* if it was released whole to become the first, or part of it; or 0 */

	/* For an earlier life other than the first: where its rows went, and when they came there. */
	struct RelataLife *successor;
	TimestampTz entered_at;

	/* Set by relata_lives_open(). */
	const RelataStoredTable *table; /* NULL if nothing is left of it */

	RelataIdSet rows;
	bool is_unpaired; /* it may have more of the rows, but erased values leave that open */
	int64 followed;	  /* private */
} RelataLife;

typedef struct RelataLives
{
	List *all; /* RelataLifes; the first is that of the table that was asked about */
	List *handovers;
} RelataLives;

extern RelataLives *relata_lives(uint64 table_id);
extern void relata_lives_open(RelataLives *lives);
extern void relata_lives_follow(RelataLives *lives, bool with_kin);
extern List *relata_lives_plain_tables(const RelataLives *lives);

#endif
