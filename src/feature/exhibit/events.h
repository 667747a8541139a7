/*-------------------------------------------------------------------------
 * events.h
 *		Exhibits and the event log.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_EVENTS_H
#define RELATA_EXHIBIT_EVENTS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "feature/ledger/faults.h"

extern void relata_exhibit_verify(RelataFaults *faults);
extern TimestampTz relata_exhibit_find_event(TimestampTz after, uint64 table_id, const char *kind,
											 const char *detail);
extern bool relata_exhibit_erased_since(TimestampTz after, uint64 table_id);
extern List *relata_exhibit_imports(const List *tables, TimestampTz pin, TimestampTz until);

#endif
