/*-------------------------------------------------------------------------
 * tag.h
 *		The opaque column of a version, "_relata".
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_TAG_H
#define RELATA_TABLE_TAG_H

#include "core/common/random.h"
#include "core/provenance/ref.h"

#define RELATA_TAG_FIRST 0x01	 /* the row begins with this version */
#define RELATA_TAG_ENDED 0x02	 /* never live: the successor that DELETE leaves */
#define RELATA_TAG_IMPORTED 0x04 /* its system time is not a commit's stamp */
#define RELATA_TAG_ADOPTED 0x08	 /* it was a row of a plain table */
/* with FIRST: a portion write cut it from a row that others could see */
#define RELATA_TAG_PIECE 0x10
#define RELATA_TAG_FORMAT_2 0x20 /* its values are sealed in format 2 */
/* its row has a new secret, so it carries the salt that it was sealed with */
#define RELATA_TAG_SALTED 0x40
#define RELATA_TAG_REDACTED 0x80 /* some of its values were erased, and it was sealed again */

/* History has at most 1600 columns, and each id takes one. */
#define RELATA_ERASED_BYTES 200
#define RELATA_TAG_SALT_SIZE 16

/* The most that relata_tag_put_additions() writes. */
#define RELATA_TAG_ADDITIONS_SIZE (RELATA_TAG_SALT_SIZE + 8 + 1 + RELATA_ERASED_BYTES + 8)

/*
 * A bit for each column id, from 1.  Equal sets are one object, which lasts as long as the backend.
 */
typedef struct RelataErasedColumns
{
	uint8 size;
	uint8 bits[FLEXIBLE_ARRAY_MEMBER];
} RelataErasedColumns;

/* Once a version has been opened, only its closing and relata.forget_columns() change its tag. */
typedef struct RelataTag
{
	uint8 flags;
	uint8 secret[RELATA_SECRET_SIZE]; /* the row's; it goes when the row is erased */
	uint32 record;					  /* in the commit that relata_version_commit() names */
	uint32 ended_by;				  /* the record in the commit at system_to, or 0 */
	TimestampTz loaded_at;			  /* if imported: just before that commit */
	TimestampTz closed_at;			  /* likewise if a later import closed it, or 0 */
	bool has_origin;
	RelataRef derived_from; /* read it with relata_version_origin() */

	/* If salted. */
	uint8 salt[RELATA_TAG_SALT_SIZE];

	/* If redacted.  It was sealed again by its table's first removal after that time. */
	TimestampTz redacted_after;
	const RelataErasedColumns *erased;
} RelataTag;

extern Datum relata_tag_encode(const RelataTag *tag);
extern RelataTag relata_tag_decode(Datum encoded);
extern int relata_tag_put_additions(const RelataTag *tag, uint8 *out);
extern int relata_tag_take_additions(RelataTag *tag, const uint8 *bytes, int size);
extern void relata_tag_mark_erased(RelataTag *tag, int32 column_id);
extern bool relata_tag_is_erased(const RelataTag *tag, int32 column_id);
extern Datum relata_tag_derivation(RelataRef origin);
extern Datum relata_tag_piece(RelataRef origin);
extern bool relata_tag_is_piece(Datum derivation);
extern bool relata_tag_is_derivation(Datum value, RelataRef *origin);

#endif
