/*-------------------------------------------------------------------------
 * holders.h
 *		The one list of everything that can hold a row's values.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_HOLDERS_H
#define RELATA_REMOVAL_HOLDERS_H

#include "core/store/loss.h"

extern void relata_erasure_note_version(RelataLoss *loss, RelataTableLoss *lost,
										const RelataVersion *version);
extern void relata_holders_clear(RelataLoss *loss);

#endif
