/*-------------------------------------------------------------------------
 * changes.h
 *		The writes that would undo one commit, and what stands in their way.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_UNDO_CHANGES_H
#define RELATA_UNDO_CHANGES_H

#include "core/base/paged.h"
#include "core/store/returning.h"
#include "feature/periods/subject.h"

/* In the order in which they are best done. */
typedef enum UndoAction
{
	UNDO_RETRACT_ENDED, /* a deleted row was never true */
	UNDO_RETRACT,		/* nor was a live one */
	UNDO_DELETE,
	UNDO_UPDATE,
	UNDO_END_AGAIN, /* a deleted row is true again for the period that it had */
	UNDO_RETURN,
	UNDO_NOTHING
} UndoAction;

/* What becomes of a column of one row. */
#define COLUMN_STAYS '=' /* it must still have its value afterwards */
#define COLUMN_IS_SET 's'
#define COLUMN_IS_FREE '-'	/* it is neither written nor looked at */
#define COLUMN_IS_TIMED 't' /* an update must leave it with the time of that write */

/* Does a trigger set a column to the time of each write? */
typedef enum WriteTime
{
	WRITE_TIME_UNKNOWN,
	WRITE_TIME_NO,
	WRITE_TIME_YES
} WriteTime;

typedef struct UndoColumn
{
	const FormData_pg_attribute *attr;
	Oid type;  /* no domain */
	int32 id;  /* as in the column map; 0 for valid_from and valid_to */
	bool free; /* in every row */
	bool in_period;
	bool added;	  /* since the commit; or excluded, then or now */
	bool retyped; /* since the commit */
	WriteTime write_time;
} UndoColumn;

typedef struct UndoTable
{
	Subject subject;
	const RelataStoredTable *stored;
	bool has_portions; /* can its valid time be written?  If not, deleted rows do not count. */
	bool began_rows;   /* in the commit */
	int ncolumns;
	UndoColumn *columns;

	/* Its changes are consecutive, in order of row id. */
	int64 first;
	int64 count;

	HTAB *later_commits; /* whether each has cut rows, by its stamp */
	HTAB *statements;	 /* prepared, by their text */
	RelataReturning returning;
} UndoTable;

typedef struct UndoPeriod
{
	TimestampTz from;
	TimestampTz to;
} UndoPeriod;

/* There is one for each row that the commit wrote. */
typedef struct UndoChange
{
	int table;
	UndoAction action;
	int64 row_id;
	TimestampTz origin; /* the system_from of the version that it goes back to */
	UndoPeriod wanted_period;

	/* The version that is believed now.  system_from is DT_NOBEGIN if there is none. */
	bool is_live;
	TimestampTz system_from;
	UndoPeriod period;
	Oid leaf;
	ItemPointerData tid;

	/* Places in Undo.bytes, or 0. */
	int64 row;
	int64 conflict;
} UndoChange;

/* The values of a change.  Each array has an element for each column. */
typedef struct UndoRow
{
	char *states;
	NullableDatum *now; /* or what the row last had */
	NullableDatum *wanted;
} UndoRow;

typedef struct Undo
{
	TimestampTz stamp;
	List *kept_tables;	/* OIDs */
	List *kept_columns; /* names */
	List *tables;
	int64 count;
	RelataPaged *changes;
	RelataPaged *bytes;
	int64 nbytes;
	int64 nconflicts;
	List *general_conflicts; /* those of no row that could be named */
	MemoryContext context;
} Undo;

extern Undo *relata_undo_create(TimestampTz stamp, List *kept_tables, List *kept_columns);
extern UndoRow relata_undo_row_create(const UndoTable *table);
extern void relata_undo_add(Undo *undo, UndoChange *change, const UndoRow *row);
extern UndoChange relata_undo_change(Undo *undo, int64 number);
extern UndoRow relata_undo_row(Undo *undo, const UndoChange *change);
extern bool relata_undo_has_row(Undo *undo, uint64 table_id, int64 row_id);
extern UndoTable *relata_undo_table(const Undo *undo, uint64 table_id);
extern void relata_undo_conflict(Undo *undo, int64 number, const char *text);
extern const char *relata_undo_conflict_of(Undo *undo, const UndoChange *change);

extern bool relata_undo_values_equal(const UndoColumn *column, NullableDatum a, NullableDatum b);
extern char *relata_undo_name_columns(const UndoTable *table, const Bitmapset *columns);
extern char *relata_undo_select_list(const UndoTable *table);
extern char *relata_undo_among(const UndoTable *table, const int64 *row_ids, int count);

/* For relata_undo_conflict(). */
#define NO_CHANGE (-1)

/* How many rows one query reads. */
#define UNDO_WINDOW 1000

#endif
