/*-------------------------------------------------------------------------
 * owed_vacuum.h
 *		The record of which relations still hold erased bytes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_OWED_VACUUM_H
#define RELATA_STORE_OWED_VACUUM_H

#include "nodes/parsenodes.h"

extern void relata_vacuum_owe(const char *erasure, const List *relids);
extern List *relata_vacuum_begin(const VacuumStmt *stmt);
extern void relata_vacuum_end(const List *files);

#endif
