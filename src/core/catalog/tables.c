/*-------------------------------------------------------------------------
 * tables.c
 *		What relata knows about a relation, cached for each backend.
 *
 * Plain relations get an entry too, so that a hook spends one hash lookup on
 * them.  One of ours is never removed, but rebuilt in place on its next use.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/excluded.h"
#include "core/catalog/extension.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/keys.h"
#include "core/catalog/label.h"
#include "core/catalog/loading.h"
#include "core/catalog/tables.h"

typedef struct CacheEntry
{
	RelataTable table; /* starts with the hash key */
	uint64 known_at;
	bool ours; /* is it, or was it ever, other than plain? */
	int nkeys;
	RelataKey *keys;
	Oid last_table; /* for history: its table, when that was last looked for */
} CacheEntry;

static HTAB *cache = NULL;

/* A write asks about its relations many times.  These answers hold until the next invalidation. */
static struct RecentAnswer
{
	Oid relid;
	uint64 given_at;
	RelataTable *table;
} recent[64];

/*
 * Drop a plain relation's cache entry.  No one keeps a pointer to one, and
 * temporary tables would otherwise fill the cache.
 */
static void
remove_if_plain(Oid relid)
{
	const CacheEntry *entry = cache != NULL ? hash_search(cache, &relid, HASH_FIND, NULL) : NULL;

	if (entry != NULL && !entry->ours)
		hash_search(cache, &relid, HASH_REMOVE, NULL);
}

static bool
is_fresh(const CacheEntry *entry)
{
	return entry->known_at == relata_invalidation_count() ||
		   !(relata_relation_changed(entry->table.relid, entry->known_at) ||
			 relata_relation_changed(entry->table.root, entry->known_at) ||
			 (entry->table.has_companion &&
			  relata_relation_changed(entry->table.companion, entry->known_at)) ||
			 relata_relation_changed(entry->table.history, entry->known_at));
}

/* Register the invalidation of the cache of relations.  Called at library load. */
void
relata_tables_init(void)
{
	relata_invalidation_listen(remove_if_plain);
}

static uint64
label_id(Jsonb *label)
{
	const char *id = relata_label_text(label, "id");

	return id ? strtou64(id, NULL, 16) : 0;
}

/* The relation that a key of a label names, if it has history's method and relata's columns. */
static Oid
find_own_relation(Jsonb *label, const char *key)
{
	const RelataExtension *extension = relata_extension();
	const char *name = relata_label_text(label, key);
	Oid relid = name ? get_relname_relid(name, extension->history_schema) : InvalidOid;
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	AttrNumber attnums[RELATA_COLUMN_COUNT];

	if (tuple == NULL || label_id(label) == 0 ||
		((Form_pg_class) GETSTRUCT(tuple))->relam != extension->history_am)
		return InvalidOid;
	return relata_columns_locate(relid, attnums) ? relid : InvalidOid;
}

/* The relation that the label names, if it does hold this table's history. */
static Oid
find_history(Jsonb *label)
{
	Oid history = find_own_relation(label, "history");
	Jsonb *other = OidIsValid(history) ? relata_label_of(history) : NULL;

	if (other == NULL || label_id(other) != label_id(label) ||
		relata_label_text(other, "retired") != NULL)
		return InvalidOid;
	return history;
}

/* Likewise for its companion. */
static Oid
find_companion(Jsonb *label)
{
	Oid companion = find_own_relation(label, "companion");
	Jsonb *other = OidIsValid(companion) ? relata_label_of(companion) : NULL;
	const char *id = relata_label_text(other, "companion_of");

	return id != NULL && strtou64(id, NULL, 16) == label_id(label) ? companion : InvalidOid;
}

/* Read the catalogs.  Returns false for a plain relation. */
static bool
describe(Oid relid, RelataTable *table, List **keys)
{
	const RelataExtension *extension = relata_extension();
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class class;
	Jsonb *label;

	*table = (RelataTable){.relid = relid, .root = relid};
	if (tuple == NULL)
		return false;
	class = (Form_pg_class) GETSTRUCT(tuple);
	table->is_history = class->relam == extension->history_am;
	table->has_companion = OidIsValid(class->relam) && class->relam == extension->adopted_am;
	if (class->relkind != RELKIND_PARTITIONED_TABLE && class->relam != extension->table_am &&
		!table->has_companion && !table->is_history)
		return false;
	if (class->relispartition)
	{
		List *ancestors = get_partition_ancestors(relid);

		if (ancestors != NIL)
			table->root = llast_oid(ancestors);
	}
	label = relata_label_of(table->root);
	if (class->relkind == RELKIND_PARTITIONED_TABLE && label == NULL)
		return false;

	if (class->relkind == RELKIND_PARTITIONED_TABLE)
		table->has_companion = relata_label_text(label, "companion") != NULL;
	if (table->has_companion)
		for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
			table->attnums[i] = (AttrNumber) (class->relnatts + 1 + i);
	else
		table->has_columns = relata_columns_locate(relid, table->attnums);
	table->id = label_id(label);
	table->has_excluded = relata_label_text(label, RELATA_EXCLUDED_KEY) != NULL;

	/* A dump of some partitions has no label.  Each was marked as it was created. */
	table->loading = relata_loading_active(label != NULL ? table->root : relid);
	if (table->is_history)
	{
		const char *segments = relata_label_text(label, "segments");
		const char *segments_of = relata_label_text(label, "segments_of");
		const char *companion_of = relata_label_text(label, "companion_of");
		const char *belongs_to = segments_of != NULL ? segments_of : companion_of;

		namestrcpy(&table->segments, segments != NULL ? segments : "");
		table->is_segments = segments_of != NULL;
		table->is_companion = companion_of != NULL;
		table->belongs_to = belongs_to != NULL ? strtou64(belongs_to, NULL, 16) : 0;
		table->history = relid;
		relata_labels_seen(relid, NULL, &table->labelled_by);
		table->retired = relata_label_text(label, "retired") != NULL;
		return true;
	}
	if (table->has_companion)
		table->companion = find_companion(label);
	if (table->has_columns || OidIsValid(table->companion))
		table->history = find_history(label);
	table->adopting = OidIsValid(table->history) && relata_label_text(label, "adopting") != NULL;
	if (table->adopting)
		table->adopted_from = pg_strtoint64(relata_label_text(label, "adopting"));
	table->reads_current = table->adopting || relata_label_flag(label, "reads_current");
	table->skip_unchanged = relata_label_flag(label, "skip_unchanged");
	table->require_purpose = relata_label_flag(label, "require_purpose");
	table->has_horizon = relata_label_flag(label, "has_horizon");
	table->declares[RELATA_VALID_FROM] = relata_label_flag(label, "declares_valid_from");
	table->declares[RELATA_VALID_TO] = relata_label_flag(label, "declares_valid_to");
	table->period = relata_period_of_label(relid, label);
	*keys = relata_keys_read(table->root, relata_table_start_column(table));
	foreach_ptr(RelataKey, key, *keys)
	{
		table->has_timeline_key |= key->timeline;
		table->has_deferred_key |= key->deferred;
	}
	return true;
}

static CacheEntry *
rebuild(Oid relid)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata table lookup",
												  ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	RelataTable table;
	List *keys;
	RelataKey *key_array = NULL;
	CacheEntry *entry;
	uint64 seen;
	bool ours;
	bool found;

	/* Reading the catalogs can take in news of a change to what was read. */
	do
	{
		CHECK_FOR_INTERRUPTS();
		seen = relata_invalidation_count();
		keys = NIL;
		ours = describe(relid, &table, &keys);
	} while (relata_invalidation_known_at(seen) != relata_invalidation_count());

	if (keys != NIL)
	{
		key_array = MemoryContextAlloc(CacheMemoryContext, sizeof(RelataKey) * list_length(keys));
		for (int i = 0; i < list_length(keys); i++)
			key_array[i] = *(RelataKey *) list_nth(keys, i);
	}

	entry = hash_search(cache, &relid, HASH_ENTER, &found);
	if (!found)
		*entry = (CacheEntry){.table.relid = relid};
	if (entry->keys != NULL)
		pfree(entry->keys);
	entry->keys = key_array;
	entry->nkeys = list_length(keys);
	entry->table = table;

	/* Missing history may be restored at any time, with no message to us. */
	entry->known_at = !ours || OidIsValid(table.history) ? relata_invalidation_count() : 0;
	entry->ours |= ours;
	if (!ours)
		entry->table.root = InvalidOid;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return entry;
}

/* A relata table, partition or history relation; otherwise NULL. */
RelataTable *
relata_relation(Oid relid)
{
	struct RecentAnswer *answer = &recent[relid % lengthof(recent)];
	CacheEntry *entry;
	RelataTable *table;

	if (answer->relid == relid && answer->given_at == relata_invalidation_count())
		return answer->table;
	if (relid < FirstUnpinnedObjectId || relata_extension() == NULL)
		return NULL;
	if (cache == NULL)
		cache =
			relata_hash_create("relata tables", sizeof(Oid), sizeof(CacheEntry), TopMemoryContext);
	entry = hash_search(cache, &relid, HASH_FIND, NULL);
	if (entry == NULL || !is_fresh(entry))
		entry = rebuild(relid);
	table = OidIsValid(entry->table.root) ? &entry->table : NULL;
	if (entry->known_at != 0)
		*answer = (struct RecentAnswer){relid, relata_invalidation_count(), table};
	return table;
}

/* A relata table or partition; otherwise NULL. */
RelataTable *
relata_table(Oid relid)
{
	RelataTable *table = relata_relation(relid);

	return table != NULL && !table->is_history ? table : NULL;
}

/*
 * Look up a SQL function's argument.  Raises an error unless it is a relata
 * table that is not a partition, has its history, and is adopted whole.
 */
RelataTable *
relata_table_required(Oid relid)
{
	RelataTable *table = relata_table(relid);
	const char *name = relata_qualified_name(relid);

	if (table == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("%s is not a relata table", name),
				 errhint("Use relata.adopt() to make it one.")));
	if (table->root != relid)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("%s is a partition", name),
				 errhint("Name its root, %s.", relata_qualified_name(table->root))));
	relata_table_require_history(table);
	relata_table_require_adopted(table);
	return table;
}

/* The table that was last found for a history relation, if it is still its table. */
static RelataTable *
last_table_of(const RelataTable *history)
{
	const CacheEntry *entry = hash_search(cache, &history->relid, HASH_FIND, NULL);
	RelataTable *table = entry != NULL ? relata_table(entry->last_table) : NULL;

	return table != NULL && table->history == history->relid ? table : NULL;
}

/* The table whose history this is, or NULL.  It reads every label. */
RelataTable *
relata_table_of_history(const RelataTable *history)
{
	if (history->retired)
		return NULL;
	if (last_table_of(history) != NULL)
		return last_table_of(history);

	/* Whoever asks about one history often asks about all, so one pass answers for each. */
	foreach_oid(relid, relata_label_relations())
	{
		const RelataTable *table = relata_table(relid);
		RelataTable *its_history = table != NULL ? relata_relation(table->history) : NULL;

		if (its_history != NULL)
			((CacheEntry *) its_history)->last_table = table->root;
	}
	return last_table_of(history);
}

/* The history relation that segments or a companion go with, or NULL.  It reads every label. */
RelataTable *
relata_history_of_segments(const RelataTable *segments)
{
	foreach_oid(relid, relata_label_relations())
	{
		RelataTable *history = relata_relation(relid);

		if (history != NULL && history->is_history && history->id == segments->belongs_to)
			return history;
	}
	return NULL;
}

/* A copy of the table's RelataKeys, with the primary key first.  "table" may be a copy too. */
List *
relata_table_keys(const RelataTable *table)
{
	const CacheEntry *entry = (const CacheEntry *) relata_relation(table->relid);
	List *keys = NIL;

	for (int i = 0; entry != NULL && i < entry->nkeys; i++)
		keys = lappend(keys, relata_copy(entry->keys[i]));
	return keys;
}

/* The relations that store the rows of a table, which may be partitioned. */
List *
relata_table_leaves(Oid relid, LOCKMODE lockmode)
{
	List *leaves = NIL;

	foreach_oid(member, find_all_inheritors(relid, lockmode, NULL))
		if (get_rel_relkind(member) != RELKIND_PARTITIONED_TABLE)
			leaves = lappend_oid(leaves, member);
	return leaves;
}

/* A table's companion, described as though it were a partition that has the columns. */
RelataTable
relata_companion_as_table(const RelataTable *table)
{
	const RelataTable *companion;
	RelataTable described = *table;

	described.relid = table->companion;
	described.has_columns = true;
	described.has_companion = false;
	companion = relata_relation(described.relid);
	if (companion == NULL)
		elog(ERROR, "could not find the companion of table %u", described.root);
	memcpy(described.attnums, companion->attnums, sizeof(described.attnums));
	return described;
}

/*
 * Make relata's columns those of a new descriptor, from an attribute number on.  They get the names
 * that the history of the table "relid" has, or is to have.
 */
void
relata_columns_describe(TupleDesc desc, AttrNumber first, Oid relid)
{
	const RelataTable *table = relata_table(relid);
	Oid history = table != NULL ? table->history : InvalidOid;
	bool derived = !OidIsValid(history) &&
				   OidIsValid(relata_period_of_label(relid, relata_label_of(relid)).type);

	for (RelataColumn i = 0; i < RELATA_COLUMN_COUNT; i++)
	{
		const char *name = derived && i <= RELATA_VALID_TO ?
							   relata_columns[i].spare_name :
							   relata_column_name(OidIsValid(history) ? history : relid, i);

		TupleDescInitEntry(desc, (AttrNumber) (first + i), name, relata_columns[i].type, -1, 0);
	}
	/* The tag is read with its page locked, so it must stay out of TOAST. */
	TupleDescAttr(desc, first + RELATA_TAG - 1)->attstorage = TYPSTORAGE_MAIN;
}

/*
 * The columns of a whole version: the relation's own, dropped ones too, and then relata's if a
 * companion has those.  It has no constraints or defaults.
 */
TupleDesc
relata_version_descriptor(Relation rel, bool has_companion)
{
	TupleDesc own = RelationGetDescr(rel);
	TupleDesc desc =
		CreateTemplateTupleDesc(own->natts + (has_companion ? RELATA_COLUMN_COUNT : 0));

	for (int attnum = 1; attnum <= own->natts; attnum++)
		TupleDescCopyEntry(desc, attnum, own, attnum);
	if (has_companion)
		relata_columns_describe(desc, (AttrNumber) (own->natts + 1), RelationGetRelid(rel));
	return desc;
}

/* SQL for one of relata's columns, where the table has this alias, which is already quoted. */
char *
relata_column_sql(const RelataTable *table, const char *alias, RelataColumn column)
{
	if (table->has_companion || (relata_has_period(table) && column <= RELATA_VALID_TO))
		return psprintf("%s(%s.*)", relata_columns[column].function, alias);
	return psprintf("%s.%s", alias, relata_columns[column].name);
}

/* The name of the column in which a table's rows say when they start, or NULL if there is none. */
const char *
relata_table_start_column(const RelataTable *table)
{
	if (relata_has_period(table))
		return NameStr(table->period.columns[RELATA_VALID_FROM]);
	return table->has_companion ? NULL : relata_columns[RELATA_VALID_FROM].name;
}

/* The columns that have its period, if any do, numbered as for a check of privileges. */
Bitmapset *
relata_table_period_columns(const RelataTable *table)
{
	Bitmapset *members = NULL;

	for (int end = 0; relata_table_start_column(table) != NULL && end <= RELATA_VALID_TO; end++)
	{
		int attnum = relata_has_period(table) ?
						 get_attnum(table->relid, NameStr(table->period.columns[end])) :
						 table->attnums[end];

		members = bms_add_member(members, attnum - FirstLowInvalidHeapAttributeNumber);
	}
	return members;
}

/* Refuse to do something to a table whose rows have no columns to state a period in. */
void
relata_require_stated_periods(const RelataTable *table, const char *action)
{
	if (relata_table_start_column(table) == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot %s table \"%s\", which has no columns for a period", action,
						get_rel_name(table->root)),
				 errhint("Call relata.configure() on it, with period => '{start, end}' or with "
						 "columns => true.")));
}

/* Refuse to do something to a table that has a companion. */
void
relata_require_columns(const RelataTable *table, const char *action)
{
	if (table->has_companion)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot %s table \"%s\", which was adopted without relata's columns",
						action, get_rel_name(table->root)),
				 errhint("Give it the columns: SELECT relata.configure(%s, columns => true).",
						 quote_literal_cstr(relata_qualified_name(table->root)))));
}

/* Raise an error if the table has no history relation, as after a partial restore. */
void
relata_table_require_history(const RelataTable *table)
{
	if (OidIsValid(table->history))
		return;
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("history of table \"%s\" is missing", get_rel_name(table->root)),
			 errdetail("A dump of selected tables or schemas has their history only if it also "
					   "selects their "
					   "relations in schema \"%s\".",
					   RELATA_HISTORY_SCHEMA),
			 errhint("Restore the history, or go on without it: SELECT relata.adopt(%s%s).",
					 quote_literal_cstr(relata_qualified_name(table->root)),
					 table->has_companion ? "" : ", use_columns => true")));
}

/* Raise an error if the table, which may be NULL, is only partly adopted. */
void
relata_table_require_adopted(const RelataTable *table)
{
	if (table != NULL && table->adopting)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("adoption of table \"%s\" has not finished", get_rel_name(table->root)),
				 errhint("Wait for it, or if it was interrupted, CALL "
						 "relata.adopt_concurrently(%s).",
						 quote_literal_cstr(relata_qualified_name(table->root)))));
}

/* Raise the error that a history relation differs from its table in this column. */
void
relata_history_mismatch(Oid history, const char *column)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATATYPE_MISMATCH),
			 errmsg("history relation \"%s\" does not match its table in column \"%s\"",
					get_rel_name(history), column),
			 errhint("Undo the change that was made to %s.", relata_qualified_name(history))));
}

/* Raise the usual error unless the current user owns the relation.  Takes no lock. */
void
relata_require_owner(Oid relid)
{
	if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
}

/* A retired history answers to the schema that its table was in, or else to its owner alone. */
bool
relata_may_use_schema_of(Oid relid, Oid user)
{
	Oid schema = get_rel_namespace(relid);
	const RelataTable *table = relata_relation(relid);

	if (table != NULL && table->retired)
	{
		const char *name = relata_label_value(relid, "schema");

		if (object_ownercheck(RelationRelationId, relid, user) ||
			has_privs_of_role(user, ROLE_PG_READ_ALL_DATA))
			return true;
		schema = name != NULL ? get_namespace_oid(name, true) : InvalidOid;
	}
	return OidIsValid(schema) &&
		   object_aclcheck(NamespaceRelationId, schema, user, ACL_USAGE) == ACLCHECK_OK;
}

/*
 * Return a relation's schema-qualified name, quoted for SQL.  Raises an error
 * if it is missing.
 */
char *
relata_qualified_name(Oid relid)
{
	const char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("relation with OID %u does not exist", relid)));
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)), name);
}
