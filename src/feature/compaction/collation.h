/*-------------------------------------------------------------------------
 * collation.h
 *		Collation descriptors.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMPACTION_COLLATION_H
#define RELATA_COMPACTION_COLLATION_H

extern void relata_collation_require_known(const char *name);

#endif
