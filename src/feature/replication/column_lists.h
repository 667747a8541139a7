/*-------------------------------------------------------------------------
 * column_lists.h
 *		Keep the column lists of relata.publish() in step with their tables.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REPLICATION_COLUMN_LISTS_H
#define RELATA_REPLICATION_COLUMN_LISTS_H

#include "nodes/parsenodes.h"

extern List *relata_column_lists_loosen(AlterTableStmt *stmt);
extern void relata_column_lists_renew(const List *entries);

#endif
