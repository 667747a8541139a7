/*-------------------------------------------------------------------------
 * owner_sql.h
 *		Run our own SQL on a table, as its owner.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_OWNER_SQL_H
#define RELATA_COMMON_OWNER_SQL_H

extern void relata_owner_ddl(Oid relid, const char *format, ...) pg_attribute_printf(2, 3);
extern char *relata_owner_query(Oid relid, const char *format, ...) pg_attribute_printf(2, 3);
extern bool relata_take_own_ddl(void);

#endif
