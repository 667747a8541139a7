/*-------------------------------------------------------------------------
 * effects.h
 *		Find out what triggers and foreign keys have made of a revert's writes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_UNDO_EFFECTS_H
#define RELATA_UNDO_EFFECTS_H

#include "hooks.h"

extern void relata_undo_note_cascade(RelataExecution *execution);

#endif
