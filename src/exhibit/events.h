/*-------------------------------------------------------------------------
 * events.h
 *		Exhibits and the event log.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_EVENTS_H
#define RELATA_EXHIBIT_EVENTS_H

#include "datatype/timestamp.h"

extern void relata_exhibit_init(void);
extern TimestampTz relata_exhibit_find_event(TimestampTz after, uint64 table_id, const char *kind, const char *detail);

#endif
