/*-------------------------------------------------------------------------
 * tag.h
 *		The opaque column of a version, "_relata".
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_TAG_H
#define RELATA_TABLE_TAG_H

#define RELATA_TAG_FIRST 0x01	 /* the row begins with this version */
#define RELATA_TAG_ENDED 0x02	 /* never live: the successor that DELETE leaves */
#define RELATA_TAG_IMPORTED 0x04 /* its system time is not a commit's stamp */

typedef struct RelataTag
{
	uint8 flags;
} RelataTag;

extern Datum relata_tag_encode(const RelataTag *tag);
extern RelataTag relata_tag_decode(Datum encoded);

#endif
