/*-------------------------------------------------------------------------
 * owner.h
 *		Whose an exhibit is, and what that role's links may keep.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_OWNER_H
#define RELATA_EXHIBIT_OWNER_H

#include "core/store/stored_table.h"
#include "feature/exhibit/link.h"

extern Oid relata_exhibit_require_owner(const char *exhibit);
extern Oid relata_exhibit_lock_to_extend(const char *exhibit);
extern bool relata_link_is_shown(const RelataLink *link);
extern bool relata_may_keep_versions(const RelataStoredTable *table, Oid role);
extern bool relata_link_keeps_versions(const RelataLink *link, const RelataStoredTable *table);
extern List *relata_pins_against_retention(const RelataStoredTable *table);

#endif
