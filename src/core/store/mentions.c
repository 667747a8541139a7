/*-------------------------------------------------------------------------
 * mentions.c
 *		Find the values of erased rows in free text.
 *
 * A text mentions a value if it holds it as whole words, in any case.  Only values
 * that could single out the rows count: not those that another row has too, nor
 * those so short that any text might hold them.  Arrays, composites and documents
 * count as the values that are in them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "common/keywords.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/value/case_fold.h"
#include "core/store/mentions.h"
#include "core/store/row_search.h"
#include "core/value/attempt.h"
#include "core/value/text_settings.h"
#include "core/value/type_parts.h"

#define SHORTEST_STRING 4
#define SHORTEST_OTHER 5
#define SHORTEST_DISTINCTIVE_OTHER 9
#define LONGEST_VALUE 256

typedef struct Value
{
	const char *text; /* with its case folded */
	bool distinctive;
	bool shared; /* with a row that remains */
} Value;

struct RelataMentions
{
	MemoryContext context;
	const RelataStoredTable *table; /* NULL for a plain table */
	const List *leaves;				/* the OIDs of a plain table's partitions */
	Value *values;
	int count;
	int capacity;
	bool sorted;
	bool knows_shared;
};

typedef void (*Visitor)(RelataMentions *mentions, Value value);

static void visit_value(RelataMentions *mentions, Datum value, Oid type, Visitor visit);

/* Begin to collect the values that are erased from a relata table. */
RelataMentions *
relata_mentions_begin(const RelataStoredTable *table)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "relata erased values", ALLOCSET_DEFAULT_SIZES);
	RelataMentions *mentions = MemoryContextAllocZero(context, sizeof(RelataMentions));

	mentions->context = context;
	mentions->table = table;
	mentions->capacity = 64;
	mentions->values = MemoryContextAlloc(context, sizeof(Value) * mentions->capacity);
	return mentions;
}

/* The same for a plain table, given its leaves, which the caller has locked. */
RelataMentions *
relata_mentions_begin_plain(const List *leaves)
{
	RelataMentions *mentions = relata_mentions_begin(NULL);

	mentions->leaves = leaves;
	return mentions;
}

static bool
is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

/*
 * Visit a value's text, trimmed and in lower case, unless it is too short, too
 * long or a SQL keyword.  "category" is that of the value's type.
 */
static void
visit_text(RelataMentions *mentions, const char *text, int length, char category, Visitor visit)
{
	bool is_string = category == TYPCATEGORY_STRING;
	bool is_time = category == TYPCATEGORY_DATETIME || category == TYPCATEGORY_TIMESPAN;
	Value value = {0};

	for (; length > 0 && is_blank(*text); length--)
		text++;
	while (length > 0 && is_blank(text[length - 1]))
		length--;
	if (length < (is_string ? SHORTEST_STRING : SHORTEST_OTHER) || length > LONGEST_VALUE)
		return;
	value.text = relata_fold_case(text, length, NULL);
	value.distinctive = is_string || (!is_time && length >= SHORTEST_DISTINCTIVE_OTHER);
	if (ScanKeywordLookup(value.text, &ScanKeywords) < 0)
		visit(mentions, value);
}

static void
visit_jsonb(RelataMentions *mentions, Datum document, Visitor visit)
{
	JsonbIterator *walk = JsonbIteratorInit(&DatumGetJsonbP(document)->root);
	JsonbIteratorToken token;
	JsonbValue json;

	while ((token = JsonbIteratorNext(&walk, &json, false)) != WJB_DONE)
	{
		if (token != WJB_VALUE && token != WJB_ELEM)
			continue;
		if (json.type == jbvString)
			visit_text(mentions, json.val.string.val, json.val.string.len, TYPCATEGORY_STRING,
					   visit);
		else if (json.type == jbvNumeric)
			visit_value(mentions, NumericGetDatum(json.val.numeric), NUMERICOID, visit);
	}
}

/* Visit what stands between an opening and the next closing character. */
static void
visit_between(RelataMentions *mentions, const char *text, const char *opening, char closing,
			  Visitor visit)
{
	const char *end;

	for (; (text = strstr(text, opening)) != NULL; text = end + 1)
	{
		text += strlen(opening);
		if ((end = strchr(text, closing)) == NULL)
			return;
		visit_text(mentions, text, (int) (end - text), TYPCATEGORY_STRING, visit);
	}
}

/*
 * Visit the values in json text.  If it is not valid as jsonb, as with \u0000,
 * visit what is between its quotes.
 */
static void
visit_json(RelataMentions *mentions, const char *text, Visitor visit)
{
	Datum document;

	if (relata_attempt_input(text, JSONBOID, -1, &document))
		visit_jsonb(mentions, document, visit);
	else
		visit_between(mentions, text, "\"", '"', visit);
}

static void
visit_array(RelataMentions *mentions, Datum array, Oid element, Visitor visit)
{
	ArrayIterator walk = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	Datum value;
	bool isnull;

	while (array_iterate(walk, &value, &isnull))
		if (!isnull)
			visit_value(mentions, value, getBaseType(element), visit);
}

static void
visit_tuple(RelataMentions *mentions, HeapTuple tuple, TupleDesc desc, Visitor visit)
{
	for (int i = 0; i < desc->natts; i++)
	{
		bool isnull = TupleDescAttr(desc, i)->attisdropped;
		Datum value = isnull ? (Datum) 0 : heap_getattr(tuple, i + 1, desc, &isnull);

		if (!isnull)
			visit_value(mentions, value, getBaseType(TupleDescAttr(desc, i)->atttypid), visit);
	}
}

static void
visit_composite(RelataMentions *mentions, Datum value, Visitor visit)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc desc =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));

	visit_tuple(mentions, &tuple, desc, visit);
	ReleaseTupleDesc(desc);
}

/* Is this type hstore?  It has no fixed OID, so we go by its output function. */
static bool
is_hstore(Oid type)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return strcmp(get_func_name(output), "hstore_out") == 0;
}

/* Visit a value, or the values inside it if it is a container.  "type" must not be a domain. */
static void
visit_value(RelataMentions *mentions, Datum value, Oid type, Visitor visit)
{
	char category;
	bool preferred;
	const char *printed;

	check_stack_depth();
	get_type_category_preferred(type, &category, &preferred);
	if (type == JSONBOID)
		visit_jsonb(mentions, value, visit);
	else if (type == JSONOID)
		visit_json(mentions, TextDatumGetCString(value), visit);
	else if (OidIsValid(get_element_type(type)))
		visit_array(mentions, value, get_element_type(type), visit);
	else if (category == TYPCATEGORY_COMPOSITE)
		visit_composite(mentions, value, visit);
	else if (type == XMLOID)
	{
		printed = psprintf(">%s<", TextDatumGetCString(value));
		visit_between(mentions, printed, ">", '<', visit);
		visit_between(mentions, printed, "=\"", '"', visit);
		visit_between(mentions, printed, "='", '\'', visit);
	}
	else if (category == TYPCATEGORY_USER && is_hstore(type))
		visit_between(mentions, relata_value_output(value, type), "=>\"", '"', visit);
	else if (category != TYPCATEGORY_ENUM &&
			 (get_typlen(type) != -1 || toast_raw_datum_size(value) <= LONGEST_VALUE + VARHDRSZ))
	{
		printed = relata_value_output(value, type);
		visit_text(mentions, printed, (int) strlen(printed), category, visit);
	}
}

static void
visit_slot(RelataMentions *mentions, RelataVersionScan *scan, int32 slot, Visitor visit)
{
	Oid type;
	bool isnull;
	Datum value = relata_version_scan_stored(scan, slot, &type, &isnull);

	if (!isnull)
		visit_value(mentions, value, type, visit);
}

static void
visit_version(RelataMentions *mentions, RelataVersionScan *scan, Visitor visit)
{
	const RelataRevision *revision = relata_version_scan_revision(scan);

	for (int i = 0; i < revision->ncolumns; i++)
		visit_slot(mentions, scan, revision->columns[i].slot, visit);
}

static int
compare_values(const void *a, const void *b)
{
	return strcmp(((const Value *) a)->text, ((const Value *) b)->text);
}

static void
sort_values(RelataMentions *mentions)
{
	int count = mentions->count;

	qsort(mentions->values, count, sizeof(Value), compare_values);
	mentions->count = 0;
	for (int i = 0; i < count; i++)
	{
		Value *last = mentions->count > 0 ? &mentions->values[mentions->count - 1] : NULL;

		if (last != NULL && compare_values(last, &mentions->values[i]) == 0)
		{
			last->distinctive |= mentions->values[i].distinctive;
			pfree(unconstify(char *, mentions->values[i].text));
		}
		else
			mentions->values[mentions->count++] = mentions->values[i];
	}
	mentions->sorted = true;
}

/* A row's versions mostly repeat its values, so drop those before making room. */
static void
keep(RelataMentions *mentions, Value value)
{
	if (mentions->count == mentions->capacity)
	{
		sort_values(mentions);
		if (MemoryContextMemAllocated(mentions->context, false) / 1024 >
			(Size) maintenance_work_mem)
			ereport(ERROR,
					(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					 errmsg("values of the rows to erase do not fit in maintenance_work_mem"),
					 errhint("Erase fewer rows at a time, or raise that setting.")));
		mentions->capacity = Max(mentions->capacity, 2 * mentions->count);
		mentions->values = repalloc_huge(mentions->values, sizeof(Value) * mentions->capacity);
	}
	value.text = MemoryContextStrdup(mentions->context, value.text);
	mentions->values[mentions->count++] = value;
	mentions->sorted = false;
}

/* Note the values of the scan's current version. */
void
relata_mentions_add(RelataMentions *mentions, RelataVersionScan *scan)
{
	visit_version(mentions, scan, keep);
}

/* The same for the value in one slot. */
void
relata_mentions_add_slot(RelataMentions *mentions, RelataVersionScan *scan, int32 slot)
{
	visit_slot(mentions, scan, slot, keep);
}

/* The same for a row of a plain table. */
void
relata_mentions_add_plain(RelataMentions *mentions, TupleTableSlot *row)
{
	visit_tuple(mentions, ExecCopySlotHeapTuple(row), row->tts_tupleDescriptor, keep);
}

/* Note a text however short it is.  Begun with no table, the collection finds none shared. */
void
relata_mentions_add_text(RelataMentions *mentions, const char *text)
{
	size_t length = strlen(text);

	if (length > 0 && length <= LONGEST_VALUE)
		keep(mentions, (Value){.text = relata_fold_case(text, (int) length, NULL)});
}

/* Is all of this text one of the values? */
bool
relata_mentions_has(RelataMentions *mentions, const char *text)
{
	Value value = {.text = relata_fold_case(text, (int) strlen(text), NULL)};

	if (!mentions->sorted)
		sort_values(mentions);
	return bsearch(&value, mentions->values, mentions->count, sizeof(Value), compare_values) !=
		   NULL;
}

static void
mark_shared(RelataMentions *mentions, Value value)
{
	Value *found =
		bsearch(&value, mentions->values, mentions->count, sizeof(Value), compare_values);

	if (found != NULL)
		found->shared = true;
}

static bool
mark_version(RelataVersionScan *scan, void *mentions)
{
	visit_version(mentions, scan, mark_shared);
	return false;
}

static void
mark_plain_rows(RelataMentions *mentions, Oid relid)
{
	Relation rel = table_open(relid, NoLock);

	foreach_row(rows, rel, GetActiveSnapshot())
		visit_tuple(mentions, ExecCopySlotHeapTuple(rows.slot), RelationGetDescr(rel), mark_shared);
	table_close(rel, NoLock);
}

/*
 * Mark the values that surviving rows have too.  This reads the whole table, so
 * it is put off until some text holds a value.
 */
static void
learn_shared(RelataMentions *mentions)
{
	int level = relata_text_settings_pin();

	PushActiveSnapshot(GetLatestSnapshot());
	if (mentions->table != NULL)
		relata_rows_passing(mentions->table, NULL, mark_version, mentions);
	foreach_oid(leaf, mentions->leaves)
		mark_plain_rows(mentions, leaf);
	PopActiveSnapshot();
	AtEOXact_GUC(true, level);
	mentions->knows_shared = true;
}

static bool
in_word(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_';
}

/* Among values that agree in their first "depth" bytes: the first whose next is at least "byte". */
static int
first_from(const Value *values, int low, int high, int depth, int byte)
{
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if ((unsigned char) values[middle].text[depth] < byte)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The length of the longest value that begins at this place in a folded text, or 0. */
static int
mention_at(RelataMentions *mentions, const char *folded, int start, RelataMentionKind kind)
{
	const char *place = folded + start;
	int low = 0;
	int high = mentions->count;
	int longest = 0;

	if (start > 0 && in_word(place[-1]) && in_word(*place))
		return 0;
	CHECK_FOR_INTERRUPTS();
	if (!mentions->sorted)
		sort_values(mentions);
	for (int depth = 0; low < high && place[depth] != '\0'; depth++)
	{
		const Value *shortest;

		low = first_from(mentions->values, low, high, depth, (unsigned char) place[depth]);
		high = first_from(mentions->values, low, high, depth, (unsigned char) place[depth] + 1);
		shortest = &mentions->values[low];
		if (low == high || shortest->text[depth + 1] != '\0' ||
			(in_word(place[depth]) && in_word(place[depth + 1])) ||
			(kind == RELATA_DISTINCTIVE_VALUE && !shortest->distinctive))
			continue;
		if (!mentions->knows_shared)
			learn_shared(mentions);
		if (!shortest->shared)
			longest = depth + 1;
	}
	return longest;
}

/* A copy with a mark in place of each mention. */
char *
relata_mentions_blank(RelataMentions *mentions, const char *text)
{
	int *offsets;
	const char *folded = relata_fold_case(text, (int) strlen(text), &offsets);
	StringInfo out = makeStringInfo();
	int copied = 0;

	for (int i = 0, length; folded[i] != '\0'; i += Max(length, 1))
	{
		length = mention_at(mentions, folded, i, RELATA_ANY_VALUE);
		if (length == 0)
			continue;
		appendBinaryStringInfo(out, text + copied, offsets[i] - copied);
		appendStringInfoString(out, "[erased]");
		copied = offsets[i + length];
	}
	appendStringInfoString(out, text + copied);
	return out->data;
}

static bool
has_mention(RelataMentions *mentions, const char *folded, RelataMentionKind kind)
{
	for (int i = 0; folded[i] != '\0'; i++)
		if (mention_at(mentions, folded, i, kind) > 0)
			return true;
	return false;
}

/* Does a text mention a value?  It may be SQL, in which a literal's quotes are doubled. */
bool
relata_mentions_in(const char *text, RelataMentions *mentions, RelataMentionKind kind)
{
	char *folded;
	char *end;

	if (mentions->count == 0)
		return false;
	folded = end = relata_fold_case(text, (int) strlen(text), NULL);
	if (has_mention(mentions, folded, kind))
		return true;
	if (strstr(folded, "''") == NULL)
		return false;
	for (const char *c = folded; *c != '\0'; c += c[0] == '\'' && c[1] == '\'' ? 2 : 1)
		*end++ = *c;
	*end = '\0';
	return has_mention(mentions, folded, kind);
}
