/*-------------------------------------------------------------------------
 * role_ref.h
 *		The roles that exhibits, jobs and relata's other things belong to.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_ROLE_REF_H
#define RELATA_COMMON_ROLE_REF_H

#include "access/xact.h"

extern Datum relata_role_ref(Oid role);
extern bool relata_user_owns(Oid owner);
extern bool relata_user_relies_on(Oid role);
extern void relata_role_refs_reassign(Oid role, Oid heir);
extern bool relata_has_role_refs(Oid relid);
extern void relata_role_refs_take_over(Oid relid);
extern void relata_role_refs_clear(Oid role);
extern void relata_role_refs_clear_dropped(void);
extern void relata_role_refs_on_transaction(XactEvent event);

#endif
