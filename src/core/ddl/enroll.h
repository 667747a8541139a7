/*-------------------------------------------------------------------------
 * enroll.h
 *		Make a table a relata table, or a plain one again.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_ENROLL_H
#define RELATA_DDL_ENROLL_H

#include "datatype/timestamp.h"

#include "core/catalog/tables.h"

typedef struct RelataEnrollment
{
	bool has_companion;
	bool begins_later;	 /* its rows are left to a concurrent adoption */
	bool declares[2];	 /* valid_from, valid_to */
	RelataPeriod period; /* or one that stays in the user's columns */
	List *excluded;		 /* as relata_exclusion_of() gives them */
	bool reads_current;
	TimestampTz valid_from; /* for rows that have none */
	bool keep_system_time;
	Oid history; /* a retired one for it to take over, or InvalidOid */
} RelataEnrollment;

extern const char *relata_enrollment_obstacle(Oid relid);
extern void relata_refuse_table(const char *name, const char *obstacle);
extern void relata_add_columns(Oid relid, bool use_columns, RelataEnrollment *enrollment);
extern void relata_enroll(Oid relid, const RelataEnrollment *enrollment, const char *event);
extern void relata_enroll_rows(Oid relid, const RelataEnrollment *enrollment);
extern void relata_close_rows(Oid relid, bool as_deleted);
extern char *relata_retire(Oid relid, const char *event);
extern void relata_unenroll(Oid relid, const bool *declares);
extern void relata_make_plain(Oid relid, const bool *declares);

#endif
