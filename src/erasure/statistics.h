/*-------------------------------------------------------------------------
 * statistics.h
 *		Replace the planner's statistics, which hold samples of values.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_ERASURE_STATISTICS_H
#define RELATA_ERASURE_STATISTICS_H

extern void relata_statistics_renew(Oid relid);

#endif
