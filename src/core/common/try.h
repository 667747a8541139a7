/*-------------------------------------------------------------------------
 * try.h
 *		Do some work that may fail, and go on.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_TRY_H
#define RELATA_COMMON_TRY_H

extern ErrorData *relata_try(void (*work)(void *argument), void *argument);
extern bool relata_try_expression(void (*work)(void *argument), void *argument);

#endif
