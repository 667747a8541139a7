/*-------------------------------------------------------------------------
 * mentions.c
 *		Find the values of erased rows in free text.
 *
 * A text mentions a value if it holds it as whole words, in any ASCII case.  Only
 * values that could single out the rows count: not those that another row has too,
 * nor those so short that any text might hold them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "common/keywords.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/formatting.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/text_settings.h"
#include "catalog/type_parts.h"
#include "compat.h"
#include "store/mentions.h"

#define SHORTEST_STRING 4
#define SHORTEST_OTHER 5
#define LONGEST_VALUE 256

typedef struct Value
{
	const char *text;
	int length;
	bool shared; /* with a row that remains */
} Value;

struct RelataMentions
{
	MemoryContext context;
	const RelataStoredTable *table;
	Value *values;
	int count;
	int capacity;
	bool sorted;
	bool knows_shared;
};

typedef void (*Visitor)(RelataMentions *mentions, Value value);

RelataMentions *
relata_mentions_begin(const RelataStoredTable *table)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata erased values", ALLOCSET_DEFAULT_SIZES);
	RelataMentions *mentions = MemoryContextAllocZero(context, sizeof(RelataMentions));

	mentions->context = context;
	mentions->table = table;
	mentions->capacity = 64;
	mentions->values = MemoryContextAlloc(context, sizeof(Value) * mentions->capacity);
	return mentions;
}

static void
visit_text(RelataMentions *mentions, const char *text, int length, int shortest, Visitor visit)
{
	char *lower;

	while (length > 0 && text[length - 1] == ' ')
		length--;
	if (length < shortest || length > LONGEST_VALUE)
		return;
	lower = asc_tolower(text, length);
	if (ScanKeywordLookup(lower, &ScanKeywords) < 0)
		visit(mentions, (Value){lower, length, false});
}

static void
visit_value(RelataMentions *mentions, Datum value, Oid type, Visitor visit)
{
	Oid element = get_element_type(type);
	JsonbIteratorToken token;
	JsonbValue json;
	bool isnull;
	char category;
	const char *text;

	if (type == JSONBOID)
	{
		for (JsonbIterator *walk = JsonbIteratorInit(&DatumGetJsonbP(value)->root); (token = JsonbIteratorNext(&walk, &json, false)) != WJB_DONE;)
			if ((token == WJB_VALUE || token == WJB_ELEM) && json.type == jbvString)
				visit_text(mentions, json.val.string.val, json.val.string.len, SHORTEST_STRING, visit);
	}
	else if (OidIsValid(element))
	{
		for (ArrayIterator walk = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL); array_iterate(walk, &value, &isnull);)
			if (!isnull)
				visit_value(mentions, value, getBaseType(element), visit);
	}
	else if (get_typlen(type) != -1 || toast_raw_datum_size(value) <= LONGEST_VALUE + VARHDRSZ)
	{
		get_type_category_preferred(type, &category, &isnull);
		text = relata_value_output(value, type);
		if (category != TYPCATEGORY_ENUM)
			visit_text(mentions, text, (int) strlen(text), category == TYPCATEGORY_STRING ? SHORTEST_STRING : SHORTEST_OTHER, visit);
	}
}

static void
visit_version(RelataMentions *mentions, RelataVersionScan *scan, Visitor visit)
{
	const RelataRevision *revision = relata_version_scan_revision(scan);

	for (int i = 0; i < revision->ncolumns; i++)
	{
		Oid type;
		bool isnull;
		Datum value = relata_version_scan_value(scan, revision->columns[i].slot, &type, &isnull);

		if (!isnull)
			visit_value(mentions, value, type, visit);
	}
}

static int
compare_values(const void *a, const void *b)
{
	const Value *left = a;
	const Value *right = b;

	return left->length != right->length ? left->length - right->length : memcmp(left->text, right->text, left->length);
}

static void
sort_values(RelataMentions *mentions)
{
	int count = mentions->count;

	qsort(mentions->values, count, sizeof(Value), compare_values);
	mentions->count = 0;
	for (int i = 0; i < count; i++)
	{
		if (mentions->count > 0 && compare_values(&mentions->values[mentions->count - 1], &mentions->values[i]) == 0)
			pfree(unconstify(char *, mentions->values[i].text));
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
		if (MemoryContextMemAllocated(mentions->context, false) / 1024 > (Size) maintenance_work_mem)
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

/* Note the values of the scan's current version.  Call it under relata_text_settings_pin(). */
void
relata_mentions_add(RelataMentions *mentions, RelataVersionScan *scan)
{
	visit_version(mentions, scan, keep);
}

/* The same for the value in one slot. */
void
relata_mentions_add_slot(RelataMentions *mentions, RelataVersionScan *scan, int32 slot)
{
	Oid type;
	bool isnull;
	Datum value = relata_version_scan_value(scan, slot, &type, &isnull);

	if (!isnull)
		visit_value(mentions, value, type, keep);
}

static Value *
find(RelataMentions *mentions, Value value)
{
	if (!mentions->sorted)
		sort_values(mentions);
	return bsearch(&value, mentions->values, mentions->count, sizeof(Value), compare_values);
}

static void
mark_shared(RelataMentions *mentions, Value value)
{
	Value *found = find(mentions, value);

	if (found != NULL)
		found->shared = true;
}

/* This reads the whole table, so it waits until some text holds a value. */
static void
learn_shared(RelataMentions *mentions)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	RelataVersionScan *scan = relata_version_scan_begin(mentions->table, snapshot);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata remaining version", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int level = relata_text_settings_pin();

	for (relata_version_scan_all(scan); relata_version_scan_next(scan) != NULL; MemoryContextReset(scratch))
		visit_version(mentions, scan, mark_shared);
	AtEOXact_GUC(true, level);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	relata_version_scan_end(scan);
	UnregisterSnapshot(snapshot);
	mentions->knows_shared = true;
}

static bool
in_word(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_';
}

/* The length of the longest value that begins at this place in a lower-case text, or 0. */
static int
mention_at(RelataMentions *mentions, const char *lower, int start)
{
	const char *place = lower + start;

	CHECK_FOR_INTERRUPTS();
	if (start > 0 && in_word(place[-1]) && in_word(*place))
		return 0;
	for (int length = (int) strnlen(place, LONGEST_VALUE); length >= SHORTEST_STRING; length--)
	{
		const Value *found = in_word(place[length - 1]) && in_word(place[length]) ? NULL : find(mentions, (Value){place, length, false});

		if (found != NULL && !mentions->knows_shared)
			learn_shared(mentions);
		if (found != NULL && !found->shared)
			return length;
	}
	return 0;
}

/* A copy with a mark in place of each mention. */
char *
relata_mentions_blank(RelataMentions *mentions, const char *text)
{
	const char *lower = asc_tolower(text, strlen(text));
	StringInfo out = makeStringInfo();

	for (int i = 0, length; text[i] != '\0'; i += Max(length, 1))
	{
		length = mention_at(mentions, lower, i);
		if (length > 0)
			appendStringInfoString(out, "[erased]");
		else
			appendStringInfoChar(out, text[i]);
	}
	return out->data;
}

/* The text may be SQL, in which a literal's quotes are doubled. */
bool
relata_mentions_in(const char *text, RelataMentions *mentions)
{
	StringInfo plain = makeStringInfo();

	for (const char *c = text; *c != '\0'; c += c[0] == '\'' && c[1] == '\'' ? 2 : 1)
		appendStringInfoChar(plain, *c);
	return strcmp(relata_mentions_blank(mentions, plain->data), plain->data) != 0;
}
