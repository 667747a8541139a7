/*-------------------------------------------------------------------------
 * event.h
 *		The JSON of each event, for the SQL feed and the decoding plugin alike.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_EVENT_H
#define RELATA_FEED_EVENT_H

#include "core/provenance/record.h"
#include "core/value/json_tree.h"

/* The keys of a row's image. */
typedef struct RelataShape RelataShape;

typedef struct RelataImage
{
	JsonbValue columns;	 /* an object */
	JsonbValue verbatim; /* an object, or null */
} RelataImage;

typedef struct RelataRowEvent
{
	const char *op; /* NULL to have insert, update or delete chosen */
	const char *table;
	TimestampTz stamp;
	int64 row_id;
	const RelataImage *before; /* either may be NULL */
	const RelataImage *after;
	const JsonbValue *provenance; /* NULL if unknown */
	bool has_successor;			  /* did a delete leave one? */
	TimestampTz valid_to;		  /* if so, its end */
} RelataRowEvent;

/*
 * All is allocated in the current memory context, and points into the arguments.
 * Pin the text settings first.  Each event has room for two more keys.
 */
extern RelataShape *relata_shape_new(int ncolumns, const char *const *names);
extern void relata_shape_image(const RelataShape *shape, const Datum *values, const bool *nulls,
							   const Oid *types, RelataImage *image);

extern JsonbValue relata_event_new(const char *op, const char *table, TimestampTz stamp);
extern JsonbValue relata_event_boundary(const char *op, const char *table, TimestampTz stamp,
										const char *previous, const char *position);
extern JsonbValue relata_event_row(const RelataRowEvent *row);
extern JsonbValue relata_event_forget(const char *table, TimestampTz stamp, int64 row_id);
extern JsonbValue relata_event_schema(const char *table, TimestampTz stamp, JsonbValue before,
									  JsonbValue after);
extern JsonbValue relata_event_revision(const char *table, int32 number, const char *fingerprint,
										const char *definition);
extern JsonbValue relata_event_provenance(const RelataRecord *record);

#endif
