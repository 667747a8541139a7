/*-------------------------------------------------------------------------
 * value_input.h
 *		Read back the text of a stored value.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_VALUE_INPUT_H
#define RELATA_VALUE_VALUE_INPUT_H

#include "core/value/type_parts.h"

/* With these traits, an input function can take the text and give another value. */
#define RELATA_TYPE_MISREADS (RELATA_TYPE_NAMES | RELATA_TYPE_XML | RELATA_TYPE_MONEY)

/* From best to worst. */
typedef enum RelataReadback
{
	RELATA_READ_WHOLE,
	RELATA_READ_SAME_TEXT, /* other values have that text too; see jsonpath_repair.c */
	RELATA_READ_STAND_IN,  /* it names an object that is not here; see object_ref.c */
	RELATA_READ_FAILED
} RelataReadback;

extern RelataReadback relata_value_read(const char *text, Oid type, int32 typmod, Datum *value);

#endif
