/*-------------------------------------------------------------------------
 * valid.h
 *		Writes in valid time: portions, upserts and temporal foreign keys.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALID_VALID_H
#define RELATA_VALID_VALID_H

extern void relata_valid_init(void);

#endif
