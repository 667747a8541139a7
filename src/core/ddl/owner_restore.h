/*-------------------------------------------------------------------------
 * owner_restore.h
 *		Let the owner of a new database restore a dump into it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_OWNER_RESTORE_H
#define RELATA_DDL_OWNER_RESTORE_H

#include "hooks.h"

extern bool relata_restore_as_owner(RelataUtility *utility);

#endif
