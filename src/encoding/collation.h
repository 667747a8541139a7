/*-------------------------------------------------------------------------
 * collation.h
 *		Collation descriptors.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_ENCODING_COLLATION_H
#define RELATA_ENCODING_COLLATION_H

extern void relata_collation_require_known(const char *name);

#endif
