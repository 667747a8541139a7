/*-------------------------------------------------------------------------
 * stable_time.h
 *		The time up to which the past can no longer change.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_STABLE_TIME_H
#define RELATA_CLOCK_STABLE_TIME_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

extern TimestampTz relata_visible_time_in(Snapshot snapshot);
extern TimestampTz relata_stable_time_in(Snapshot snapshot);
extern TimestampTz relata_wait_for_stable(void);
extern TimestampTz relata_wait_for_stable_at(TimestampTz time);
extern void relata_report_held_back(const char *waiting, TimestampTz stamp);

#endif
