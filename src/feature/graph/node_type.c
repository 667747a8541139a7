/*-------------------------------------------------------------------------
 * node_type.c
 *		The types of column that can hold the ids of nodes.
 *
 * Nodes are the same if their ids print the same, so that tables whose
 * columns differ in type make one graph.  An id is looked up in a column's
 * own type, to use its index; ids that the type cannot hold are left out
 * beforehand, since casting them would be an error.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "feature/graph/node_type.h"

static const char digits[] = "0123456789";

static bool
is_bigint(const char *id)
{
	char *end;

	if (id[0] == '\0' || strchr("-0123456789", id[0]) == NULL)
		return false;
	errno = 0;
	(void) strtoll(id, &end, 10);
	return errno == 0 && *end == '\0';
}

static bool
is_numeric(const char *id)
{
	const char *number = id[0] == '-' ? id + 1 : id;
	const char *end = number + strspn(number, digits);

	if (end > number && *end == '.')
		end += 1 + strspn(end + 1, digits);

	/* No numeric that fits an index entry comes near the type's own limits. */
	if (end > number && *end == '\0')
		return end - number < BLCKSZ;
	return strcmp(id, "NaN") == 0 || strcmp(number, "Infinity") == 0;
}

static bool
is_uuid(const char *id)
{
	static const char pattern[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

	for (size_t i = 0; i < sizeof(pattern); i++)
	{
		if (pattern[i] == 'x' ? id[i] == '\0' || strchr("0123456789abcdef", id[i]) == NULL :
								id[i] != pattern[i])
			return false;
	}
	return true;
}

static const NodeType text_ids = {"text", "", NULL};
static const NodeType character_ids = {"bpchar", "", NULL};
static const NodeType integer_ids = {"int8", "", is_bigint};
static const NodeType numeric_ids = {"numeric", "pg_catalog.trim_scale", is_numeric};
static const NodeType uuid_ids = {"uuid", "", is_uuid};

/* Return how a column holds the ids of nodes.  Raises an error if its type cannot. */
const NodeType *
relata_node_type(Oid relid, AttrNumber attnum)
{
	Oid type = get_atttype(relid, attnum);

	switch (getBaseType(type))
	{
		case TEXTOID:
		case VARCHAROID:
			return &text_ids;
		case BPCHAROID:
			return &character_ids;
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return &integer_ids;
		case NUMERICOID:
			return &numeric_ids;
		case UUIDOID:
			return &uuid_ids;
		default:
			ereport(ERROR,
					(errcode(ERRCODE_DATATYPE_MISMATCH),
					 errmsg("column \"%s\" of table \"%s\" cannot hold the ids of nodes",
							get_attname(relid, attnum, false), get_rel_name(relid)),
					 errdetail("Its type is %s. Ids are character strings, integers, numerics or "
							   "UUIDs.",
							   format_type_be(type)),
					 errhint("Register a generated column of one of those types.")));
	}
}
