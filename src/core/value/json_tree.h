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
extern JsonbValue relata_json_ready(const char *json, int length);
extern JsonbValue relata_json_integer(int64 number);
extern JsonbValue relata_json_boolean(bool truth);
extern JsonbValue relata_json_time(TimestampTz time);
extern JsonbValue relata_json_time_briefly(TimestampTz time);
extern JsonbValue relata_json_unpack(Jsonb *jsonb);
extern JsonbValue relata_json_object(int capacity);
extern JsonbPair *relata_json_make_place(JsonbValue *object, const JsonbValue *key);
extern int relata_json_compare_keys(const JsonbValue *a, const JsonbValue *b);
extern void relata_json_append_string(StringInfo out, const char *string, int length);
extern void relata_json_append(StringInfo out, const JsonbValue *value);

#define RELATA_JSON_NULL ((JsonbValue){.type = jbvNull})

/* NULL gives JSON's null. */
static inline JsonbValue
relata_json_string(const char *string)
{
	if (string == NULL)
		return RELATA_JSON_NULL;
	return (JsonbValue){.type = jbvString,
						.val.string = {(int) strlen(string), unconstify(char *, string)}};
}

/* The object must have room, and lack the key.  Shortest keys first is fastest. */
static inline void
relata_json_put(JsonbValue *object, const char *key, JsonbValue value)
{
	JsonbValue name = relata_json_string(key);
	JsonbPair *pair = &object->val.object.pairs[object->val.object.nPairs];

	if (object->val.object.nPairs > 0 && pair[-1].key.val.string.len >= name.val.string.len)
		pair = relata_json_make_place(object, &name);
	object->val.object.nPairs++;
	pair->key = name;
	pair->value = value;
}

/* Make room for more bytes and a terminator, and return where they go.  The caller adds to len. */
static inline char *
relata_json_room(StringInfo out, int bytes)
{
	if (unlikely(out->maxlen - out->len <= bytes))
		enlargeStringInfo(out, bytes);
	return out->data + out->len;
}

/* Like appendBinaryStringInfoNT(), which costs more than the copy of a few bytes. */
static inline void
relata_json_add_bytes(StringInfo out, const void *bytes, int length)
{
	memcpy(relata_json_room(out, length), bytes, length);
	out->len += length;
}

#endif
