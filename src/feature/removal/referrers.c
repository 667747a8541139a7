/*-------------------------------------------------------------------------
 * referrers.c
 *		Find the rows that refer, or have referred, to rows that are to be erased.
 *
 * Keys are changed and used again, so a key alone does not say whose child a version was.  It was
 * the child of the row that had the key when the version ended, or that has it now.  If no row
 * is known to have had it then, any row that ever had it will do, unless it came later.
 *
 * The tables are scanned and not queried, since a query would run their owners' code.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/catalog/columns.h"
#include "core/common/run_as.h"
#include "core/store/removed_rows.h"
#include "core/value/attempt.h"
#include "core/value/type_parts.h"
#include "feature/removal/referrers.h"

/* A version of a parent row, for as long as which it had a key. */
typedef struct Tenure
{
	Datum *key;
	TimestampTz system_from;
	TimestampTz system_to;
	TimestampTz valid_from;
	TimestampTz valid_to;
	bool is_new; /* the row was inserted then, and so had no key before */
} Tenure;

/* Sorted by key. */
typedef struct Tenures
{
	Tenure *all;
	int count;
	int capacity;
} Tenures;

/* Reads one side's key from slots, in the types of the parent's columns. */
typedef struct KeyReader
{
	const RelataKeySide *side;
	bool in_partition; /* is the side one partition of the table that is scanned? */

	/* For the last slot's descriptor.  A scan has one for each relation. */
	TupleDesc desc;
	AttrNumber attnums[INDEX_MAX_KEYS];
	Oid convert_from[INDEX_MAX_KEYS]; /* InvalidOid if the value serves as it is */
} KeyReader;

struct RelataReferredKeys
{
	MemoryContext context;
	const RelataReference *reference;
	const List *parents;
	int ncolumns;
	int nequal; /* all but a PERIOD, which comes last */
	TypeCacheEntry *types[INDEX_MAX_KEYS];
	Oid collations[INDEX_MAX_KEYS];
	Tenures erased;
	Tenures others; /* of the same keys, by rows that stay */
	bool knows_others;
};

/* A scan of one table. */
typedef struct Pass
{
	RelataReferredKeys *keys;
	const RelataRowSet *rows;
	KeyReader reader;
	TimestampTz released_at;
	HTAB *verdicts;
} Pass;

/* On the latest version that has been seen of a child row. */
typedef struct Verdict
{
	int64 row_id;
	TimestampTz system_from;
	bool refers;
} Verdict;

static Pass
begin_pass(RelataReferredKeys *keys, const RelataKeySide *side, const RelataRowSet *rows)
{
	return (Pass){
		.keys = keys, .rows = rows, .reader = {side, get_rel_relispartition(side->relid)}};
}

static bool
is_bound(const Pass *pass, TupleTableSlot *row)
{
	return !pass->reader.in_partition || relata_fits_partition(pass->reader.side->relid, row);
}

static void
locate_columns(Pass *pass, TupleDesc desc)
{
	KeyReader *reader = &pass->reader;

	for (int i = 0; i < pass->keys->ncolumns; i++)
	{
		AttrNumber attnum = relata_column_in(desc, list_nth(reader->side->columns, i));
		Oid wanted = pass->keys->types[i]->type_id;
		Oid type = attnum != InvalidAttrNumber ?
					   getBaseType(TupleDescAttr(desc, attnum - 1)->atttypid) :
					   wanted;

		reader->attnums[i] = attnum;
		reader->convert_from[i] = IsBinaryCoercible(type, wanted) ? InvalidOid : type;
	}
	reader->desc = desc;
}

/*
 * Read a row's key, in the parent's types.  False if the row refers to nothing,
 * or has a key that no parent could have.
 */
static bool
read_key(Pass *pass, TupleTableSlot *row, Datum *key)
{
	const KeyReader *reader = &pass->reader;

	if (reader->desc != row->tts_tupleDescriptor)
		locate_columns(pass, row->tts_tupleDescriptor);
	for (int i = 0; i < pass->keys->ncolumns; i++)
	{
		Oid type = reader->convert_from[i];
		char *text;

		if (reader->attnums[i] == InvalidAttrNumber || row->tts_isnull[reader->attnums[i] - 1])
			return false;
		key[i] = row->tts_values[reader->attnums[i] - 1];
		if (!OidIsValid(type))
			continue;
		text = relata_value_output(key[i], type);
		if (type == BPCHAROID)
			text[bpchartruelen(text, (int) strlen(text))] = '\0';
		if (!relata_attempt_input(text, pass->keys->types[i]->type_id, -1, &key[i]))
			return false;
	}
	return true;
}

static int
compare_keys(const RelataReferredKeys *keys, const Datum *a, const Datum *b)
{
	int order = 0;

	for (int i = 0; i < keys->nequal && order == 0; i++)
		order = DatumGetInt32(
			FunctionCall2Coll(&keys->types[i]->cmp_proc_finfo, keys->collations[i], a[i], b[i]));
	return order;
}

static int
compare_tenures(const void *a, const void *b, void *keys)
{
	CHECK_FOR_INTERRUPTS();
	return compare_keys(keys, ((const Tenure *) a)->key, ((const Tenure *) b)->key);
}

/* The index of the first tenure of a key, or -1. */
static int
find_tenure(const RelataReferredKeys *keys, const Tenures *tenures, const Datum *key)
{
	int low = 0;
	int high = tenures->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (compare_keys(keys, tenures->all[middle].key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < tenures->count && compare_keys(keys, tenures->all[low].key, key) == 0 ? low : -1;
}

/* A deleted row covers its valid period, but has given up an ordinary key. */
static void
add_tenure(RelataReferredKeys *keys, Tenures *tenures, const Datum *key,
		   const RelataVersion *version)
{
	MemoryContext caller;
	Tenure tenure = {NULL,
					 version->system_from,
					 version->system_to,
					 version->valid_from,
					 version->valid_to,
					 (version->tag.flags & (RELATA_TAG_FIRST | RELATA_TAG_ADOPTED |
											RELATA_TAG_IMPORTED)) == RELATA_TAG_FIRST};

	if ((version->tag.flags & RELATA_TAG_ENDED) != 0 && !keys->reference->temporal)
		return;
	if (MemoryContextMemAllocated(keys->context, false) / 1024 > (Size) maintenance_work_mem)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("keys of the rows to erase do not fit in maintenance_work_mem"),
				 errhint("Erase fewer rows at a time, or raise that setting.")));
	caller = MemoryContextSwitchTo(keys->context);
	if (tenures->count == tenures->capacity)
	{
		Size size = sizeof(Tenure) * (tenures->capacity = Max(16, 2 * tenures->count));

		tenures->all = tenures->all != NULL ? repalloc_huge(tenures->all, size) : palloc(size);
	}
	tenure.key = palloc_array(Datum, keys->ncolumns);
	for (int i = 0; i < keys->ncolumns; i++)
		tenure.key[i] = keys->types[i]->typlen == -1 ?
							PointerGetDatum(PG_DETOAST_DATUM_COPY(key[i])) :
							datumCopy(key[i], keys->types[i]->typbyval, keys->types[i]->typlen);
	tenures->all[tenures->count++] = tenure;
	MemoryContextSwitchTo(caller);
}

static bool
note_erased(TupleTableSlot *row, const RelataVersion *version, void *argument)
{
	Pass *pass = argument;
	Datum key[INDEX_MAX_KEYS] = {0};

	if (read_key(pass, row, key) && is_bound(pass, row))
		add_tenure(pass->keys, &pass->keys->erased, key, version);
	return false;
}

static bool
note_other(TupleTableSlot *row, const RelataVersion *version, void *argument)
{
	Pass *pass = argument;
	Datum key[INDEX_MAX_KEYS] = {0};

	if (read_key(pass, row, key) && find_tenure(pass->keys, &pass->keys->erased, key) >= 0 &&
		!relata_id_set_overlaps(&pass->rows->ids, version->row_id, version->row_id) &&
		is_bound(pass, row))
		add_tenure(pass->keys, &pass->keys->others, key, version);
	return false;
}

static void
gather_tenures(RelataReferredKeys *keys, Tenures *tenures)
{
	bool of_erased = tenures == &keys->erased;

	foreach_ptr(const RelataRowSet, parent, keys->parents)
	{
		Pass pass = begin_pass(keys, &keys->reference->parent, parent);

		relata_row_set_search(parent, of_erased ? &parent->ids : NULL,
							  of_erased ? note_erased : note_other, &pass);
	}
	if (tenures->count > 1)
		qsort_arg(tenures->all, tenures->count, sizeof(Tenure), compare_tenures, keys);
}

/*
 * Collect the keys that some rows have had.  "parents" are RelataRowSets: of the table that the
 * foreign key refers to, and of its earlier histories.  NULL if the keys cannot be compared.
 */
RelataReferredKeys *
relata_referred_keys(const RelataReference *reference, const List *parents)
{
	RelataReferredKeys *keys = palloc0_object(RelataReferredKeys);
	Oid relid = reference->parent.relid;

	if (!reference->by_equality)
		return NULL;
	keys->reference = reference;
	keys->parents = parents;
	keys->ncolumns = list_length(reference->parent.columns);
	keys->nequal = keys->ncolumns - OidIsValid(reference->overlaps);
	for (int i = 0; i < keys->ncolumns; i++)
	{
		AttrNumber attnum = get_attnum(relid, list_nth(reference->parent.columns, i));
		Oid type;
		int32 typmod;

		get_atttypetypmodcoll(relid, attnum, &type, &typmod, &keys->collations[i]);
		keys->types[i] = lookup_type_cache(getBaseType(type), TYPECACHE_CMP_PROC_FINFO);
		if (!OidIsValid(keys->types[i]->cmp_proc_finfo.fn_oid))
			return NULL;
	}
	keys->context =
		AllocSetContextCreate(CurrentMemoryContext, "relata referred keys", ALLOCSET_DEFAULT_SIZES);
	gather_tenures(keys, &keys->erased);
	return keys;
}

/* Free what relata_referred_keys() collected. */
void
relata_referred_keys_end(RelataReferredKeys *keys)
{
	MemoryContextDelete(keys->context);
	pfree(keys);
}

/* When a version ceased to be bound by its foreign key; infinity if it still is. */
static TimestampTz
end_of(const RelataVersion *child)
{
	return child->tag.flags & RELATA_TAG_ENDED ? child->system_from : child->system_to;
}

/* For a foreign key with PERIOD, or a temporal one: does a tenure cover some of the child? */
static bool
covers(const RelataReferredKeys *keys, const Tenure *tenure, const Datum *key,
	   const RelataVersion *child)
{
	if (OidIsValid(keys->reference->overlaps))
		return DatumGetBool(OidFunctionCall2(keys->reference->overlaps, tenure->key[keys->nequal],
											 key[keys->nequal]));
	return !keys->reference->temporal ||
		   (tenure->valid_from < child->valid_to && child->valid_from < tenure->valid_to);
}

/* Did one of these have the key in the last moment at which the child was bound by it? */
static bool
had_key(const RelataReferredKeys *keys, const Tenures *tenures, const Datum *key,
		const RelataVersion *child)
{
	TimestampTz end = end_of(child);
	int first = find_tenure(keys, tenures, key);

	for (int i = first; first >= 0 && i < tenures->count; i++)
	{
		const Tenure *tenure = &tenures->all[i];

		if (compare_keys(keys, tenure->key, key) != 0)
			break;
		if (tenure->system_from < end && end <= tenure->system_to &&
			covers(keys, tenure, key, child))
			return true;
	}
	return false;
}

/* Were all the erased rows that have had a key made after a child had ended? */
static bool
came_later(const RelataReferredKeys *keys, const Datum *key, const RelataVersion *child)
{
	const Tenures *tenures = &keys->erased;
	const Tenure *earliest = &tenures->all[find_tenure(keys, tenures, key)];

	for (const Tenure *tenure = earliest;
		 tenure < tenures->all + tenures->count && compare_keys(keys, tenure->key, key) == 0;
		 tenure++)
		if (tenure->system_from < earliest->system_from)
			earliest = tenure;
	return earliest->is_new && earliest->system_from >= end_of(child);
}

static bool
refers(TupleTableSlot *row, const RelataVersion *version, void *argument)
{
	Pass *pass = argument;
	RelataReferredKeys *keys = pass->keys;
	Datum key[INDEX_MAX_KEYS] = {0};

	if (!read_key(pass, row, key) || find_tenure(keys, &keys->erased, key) < 0 ||
		!is_bound(pass, row))
		return false;
	if (had_key(keys, &keys->erased, key, version))
		return true;
	if (came_later(keys, key, version))
		return false;

	/* This reads the whole parent, and is seldom needed. */
	if (!keys->knows_others)
		gather_tenures(keys, &keys->others);
	keys->knows_others = true;
	return !had_key(keys, &keys->others, key, version);
}

/* A row that was released is judged by what became of it. */
static bool
judge_version(TupleTableSlot *row, const RelataVersion *version, void *argument)
{
	Pass *pass = argument;
	bool found;
	Verdict *verdict = hash_search(pass->verdicts, &version->row_id, HASH_ENTER, &found);

	if (!found || version->system_from > verdict->system_from)
		*verdict = (Verdict){version->row_id, version->system_from,
							 version->system_to != pass->released_at && refers(row, version, pass)};
	return false;
}

/*
 * Find the rows that refer to the keys.  "child" is the foreign key's own table, with 0 for
 * "released_at", or one of its earlier histories.  This reads all of it.
 */
RelataReferrers
relata_referrers(RelataReferredKeys *keys, const RelataRowSet *child, TimestampTz released_at)
{
	HASHCTL control = {
		.keysize = sizeof(int64), .entrysize = sizeof(Verdict), .hcxt = keys->context};
	Pass pass = begin_pass(keys, &keys->reference->child, child);
	RelataReferrers found = {0};
	HASH_SEQ_STATUS all;
	const Verdict *verdict;

	if (keys->erased.count == 0)
		return found;
	found.ever = relata_row_set_search(child, NULL, refers, &pass);

	pass = begin_pass(keys, &keys->reference->child, child);
	pass.released_at = released_at;
	pass.verdicts =
		hash_create("relata referrers", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	relata_row_set_search(child, &found.ever, judge_version, &pass);
	hash_seq_init(&all, pass.verdicts);
	while ((verdict = hash_seq_search(&all)) != NULL)
		if (verdict->refers)
			relata_id_set_add(&found.lastly, verdict->row_id, verdict->row_id);
	hash_destroy(pass.verdicts);
	relata_id_set_normalize(&found.lastly);
	return found;
}
