/*-------------------------------------------------------------------------
 * frozen.h
 *		Add a row to a table outside any transaction.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_FROZEN_H
#define RELATA_COMMON_FROZEN_H

#include "access/xlogdefs.h"

extern XLogRecPtr relata_insert_frozen(const char *name, Datum *values, bool *nulls);

#endif
