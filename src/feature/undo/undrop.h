/*-------------------------------------------------------------------------
 * undrop.h
 *		The steps of relata.undrop().
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_UNDO_UNDROP_H
#define RELATA_UNDO_UNDROP_H

#include "core/base/id_set.h"
#include "core/store/stored_table.h"
#include "utils/jsonb.h"

typedef struct UndropColumn
{
	const RelataRevisionColumn *revised;
	Jsonb *described;			  /* its object in the last revision */
	Jsonb *recorded;			  /* and in the last definition, or NULL */
	FormData_pg_attribute stored; /* in history */
	Oid type;
	int32 typmod;

	/* What its values tell. */
	bool is_text_of_type; /* history has let go of the type, and each value reads back */
	bool lacks_values;	  /* a last row has NULL */
	bool was_erased;	  /* in a last row */
	int64 least;
	int64 greatest; /* less than "least" unless it has had an integer */
} UndropColumn;

typedef struct Undrop
{
	const RelataStoredTable *retired;
	TimestampTz dropped_at;
	RelataIdSet deleted_rows; /* by the transaction that dropped it */
	Jsonb *definition;		  /* NULL if release 1.0 retired it */
	Jsonb *options;			  /* the table's label, or NULL */
	bool trusts_code;		  /* did its present owner have the table? */
	List *columns;
	const char *name; /* with its schema, and quoted */
	Oid relid;
	List *lost; /* what it could not bring back, as text */
} Undrop;

/* undrop_shape.c */
extern Jsonb *relata_undrop_member(Jsonb *object, const char *key);
extern void relata_undrop_read_columns(Undrop *undrop);
extern void relata_undrop_create_table(Undrop *undrop, Oid schema, const char *name);
extern void relata_undrop_guess_key(Undrop *undrop);

/* undrop_rows.c */
extern void relata_undrop_survey(Undrop *undrop);
extern void relata_undrop_load(const Undrop *undrop);

#endif
