/*-------------------------------------------------------------------------
 * rehearsal.h
 *		DDL that is run only to see what it would do, and is then rolled back.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_REHEARSAL_H
#define RELATA_DDL_REHEARSAL_H

typedef struct RelataRehearsal
{
	bool copies_rows;
} RelataRehearsal;

/* Set for as long as the statement runs. */
extern RelataRehearsal *relata_rehearsal;

/* For work whose cost grows with the table.  True if it is only to be noted. */
static inline bool
relata_rehearsal_spares_rows(void)
{
	if (relata_rehearsal != NULL)
		relata_rehearsal->copies_rows = true;
	return relata_rehearsal != NULL;
}

#endif
