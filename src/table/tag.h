/*-------------------------------------------------------------------------
 * tag.h
 *		The opaque column of a version, "_relata".
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_TAG_H
#define RELATA_TABLE_TAG_H

#include "provenance/random.h"
#include "provenance/ref.h"

#define RELATA_TAG_FIRST 0x01	 /* the row begins with this version */
#define RELATA_TAG_ENDED 0x02	 /* never live: the successor that DELETE leaves */
#define RELATA_TAG_IMPORTED 0x04 /* its system time is not a commit's stamp */
#define RELATA_TAG_ADOPTED 0x08	 /* it was a row of a plain table */
#define RELATA_TAG_PIECE 0x10	 /* with FIRST: a portion write cut it from a row that others could see */
#define RELATA_TAG_FORMAT_2 0x20 /* its values are sealed in format 2 */

/* Only ended_by changes once a version has been opened. */
typedef struct RelataTag
{
	uint8 flags;
	uint8 secret[RELATA_SECRET_SIZE]; /* the row's; it goes when the row is erased */
	uint32 record;					  /* in the commit that relata_version_commit() names */
	uint32 ended_by;				  /* the record in the commit at system_to, or 0 */
	TimestampTz loaded_at;			  /* if imported: just before that commit */
	bool has_origin;
	RelataRef derived_from; /* read it with relata_version_origin() */
} RelataTag;

extern Datum relata_tag_encode(const RelataTag *tag);
extern RelataTag relata_tag_decode(Datum encoded);
extern int relata_tag_sealed_length(Datum encoded);
extern Datum relata_tag_derivation(RelataRef origin);
extern Datum relata_tag_piece(RelataRef origin);
extern bool relata_tag_is_piece(Datum derivation);
extern bool relata_tag_is_derivation(Datum value, RelataRef *origin);

#endif
