/*-------------------------------------------------------------------------
 * json_pack.c
 *		Turn a tree of JSON into jsonb.
 *
 * The bytes are those of JsonbValueToJsonb(), as utils/jsonb.h describes them.  That function
 * grows its buffer for every piece, which was half the cost of an event of the feed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "core/value/json_pack.h"
#include "core/value/json_tree.h"

/* The event of an update takes over a kilobyte, even for a narrow row. */
#define FIRST_SIZE 2048

static JEntry pack_container(StringInfo out, const JsonbValue *value);

static inline void
align(StringInfo out)
{
	memset(relata_json_room(out, sizeof(int32)), 0, sizeof(int32));
	out->len = (int) INTALIGN(out->len);
}

/* Most keys and numbers are so short that a call of memcpy() would cost more than the copy. */
static pg_attribute_always_inline void
add_bytes(StringInfo out, const char *bytes, int length)
{
	char *to = relata_json_room(out, length);

	out->len += length;
	if (length > 16 || length < 4)
		memcpy(to, bytes, length);
	else if (length >= 8)
	{
		memcpy(to, bytes, 8);
		memcpy(to + length - 8, bytes + length - 8, 8);
	}
	else
	{
		memcpy(to, bytes, 4);
		memcpy(to + length - 4, bytes + length - 4, 4);
	}
}

/* Append a container's member, and fill in its entry.  Its data began at the offset "data". */
static pg_attribute_always_inline void
pack_member(StringInfo out, const JsonbValue *value, int entries, int number, int data)
{
	int start = out->len;
	JEntry entry;

	if (likely(value->type == jbvString))
	{
		entry = JENTRY_ISSTRING;
		add_bytes(out, value->val.string.val, value->val.string.len);
	}
	else if (value->type == jbvNumeric)
	{
		entry = JENTRY_ISNUMERIC;
		align(out);
		add_bytes(out, (const char *) value->val.numeric, (int) VARSIZE_ANY(value->val.numeric));
	}
	else if (value->type == jbvNull)
		entry = JENTRY_ISNULL;
	else if (value->type == jbvBool)
		entry = value->val.boolean ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE;
	else
		entry = pack_container(out, value);
	((JEntry *) (out->data + entries))[number] =
		entry | (number % JB_OFFSET_STRIDE == 0 ? (JEntry) (out->len - data) | JENTRY_HAS_OFF :
												  (JEntry) (out->len - start));
}

static JEntry
pack_container(StringInfo out, const JsonbValue *value)
{
	bool is_object = value->type == jbvObject;
	int count = is_object ? value->val.object.nPairs : value->val.array.nElems;
	uint32 header = count | (is_object ? JB_FOBJECT : JB_FARRAY);
	int size = (int) sizeof(JEntry) * count * (is_object ? 2 : 1);
	int entries;

	Assert(is_object || value->type == jbvArray);
	check_stack_depth();
	align(out);
	relata_json_add_bytes(out, &header, sizeof(header));
	relata_json_room(out, size);
	entries = out->len;
	out->len += size;
	if (!is_object)
	{
		for (int i = 0; i < count; i++)
			pack_member(out, &value->val.array.elems[i], entries, i, entries + size);
		return JENTRY_ISCONTAINER;
	}
	for (int i = 0; i < count; i++)
		pack_member(out, &value->val.object.pairs[i].key, entries, i, entries + size);
	for (int i = 0; i < count; i++)
		pack_member(out, &value->val.object.pairs[i].value, entries, count + i, entries + size);
	return JENTRY_ISCONTAINER;
}

/* Make jsonb of an object from json_tree.h, in the current memory context. */
Jsonb *
relata_json_pack(const JsonbValue *object)
{
	StringInfoData out = {.data = palloc(FIRST_SIZE), .len = VARHDRSZ, .maxlen = FIRST_SIZE};

	pack_container(&out, object);

	/* The server has the errors for what is too large. */
	if (out.len > JENTRY_OFFLENMASK)
	{
		pfree(out.data);
		return JsonbValueToJsonb(unconstify(JsonbValue *, object));
	}
	SET_VARSIZE(out.data, out.len);
	return (Jsonb *) out.data;
}
