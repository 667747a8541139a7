/*-------------------------------------------------------------------------
 * reading.h
 *		How one mention of a relata table is read, and the conditions for that.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_READING_H
#define RELATA_QUERY_READING_H

#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/query/predicate.h"

typedef struct RelataReading
{
	RelataTable table;
	Index rti;
	AttrNumber natts;				  /* of its version descriptor */
	const RelataPredicate *predicate; /* its own, a view's, or NULL */
	bool own_predicate;				  /* and do its conditions go where that stood? */
	RelataReadMode mode;			  /* what it means with no predicate: ALL, KNOWN or LIVE */
	bool is_set[2];					  /* by axis: does the read context's time fill it? */
	bool first_rules;				  /* see RELATA_READ_FIRST_RULES */
	bool on_shards;					  /* not a relata table, but foreign ones: see shard.c */
	const RangeTblEntry *shards;	  /* their entry */
	/* whose user mapping they are read with, if a view's owner's */
	Oid shard_user;
	bool written;
	bool rechecked;
	bool for_erasure;  /* it chooses the rows of relata.forget(), by all that is stored */
	bool with_history; /* becomes a union: see versions.h */
	bool with_segments;
	List *system_attnums; /* ctid and the like, which the union must add */
} RelataReading;

/* The columns that a union has after the table's own. */
#define RELATA_WAS_LIVE_COLUMN(reading) ((AttrNumber) ((reading)->natts + 1))
#define RELATA_IS_LIVE_COLUMN(reading) ((AttrNumber) ((reading)->natts + 2))
#define RELATA_SYSTEM_ATTRIBUTE_COLUMN(reading, index) \
	((AttrNumber) ((reading)->natts + 3 + (index)))

extern bool relata_reading_leaves_unnamed(const RelataReading *reading, RelataAxis axis);
extern bool relata_reading_needs_history(const RelataReading *reading);
extern bool relata_reading_needs_closed(const RelataReading *reading);
extern bool relata_reading_is_of_present(const RelataReading *reading);
extern Bitmapset *relata_reading_compared_columns(const RelataReading *reading);
extern Expr *relata_reading_time(List *times, int n);
extern Node *relata_reading_condition(const RelataReading *reading, List *times);
extern bool relata_reading_is_at_one_time(const RelataReading *reading);

#endif
