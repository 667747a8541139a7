/*-------------------------------------------------------------------------
 * json_writer.h
 *		Write a JSON object as a tree or straight as text, with the same calls.
 *
 * Keys must need no escapes.  All is inline, so that a constant key costs a few stores.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_JSON_WRITER_H
#define RELATA_VALUE_JSON_WRITER_H

#include "utils/builtins.h"

#include "core/value/json_tree.h"

typedef struct RelataJsonWriter
{
	StringInfo text; /* NULL for a tree */
	JsonbValue tree;
} RelataJsonWriter;

/* Begin an object of one to "capacity" keys.  It is appended to "text", unless that is NULL. */
static inline RelataJsonWriter
relata_writer_open(StringInfo text, int capacity)
{
	if (text == NULL)
		return (RelataJsonWriter){NULL, relata_json_object(capacity)};
	relata_json_add_bytes(text, "{", 1);
	return (RelataJsonWriter){.text = text};
}

static pg_attribute_always_inline void
relata_writer_key(StringInfo text, const char *key)
{
	int length = (int) strlen(key);
	char *at = relata_json_room(text, length + 3);

	at[0] = '"';
	/* The key's terminator lands where the closing quote goes. */
	memcpy(at + 1, key, length + 1);
	at[length + 1] = '"';
	at[length + 2] = ':';
	text->len += length + 3;
}

/* Write any value, or null for NULL. */
static pg_attribute_always_inline void
relata_writer_value(RelataJsonWriter *writer, const char *key, const JsonbValue *value)
{
	if (writer->text == NULL)
	{
		relata_json_put(&writer->tree, key, value != NULL ? *value : RELATA_JSON_NULL);
		return;
	}
	relata_writer_key(writer->text, key);
	if (value == NULL)
		relata_json_add_bytes(writer->text, "null", strlen("null"));
	else
		relata_json_append(writer->text, value);
	relata_json_add_bytes(writer->text, ",", 1);
}

/* Write a string that needs no escapes, or null for NULL. */
static pg_attribute_always_inline void
relata_writer_plain(RelataJsonWriter *writer, const char *key, const char *string)
{
	if (writer->text == NULL)
	{
		relata_json_put(&writer->tree, key, relata_json_string(string));
		return;
	}
	relata_writer_key(writer->text, key);
	if (string != NULL)
	{
		relata_json_add_bytes(writer->text, "\"", 1);
		relata_json_add_bytes(writer->text, string, (int) strlen(string));
		relata_json_add_bytes(writer->text, "\",", 2);
	}
	else
		relata_json_add_bytes(writer->text, "null,", strlen("null,"));
}

/* Write any string, which must not be NULL. */
static pg_attribute_always_inline void
relata_writer_string(RelataJsonWriter *writer, const char *key, const char *string)
{
	if (writer->text == NULL)
	{
		relata_json_put(&writer->tree, key, relata_json_string(string));
		return;
	}
	relata_writer_key(writer->text, key);
	relata_json_append_string(writer->text, string, (int) strlen(string));
	relata_json_add_bytes(writer->text, ",", 1);
}

static pg_attribute_always_inline void
relata_writer_time(RelataJsonWriter *writer, const char *key, TimestampTz time)
{
	if (writer->text != NULL)
		relata_writer_plain(writer, key, relata_json_time_briefly(time).val.string.val);
	else
		relata_json_put(&writer->tree, key, relata_json_time(time));
}

static pg_attribute_always_inline void
relata_writer_integer(RelataJsonWriter *writer, const char *key, int64 number)
{
	if (writer->text == NULL)
	{
		relata_json_put(&writer->tree, key, relata_json_integer(number));
		return;
	}
	relata_writer_key(writer->text, key);
	writer->text->len += pg_lltoa(number, relata_json_room(writer->text, MAXINT8LEN + 1));
	relata_json_add_bytes(writer->text, ",", 1);
}

/* End an object.  Only one that is a tree has a result. */
static inline JsonbValue
relata_writer_close(RelataJsonWriter *writer)
{
	if (writer->text != NULL)
	{
		writer->text->data[writer->text->len - 1] = '}';
		writer->text->data[writer->text->len] = '\0';
	}
	return writer->tree;
}

#endif
