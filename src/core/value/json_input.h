/*-------------------------------------------------------------------------
 * json_input.h
 *		A value that json_value.c has written, as input text for its type.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_JSON_INPUT_H
#define RELATA_VALUE_JSON_INPUT_H

#include "utils/jsonb.h"

extern char *relata_json_input_text(JsonbValue *json, Oid type);

#endif
