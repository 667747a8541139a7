/*-------------------------------------------------------------------------
 * event.h
 *		The JSON of each event, for the SQL feed and the decoding plugin alike.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_EVENT_H
#define RELATA_FEED_EVENT_H

#include "core/provenance/record.h"
#include "core/table/revision.h"
#include "core/table/version.h"
#include "core/value/json_tree.h"

/* The keys of a row's image. */
typedef struct RelataShape RelataShape;

typedef struct RelataImage
{
	JsonbValue columns;	 /* an object */
	JsonbValue verbatim; /* an object, or null */
	JsonbValue key;		 /* likewise; made only where it is needed */
} RelataImage;

/*
 * The versions of one row that a commit can close and open.  Of a deleted row there remains an
 * ended version, which says what was true until then.
 */
typedef enum RelataSide
{
	RELATA_BEFORE,	  /* the live version that it closed */
	RELATA_AFTER,	  /* the live one that it opened */
	RELATA_CORRECTED, /* the ended one that it closed */
	RELATA_ENDED,	  /* the ended one that it opened */
	RELATA_SIDES
} RelataSide;

/* What an event tells of a version, apart from its values. */
typedef struct RelataVersionFacts
{
	uint8 flags;	 /* of its tag */
	uint32 record;	 /* likewise */
	uint32 ended_by; /* likewise */
	TimestampTz system_from;
	TimestampTz ceased; /* see relata_version_ceased() */
	TimestampTz valid_to;
	TimestampTz wrote; /* the commit that holds its record */
	RelataRef origin;
} RelataVersionFacts;

/* The part of "provenance" that a record gives, which many rows can share. */
typedef struct RelataAuthor
{
	JsonbValue fields; /* an object; null if the record is unknown or erased */
	bool has_method;
	StringInfo text; /* the fields with a comma after each; NULL until relata_author_print() */
} RelataAuthor;

typedef struct RelataRowEvent
{
	const char *op; /* NULL to have insert, update, delete or correct chosen */
	const char *table;
	uint64 table_id;
	TimestampTz stamp;
	int64 row_id;
	const RelataVersionFacts *facts[RELATA_SIDES]; /* NULL where there is no version */
	const RelataImage *images[RELATA_SIDES];	   /* NULL also where the reader may not see it */

	/* relata_event_author() of relata_event_record(), or NULL */
	const RelataAuthor *author;
	bool hides_valid_to;
} RelataRowEvent;

extern RelataVersionFacts relata_version_facts(const RelataVersion *version, uint64 table_id,
											   TimestampTz wrote);
extern RelataSide relata_event_side(uint8 flags, bool closed);
extern bool relata_event_is_empty(const RelataRowEvent *row);
extern uint32 relata_event_record(const RelataRowEvent *row);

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
extern void relata_event_row_append(StringInfo out, const RelataRowEvent *row);
extern JsonbValue relata_event_forget(const char *table, TimestampTz stamp, int64 row_id);
extern JsonbValue relata_event_schema(const char *table, TimestampTz stamp, JsonbValue before,
									  JsonbValue after);
extern JsonbValue relata_event_forget_columns(const char *table, TimestampTz stamp, int64 row_id,
											  const List *columns);
extern JsonbValue relata_event_revision(const RelataRevision *revision, const List *key);
extern RelataAuthor relata_event_author(const RelataRecord *record);
extern void relata_author_print(RelataAuthor *author);
extern JsonbValue relata_event_provenance(const RelataRowEvent *row);

#endif
