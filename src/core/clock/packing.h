/*-------------------------------------------------------------------------
 * packing.h
 *		Move the loose rows of the commit log into packs.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_PACKING_H
#define RELATA_CLOCK_PACKING_H

#include "datatype/timestamp.h"

extern bool relata_has_loose_commits(TimestampTz before);
extern bool relata_pack_loose_commits(TimestampTz kept, int64 *commits);

#endif
