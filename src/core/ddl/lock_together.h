/*-------------------------------------------------------------------------
 * lock_together.h
 *		Lock several tables that are in use, without holding up their users for long.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_LOCK_TOGETHER_H
#define RELATA_DDL_LOCK_TOGETHER_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

extern bool relata_lock_together(List *relids, LOCKMODE mode, int patience);

#endif
