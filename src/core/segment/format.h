/*-------------------------------------------------------------------------
 * format.h
 *		The bytes of one segment, which doc/formats/segments.md describes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_FORMAT_H
#define RELATA_SEGMENT_FORMAT_H

#include "lib/stringinfo.h"
#include "utils/relcache.h"

#include "core/segment/bins.h"
#include "core/segment/layout.h"

/* What a field has for a version.  These numbers are stored. */
#define MARK_NULL 0
#define MARK_VALUE 1
#define MARK_NEIGHBOUR 2 /* the next version's system_from; for an origin, the previous one's */

/* These numbers are stored. */
typedef enum SegmentCompression
{
	COMPRESSION_NONE,
	COMPRESSION_PGLZ,
	COMPRESSION_LZ4
} SegmentCompression;

/* A stretch of the segment's data. */
typedef struct SegmentPart
{
	uint32 offset;
	uint32 size;
	uint32 checksum;
} SegmentPart;

/* Of the ordinals of some keys. */
typedef struct SegmentZone
{
	int64 least;
	int64 greatest;
} SegmentZone;

#define ZONE_OF_NONE ((SegmentZone){PG_INT64_MAX, PG_INT64_MIN})
#define ZONE_OF_ANY ((SegmentZone){PG_INT64_MIN, PG_INT64_MAX})
#define ZONE_IS_ANY(zone) ((zone).least == PG_INT64_MIN && (zone).greatest == PG_INT64_MAX)

/* A field's values for some adjacent versions.  They may be shared, and must not be changed. */
typedef struct SegmentVector
{
	CodecValues values;
	int64_t *marks; /* NULL if none is null, and no scale is needed */
} SegmentVector;

typedef struct SegmentField
{
	int number;
	SegmentForm form;
	SegmentKeyKind key;
	bool has_marks; /* or else all are MARK_VALUE */
	SegmentCompression compression;
	uint32 raw_size;
	int64 least; /* the zone map: of the keys' ordinals */
	int64 greatest;
	SegmentPart streams;
	SegmentPart bloom;

	const uint8 *raw; /* the streams, once they have been read */

	/* Once its parts have cost more to decode than the whole would, that is kept. */
	int effort;
	struct WholeField *whole;
} SegmentField;

typedef struct Segment
{
	Relation rel;
	int32 number;
	int versions;
	int encoding; /* of its text */
	int nfields;
	SegmentField *fields; /* by ascending number; see relata_segment_field() */
	Datum data;

	/* The stretch of the data that has been fetched. */
	const uint8 *fetched;
	uint32 fetched_from;
	uint32 fetched_to;

	MemoryContext vectors; /* has its whole fields; NULL until there is one */
	bool was_searched;	   /* has a reader wanted only a few of its versions? */
} Segment;

/* A field that is there only to say that all its values are NULL, and not the column's default. */
#define SEGMENT_FIELD_IS_NULL(field) \
	((field)->key == KEY_INTEGER && (field)->least > (field)->greatest)

extern const CodecMemory relata_segment_memory;

extern SegmentPart relata_segment_part(const CodecBuffer *bytes);
extern void relata_segment_compress(SegmentField *field, CodecBuffer *streams);
extern bytea *relata_segment_header(const Segment *segment);

extern void relata_segment_parse(Segment *segment, const bytea *header);
extern SegmentField *relata_segment_field(const Segment *segment, int number);
extern bool relata_segment_has_read(const Segment *segment, const Bitmapset *fields);
extern void relata_segment_read(Segment *segment, const Bitmapset *fields);
extern CodecStretch relata_segment_find(Segment *segment, SegmentField *field, SegmentValue value);
extern const uint8 *relata_segment_bloom(Segment *segment, const SegmentField *field);
extern SegmentVector relata_segment_decode(Segment *segment, SegmentField *field, int first,
										   int count);
extern const SegmentBins *relata_segment_bins(const Segment *segment, SegmentField *field);
extern void relata_segment_drop_vectors(Segment *segment);
extern uint32 relata_segment_header_checksum(const bytea *header);
extern CodecId relata_segment_encoding(Segment *segment, SegmentField *field);
extern void relata_segment_damaged(const Segment *segment, const char *detail);

#endif
