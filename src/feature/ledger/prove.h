/*-------------------------------------------------------------------------
 * prove.h
 *		Proofs, which "relata verify" checks with no database.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_PROVE_H
#define RELATA_LEDGER_PROVE_H

#include "datatype/timestamp.h"

/* This checks no privileges.  With no checkpoint, the proof leads to a new one. */
extern char *relata_prove_event(TimestampTz stamp, const char *kind, const char *detail,
								const char *checkpoint);

#endif
