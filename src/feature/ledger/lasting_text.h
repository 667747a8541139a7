/*-------------------------------------------------------------------------
 * lasting_text.h
 *		The text of a value as it is sealed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_LASTING_TEXT_H
#define RELATA_LEDGER_LASTING_TEXT_H

#include "datatype/timestamp.h"

#include "core/value/type_parts.h"

/* Only for types with these traits does it differ from what the output function gives. */
#define RELATA_TYPE_UNSTEADY (RELATA_TYPE_NAMES | RELATA_TYPE_XML | RELATA_TYPE_SORTED)

typedef struct RelataSealing
{
	int format;			/* of values: 1 or 2 */
	TimestampTz commit; /* that gave the version this value */
} RelataSealing;

extern char *relata_lasting_text(Datum value, Oid type, RelataSealing sealing);

#endif
