/*-------------------------------------------------------------------------
 * json_tree.c
 *		Build JSON as a tree of JsonbValue, and write it as text.
 *
 * pushJsonbValue() would sort the keys of every object, and copy a subtree
 * that many events share.  Here keys are kept in the order that jsonb stores.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/numeric.h"

#include "core/value/json_tree.h"

#define REMEMBERED_TIME_BITS 6
#define UTC_OFFSET "+00:00"

/* How numeric stores a whole number.  numeric.c keeps this to itself, but pg_upgrade fixes it. */
#define NUMERIC_BASE 10000
#define NUMERIC_SHORT_FORM 0x8000
#define NUMERIC_NEGATIVE 0x2000
#define NUMERIC_INT64_DIGITS 5

/* Wrap text that is JSON already.  Only relata_json_append() takes a tree that has this. */
JsonbValue
relata_json_ready(const char *json, int length)
{
	return (JsonbValue){.type = jbvBinary, .val.string = {length, unconstify(char *, json)}};
}

/* Make a JSON number.  int64_to_numeric() gives the same bytes, at six times the cost. */
JsonbValue
relata_json_integer(int64 number)
{
	struct varlena *result = palloc(VARHDRSZ + sizeof(uint16) * (1 + NUMERIC_INT64_DIGITS));
	uint16 *words = (uint16 *) VARDATA(result);
	uint16 digits[NUMERIC_INT64_DIGITS]; /* the least significant first */
	int count = 0;
	int zeros = 0;

	for (uint64 left = number < 0 ? -(uint64) number : (uint64) number; left != 0;
		 left /= NUMERIC_BASE)
		digits[count++] = (uint16) (left % NUMERIC_BASE);
	while (zeros < count && digits[zeros] == 0)
		zeros++;
	*words++ = NUMERIC_SHORT_FORM | (number < 0 ? NUMERIC_NEGATIVE : 0) | Max(count - 1, 0);
	while (count > zeros)
		*words++ = digits[--count];
	SET_VARSIZE(result, (char *) words - (char *) result);
	return (JsonbValue){.type = jbvNumeric, .val.numeric = (Numeric) result};
}

/* Make a JSON true or false. */
JsonbValue
relata_json_boolean(bool truth)
{
	return (JsonbValue){.type = jbvBool, .val.boolean = truth};
}

/* Print a time in UTC, and return its length.  Stamps that follow each other share their second. */
static int
print_time(char *text, TimestampTz time)
{
	static TimestampTz second = DT_NOEND;
	static char whole[MAXDATELEN + 1];
	const int utc = 0;
	int fraction = time >= 0 && time != DT_NOEND ? (int) (time % USECS_PER_SEC) : 0;
	char *end;

	if (second != time - fraction || whole[0] == '\0')
		JsonEncodeDateTime(whole, TimestampTzGetDatum(time - fraction), TIMESTAMPTZOID, &utc);
	second = time - fraction;
	end = text + strlen(strcpy(text, whole));
	if (fraction == 0)
		return (int) (end - text);
	end -= strlen(UTC_OFFSET);
	*end++ = '.';
	end = pg_ultostr_zeropad(end, fraction, MAX_TIMESTAMP_PRECISION);
	while (end[-1] == '0')
		end--;
	memcpy(end, UTC_OFFSET, sizeof(UTC_OFFSET));
	return (int) (end - text + strlen(UTC_OFFSET));
}

/* Make a time in UTC, good until the next.  The rows of a commit mostly have the same few times. */
JsonbValue
relata_json_time_briefly(TimestampTz time)
{
	static struct
	{
		TimestampTz time;
		int length;
		char text[MAXDATELEN + 1];
	} remembered[1 << REMEMBERED_TIME_BITS];
	uint64 i = (uint64) time * UINT64CONST(0x9E3779B97F4A7C15) >> (64 - REMEMBERED_TIME_BITS);

	if (remembered[i].time != time || remembered[i].length == 0)
	{
		remembered[i].length = print_time(remembered[i].text, time);
		remembered[i].time = time;
	}
	return (JsonbValue){.type = jbvString,
						.val.string = {remembered[i].length, remembered[i].text}};
}

/* Make a time in UTC. */
JsonbValue
relata_json_time(TimestampTz time)
{
	JsonbValue value;
	int size;

	if (time == DT_NOEND)
		return relata_json_string(LATE);
	value = relata_json_time_briefly(time);
	size = value.val.string.len + 1;
	value.val.string.val = memcpy(palloc(size), value.val.string.val, size);
	return value;
}

/* Convert a jsonb value to a tree.  Its strings and numbers still point into "jsonb". */
JsonbValue
relata_json_unpack(Jsonb *jsonb)
{
	JsonbIterator *iterator = JsonbIteratorInit(&jsonb->root);
	JsonbParseState *state = NULL;
	JsonbValue *tree = NULL;
	JsonbIteratorToken token;
	JsonbValue value;

	if (JsonbExtractScalar(&jsonb->root, &value))
		return value;
	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
		tree = pushJsonbValue(&state, token, token < WJB_BEGIN_ARRAY ? &value : NULL);
	return tree != NULL ? *tree : RELATA_JSON_NULL;
}

/* Make an empty JSON object with room for "capacity" keys.  It does not grow. */
JsonbValue
relata_json_object(int capacity)
{
	return (JsonbValue){.type = jbvObject, .val.object = {0, palloc_array(JsonbPair, capacity)}};
}

/* Compare two keys in the order that jsonb stores them: by length, then by bytes. */
int
relata_json_compare_keys(const JsonbValue *a, const JsonbValue *b)
{
	if (a->val.string.len != b->val.string.len)
		return a->val.string.len - b->val.string.len;
	return memcmp(a->val.string.val, b->val.string.val, a->val.string.len);
}

/* For relata_json_put(): move up the pairs whose keys follow this one, and return the gap. */
JsonbPair *
relata_json_make_place(JsonbValue *object, const JsonbValue *key)
{
	JsonbPair *pairs = object->val.object.pairs;
	int at = object->val.object.nPairs;

	for (; at > 0 && relata_json_compare_keys(&pairs[at - 1].key, key) > 0; at--)
		pairs[at] = pairs[at - 1];
	return &pairs[at];
}

/* Does any of eight bytes need an escape?  Each term finds the bytes below a bound. */
static inline bool
any_special(const char *bytes)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	uint64 word;

	memcpy(&word, bytes, sizeof(word));
	return (((word - ones * ' ') | ((word ^ (ones * '"')) - ones) |
			 ((word ^ (ones * '\\')) - ones)) &
			~word & ones * 0x80) != 0;
}

/* Append a string as JSON. */
void
relata_json_append_string(StringInfo out, const char *string, int length)
{
	int plain = 0;

	while (plain + 8 <= length && !any_special(string + plain))
		plain += 8;
	if (length >= 8 && plain + 8 > length && !any_special(string + length - 8))
		plain = length;
	while (plain < length && (unsigned char) string[plain] >= ' ' && string[plain] != '"' &&
		   string[plain] != '\\')
		plain++;
	if (plain < length)
	{
		escape_json(out, pnstrdup(string, length));
		return;
	}
	if (out->maxlen - out->len <= length + 2)
		enlargeStringInfo(out, length + 2);
	out->data[out->len] = out->data[out->len + length + 1] = '"';
	memcpy(out->data + out->len + 1, string, length);
	out->len += length + 2;
	out->data[out->len] = '\0';
}

/* Append a tree as JSON text, on one line, with no spaces. */
void
relata_json_append(StringInfo out, const JsonbValue *value)
{
	switch (value->type)
	{
		case jbvNull:
			appendStringInfoString(out, "null");
			break;
		case jbvBool:
			appendStringInfoString(out, value->val.boolean ? "true" : "false");
			break;
		case jbvString:
			relata_json_append_string(out, value->val.string.val, value->val.string.len);
			break;
		case jbvBinary:
			appendBinaryStringInfo(out, value->val.string.val, value->val.string.len);
			break;
		case jbvNumeric:
			appendStringInfoString(out,
								   DatumGetCString(
									   DirectFunctionCall1(numeric_out,
														   NumericGetDatum(value->val.numeric))));
			break;
		case jbvArray:
			check_stack_depth();
			appendStringInfoCharMacro(out, '[');
			for (int i = 0; i < value->val.array.nElems; i++)
			{
				if (i > 0)
					appendStringInfoCharMacro(out, ',');
				relata_json_append(out, &value->val.array.elems[i]);
			}
			appendStringInfoCharMacro(out, ']');
			break;
		case jbvObject:
			check_stack_depth();
			appendStringInfoCharMacro(out, '{');
			for (int i = 0; i < value->val.object.nPairs; i++)
			{
				const JsonbPair *pair = &value->val.object.pairs[i];

				if (i > 0)
					appendStringInfoCharMacro(out, ',');
				relata_json_append_string(out, pair->key.val.string.val, pair->key.val.string.len);
				appendStringInfoCharMacro(out, ':');
				relata_json_append(out, &pair->value);
			}
			appendStringInfoCharMacro(out, '}');
			break;
		default:
			elog(ERROR, "unexpected jsonb value type %d", (int) value->type);
	}
}
