/*-------------------------------------------------------------------------
 * subject.c
 *		The table that diff, restore or plot is asked about.
 *
 * All three run ordinary SQL as the caller, so they need no checks of privileges of their own.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/common/sql_text.h"
#include "feature/periods/subject.h"
#include "feature/portion/key_lock.h"

/*
 * Lock a relata table until the transaction ends, and describe it: the user's
 * columns with valid_from and valid_to, and the key that identifies a row.
 * Raises an error for any other relation.
 */
Subject
relata_subject(Oid relid, LOCKMODE lockmode)
{
	Relation rel = relation_open(relid, lockmode);
	Subject subject = {.relid = relid,
					   .table_id = relata_table_required(relid)->id,
					   .name = relata_qualified_name(relid),
					   .period = relata_table_required(relid)->period,
					   .history = relata_table_required(relid)->history};
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(rel));
	List *keys = relata_table_keys(relata_table(relid));

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		RelataColumn own = relata_subject_own(&subject, attr);

		if (!attr->attisdropped && (own == RELATA_COLUMN_COUNT ||
									(own <= RELATA_VALID_TO && !relata_has_period(&subject))))
			subject.columns = lappend(subject.columns, attr);
	}
	subject.has_companion = relata_table(relid)->has_companion;
	for (RelataColumn own = 0; own < RELATA_COLUMN_COUNT; own++)
		subject.own[own] = relata_column_sql(relata_table(relid), "t", own);
	for (RelataColumn own = 0;
		 own <= RELATA_VALID_TO && subject.has_companion && !relata_has_period(&subject); own++)
		subject.columns = lappend(subject.columns,
								  TupleDescAttr(relata_version_descriptor(rel, true),
												desc->natts + own));
	subject.key = keys != NIL && ((RelataKey *) linitial(keys))->primary ?
					  linitial(keys) :
					  relata_locking_key(relid);
	relation_close(rel, NoLock);
	return subject;
}

/* Which of relata's columns this is, or RELATA_COLUMN_COUNT. */
RelataColumn
relata_subject_own(const Subject *subject, const FormData_pg_attribute *attr)
{
	return relata_column_named(subject->history, NameStr(attr->attname));
}

/* Does this one of the subject's columns have the valid period, or an end of it? */
bool
relata_subject_in_period(const Subject *subject, const FormData_pg_attribute *attr)
{
	return relata_subject_own(subject, attr) <= RELATA_VALID_TO ||
		   relata_period_has_column(&subject->period, NameStr(attr->attname));
}

/* Return a column's name, quoted for use in SQL. */
const char *
relata_subject_column(const FormData_pg_attribute *attr)
{
	return quote_identifier(NameStr(attr->attname));
}

/* Return an entry of a select list that gives a column of the table, whose alias is t. */
char *
relata_subject_value(const Subject *subject, const FormData_pg_attribute *attr)
{
	RelataColumn own = relata_subject_own(subject, attr);

	if (own == RELATA_COLUMN_COUNT)
		return psprintf("t.%s", relata_subject_column(attr));
	return psprintf("%s AS %s", subject->own[own], relata_subject_column(attr));
}

/* Is the column part of the key that identifies a row?  valid_from never is. */
bool
relata_subject_in_key(const Subject *subject, const FormData_pg_attribute *attr)
{
	return subject->key != NULL && relata_key_has_column(subject->key, NameStr(attr->attname));
}

/* A condition on two aliases.  The table has a key. */
char *
relata_subject_same_key(const Subject *subject, const char *left, const char *right)
{
	char *condition = pstrdup("true");
	ListCell *cell;

	foreach(cell, subject->columns)
	{
		Form_pg_attribute attr = lfirst(cell);
		const char *name = relata_subject_column(attr);

		if (relata_subject_in_key(subject, attr))
			condition = psprintf("%s AND %s", condition,
								 relata_sql_equal(psprintf("%s.%s", left, name), attr->atttypid,
												  psprintf("%s.%s", right, name), attr->atttypid));
	}
	return condition;
}

/*
 * "table t WHERE condition" for the deleted rows that were known at some time from "since" to
 * "last", both included.  A predicate on system time does not give those on every table.
 */
char *
relata_subject_deleted(const Subject *subject, TimestampTz since, TimestampTz last)
{
	char *sql = psprintf("%s t WHERE relata.all_versions(t.*) AND NOT relata.is_live(t.*)"
						 " AND %s" SQL_LE "%s AND %s" SQL_GT "%s",
						 subject->name, subject->own[RELATA_SYSTEM_FROM], relata_time_literal(last),
						 subject->own[RELATA_SYSTEM_TO], relata_time_literal(since));
	TimestampTz valid;

	if (!relata_read_context_time(RELATA_VALID_AXIS, &valid))
		return sql;
	return psprintf("%s AND %s" SQL_LE "%s AND %s" SQL_GT "%s", sql,
					subject->own[RELATA_VALID_FROM], relata_time_literal(valid),
					subject->own[RELATA_VALID_TO], relata_time_literal(valid));
}

/* Return a time as a SQL literal, in ISO form with an offset, whatever the settings. */
char *
relata_time_literal(TimestampTz time)
{
	return psprintf("'%s'::pg_catalog.timestamptz", timestamptz_to_str(time));
}
