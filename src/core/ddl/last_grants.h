/*-------------------------------------------------------------------------
 * last_grants.h
 *		Hand a table's grants to its history, as it is retired.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_LAST_GRANTS_H
#define RELATA_DDL_LAST_GRANTS_H

extern void relata_grants_bequeath(Oid relid, Oid history);
extern void relata_grants_withdraw(Oid relid);
extern void relata_grants_follow_table(Oid relid, const char *old_schema, const char *old_name);
extern void relata_grants_follow_drop(Oid relid);
extern void relata_grants_follow_schema(const char *old_name, const char *new_name);

#endif
