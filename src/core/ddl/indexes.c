/*-------------------------------------------------------------------------
 * indexes.c
 *		The indexes that relata makes for a table and its history.
 *
 * Nothing records which are ours.  After DDL we work out what there should be,
 * and create or drop the difference.  doc/reading.md lists them.  Indexes on expressions
 * are left alone, on both sides: an expression could fail on an old value, and so make an
 * UPDATE fail.  So could a long value that a partial index leaves out.
 *
 * An index may refuse a version, as one that is too long, though the table's own refuses no live
 * row.  History then gets a shorter index, or none, and is only slower to read.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_utilcmd.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/base/try.h"
#include "core/catalog/excluded.h"
#include "core/catalog/keys.h"
#include "core/catalog/tables.h"
#include "core/common/owner_sql.h"
#include "core/ddl/indexes.h"
#include "core/query/expression.h"
#include "core/segment/relation.h"
#include "core/segment/set.h"
#include "core/store/long_values.h"
#include "core/table/history.h"

typedef struct Existing
{
	Oid index;
	IndexStmt *definition; /* NULL if it is invalid */
	bool has_own_rules;	   /* an extension's operator class decides which values it takes */
	bool wanted;
} Existing;

typedef struct Wanted
{
	IndexStmt *definition;
	List *unique_key;	  /* if set, the definition needs proof */
	IndexStmt *otherwise; /* what to make if there is none */
	IndexStmt *shortest;  /* what to make if a version is too long for those; or NULL */
	bool required;		  /* by a timeline key: versions that are too long are left out of it */
	bool has_own_rules;
} Wanted;

/* An index that is being made. */
typedef struct Creation
{
	Oid relid;
	IndexStmt *definition;
} Creation;

static IndexElem *
element(const char *name)
{
	IndexElem *column = makeNode(IndexElem);

	column->name = pstrdup(name);
	return column;
}

static IndexElem *
own_element(Oid relid, RelataColumn column)
{
	return element(relata_column_name(relid, column));
}

static IndexStmt *
definition(const char *method, List *columns)
{
	IndexStmt *stmt = makeNode(IndexStmt);

	stmt->accessMethod = pstrdup(method);
	stmt->indexParams = columns;
	stmt->transformed = true;
	return stmt;
}

static IndexStmt *
of_believed(const RelataTable *history, List *columns)
{
	IndexStmt *stmt = definition("btree", columns);
	Var *system_to = makeVar(1, history->attnums[RELATA_SYSTEM_TO], TIMESTAMPTZOID, -1, InvalidOid,
							 0);

	stmt->whereClause = (Node *) relata_compare_times((Expr *) system_to, BTEqualStrategyNumber,
													  relata_time_constant(DT_NOEND));
	return stmt;
}

/* Do two statements define the same index? */
static bool
same_definition(const IndexStmt *a, const IndexStmt *b)
{
	ListCell *left;
	ListCell *right;

	if (a == NULL || b == NULL || strcmp(a->accessMethod, b->accessMethod) != 0 ||
		list_length(a->indexParams) != list_length(b->indexParams) ||
		(a->whereClause == NULL) != (b->whereClause == NULL))
		return false;
	forboth(left, a->indexParams, right, b->indexParams)
	{
		const IndexElem *x = lfirst(left);
		const IndexElem *y = lfirst(right);

		if (strcmp(x->name, y->name) != 0 || x->ordering != y->ordering ||
			x->nulls_ordering != y->nulls_ordering || !equal(x->opclass, y->opclass) ||
			!equal(x->collation, y->collation))
			return false;
	}
	return true;
}

/*
 * A predicate on the whole row cannot be described either.  The relcache's copies
 * will not do: making them runs the owner's functions, as the current user.
 */
static bool
is_on_plain_columns(Relation index)
{
	bool isnull;
	Datum predicate = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, Anum_pg_index_indpred,
									  &isnull);
	Bitmapset *tested = NULL;

	if (!isnull)
		pull_varattnos(stringToNode(TextDatumGetCString(predicate)), 1, &tested);
	return heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL) &&
		   !bms_is_member(-FirstLowInvalidHeapAttributeNumber, tested);
}

static bool
has_own_rules(Relation index)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		if (index->rd_opfamily[i] >= FirstNormalObjectId && index->rd_rel->relam != BTREE_AM_OID)
			return true;
	return false;
}

static List *
collation_name(Oid collation)
{
	HeapTuple tuple = SearchSysCacheCopy1(COLLOID, ObjectIdGetDatum(collation));
	Form_pg_collation form = (Form_pg_collation) GETSTRUCT(tuple);

	return list_make2(makeString(get_namespace_name(form->collnamespace)),
					  makeString(NameStr(form->collname)));
}

/* The server's description leaves out a type's collation.  Ours leaves out just the column's. */
static IndexStmt *
describe(Relation rel, Relation index, const AttrMap *same_columns)
{
	IndexStmt *stmt = generateClonedIndexStmt(NULL, index, same_columns, NULL);

	foreach_node(IndexElem, column, stmt->indexParams)
	{
		int i = foreach_current_index(column);
		int attnum = index->rd_index->indkey.values[i];
		Oid collation = index->rd_indcollation[i];

		column->collation = NIL;
		if (OidIsValid(collation) &&
			collation != TupleDescAttr(RelationGetDescr(rel), attnum - 1)->attcollation)
			column->collation = collation_name(collation);
	}
	return stmt;
}

static List *
existing_indexes(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	AttrMap *same_columns = make_attrmap(RelationGetNumberOfAttributes(rel));
	List *found = NIL;

	for (int i = 0; i < same_columns->maplen; i++)
		same_columns->attnums[i] = (AttrNumber) (i + 1);
	foreach_oid(index_oid, RelationGetIndexList(rel))
	{
		Relation index = index_open(index_oid, AccessShareLock);

		/* A unique index on history is its replica identity, which relata.publish() made. */
		if (is_on_plain_columns(index) &&
			!(index->rd_index->indisunique && relata_relation(relid)->is_history))
		{
			Existing *existing = palloc0_object(Existing);

			existing->index = index_oid;
			existing->has_own_rules = has_own_rules(index);
			if (index->rd_index->indisvalid)
				existing->definition = describe(rel, index, same_columns);
			found = lappend(found, existing);
		}
		index_close(index, AccessShareLock);
	}
	table_close(rel, AccessShareLock);
	return found;
}

static Existing *
find(List *existing, const IndexStmt *stmt)
{
	foreach_ptr(Existing, index, existing)
		if (same_definition(index->definition, stmt))
			return index;
	return NULL;
}

static List *
want(List *wanted, IndexStmt *stmt)
{
	Wanted *one = palloc0_object(Wanted);

	one->definition = stmt;
	return lappend(wanted, one);
}

/* The shape that scan_probe.c looks for. */
static IndexStmt *
for_probes(Oid history, List *key)
{
	IndexStmt *stmt =
		definition("btree",
				   list_concat_copy(key, list_make2(element(RELATA_WAS_LIVE_NAME),
													own_element(history, RELATA_SYSTEM_TO))));

	/* No two entries are equal, so looking for some before each split is wasted. */
	stmt->options = list_make1(makeDefElem("deduplicate_items", (Node *) makeString("off"), -1));
	return stmt;
}

static bool
has_variable_length(Oid relid, const IndexStmt *stmt)
{
	foreach_node(IndexElem, column, stmt->indexParams)
		if (get_typlen(get_atttype(relid, get_attnum(relid, column->name))) <
			0)
			return true;
	return false;
}

static bool
may_leave_out_long_values(Oid relid, const IndexStmt *stmt)
{
	return stmt->whereClause != NULL && has_variable_length(relid, stmt);
}

static bool
has_excluded_column(Oid relid, const IndexStmt *stmt)
{
	foreach_node(IndexElem, column, stmt->indexParams)
		if (relata_column_is_excluded(relid, column->name))
			return true;
	return false;
}

static List *
want_mirror(List *wanted, Oid history, const Existing *original)
{
	const IndexStmt *live = original->definition;
	List *columns = live->indexParams;
	bool unique = live->unique && live->whereClause == NULL &&
				  strcmp(live->accessMethod, "btree") == 0 &&
				  list_length(columns) <= INDEX_MAX_KEYS - 2;

	if (list_length(columns) == 1 &&
		relata_column_named(history, linitial_node(IndexElem, columns)->name) == RELATA_ROW_ID)
		return wanted;

	/* The proof groups by the columns' own equality. */
	foreach_node(IndexElem, column, columns)
		unique &= column->opclass == NIL;
	wanted = want(wanted,
				  unique ? for_probes(history, columns) : definition(live->accessMethod, columns));
	((Wanted *) llast(wanted))->has_own_rules = original->has_own_rules;
	if (unique)
	{
		((Wanted *) llast(wanted))->unique_key = columns;
		((Wanted *) llast(wanted))->otherwise =
			definition("btree",
					   lappend(list_copy(columns), own_element(history, RELATA_SYSTEM_TO)));
		((Wanted *) llast(wanted))->shortest = definition("btree", columns);
	}
	else
		((Wanted *) llast(wanted))->definition->options = live->options;
	return wanted;
}

/* What every history relation has, retired or not. */
static List *
basic_history_indexes(Oid history)
{
	IndexStmt *times = definition("brin", list_make4(own_element(history, RELATA_SYSTEM_FROM),
													 own_element(history, RELATA_SYSTEM_TO),
													 own_element(history, RELATA_VALID_FROM),
													 own_element(history, RELATA_VALID_TO)));

	times->options = list_make1(
		makeDefElem("pages_per_range", (Node *) makeInteger(RELATA_HISTORY_PAGES_PER_RANGE), -1));
	return want(want(NIL, times),
				for_probes(history, list_make1(own_element(history, RELATA_ROW_ID))));
}

static List *
history_indexes(const RelataTable *table, List *on_live)
{
	const RelataTable *history = relata_relation(table->history);
	IndexElem *start = own_element(table->history, RELATA_VALID_FROM);
	List *wanted = basic_history_indexes(table->history);

	wanted = want(wanted,
				  of_believed(history,
							  list_make2(own_element(table->history, RELATA_VALID_TO), start)));
	foreach_ptr(const RelataKey, key, relata_table_keys(table))
	{
		List *columns = NIL;

		for (int i = 0; i < key->ncolumns; i++)
			columns = lappend(columns, element(NameStr(key->columns[i])));
		if (key->timeline || foreach_current_index(key) == 0)
			wanted = want(wanted,
						  of_believed(history, lappend(columns, copyObject(start))));
		((Wanted *) llast(wanted))->required |= key->timeline;
	}
	foreach_ptr(Existing, index, on_live)
		if (index->definition != NULL && !has_excluded_column(table->relid, index->definition) &&
			!may_leave_out_long_values(table->relid, index->definition))
			wanted = want_mirror(wanted, table->history, index);
	return wanted;
}

/*
 * Did the key never have two live versions at the same system time?  The
 * table's constraint does not prove that, as it may be newer than some of
 * history.
 */
static bool
was_always_unique(const RelataTable *table, List *key)
{
	Relation history = table_open(table->history, AccessShareLock);
	bool empty = relata_history_is_empty(history);
	StringInfo columns = makeStringInfo();
	StringInfo names = makeStringInfo();

	table_close(history, AccessShareLock);
	foreach_ptr(const IndexElem, column, key)
	{
		appendStringInfo(columns, ", %s%s%s AS k%d", quote_identifier(column->name),
						 column->collation != NIL ? " COLLATE " : "",
						 column->collation != NIL ? NameListToQuotedString(column->collation) : "",
						 foreach_current_index(column));
		appendStringInfo(names, ", k%d", foreach_current_index(column));
	}

	/* The times of a half-adopted table cannot be read, so nothing is promised. */
	if (empty || table->adopting)
		return empty;
	return relata_owner_query(table->root,
							  "SELECT 1 FROM (SELECT system_from, lag(system_to)"
							  " OVER (PARTITION BY %1$s ORDER BY system_from) AS before"
							  " FROM (SELECT %5$s AS system_from, %6$s AS system_to%2$s FROM %3$s t"
							  " UNION ALL SELECT %7$s, %8$s%2$s FROM %4$s"
							  " WHERE " RELATA_WAS_LIVE_NAME ") versions"
							  " WHERE num_nulls(%1$s) = 0) ordered"
							  " WHERE before > system_from LIMIT 1",
							  names->data + 1, columns->data, relata_qualified_name(table->root),
							  relata_qualified_name(table->history),
							  relata_column_sql(table, "t", RELATA_SYSTEM_FROM),
							  relata_column_sql(table, "t", RELATA_SYSTEM_TO),
							  relata_column_name(table->history, RELATA_SYSTEM_FROM),
							  relata_column_name(table->history, RELATA_SYSTEM_TO)) == NULL;
}

static void
create_index(Oid relid, IndexStmt *stmt, bool concurrently)
{
	stmt->relation = makeRangeVar(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid),
								  -1);
	stmt->concurrent = concurrently;
	DefineIndex(relid, stmt, InvalidOid, InvalidOid, InvalidOid, -1, false, false, false, false,
				true);
	CommandCounterIncrement();
}

static void
drop_index(Oid index, bool concurrently)
{
	ObjectAddress address = {RelationRelationId, index, 0};
	ObjectAddresses *addresses = new_object_addresses();

	/* Unlike performDeletion(), this takes only the weaker lock of a concurrent drop. */
	add_exact_object_address(&address, addresses);
	performMultipleDeletions(addresses, DROP_RESTRICT,
							 PERFORM_DELETION_INTERNAL |
								 (concurrently ? PERFORM_DELETION_CONCURRENTLY : 0));
	CommandCounterIncrement();
}

/*
 * Have an index of believed versions leave out these rows.  They are deleted ones, with a key
 * that is too long for a live row, so they can overlap none.
 */
static IndexStmt *
without_rows(const RelataTable *table, const IndexStmt *stmt, List *row_ids)
{
	IndexStmt *partial = copyObjectImpl(stmt);
	ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);
	ArrayExpr *array = makeNode(ArrayExpr);

	*array = (ArrayExpr){array->xpr, .array_typeid = INT8ARRAYOID, .element_typeid = INT8OID,
						 .elements = row_ids, .location = -1};
	test->opno = get_negator(lookup_type_cache(INT8OID, TYPECACHE_EQ_OPR)->eq_opr);
	test->opfuncid = get_opcode(test->opno);
	test->args = list_make2(makeVar(1, relata_relation(table->history)->attnums[RELATA_ROW_ID],
									INT8OID, -1, InvalidOid, 0),
							eval_const_expressions(NULL, (Node *) array));
	test->location = -1;
	partial->whereClause = (Node *) make_andclause(list_make2(partial->whereClause, test));
	return partial;
}

static bool
has_segments(const RelataTable *table)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	SegmentSet *set = relata_segments_open(table->history, snapshot);
	bool any = set != NULL && set->count > 0;

	if (set != NULL)
		relata_segments_close(set);
	UnregisterSnapshot(snapshot);
	return any;
}

/* The best form of the index that holds every version, or NULL. */
static IndexStmt *
choose_form(const RelataTable *table, const Wanted *wanted)
{
	bool proven = wanted->unique_key == NIL || was_always_unique(table, wanted->unique_key);
	IndexStmt *stmt = proven ? wanted->definition : wanted->otherwise;
	List *too_long = relata_long_versions(table, stmt, wanted->required);

	/* Only a build tells what such an index refuses, and that sees no segment. */
	if (wanted->has_own_rules && has_segments(table))
		return NULL;
	if (too_long == NIL)
		return stmt;
	if (wanted->required)
		return without_rows(table, stmt, too_long);
	if (wanted->shortest != NULL && relata_long_versions(table, wanted->shortest, false) == NIL)
		return wanted->shortest;
	return NULL;
}

static void
create_at_once(void *argument)
{
	const Creation *creation = argument;

	create_index(creation->relid, creation->definition, false);
}

/* A concurrent build commits as it goes.  If it fails, it leaves an invalid index. */
static ErrorData *
try_concurrently(Oid relid, IndexStmt *stmt)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		create_index(relid, stmt, true);
	}
	PG_CATCH();
	{
		error = relata_take_error(context);
		AbortCurrentTransaction();
		StartTransactionCommand();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	return error;
}

/*
 * Create an index on history.  Returns false if it is optional and the build
 * met a value that it cannot take, which cannot always be found out beforehand.
 */
static bool
try_to_create(const RelataTable *table, const Wanted *wanted, IndexStmt *stmt, bool concurrently)
{
	ErrorData *error;

	if (wanted->required || !(wanted->has_own_rules || has_variable_length(table->history, stmt)))
	{
		create_index(table->history, stmt, concurrently);
		return true;
	}
	error = concurrently ?
				try_concurrently(table->history, stmt) :
				relata_try(RELATA_TRY_AND_KEEP, create_at_once, &(Creation){table->history, stmt});
	if (error != NULL && error->sqlerrcode != ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
		ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
		ReThrowError(error);
	return error == NULL;
}

/*
 * Make or try the changes that are needed.  A concurrent one commits, so only one of those is made,
 * and true says that more may be left.  "refused" lists, as Existing, the definitions whose build
 * has failed on a value.
 */
static bool
make_changes(Oid relid, bool concurrently, List **refused)
{
	RelataTable table = *relata_table(relid);
	List *on_live = existing_indexes(relid);
	List *on_history = existing_indexes(table.history);
	IndexStmt *row_ids = definition("btree", list_make1(own_element(relid, RELATA_ROW_ID)));

	if (table.has_columns && find(on_live, row_ids) == NULL)
	{
		create_index(relid, row_ids, concurrently);
		if (concurrently)
			return true;
	}
	foreach_ptr(const Wanted, wanted, history_indexes(relata_table(relid), on_live))
	{
		Existing *existing = find(on_history, wanted->definition);
		IndexStmt *form = NULL;

		if (existing == NULL && (existing = find(on_history, wanted->otherwise)) == NULL)
			existing = find(on_history, form = choose_form(&table, wanted));
		if (existing != NULL)
			existing->wanted = true;
		else if (form != NULL && find(*refused, form) == NULL)
		{
			Existing *tried = palloc_object(Existing);

			*tried = (Existing){.definition = form, .wanted = true};
			if (!try_to_create(&table, wanted, form, concurrently))
				*refused = lappend(*refused, tried);
			if (concurrently)
				return true;
			if (find(*refused, form) == NULL)
				on_history = lappend(on_history, tried);
		}
	}
	foreach_ptr(Existing, index, on_history)
	{
		if (index->wanted)
			continue;
		drop_index(index->index, concurrently);
		if (concurrently)
			return true;
	}
	return false;
}

/*
 * Create and drop indexes until a table and its history have those that relata
 * wants.
 *
 * "concurrently" is for use after a top-level CREATE or DROP INDEX
 * CONCURRENTLY.  It commits the transaction before each step, and leaves no
 * snapshot active.  Otherwise the caller has locked the table.
 */
void
relata_indexes_update(Oid relid, bool concurrently)
{
	List *refused = NIL;
	bool more = true;

	while (more)
	{
		CHECK_FOR_INTERRUPTS();
		if (concurrently)
		{
			while (ActiveSnapshotSet())
				PopActiveSnapshot();
			CommitTransactionCommand();
			StartTransactionCommand();

			/* The step commits too, which would free a transaction's memory under it. */
			MemoryContextSwitchTo(PortalContext);
			PushActiveSnapshot(GetTransactionSnapshot());
			LockRelationOid(relid, ShareUpdateExclusiveLock);
		}
		more = relata_table(relid) != NULL && OidIsValid(relata_table(relid)->history) &&
			   make_changes(relid, concurrently, &refused);
	}
	if (concurrently)
		PopActiveSnapshot();
}

/*
 * Replace each btree of the table's history that is too short for a version which has yet to come
 * to it.  Returns whether there was any.  Only then is history locked exclusively.
 */
bool
relata_indexes_refit(Oid relid)
{
	RelataTable table = *relata_table(relid);
	bool any = false;

	foreach_ptr(const Existing, existing, existing_indexes(table.history))
	{
		const IndexStmt *stmt = existing->definition;

		/* One with two conditions leaves such versions out. */
		if (stmt == NULL || strcmp(stmt->accessMethod, "btree") != 0 ||
			is_andclause(stmt->whereClause) || relata_long_versions(&table, stmt, false) == NIL)
			continue;
		drop_index(existing->index, false);
		any = true;
	}
	if (any)
		relata_indexes_update(relid, false);
	return any;
}

/*
 * Index a table on (valid_from, valid_to), unless it has such an index.  This
 * is done only once, when a table that uses valid time is enrolled, so the
 * owner may drop it.
 */
void
relata_indexes_add_valid_time(Oid relid)
{
	IndexStmt *stmt = definition("btree", list_make2(own_element(relid, RELATA_VALID_FROM),
													 own_element(relid, RELATA_VALID_TO)));

	if (find(existing_indexes(relid), stmt) == NULL)
		create_index(relid, stmt, false);
}

static void
drop_all_but(Oid history, List *kept)
{
	List *on_history = existing_indexes(history);

	foreach_ptr(Wanted, wanted, kept)
	{
		Existing *existing = find(on_history, wanted->definition);

		if (existing != NULL)
			existing->wanted = true;
	}
	foreach_ptr(Existing, index, on_history)
		if (!index->wanted)
			drop_index(index->index, false);
}

/* Drop a history relation's indexes.  relata_indexes_update() makes them again. */
void
relata_indexes_drop_history(Oid history)
{
	drop_all_but(history, NIL);
}

/* Drop the indexes that history does not need once its table is gone. */
void
relata_indexes_retire(Oid history)
{
	drop_all_but(history, basic_history_indexes(history));
}
