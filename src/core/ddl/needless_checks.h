/*-------------------------------------------------------------------------
 * needless_checks.h
 *		Spare the foreign-key checks that only our own rewriting of rows would cause.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_NEEDLESS_CHECKS_H
#define RELATA_DDL_NEEDLESS_CHECKS_H

#include "hooks.h"

extern void relata_needless_checks_start(RelataExecution *execution);
extern void relata_note_rows_rewritten(void);

#endif
