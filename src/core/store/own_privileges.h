/*-------------------------------------------------------------------------
 * own_privileges.h
 *		Who may use relata's own relations by name.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_OWN_PRIVILEGES_H
#define RELATA_STORE_OWN_PRIVILEGES_H

#include "compat.h"

extern bool relata_is_own_relation(Oid relid);
extern bool relata_may_read_all_of(Oid relid, Oid role);
extern bool relata_check_own_relation(const RTEPermissionInfo *needed, bool report);

#endif
