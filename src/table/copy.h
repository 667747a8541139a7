/*-------------------------------------------------------------------------
 * copy.h
 *		Complete the rows of COPY FROM before it routes and checks them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_COPY_H
#define RELATA_TABLE_COPY_H

extern void relata_copy_init(void);

#endif
