/*-------------------------------------------------------------------------
 * value.h
 *		Values of any type as integers or strings that mean the same on every server.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_VALUE_H
#define RELATA_SEGMENT_VALUE_H

#include "fmgr.h"

#include "lib/codec/codec.h"

/* These numbers are stored. */
typedef enum SegmentForm
{
	FORM_NONE, /* segments cannot hold the type */
	FORM_INTEGER,
	FORM_DECIMAL, /* a numeric's digits; its mark is one more than its scale */
	FORM_TEXT,	  /* what the type's output function gives */
	FORM_BYTES
} SegmentForm;

/* What zone maps and bloom filters were made from.  These numbers are stored. */
typedef enum SegmentKeyKind
{
	KEY_NONE,
	KEY_INTEGER, /* the only kind whose zone map has the order of the type */
	KEY_FLOAT,
	KEY_NUMERIC,
	KEY_STRING,
	KEY_NULLS /* never stored: see SegmentTest */
} SegmentKeyKind;

typedef struct SegmentType
{
	Oid oid;
	int16 length;
	SegmentForm form;
	SegmentKeyKind key;
	bool verbatim;		 /* is the stored string just the datum's contents? */
	bool needs_settings; /* can settings change how its text is read? */
} SegmentType;

/* As in CodecValues. */
typedef struct SegmentValue
{
	int64 number;
	const uint8 *string;
} SegmentValue;

/* The text of a value, which may not read back. */
typedef struct SegmentText
{
	char *string;
	int encoding;
} SegmentText;

/* Equal values have equal keys. */
typedef struct SegmentKey
{
	int64 ordinal;
	uint64 hash;
} SegmentKey;

extern SegmentType relata_segment_type(Oid type);
extern SegmentValue relata_value_store(const SegmentType *type, Datum datum);
extern Datum relata_value_load(const SegmentType *type, SegmentForm form, SegmentValue value,
							   int64 mark, int encoding);
extern bool relata_value_recover(const SegmentType *type, SegmentText *text, Datum *datum);
extern bool relata_value_survives(const SegmentType *type, Datum datum, size_t *size);
extern SegmentKey relata_value_key(const SegmentType *type, SegmentValue value);
extern bool relata_value_decimal(SegmentValue text, int64 *digits, int *scale);
extern int relata_value_settings_pin(void);

#endif
