/*-------------------------------------------------------------------------
 * types.h
 *		Changes to a type that its values in segments would not survive.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMPACTION_TYPES_H
#define RELATA_COMPACTION_TYPES_H

extern void relata_compacted_types_init(void);

#endif
