/*-------------------------------------------------------------------------
 * foreign_key.h
 *		Temporal foreign keys: a child's period must be covered by its parent's.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FOREIGN_KEY_FOREIGN_KEY_H
#define RELATA_FOREIGN_KEY_FOREIGN_KEY_H

#include "datatype/timestamp.h"
#include "executor/spi.h"
#include "utils/relcache.h"
#include "utils/reltrigger.h"

#include "hooks.h"

#define FOREIGN_KEY_FORMAT "1"

/* The arguments of its triggers.  The child's has only the first two. */
typedef enum ForeignKeyArgument
{
	ARGUMENT_FORMAT,
	ARGUMENT_NAME,
	ARGUMENT_ON_DELETE,
	ARGUMENT_ON_UPDATE
} ForeignKeyArgument;

/* Each takes a ForeignKeyRow as parameters. */
typedef enum ForeignKeyQuery
{
	/* For a row of the child. */
	FIND_PARENTS,
	LOCK_PARENTS,

	/* For a row that the parent has lost. */
	FIND_REMAINING,
	FIND_SUCCESSOR,
	FIND_ENDED,
	FIND_CHILD,
	REKEY_CHILDREN,
	RETRACT_CHILDREN,
	SPLIT_CHILDREN,
	END_CHILDREN,
	FOREIGN_KEY_QUERY_COUNT
} ForeignKeyQuery;

typedef struct ForeignKeySide
{
	Oid relid;
	List *columns; /* names */
	Oid types[INDEX_MAX_KEYS];
} ForeignKeySide;

typedef struct ForeignKey
{
	const char *name;
	ForeignKeySide child;
	ForeignKeySide parent;
	bool delete_cascades;
	bool update_cascades;
	SPIPlanPtr plans[FOREIGN_KEY_QUERY_COUNT];
} ForeignKey;

typedef struct ForeignKeyRow
{
	TimestampTz from;
	TimestampTz to;
	int64 row_id;
	Datum key[INDEX_MAX_KEYS];
	const Datum *new_key; /* for REKEY_CHILDREN, with new_nulls */
	const bool *new_nulls;
} ForeignKeyRow;

/* foreign_key.c */
extern bool relata_is_foreign_key_trigger(const Trigger *trigger, bool of_child);
extern List *relata_foreign_key_triggers(Oid relid, bool of_child);
extern List *relata_foreign_key_children(Oid parent);
extern ForeignKey *relata_foreign_key(Oid relid, const Trigger *trigger);
extern const char *relata_foreign_key_using(Oid relid, const char *column);

/* foreign_key_query.c */
extern void relata_foreign_key_run(ForeignKey *key, ForeignKeyQuery query,
								   const ForeignKeyRow *row);
extern void relata_foreign_key_each_child(ForeignKey *key,
										  void (*visit)(ForeignKey *key, const ForeignKeyRow *row));

/* foreign_key_check.c */
extern void relata_foreign_keys_validate(Oid child, const char *name, Oid parent);
extern void relata_foreign_key_check_removal(Relation rel, const Trigger *trigger,
											 TupleTableSlot *removed);

/* foreign_key_ddl.c */
extern void relata_foreign_key_check_collations(const ForeignKey *key);
extern void relata_foreign_key_create_trigger(const ForeignKey *key, const Trigger *like);
extern void relata_foreign_key_drop_trigger(Oid relid, const Trigger *trigger);
extern bool relata_foreign_key_drop_side(Oid relid, bool of_child, Oid other, const char *name);

/* alter.c */
extern void relata_foreign_key_alter(RelataUtility *utility);

/* guard.c */
extern void relata_foreign_key_refuse_release(Oid relid);
extern void relata_foreign_key_guard(RelataUtility *utility);

#endif
