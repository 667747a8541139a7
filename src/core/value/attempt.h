/*-------------------------------------------------------------------------
 * attempt.h
 *		Try to read or print a value.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_ATTEMPT_H
#define RELATA_VALUE_ATTEMPT_H

extern bool relata_attempt(Oid type, void (*work)(void *argument), void *argument);
extern bool relata_attempt_input(const char *text, Oid type, int32 typmod, Datum *value);

#endif
