/*-------------------------------------------------------------------------
 * statement.h
 *		What the start and the end of a statement mean for the journal.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_STATEMENT_H
#define RELATA_TABLE_STATEMENT_H

extern void relata_statement_init(void);
extern void relata_statement_finish(uint64 since);

#endif
