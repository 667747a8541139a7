/*-------------------------------------------------------------------------
 * value_input.c
 *		Read back the text of a stored value.
 *
 * A segment and a dump hold what a type's output function gave.  For nearly all values the
 * input function undoes that.  For the rest, the text is taken apart here, so that each part
 * of an array, a composite or a range can be repaired by itself.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/rangetypes.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/value/attempt.h"
#include "core/value/jsonpath_repair.h"
#include "core/value/object_ref.h"
#include "core/value/value_input.h"
#include "core/value/value_repair.h"

/* Read a part, whose text is NULL for a null, and note the worst outcome so far. */
static Datum
read_part(const char *text, Oid type, int32 typmod, RelataReadback *worst)
{
	Datum value = (Datum) 0;
	RelataReadback outcome = RELATA_READ_WHOLE;

	if (text != NULL)
		outcome = relata_value_read(text, type, typmod, &value);
	*worst = Max(*worst, outcome);
	return value;
}

/* Pass one of some characters, and return it. */
static char
take_one_of(const char **at, const char *expected, RelataReadback *worst)
{
	if (**at != '\0' && strchr(expected, **at) != NULL)
		return *(*at)++;
	*worst = RELATA_READ_FAILED;
	return '\0';
}

/* Take a field of a composite or a bound of a range, up to one of "ends".  NULL if it is empty. */
static char *
take_field(const char **text, const char *ends)
{
	StringInfo field = makeStringInfo();
	const char *start = *text;
	const char *at = start;

	for (bool quoted = false; *at != '\0' && (quoted || strchr(ends, *at) == NULL); at++)
	{
		if (at[1] != '\0' && (*at == '\\' || (quoted && *at == '"' && at[1] == '"')))
			appendStringInfoChar(field, *++at);
		else if (*at == '"')
			quoted = !quoted;
		else
			appendStringInfoChar(field, *at);
	}
	*text = at;
	return at > start ? field->data : NULL;
}

static Datum
read_composite(const char **at, Oid type, RelataReadback *worst)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(type, -1);
	Datum *values = palloc0_array(Datum, desc->natts);
	bool *nulls = memset(palloc(desc->natts), true, desc->natts);
	const char *separator = "(";

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		const char *field;

		if (attr->attisdropped)
			continue;
		take_one_of(at, separator, worst);
		separator = ",";
		field = take_field(at, ",)");
		nulls[i] = field == NULL;
		values[i] = read_part(field, attr->atttypid, attr->atttypmod, worst);
	}
	take_one_of(at, ")", worst);
	return *worst != RELATA_READ_FAILED ? HeapTupleGetDatum(heap_form_tuple(desc, values, nulls)) :
										  (Datum) 0;
}

static RangeType *
read_range(const char **at, Oid type, int32 typmod, RelataReadback *worst)
{
	TypeCacheEntry *range = lookup_type_cache(type, TYPECACHE_RANGE_INFO);
	RangeBound bounds[2] = {{.lower = true}, {.lower = false}};

	if (strncmp(*at, "empty", strlen("empty")) == 0)
	{
		*at += strlen("empty");
		return make_empty_range(range);
	}
	bounds[0].inclusive = take_one_of(at, "[(", worst) == '[';
	for (int i = 0; i < 2; i++)
	{
		const char *bound = take_field(at, ",)]");

		bounds[i].infinite = bound == NULL;
		bounds[i].val = read_part(bound, range->rngelemtype->type_id, typmod, worst);
		bounds[i].inclusive |= take_one_of(at, i == 0 ? "," : ")]", worst) == ']';
	}

	/* What was printed is in canonical form already. */
	return *worst != RELATA_READ_FAILED ?
			   range_serialize(range, &bounds[0], &bounds[1], false, NULL) :
			   NULL;
}

static Datum
read_multirange(const char **at, Oid type, int32 typmod, RelataReadback *worst)
{
	TypeCacheEntry *range = lookup_type_cache(type, TYPECACHE_MULTIRANGE_INFO)->rngtype;
	RangeType **ranges = palloc(sizeof(RangeType *) * (strlen(*at) / strlen("(,)") + 1));
	int count = 0;

	take_one_of(at, "{", worst);
	while (**at != '}' && *worst != RELATA_READ_FAILED)
	{
		if (count > 0)
			take_one_of(at, ",", worst);
		ranges[count++] = read_range(at, range->type_id, typmod, worst);
	}
	take_one_of(at, "}", worst);
	return *worst != RELATA_READ_FAILED ?
			   PointerGetDatum(make_multirange(type, range, count, ranges)) :
			   (Datum) 0;
}

typedef struct Split
{
	const char *printed;
	char delimiter;
	Datum texts;
} Split;

/* Read an array as one of text.  array_in() takes the delimiter from what it has cached. */
static void
split_array(void *argument)
{
	Split *split = argument;
	ArrayMetaState state = {.element_type = TEXTOID,
							.typlen = -1,
							.typalign = TYPALIGN_INT,
							.typdelim = split->delimiter};
	FmgrInfo input;

	fmgr_info(F_TEXTIN, &state.proc);
	fmgr_info(F_ARRAY_IN, &input);
	input.fn_extra = &state;
	split->texts = InputFunctionCall(&input, pstrdup(split->printed), TEXTOID, -1);
}

static RelataReadback
read_array(const char *printed, Oid element, int32 typmod, Datum *value)
{
	RelataReadback worst = RELATA_READ_WHOLE;
	Split split = {.printed = printed};
	ArrayType *texts;
	Datum *items;
	bool *nulls;
	int count;
	int16 length;
	bool by_value;
	char alignment;
	Oid parameter;
	Oid input;

	get_type_io_data(element, IOFunc_input, &length, &by_value, &alignment, &split.delimiter,
					 &parameter, &input);
	if (!relata_attempt(TEXTARRAYOID, split_array, &split))
		return RELATA_READ_FAILED;
	texts = DatumGetArrayTypeP(split.texts);
	deconstruct_array(texts, TEXTOID, -1, false, TYPALIGN_INT, &items, &nulls, &count);
	for (int i = 0; i < count; i++)
		items[i] =
			read_part(nulls[i] ? NULL : TextDatumGetCString(items[i]), element, typmod, &worst);
	if (worst != RELATA_READ_FAILED)
		*value = PointerGetDatum(construct_md_array(items, nulls, ARR_NDIM(texts), ARR_DIMS(texts),
													ARR_LBOUND(texts), element, length, by_value,
													alignment));
	return worst;
}

static RelataReadback
read_simple(const char *text, Oid type, Datum *value)
{
	if (relata_type_names_objects(type))
		return relata_object_value_read(text, type, value) ? RELATA_READ_WHOLE :
															 RELATA_READ_STAND_IN;
	if (type == JSONPATHOID)
		return relata_jsonpath_repair(text, value);
	if (type == MONEYOID)
	{
		*value = relata_money_read(text);
		return RELATA_READ_WHOLE;
	}

	/* Printing it again will take off a first newline. */
	if (type == XMLOID && *text == '\n')
		text = psprintf("\n%s", text);
	return relata_value_repair(text, type, value) ? RELATA_READ_WHOLE : RELATA_READ_FAILED;
}

/*
 * Make the value that an output function printed as "text", also where the input function
 * refuses or misreads it.  It was stored once, so no domain's checks are run: they are another
 * role's code.  Nor is xml parsed: the text must not come from a user who could not store such
 * values.  This leaks into the current memory context.
 */
RelataReadback
relata_value_read(const char *text, Oid type, int32 typmod, Datum *value)
{
	RelataReadback worst = RELATA_READ_WHOLE;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	type = getBaseTypeAndTypmod(type, &typmod);
	if ((relata_type_traits(type) & (RELATA_TYPE_MISREADS | RELATA_TYPE_DOMAIN)) == 0 &&
		relata_attempt_input(text, type, typmod, value))
		return RELATA_READ_WHOLE;
	switch (get_typtype(type))
	{
		case TYPTYPE_COMPOSITE:
			*value = read_composite(&text, type, &worst);
			break;
		case TYPTYPE_RANGE:
			*value = PointerGetDatum(read_range(&text, type, typmod, &worst));
			break;
		case TYPTYPE_MULTIRANGE:
			*value = read_multirange(&text, type, typmod, &worst);
			break;
		default:
			if (type_is_array(type) && type != INT2VECTOROID && type != OIDVECTOROID)
				return read_array(text, get_element_type(type), typmod, value);
			return read_simple(text, type, value);
	}
	return *text == '\0' ? worst : RELATA_READ_FAILED;
}
