/*-------------------------------------------------------------------------
 * time_filter.c
 *		Compare the times of many live rows with one time, without looking each row up.
 *
 * A scan of the past asks of each live row whether it had begun by then.  Where a companion has the
 * times, looking each one up would take many times as long as the scan.  So once a statement has
 * spent on lookups what a scan of the companion would cost, it makes that scan, and keeps the keys
 * of the rows that have the rarer answer.  What that does not settle is still looked up.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/nodeHash.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/query/expression.h"
#include "core/query/own_columns.h"
#include "core/query/paths.h"
#include "core/query/time_filter.h"
#include "core/table/companion.h"
#include "core/table/write.h"

/* The arguments of relata_internal.companion_compare().  The key's columns follow them. */
enum
{
	ARG_TABLEOID,
	ARG_CTID,
	ARG_COLUMN,
	ARG_STRATEGY,
	ARG_TIME,
	ARG_KEY
};

/* A scan of the companion costs about one lookup for this many pages. */
#define PAGES_PER_LOOKUP 2

/* A query for a few rows should not pay for even an empty filter. */
#define LEAST_LOOKUPS 16

/* A time that changes with each rescan gets no more than these. */
#define MOST_FILTERS 8

/* So many more rows may have the answer that was taken for the rarer, before we think again. */
#define GUESS_MARGIN 1024

/* The bytes of a key's columns, or the value itself if that is all and is passed by value. */
typedef struct Key
{
	Datum value;
	uint32 size; /* 0 for the latter */
	uint32 hash;
} Key;

typedef struct Exception
{
	Key key;
	bool unsure; /* other rows may have this key, and another answer */
	char status;
} Exception;

static inline bool
keys_equal(Key a, Key b)
{
	if (a.hash != b.hash || a.size != b.size)
		return false;
	if (a.size == 0)
		return a.value == b.value;
	return memcmp(DatumGetPointer(a.value), DatumGetPointer(b.value), a.size) == 0;
}

#define SH_PREFIX exceptions
#define SH_ELEMENT_TYPE Exception
#define SH_KEY_TYPE Key
#define SH_KEY key
#define SH_HASH_KEY(table, key) ((key).hash)
#define SH_EQUAL(table, a, b) keys_equal(a, b)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct Question
{
	Oid companion;
	RelataColumn column;
	int32 strategy;
	TimestampTz time;
} Question;

/* The answers to one question, which the partitions in a statement share. */
typedef struct Filter
{
	MemoryContext statement;
	Question question;
	int64 lookups_left; /* before the companion is scanned */
	bool usual;			/* the answer for most rows */
	bool is_whole;		/* did all the others fit in memory? */
	bool may_have_written;
	MemoryContext memory;
	exceptions_hash *exceptions; /* NULL until the scan */
	TupleDesc key_desc;
	StringInfoData image;
	dlist_node link;
	MemoryContextCallback cleanup;
} Filter;

/* What one call in a plan keeps from row to row. */
typedef struct Site
{
	TimestampTz time;
	int64 rows;
	Filter *filter; /* NULL at first, and if every row must be looked up */
} Site;

static dlist_head filters = DLIST_STATIC_INIT(filters);

/* The numbers of the companion's columns that find a row: its key, or those that it hashes. */
static List *
key_columns(const RelataCompanionShape *shape)
{
	List *attnums = NIL;

	for (int i = 0; shape->hash == InvalidAttrNumber && i < shape->nkeys; i++)
		attnums = lappend_int(attnums, shape->keys[i].attnum);
	for (int attnum = 1; attnum < shape->hash; attnum++)
		if (shape->source[attnum - 1] != InvalidAttrNumber)
			attnums = lappend_int(attnums, attnum);
	return attnums;
}

static List *
key_vars(Oid relid, const Var *row)
{
	Relation rel = table_open(relid, NoLock);
	RelataCompanion *companion = relata_companion_open(rel, AccessShareLock);
	List *vars = NIL;

	foreach_int(attnum, key_columns(companion->shape))
	{
		Form_pg_attribute attr =
			TupleDescAttr(RelationGetDescr(rel), companion->shape->source[attnum - 1] - 1);

		vars = lappend(vars, relata_sibling_var(row, attr->attnum, attr->atttypid, attr->atttypmod,
												attr->attcollation));
	}
	relata_companion_close(companion);
	table_close(rel, NoLock);
	return vars;
}

static int32
strategy_of(const OpExpr *comparison)
{
	switch (comparison->opfuncid)
	{
		case F_TIMESTAMPTZ_LT:
			return BTLessStrategyNumber;
		case F_TIMESTAMPTZ_LE:
			return BTLessEqualStrategyNumber;
		case F_TIMESTAMPTZ_GE:
			return BTGreaterEqualStrategyNumber;
		case F_TIMESTAMPTZ_GT:
			return BTGreaterStrategyNumber;
		default:
			return InvalidStrategy;
	}
}

/* Most live rows have begun by any time that is asked for, and have not ended. */
static bool
is_mostly_true(RelataColumn column, int32 strategy)
{
	return (strategy < BTEqualStrategyNumber) ==
		   (column == RELATA_VALID_FROM || column == RELATA_SYSTEM_FROM);
}

/* If a condition compares a lookup with a time that all rows share, have it use a filter. */
static bool
replace_comparison(RestrictInfo *condition, Oid relid, bool may_filter)
{
	const Oid types[] = {OIDOID, TIDOID, INT4OID, INT4OID, TIMESTAMPTZOID, ANYOID};
	const OpExpr *comparison = (OpExpr *) condition->clause;
	int32 strategy = IsA(comparison, OpExpr) ? strategy_of(comparison) : InvalidStrategy;
	const FuncExpr *lookup = strategy != InvalidStrategy ? linitial(comparison->args) : NULL;
	RelataColumn column = relata_column_looked_up((const Node *) lookup);
	Node *time;
	List *key;

	if (column == RELATA_COLUMN_COUNT)
		return false;
	if (is_mostly_true(column, strategy))
		condition->norm_selec = 1.0;

	time = lsecond(comparison->args);
	key = key_vars(relid, linitial(lookup->args));
	if (may_filter && key != NIL && ARG_KEY + list_length(key) <= FUNC_MAX_ARGS &&
		!contain_var_clause(time) && !contain_volatile_functions(time) && !contain_subplans(time))
		condition->clause = relata_private_call(
			relata_extension_function("companion_compare", lengthof(types), types),
			list_concat(
				list_concat_copy(lookup->args, list_make2(relata_integer_constant(strategy), time)),
				key));
	return true;
}

/* Estimate a relation's rows again, after its paths have been made. */
static void
estimate_again(PlannerInfo *root, RelOptInfo *rel)
{
	double before = rel->rows;

	rel->rows = clamp_row_est(
		rel->tuples * clauselist_selectivity(root, rel->baserestrictinfo, 0, JOIN_INNER, NULL));
	foreach_node(ParamPathInfo, parameters, rel->ppilist)
		parameters->ppi_rows = get_parameterized_baserel_size(root, rel, parameters->ppi_clauses);
	foreach_ptr(Path, path, list_concat_copy(rel->pathlist, rel->partial_pathlist))
		path->rows = path->param_info != NULL ? path->param_info->ppi_rows :
												clamp_row_est(path->rows * rel->rows / before);
	for (const RelOptInfo *member = rel; member->reloptkind == RELOPT_OTHER_MEMBER_REL;)
	{
		RelOptInfo *parent =
			root->simple_rel_array[root->append_rel_array[member->relid]->parent_relid];

		parent->rows += rel->rows - before;
		member = parent;
	}
}

/*
 * For a table or partition that has a companion, once its paths have been made.  The planner has
 * no statistics for a lookup, and has guessed that each comparison leaves a third of the rows.
 */
void
relata_time_filter_plan(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	/* A recheck may bring a tuple that is newer than the filter. */
	bool may_filter = relata_enable_custom_scans && root->rowMarks == NIL &&
					  !bms_is_member((int) rel->relid, root->all_result_relids);
	bool any = false;

	foreach_node(RestrictInfo, condition, rel->baserestrictinfo)
		any |= replace_comparison(condition, relid, may_filter);
	if (any && planner_rt_fetch(rel->relid, root)->tablesample == NULL)
		estimate_again(root, rel);
}

static bool
answer(const Question *question, Datum value)
{
	TimestampTz time = DatumGetTimestampTz(value);

	if (time == question->time)
		return question->strategy == BTLessEqualStrategyNumber ||
			   question->strategy == BTGreaterEqualStrategyNumber;
	return (time < question->time) == (question->strategy < BTEqualStrategyNumber);
}

/* Good until the next call.  A row and its copy in the companion have the same bytes. */
static Key
make_key(Filter *filter, const NullableDatum *values)
{
	TupleDesc desc = filter->key_desc;
	StringInfo image = &filter->image;

	if (desc->natts == 1 && TupleDescAttr(desc, 0)->attbyval && !values[0].isnull)
		return (Key){values[0].value, 0,
					 murmurhash32((uint32) (values[0].value ^ (uint64) values[0].value >> 32))};
	resetStringInfo(image);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		const char *bytes =
			attr->attbyval ? (const char *) &values[i].value : DatumGetPointer(values[i].value);
		int32 size = attr->attbyval ? (int32) sizeof(Datum) : attr->attlen;

		if (!values[i].isnull && attr->attlen == -1)
		{
			struct varlena *whole = PG_DETOAST_DATUM_PACKED(values[i].value);

			bytes = VARDATA_ANY(whole);
			size = (int32) VARSIZE_ANY_EXHDR(whole);
		}
		appendBinaryStringInfo(image, (const char *) &size, sizeof(size));
		if (!values[i].isnull)
			appendBinaryStringInfo(image, bytes, size);
	}
	return (Key){PointerGetDatum(image->data), image->len,
				 hash_bytes((const unsigned char *) image->data, image->len)};
}

/* Keep the key of a row of the companion, if there is room. */
static void
add_exception(Filter *filter, TupleTableSlot *slot, const List *attnums, bool unsure)
{
	NullableDatum values[FUNC_MAX_ARGS];
	Exception *entry;
	bool found;

	foreach_int(attnum, attnums)
	{
		NullableDatum *value = &values[foreach_current_index(attnum)];

		value->value = slot_getattr(slot, attnum, &value->isnull);
	}
	entry = exceptions_insert(filter->exceptions, make_key(filter, values), &found);
	entry->unsure = unsure || found;
	if (!found && entry->key.size > 0)
		entry->key.value =
			PointerGetDatum(memcpy(MemoryContextAlloc(filter->memory, entry->key.size),
								   DatumGetPointer(entry->key.value), entry->key.size));
	filter->is_whole = MemoryContextMemAllocated(filter->memory, false) <= get_hash_memory_limit();
}

/*
 * Scan the companion, and keep the keys of the rows that do not have the usual answer.  Unless
 * told to "insist", give up on that if they outnumber the rest.  Returns the rest's lead.
 *
 * A snapshot can see a key twice only if one of its rows is the transaction's own, so those are
 * kept too, to be looked up.  So are those of a table with no key.
 */
static int64
collect_exceptions(Filter *filter, RelataCompanion *companion, bool insist)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata key", ALLOCSET_DEFAULT_SIZES);
	TableScanDesc scan = table_beginscan(companion->rel, GetActiveSnapshot(), 0, NULL);
	AttrNumber compared = companion->stored.attnums[filter->question.column];
	List *attnums = key_columns(companion->shape);
	int64 lead = 0;

	MemoryContextReset(filter->memory);
	filter->exceptions = exceptions_create(filter->memory, 256, NULL);
	filter->is_whole = true;
	while (table_scan_getnextslot(scan, ForwardScanDirection, companion->slot))
	{
		bool own = filter->may_have_written && relata_write_is_own(companion->slot);
		bool isnull;
		bool is_usual = answer(&filter->question,
							   slot_getattr(companion->slot, compared, &isnull)) == filter->usual;
		MemoryContext caller;

		lead += is_usual ? 1 : -1;
		if ((is_usual && !own) || !filter->is_whole)
			continue;
		if (lead < -GUESS_MARGIN && !insist)
		{
			filter->is_whole = false;
			continue;
		}
		caller = MemoryContextSwitchTo(scratch);
		add_exception(filter, companion->slot, attnums,
					  own || companion->shape->hash != InvalidAttrNumber);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	table_endscan(scan);
	MemoryContextDelete(scratch);
	return lead;
}

static void
scan_companion(Filter *filter, Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	RelataCompanion *companion = relata_companion_open(rel, AccessShareLock);
	int64 lead;

	foreach_int(attnum, key_columns(companion->shape))
		TupleDescCopyEntry(filter->key_desc, (AttrNumber) (foreach_current_index(attnum) + 1),
						   RelationGetDescr(companion->rel), (AttrNumber) attnum);
	filter->memory =
		AllocSetContextCreate(filter->statement, "relata time filter", ALLOCSET_DEFAULT_SIZES);
	filter->may_have_written = TransactionIdIsValid(GetTopTransactionIdIfAny());
	filter->usual = is_mostly_true(filter->question.column, filter->question.strategy);
	lead = collect_exceptions(filter, companion, false);
	if (!filter->is_whole)
	{
		filter->usual = filter->usual == (lead >= 0);
		collect_exceptions(filter, companion, true);
	}
	relata_companion_close(companion);
	table_close(rel, NoLock);
}

/*
 * Has the snapshot seen a table or partition adopted?  Otherwise it sees tuples that have no row
 * in the companion, which a lookup notices and a filter would not.
 */
static bool
is_adopted_in(Snapshot snapshot, const RelataTable *table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table->relid));
	TransactionId writers[] = {HeapTupleHeaderGetXmin(tuple->t_data),
							   relata_relation(table->history)->labelled_by};

	ReleaseSysCache(tuple);
	for (size_t i = 0; i < lengthof(writers); i++)
		if (XidInMVCCSnapshot(writers[i], snapshot))
			return false;
	return true;
}

static void
forget_filter(void *arg)
{
	dlist_delete(&((Filter *) arg)->link);
}

/* The statement's filter for a call's question, or NULL if it can have none. */
static Filter *
filter_for(FunctionCallInfo fcinfo)
{
	MemoryContext statement = fcinfo->flinfo->fn_mcxt;
	RelataTable table = *relata_table(PG_GETARG_OID(ARG_TABLEOID));
	Question question = {table.companion, PG_GETARG_INT32(ARG_COLUMN),
						 PG_GETARG_INT32(ARG_STRATEGY), PG_GETARG_TIMESTAMPTZ(ARG_TIME)};
	MemoryContext caller;
	Relation companion;
	Filter *filter;
	dlist_iter iter;
	int count = 0;

	if (!is_adopted_in(GetActiveSnapshot(), &table))
		return NULL;
	dlist_foreach(iter, &filters)
	{
		filter = dlist_container(Filter, link, iter.cur);
		if (filter->statement != statement || filter->question.companion != question.companion)
			continue;
		if (filter->question.column == question.column &&
			filter->question.strategy == question.strategy &&
			filter->question.time == question.time)
			return filter;
		count++;
	}
	if (count >= MOST_FILTERS)
		return NULL;

	companion = table_open(table.companion, AccessShareLock);
	caller = MemoryContextSwitchTo(statement);
	filter = palloc_object(Filter);
	*filter = (Filter){statement, question, RelationGetNumberOfBlocks(companion) / PAGES_PER_LOOKUP,
					   .key_desc = CreateTemplateTupleDesc(PG_NARGS() - ARG_KEY),
					   .cleanup = {.func = forget_filter, .arg = filter}};
	initStringInfo(&filter->image);
	dlist_push_head(&filters, &filter->link);
	MemoryContextRegisterResetCallback(statement, &filter->cleanup);
	MemoryContextSwitchTo(caller);
	table_close(companion, NoLock);
	return filter;
}

/* Does the filter know the answer for a call's row? */
static bool
consult(Filter *filter, FunctionCallInfo fcinfo, bool *result)
{
	const Exception *entry = NULL;

	if (filter->exceptions == NULL && filter->lookups_left-- > 0)
		return false;
	if (filter->exceptions == NULL)
		scan_companion(filter, PG_GETARG_OID(ARG_TABLEOID));
	if (filter->exceptions->members > 0)
		entry = exceptions_lookup(filter->exceptions, make_key(filter, &fcinfo->args[ARG_KEY]));
	*result = filter->usual == (entry == NULL);
	if (entry == NULL)
		return filter->is_whole;
	/* A row of our own with the same key may not have fitted. */
	return !entry->unsure && (filter->is_whole || !filter->may_have_written);
}

PG_FUNCTION_INFO_V1(relata_companion_compare);
/* relata_internal.companion_compare(): how one of a row's times compares with a given one. */
Datum
relata_companion_compare(PG_FUNCTION_ARGS)
{
	Site *site = fcinfo->flinfo->fn_extra;
	Question question;
	bool result;

	if (site == NULL)
		relata_require_private_call(fcinfo->flinfo);
	if (PG_ARGISNULL(ARG_TIME))
		PG_RETURN_NULL();
	if (site == NULL || site->time != PG_GETARG_TIMESTAMPTZ(ARG_TIME))
	{
		if (site == NULL)
			site = MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, sizeof(Site));
		*site = (Site){.time = PG_GETARG_TIMESTAMPTZ(ARG_TIME)};
		fcinfo->flinfo->fn_extra = site;
	}
	if (site->rows++ == LEAST_LOOKUPS)
		site->filter = filter_for(fcinfo);
	if (site->filter != NULL && consult(site->filter, fcinfo, &result))
		PG_RETURN_BOOL(result);

	question = (Question){.strategy = PG_GETARG_INT32(ARG_STRATEGY), .time = site->time};
	PG_RETURN_BOOL(answer(&question, relata_look_up_column(
										 PG_GETARG_OID(ARG_TABLEOID),
										 (ItemPointer) PG_GETARG_POINTER(ARG_CTID),
										 PG_GETARG_INT32(ARG_COLUMN),
										 fcinfo->flinfo->fn_mcxt)));
}
