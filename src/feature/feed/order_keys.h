/*-------------------------------------------------------------------------
 * order_keys.h
 *		The unique and foreign keys that the order of events must respect.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_ORDER_KEYS_H
#define RELATA_FEED_ORDER_KEYS_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef struct RelataOrderColumn
{
	const char *name;
	int32 id; /* as in the column map; 0 for one of relata's own */
	uint64 seed;
	bool ignores_case;
	bool ignores_padding;

	/* For a condition of a partial index: the JSON that the value must be, or must not. */
	const char *compared;
	bool must_equal;
} RelataOrderColumn;

typedef enum RelataOrderKind
{
	RELATA_ORDER_ALWAYS,
	RELATA_ORDER_IN_PERIOD, /* a timeline key, or a temporal foreign key */

	/* A list that has such a key ends with two of these, which "hash" the ends of the period. */
	RELATA_ORDER_BOUND
} RelataOrderKind;

typedef struct RelataOrderKey
{
	RelataOrderKind kind;
	Oid parent;	   /* InvalidOid for a unique key */
	bool is_plain; /* a unique key of the whole table, with no expression and no condition */
	bool nulls_equal;
	List *columns;

	/* Both NULL unless only one partition has the key; see order_bounds.h. */
	struct RelataOrderBounds *bounds;
	struct ExprState *constraint;
} RelataOrderKey;

/* A table's share of a transaction. */
typedef struct RelataOrderTable
{
	Oid relid; /* InvalidOid if it is gone */
	const List *keys;
	bool has_before; /* may a row have been updated or deleted? */
	bool has_after;	 /* ... inserted or updated? */
	bool has_several_rows;
	bool keeps_keys; /* is it known that no row gave up a value of a plain key? */
} RelataOrderTable;

/* Append a column's JSON, or return false if it is not known. */
typedef bool (*RelataOrderValue)(StringInfo out, const RelataOrderColumn *column, void *argument);

extern const List *relata_order_keys(Oid relid);
extern void relata_order_hash_keys(const List *keys, RelataOrderValue value, void *argument,
								   uint64 *hashes);
extern List *relata_order_parents_first(const List *tables);
extern bool relata_order_needs_rows(const List *tables);

#endif
