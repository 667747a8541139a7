/*-------------------------------------------------------------------------
 * utility.h
 *		Hand each DDL statement to its handler.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_UTILITY_H
#define RELATA_DDL_UTILITY_H

#include "hooks.h"

extern void relata_ddl_utility(RelataUtility *utility);
extern void *relata_utility_edit(RelataUtility *utility);

/* Each of these runs its statement, with whatever must come before and after. */
extern void relata_create_table(RelataUtility *utility);
extern void relata_create_table_as(RelataUtility *utility);
extern void relata_alter_table(RelataUtility *utility);
extern void relata_rename(RelataUtility *utility);
extern void relata_set_schema(RelataUtility *utility);
extern void relata_drop(RelataUtility *utility);
extern void relata_truncate(RelataUtility *utility);

#define RELATA_NO_INHERITANCE "Inheritance is not supported, other than by partitions."

extern void relata_take_back_adoption(Oid relid, const char *obstacle);

#endif
