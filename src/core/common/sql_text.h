/*-------------------------------------------------------------------------
 * sql_text.h
 *		Pieces of SQL that mean the same on every search_path.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_SQL_TEXT_H
#define RELATA_COMMON_SQL_TEXT_H

#include "core/catalog/keys.h"
#include "core/catalog/own_period.h"
#include "core/common/own_sql.h"

#define SQL_LT " OPERATOR(pg_catalog.<) "
#define SQL_GT " OPERATOR(pg_catalog.>) "
#define SQL_LE " OPERATOR(pg_catalog.<=) "
#define SQL_NE " OPERATOR(pg_catalog.<>) "
#define SQL_EQ " OPERATOR(pg_catalog.=) "

extern char *relata_sql_cast(const char *value, Oid type, int32 typmod, Oid collation);
extern char *relata_sql_equal(const char *left, Oid left_type, const char *right, Oid right_type);
extern char *relata_sql_same_key(const RelataKey *key, const FormData_pg_attribute *column,
								 const char *other, Oid other_type);
extern char *relata_sql_portion(const RelataPeriod *period, const char *from, const char *to);
extern char *relata_sql_live_rows(Oid relid);

#endif
