/*-------------------------------------------------------------------------
 * sealer.h
 *		The background task that seals commits, and how far behind it is.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_SEALER_H
#define RELATA_LEDGER_SEALER_H

#include "datatype/timestamp.h"

extern void relata_sealer_init(void);
extern TimestampTz relata_sealed_until(void);

#endif
