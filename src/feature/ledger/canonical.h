/*-------------------------------------------------------------------------
 * canonical.h
 *		The bytes of a value that are hashed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_CANONICAL_H
#define RELATA_LEDGER_CANONICAL_H

#include "lib/stringinfo.h"

typedef struct RelataCanonical RelataCanonical;

extern RelataCanonical *relata_canonical_for(Oid type);

/* Needs relata_text_settings_pin(), and leaks into the current memory context. */
extern void relata_canonical_append(StringInfo out, RelataCanonical *how, Datum value, bool isnull);
extern void relata_canonical_append_text(StringInfo out, const char *text);
extern void relata_canonical_append_encoded(StringInfo out, const char *text, int size,
											int encoding);
extern char *relata_canonical_utf8(const char *text, int size, int encoding);

#endif
