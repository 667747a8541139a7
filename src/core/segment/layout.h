/*-------------------------------------------------------------------------
 * layout.h
 *		Which field of a segment holds each column of a history relation.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_LAYOUT_H
#define RELATA_SEGMENT_LAYOUT_H

#include "utils/relcache.h"

#include "core/catalog/columns.h"
#include "core/segment/value.h"
#include "core/table/tag.h"

/* These numbers are stored.  The first are those of RelataColumn. */
enum
{
	FIELD_ABSENT = -1,
	FIELD_TAG_FLAGS = RELATA_TAG,
	FIELD_TAG_SECRET,
	FIELD_TAG_RECORD,
	FIELD_TAG_ENDED_BY,
	FIELD_TAG_ORIGIN_TABLE,
	FIELD_TAG_ORIGIN_ROW,
	FIELD_TAG_ORIGIN_FROM,
	FIELD_TAG_LOADED_AT,
	FIELD_WAS_LIVE,
	FIELD_SLOT_BASE = 15 /* a user's column is this plus its slot */
};

#define TAG_FIELD_COUNT (FIELD_TAG_LOADED_AT - FIELD_TAG_FLAGS + 1)

/* FIELD_TAG_SECRET also has what relata.forget_columns() adds to a tag. */
#define TAG_SECRET_FIELD_SIZE (RELATA_SECRET_SIZE + RELATA_TAG_ADDITIONS_SIZE)

typedef struct SegmentColumn
{
	int field; /* FIELD_ABSENT if the attribute is dropped */
	SegmentType type;
	bool indexed;	  /* and so deserves a sharper bloom filter */
	bool has_default; /* which a segment that is older than the column shows */
	CodecId encoding; /* CODEC_ID_COUNT unless it is set */
} SegmentColumn;

typedef struct SegmentLayout
{
	AttrNumber attnums[RELATA_COLUMN_COUNT];
	int natts;
	SegmentColumn columns[FLEXIBLE_ARRAY_MEMBER]; /* by attribute */
} SegmentLayout;

#define SEGMENT_LAYOUT_SIZE(natts) \
	(offsetof(SegmentLayout, columns) + sizeof(SegmentColumn) * (natts))

extern SegmentLayout *relata_segment_layout(Relation history);
extern void relata_tag_split(Datum encoded, SegmentValue *parts, uint8 *secret);
extern Datum relata_tag_join(const SegmentValue *parts);

#endif
