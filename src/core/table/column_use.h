/*-------------------------------------------------------------------------
 * column_use.h
 *		What needs a column to have its values in the past.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_COLUMN_USE_H
#define RELATA_TABLE_COLUMN_USE_H

#include "utils/relcache.h"

extern const char *relata_column_use(Relation rel, const char *name);

#endif
