/*-------------------------------------------------------------------------
 * json_tree.h
 *		Build JSON as a tree of JsonbValue, and write it as text.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_JSON_TREE_H
#define RELATA_VALUE_JSON_TREE_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"
#include "utils/jsonb.h"

/* A tree points into what it was made from, and JsonbValueToJsonb() takes it. */
extern JsonbValue relata_json_string(const char *string);
extern JsonbValue relata_json_ready(const char *json, int length);
extern JsonbValue relata_json_integer(int64 number);
extern JsonbValue relata_json_boolean(bool truth);
extern JsonbValue relata_json_time(TimestampTz time);
extern JsonbValue relata_json_unpack(Jsonb *jsonb);
extern JsonbValue relata_json_object(int capacity);
extern void relata_json_put(JsonbValue *object, const char *key, JsonbValue value);
extern int relata_json_compare_keys(const JsonbValue *a, const JsonbValue *b);
extern void relata_json_append(StringInfo out, const JsonbValue *value);

#define RELATA_JSON_NULL ((JsonbValue){.type = jbvNull})

#endif
