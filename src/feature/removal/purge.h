/*-------------------------------------------------------------------------
 * purge.h
 *		relata.purge(): empty a table, past and all.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_PURGE_H
#define RELATA_REMOVAL_PURGE_H

extern void relata_purge_before_drop(Oid relid);

#endif
