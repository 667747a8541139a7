/*-------------------------------------------------------------------------
 * removals.h
 *		Keep a link that is being added from slipping past a removal.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_REMOVALS_H
#define RELATA_EXHIBIT_REMOVALS_H

#include "feature/exhibit/link.h"

extern bool relata_link_await_removals(const List *tables, Oid owner);
extern void relata_link_check_at_commit(const RelataLink *link, const List *tables);
extern void relata_links_lock_out(uint64 table_id);

#endif
