/*-------------------------------------------------------------------------
 * retention.h
 *		Remove the versions that are past a table's retention.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_RETENTION_H
#define RELATA_REMOVAL_RETENTION_H

extern void relata_retention_init(void);

#endif
