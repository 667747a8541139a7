/*-------------------------------------------------------------------------
 * type_parts.c
 *		What a type is made of, and the text of a value part by part.
 *
 * The text of most values depends on nothing else, and reads back.  The traits name the
 * types for which that does not hold, also deep within arrays, composites and ranges.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <ctype.h>

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/rangetypes.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/catalog/invalidation.h"
#include "core/value/object_ref.h"
#include "core/value/type_parts.h"

#define CACHED_TYPES 509

typedef struct Printer
{
	int traits;
	RelataPartPrinter print;
	void *argument;
} Printer;

/* Each write asks about each of its columns. */
static struct KnownType
{
	Oid type;
	int traits;
	uint64 known_at;
} cache[CACHED_TYPES];

static char *print_value(const Printer *printer, Datum value, Oid type);

static int
own_traits(Oid type)
{
	Oid input;
	Oid parameter;

	if (relata_type_names_objects(type))
		return RELATA_TYPE_NAMES;
	if (type == JSONBOID || type == TSVECTOROID)
		return RELATA_TYPE_SORTED;
	if (type == XMLOID)
		return RELATA_TYPE_XML | RELATA_TYPE_SENDS_TEXT;
	if (type == JSONPATHOID)
		return RELATA_TYPE_SENDS_TEXT;
	if (type == MONEYOID)
		return RELATA_TYPE_MONEY;
	if (type == PG_NODE_TREEOID)
		return RELATA_TYPE_NO_INPUT;
	getTypeInputInfo(type, &input, &parameter);
	if (input < FirstGenbkiObjectId)
		return 0;
	if (strcmp(get_func_name(input), "hstore_in") == 0)
		return RELATA_TYPE_ADDED | RELATA_TYPE_SORTED;
	return RELATA_TYPE_ADDED | RELATA_TYPE_SENDS_TEXT;
}

static int
find_traits(Oid type)
{
	TupleDesc desc;
	int traits = 0;

	check_stack_depth();
	switch (get_typtype(type))
	{
		case TYPTYPE_DOMAIN:
			return RELATA_TYPE_DOMAIN | relata_type_traits(getBaseType(type));
		case TYPTYPE_RANGE:
			return relata_type_traits(get_range_subtype(type));
		case TYPTYPE_MULTIRANGE:
			return relata_type_traits(get_multirange_range(type));
		case TYPTYPE_COMPOSITE:
			desc = lookup_rowtype_tupdesc(type, -1);
			for (int i = 0; i < desc->natts; i++)
				if (!TupleDescAttr(desc, i)->attisdropped)
					traits |= relata_type_traits(TupleDescAttr(desc, i)->atttypid);
			ReleaseTupleDesc(desc);
			return traits;
		default:
			return type_is_array(type) ? relata_type_traits(get_element_type(type)) :
										 own_traits(type);
	}
}

/* The RELATA_TYPE_ bits of a type and of all that it is made of. */
int
relata_type_traits(Oid type)
{
	struct KnownType *known = &cache[type % CACHED_TYPES];
	uint64 began = relata_invalidation_count();
	int traits;

	/* Built-in types never change. */
	if (known->type == type && (known->known_at == began || type < FirstUnpinnedObjectId))
		return known->traits;
	traits = find_traits(type);
	*known = (struct KnownType){type, traits, relata_invalidation_known_at(began)};
	return traits;
}

/* What the type's output function gives. */
char *
relata_value_output(Datum value, Oid type)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

/* Quote a field as record_out() and range_out() do. */
static void
append_field(StringInfo out, const char *text, const char *special)
{
	bool quoted = *text == '\0';

	for (const char *at = text; *at != '\0' && !quoted; at++)
		quoted = strchr(special, *at) != NULL || isspace((unsigned char) *at);
	appendStringInfoString(out, quoted ? "\"" : "");
	for (const char *at = text; *at != '\0'; at++)
	{
		if (*at == '"' || *at == '\\')
			appendStringInfoChar(out, *at);
		appendStringInfoChar(out, *at);
	}
	appendStringInfoString(out, quoted ? "\"" : "");
}

static char *
print_composite(const Printer *printer, Datum value, Oid type)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc desc = lookup_rowtype_tupdesc(type, -1);
	StringInfo out = makeStringInfo();
	const char *separator = "";

	appendStringInfoChar(out, '(');
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		bool isnull;
		Datum field;

		if (attr->attisdropped)
			continue;
		appendStringInfoString(out, separator);
		separator = ",";
		field = heap_getattr(&tuple, i + 1, desc, &isnull);
		if (!isnull)
			append_field(out, print_value(printer, field, attr->atttypid), "\"\\(),");
	}
	appendStringInfoChar(out, ')');
	ReleaseTupleDesc(desc);
	return out->data;
}

static char *
print_array(const Printer *printer, Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	TypeCacheEntry *element = lookup_type_cache(ARR_ELEMTYPE(array), 0);
	Datum *items;
	bool *nulls;
	int count;

	deconstruct_array(array, element->type_id, element->typlen, element->typbyval,
					  element->typalign, &items, &nulls, &count);
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			items[i] = CStringGetTextDatum(print_value(printer, items[i], element->type_id));
	array = construct_md_array(items, nulls, ARR_NDIM(array), ARR_DIMS(array), ARR_LBOUND(array),
							   TEXTOID, -1, false, TYPALIGN_INT);
	return relata_value_output(PointerGetDatum(array), TEXTARRAYOID);
}

static char *
print_range(const Printer *printer, RangeType *range)
{
	TypeCacheEntry *type = lookup_type_cache(RangeTypeGetOid(range), TYPECACHE_RANGE_INFO);
	StringInfo out = makeStringInfo();
	RangeBound bounds[2];
	bool empty;

	range_deserialize(type, range, &bounds[0], &bounds[1], &empty);
	if (empty)
		return pstrdup("empty");
	appendStringInfoChar(out, bounds[0].inclusive ? '[' : '(');
	for (int i = 0; i < 2; i++)
	{
		appendStringInfoString(out, i > 0 ? "," : "");
		if (!bounds[i].infinite)
			append_field(out, print_value(printer, bounds[i].val, type->rngelemtype->type_id),
						 "\"\\()[],");
	}
	appendStringInfoChar(out, bounds[1].inclusive ? ']' : ')');
	return out->data;
}

static char *
print_multirange(const Printer *printer, Datum value, Oid type)
{
	TypeCacheEntry *range_type = lookup_type_cache(type, TYPECACHE_MULTIRANGE_INFO)->rngtype;
	StringInfo out = makeStringInfo();
	RangeType **ranges;
	int32 count;

	multirange_deserialize(range_type, DatumGetMultirangeTypeP(value), &count, &ranges);
	appendStringInfoChar(out, '{');
	for (int i = 0; i < count; i++)
		appendStringInfo(out, "%s%s", i > 0 ? "," : "", print_range(printer, ranges[i]));
	appendStringInfoChar(out, '}');
	return out->data;
}

static char *
print_value(const Printer *printer, Datum value, Oid type)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if ((relata_type_traits(type) & printer->traits) == 0)
		return relata_value_output(value, type);
	switch (get_typtype(type))
	{
		case TYPTYPE_DOMAIN:
			return print_value(printer, value, getBaseType(type));
		case TYPTYPE_RANGE:
			return print_range(printer, DatumGetRangeTypeP(value));
		case TYPTYPE_MULTIRANGE:
			return print_multirange(printer, value, type);
		case TYPTYPE_COMPOSITE:
			return print_composite(printer, value, type);
		default:
			return type_is_array(type) ? print_array(printer, value) :
										 printer->print(value, type, printer->argument);
	}
}

/*
 * The text that the type's output function gives, except that "print" supplies the text of
 * each part whose type has one of the traits.  This leaks into the current memory context.
 */
char *
relata_value_print(Datum value, Oid type, int traits, RelataPartPrinter print, void *argument)
{
	return print_value(&(Printer){traits, print, argument}, value, type);
}
