/*-------------------------------------------------------------------------
 * own_period.h
 *		A valid period that is in columns of the user's own.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_OWN_PERIOD_H
#define RELATA_CATALOG_OWN_PERIOD_H

#include "datatype/timestamp.h"
#include "executor/tuptable.h"
#include "nodes/primnodes.h"
#include "utils/jsonb.h"

#include "core/catalog/columns.h"

typedef struct RelataPeriod
{
	Oid type;			 /* of its bounds; InvalidOid if the table has no such period */
	Oid column_type;	 /* that, or a range of it */
	int32 precision;	 /* the coarser of the columns' typmods */
	NameData columns[2]; /* by RELATA_VALID_FROM and RELATA_VALID_TO; a range is both */
} RelataPeriod;

#define relata_has_period(table) OidIsValid((table)->period.type)
#define relata_period_is_range(period) ((period)->column_type != (period)->type)

extern RelataPeriod relata_period_of_columns(Oid relid, const List *names);
extern RelataPeriod relata_period_of_label(Oid relid, Jsonb *label);
extern void relata_period_to_label(Oid relid, const RelataPeriod *period);
extern bool relata_period_has_column(const RelataPeriod *period, const char *name);

extern void relata_period_read(const RelataPeriod *period, TupleTableSlot *row, TimestampTz *from,
							   TimestampTz *to);
extern void relata_period_write(const RelataPeriod *period, TupleDesc desc, Datum *values,
								bool *nulls, TimestampTz from, TimestampTz to);
extern Datum relata_period_first_value(const RelataPeriod *period, TimestampTz from);

extern TimestampTz relata_period_time(const RelataPeriod *period, TimestampTz real);
extern TimestampTz relata_period_latest_time(const RelataPeriod *period, TimestampTz real);
extern TimestampTz relata_period_floor(const RelataPeriod *period, TimestampTz time);
extern TimestampTz relata_period_real_time(const RelataPeriod *period, TimestampTz time);
extern char *relata_period_time_text(const RelataPeriod *period, TimestampTz time);

extern Expr *relata_period_time_expression(const RelataPeriod *period, Expr *real, bool floor);
extern Expr *relata_period_real_time_expression(const RelataPeriod *period, Expr *time);
extern Expr *relata_period_value_expression(Expr *column, RelataColumn end, Expr *time);
extern char *relata_period_text_sql(const RelataPeriod *period, const char *time);
extern char *relata_period_bound_sql(const RelataPeriod *period, const char *alias,
									 RelataColumn end);

#endif
