/*-------------------------------------------------------------------------
 * json_value.h
 *		A stored value as JSON.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_JSON_VALUE_H
#define RELATA_VALUE_JSON_VALUE_H

#include "core/value/json_tree.h"

/* Call these with the text settings pinned. */
extern JsonbValue relata_json_value(Datum value, Oid type);
extern const char *relata_json_verbatim(Datum value, Oid type, const JsonbValue *converted);

#endif
