/*-------------------------------------------------------------------------
 * changed_columns.h
 *		The columns whose values at an earlier time a restore cannot go back to.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PERIODS_CHANGED_COLUMNS_H
#define RELATA_PERIODS_CHANGED_COLUMNS_H

#include "lib/stringinfo.h"

#include "feature/periods/subject.h"

typedef struct ChangedColumn
{
	const char *name;
	TimestampTz added_at; /* if it was added or included since; otherwise DT_NOBEGIN */
	StringInfo lost_rows; /* if not: the ids, each after a comma, of the rows whose value is lost */
	int32 old_slot;
	int32 new_slot;
	int32 id;
	bool erased; /* in some version of that time */
} ChangedColumn;

extern List *relata_changed_columns(const Subject *subject, TimestampTz time, const List *row_ids);
extern const ChangedColumn *relata_changed_column(const List *changed,
												  const FormData_pg_attribute *attr);

#endif
