/*-------------------------------------------------------------------------
 * scope.c
 *		Work out which rows, of which tables, an erasure takes.
 *
 * It begins with the rows that were named, their pieces, and the same rows in earlier histories.
 * A cascade adds the rows that refer to those, until a round finds no more, so cycles need no
 * care.  It does not add their pieces: each piece has a foreign key of its own, which may refer to
 * someone else.
 *
 * Nothing is removed here.  Each table is locked against writers before its rows are chosen.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/store/loss.h"
#include "feature/removal/referrers.h"
#include "feature/removal/scope.h"
#include "feature/removal/target.h"

static RelataScopeTable *
enter_table(RelataScope *scope, Oid relid, RelataScopeReason reason)
{
	RelataScopeTable *entry;

	foreach_ptr(RelataScopeTable, table, scope->tables)
		if (table->rows.relid == relid)
			return table;
	entry = palloc0_object(RelataScopeTable);
	entry->rows = relata_row_set_begin(relid);
	entry->reason = reason;
	scope->tables = lappend(scope->tables, entry);
	return entry;
}

static void
admit(RelataScopeTable *entry)
{
	if (entry->is_erased)
		return;
	relata_lock_out_writers(entry->rows.relid);
	entry->is_erased = true;
	entry->has_news = entry->rows.ids.count > 0;
}

/* The open lives of a table's rows; for a plain table, none. */
static List *
lives_of(RelataScopeTable *entry)
{
	if (entry->rows.table == NULL)
		return NIL;
	if (entry->lives == NULL)
	{
		entry->lives = relata_lives(entry->rows.table->id);
		relata_lives_open(entry->lives);
	}
	return entry->lives->all;
}

static RelataScopeTable *
enter_life(RelataScope *scope, const RelataLife *life)
{
	return enter_table(scope, relata_stored_table_relid(life->table), RELATA_SCOPE_OTHER_LIFE);
}

static Oid
owner_of(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relowner, ObjectIdGetDatum(relid));
}

/* A retired history inherits only the privilege to read.  For the rest, its successor's stands. */
static bool
may_erase_earlier(const RelataLife *life, const RelataScopeTable *successor)
{
	Oid relid = relata_stored_table_relid(life->table);

	return life->is_earlier &&
		   (relata_may_erase_from(relid) || (!OidIsValid(life->table->relid) &&
											 owner_of(relid) == owner_of(successor->rows.relid) &&
											 relata_may_read_whole(relid, GetUserId())));
}

/* Add the other ids of a table's rows, and of those that are already in its lives. */
static void
follow_lives(RelataScope *scope, RelataScopeTable *entry, bool with_kin)
{
	List *lives = lives_of(entry);

	if (lives == NIL)
		return;
	relata_id_set_unite(&((RelataLife *) linitial(lives))->rows, &entry->rows.ids);
	relata_lives_follow(entry->lives, with_kin);
	foreach_ptr(const RelataLife, life, lives)
	{
		RelataScopeTable *other;

		if (life->table == NULL || (life->rows.count == 0 && !life->is_unpaired))
			continue;
		other = enter_life(scope, life);
		other->is_unsearched |= life->is_unpaired;
		if (relata_id_set_unite(&other->rows.ids, &life->rows) && other != entry)
			other->has_news = true;
		if (may_erase_earlier(life, entry))
			admit(other);
	}
	scope->plain_tables =
		list_concat_unique_oid(scope->plain_tables, relata_lives_plain_tables(entry->lives));
}

/* The RelataLifes of the histories that a table had before it was released. */
static List *
released_lives(RelataScopeTable *entry)
{
	List *released = NIL;

	foreach_ptr(RelataLife, life, lives_of(entry))
		if (life->table != NULL && life->released_at != 0)
			released = lappend(released, life);
	return released;
}

static void
refuse_cascade(const RelataScopeTable *child)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg("permission denied to erase from table \"%s\"", get_rel_name(child->rows.relid)),
		 errdetail("It has rows that refer to the rows to erase."),
		 errhint("Use a role that has SELECT and DELETE on it, and bypasses its policies.")));
}

/* Search a child, and the histories that it had before. */
static void
search_child(RelataScope *scope, RelataReferredKeys *keys, RelataScopeTable *child)
{
	RelataReferrers found = relata_referrers(keys, &child->rows, 0);

	relata_id_set_unite(&child->referring, &found.ever);
	if (scope->cascade && found.lastly.count > 0 && !child->is_erased)
		refuse_cascade(child);
	if (scope->cascade)
		child->has_news |= relata_id_set_unite(&child->rows.ids, &found.lastly);
	foreach_ptr(RelataLife, life, released_lives(child))
	{
		RelataScopeTable *earlier = enter_life(scope, life);

		found = relata_referrers(keys, &earlier->rows, life->released_at);
		relata_id_set_unite(&earlier->referring, &found.ever);
		if (scope->cascade)
			child->has_news |= relata_id_set_unite(&life->rows, &found.lastly);
	}
}

static Oid
root_of(Oid relid)
{
	LockRelationOid(relid, AccessShareLock);
	return get_rel_relispartition(relid) ? llast_oid(get_partition_ancestors(relid)) : relid;
}

static void
follow_reference(RelataScope *scope, RelataScopeTable *parent, const RelataReference *reference)
{
	Oid relid = root_of(reference->child.relid);
	List *parents = list_make1(&parent->rows);
	RelataReferredKeys *keys = NULL;
	RelataScopeTable *child;

	/* A plain table has only live rows, which the foreign key itself will find. */
	if (!scope->cascade && relata_relation(relid) == NULL)
		return;
	child = enter_table(scope, relid, RELATA_SCOPE_CHILD);
	if (scope->cascade && relata_may_erase_from(relid))
		admit(child);
	foreach_ptr(const RelataLife, live, released_lives(parent))
		parents = lappend(parents, &enter_life(scope, live)->rows);
	if (scope->cascade || scope->search_children)
		keys = relata_referred_keys(reference, parents);
	if (keys == NULL)
	{
		child->is_unsearched = true;
		return;
	}
	search_child(scope, keys, child);
	relata_referred_keys_end(keys);
}

/* A table whose latest rows have not been followed, or NULL. */
static RelataScopeTable *
next_to_follow(const RelataScope *scope)
{
	foreach_ptr(RelataScopeTable, entry, scope->tables)
		if (entry->has_news && entry->is_erased)
			return entry;
	return NULL;
}

/*
 * Fill in the scope of erasing the rows with a key, or with some ids.  The caller has called
 * relata_target_lock() on the table.  This renews the active snapshot.
 */
void
relata_scope_find(RelataScope *scope, Oid relid, Jsonb *key, ArrayType *row_ids)
{
	RelataScopeTable *entry = enter_table(scope, relid, RELATA_SCOPE_NAMED);

	entry->is_erased = true;
	entry->rows.ids =
		scope->all_rows ? relata_id_set_all() : relata_target_rows(entry->rows.table, key, row_ids);
	entry->has_news = entry->rows.ids.count > 0;
	foreach_ptr(RelataLife, life, released_lives(entry))
	{
		if (scope->all_rows)
			life->rows = relata_id_set_all();
		else if (key != NULL && relata_may_read_whole(life->table->history, GetUserId()))
			life->rows = relata_rows_with_any_key(life->table, NULL, list_make1(key));
		else if (key != NULL)
			enter_life(scope, life)->is_unsearched = true;
		entry->has_news |= life->rows.count > 0;
	}
	follow_lives(scope, entry, true);

	while (!scope->skip_children && (entry = next_to_follow(scope)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		entry->has_news = false;
		follow_lives(scope, entry, false);
		foreach_ptr(const RelataReference, reference, relata_references_to(entry->rows.relid))
			follow_reference(scope, entry, reference);
	}
}
