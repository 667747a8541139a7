/*-------------------------------------------------------------------------
 * ref.h
 *		The name of a version.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PROVENANCE_REF_H
#define RELATA_PROVENANCE_REF_H

#include "datatype/timestamp.h"

#define RELATA_REF_SIZE 24

typedef struct RelataRef
{
	uint64 table_id;
	int64 row_id; /* 0 if it names no version */
	TimestampTz system_from;
} RelataRef;

extern void relata_ref_pack(RelataRef ref, uint8 *bytes);
extern RelataRef relata_ref_unpack(const uint8 *bytes);
extern char *relata_ref_text(RelataRef ref);
extern bool relata_ref_try_parse(const char *text, RelataRef *ref);
extern RelataRef relata_ref_parse(const char *text);

#endif
