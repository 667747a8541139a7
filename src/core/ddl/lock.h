/*-------------------------------------------------------------------------
 * lock.h
 *		Keep LOCK TABLE away from the extension's relations.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_LOCK_H
#define RELATA_DDL_LOCK_H

#include "core/ddl/utility.h"

extern void relata_lock_tables(RelataUtility *utility);

#endif
