/*-------------------------------------------------------------------------
 * rollback.h
 *		Do some work, and keep nothing of it but what it has put in memory.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_ROLLBACK_H
#define RELATA_COMMON_ROLLBACK_H

extern ErrorData *relata_run_and_roll_back(void (*work)(void *argument), void *argument);

#endif
