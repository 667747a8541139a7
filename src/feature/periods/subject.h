/*-------------------------------------------------------------------------
 * subject.h
 *		The table that diff, restore or plot is asked about.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PERIODS_SUBJECT_H
#define RELATA_PERIODS_SUBJECT_H

#include "catalog/pg_attribute.h"
#include "core/catalog/keys.h"
#include "core/catalog/tables.h"
#include "datatype/timestamp.h"
#include "storage/lockdefs.h"

typedef struct Subject
{
	Oid relid;
	uint64 table_id;
	const char *name;	  /* with its schema, and quoted */
	List *columns;		  /* attributes: the user's, and the valid period */
	const RelataKey *key; /* the primary key, or else a timeline key, or NULL */
	RelataPeriod period;
	Oid history;
	bool has_companion;
	const char *own[RELATA_COLUMN_COUNT]; /* SQL for relata's columns, where its alias is t */
} Subject;

extern Subject relata_subject(Oid relid, LOCKMODE lockmode);
extern RelataColumn relata_subject_own(const Subject *subject, const FormData_pg_attribute *attr);
extern bool relata_subject_in_period(const Subject *subject, const FormData_pg_attribute *attr);
extern const char *relata_subject_column(const FormData_pg_attribute *attr);
extern char *relata_subject_value(const Subject *subject, const FormData_pg_attribute *attr);
extern bool relata_subject_in_key(const Subject *subject, const FormData_pg_attribute *attr);
extern char *relata_subject_same_key(const Subject *subject, const char *left, const char *right);
extern char *relata_subject_deleted(const Subject *subject, TimestampTz since, TimestampTz last);
extern char *relata_time_literal(TimestampTz time);

#endif
