/*-------------------------------------------------------------------------
 * spelling.c
 *		Sort keys that tell apart values which are equal but not identical.
 *
 * '1 day' and '24 hours' are two spellings of one value, and so are 1.5 and 1.50, or two
 * strings that a collation holds equal.  A tie key sorts rows by the spelling of some of
 * their values, but its equality operator is always true.  As the last key of a GROUP BY, an
 * aggregate's DISTINCT or a window it decides which row comes first, and never splits a group.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_clause.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/query/expression.h"
#include "feature/exhibit/spelling.h"

#define ALWAYS_EQUAL "=?="

/* Can two values of this type be equal and yet differ?  In doubt the answer is yes. */
bool
relata_has_spellings(Oid type, int32 typmod, Oid collation)
{
	const TypeCacheEntry *entry;
	Oid test;

	check_stack_depth();
	type = getBaseTypeAndTypmod(type, &typmod);
	if (OidIsValid(get_element_type(type)))
		return relata_has_spellings(get_element_type(type), typmod, collation);
	if (type_is_range(type))
		return relata_has_spellings(get_range_subtype(type), -1, get_range_collation(type));
	if (type == NUMERICOID)
		return typmod < 0;

	/* Their operator classes overlook trailing blanks, and in some minor releases days. */
	if ((type == BPCHAROID && typmod < 0) || type == INTERVALOID)
		return true;
	entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_HASH_OPFAMILY);

	/* xid and its kin can be grouped only by hashing, which a tie key would rule out. */
	if (!OidIsValid(entry->btree_opf))
		return !OidIsValid(entry->hash_opf);
	test = get_opfamily_proc(entry->btree_opf, entry->btree_opintype, entry->btree_opintype,
							 BTEQUALIMAGE_PROC);
	if (!OidIsValid(test) || (type_is_collatable(type) && !OidIsValid(collation)))
		return true;
	return !DatumGetBool(
		OidFunctionCall1Coll(test, collation, ObjectIdGetDatum(entry->btree_opintype)));
}

/* Those of the expressions whose values can have several spellings. */
List *
relata_with_spellings(const List *values)
{
	List *found = NIL;

	foreach_ptr(Node, value, values)
		if (relata_has_spellings(exprType(value), exprTypmod(value), exprCollation(value)))
			found = lappend(found, value);
	return found;
}

/* Is the expression a real or a double precision, or a domain over one? */
bool
relata_is_float(const Node *value)
{
	Oid type = getBaseType(exprType(value));

	return type == FLOAT4OID || type == FLOAT8OID;
}

/*
 * Wrap a number so that equal values print alike: no trailing zeros, and no
 * minus before a zero.  This is for where no tie key can go.  A value of any
 * other type is returned as it is.
 */
Expr *
relata_plainly_spelt(Expr *value)
{
	Oid type = getBaseType(exprType((Node *) value));
	Datum zero = type == FLOAT4OID ? Float4GetDatum(0) : Float8GetDatum(0);

	if (type == NUMERICOID)
		return relata_call(F_TRIM_SCALE, list_make1(value));
	if (!relata_is_float((Node *) value))
		return value;
	return relata_call(type == FLOAT4OID ? F_FLOAT4PL : F_FLOAT8PL,
					   list_make2(value, makeConst(type, -1, InvalidOid, get_typlen(type), zero,
												   false, get_typbyval(type))));
}

/* spelling(ROW(values)), which is never NULL.  The values are copied. */
Expr *
relata_spelling_of(const List *values)
{
	const Oid type = RECORDOID;
	RowExpr *row = makeNode(RowExpr);

	row->args = copyObject(unconstify(List *, values));
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_EXPLICIT_CALL;
	row->location = -1;
	for (int i = 1; i <= list_length(values); i++)
		row->colnames = lappend(row->colnames, makeString(psprintf("f%d", i)));
	return relata_call(relata_extension_function("spelling", 1, &type), list_make1(row));
}

static SortGroupClause *
add_key(List **targets, Expr *bytes)
{
	AttrNumber number = (AttrNumber) (list_length(*targets) + 1);
	TargetEntry *entry = makeTargetEntry(bytes, number, NULL, true);
	SortGroupClause *key = makeNode(SortGroupClause);

	*targets = lappend(*targets, entry);
	key->tleSortGroupRef = assignSortGroupRef(entry, *targets);
	key->sortop = ByteaLessOperator;
	key->eqop = OpernameGetOprid(
		list_make2(makeString(RELATA_INTERNAL_SCHEMA), makeString(ALWAYS_EQUAL)), BYTEAOID,
		BYTEAOID);
	if (!OidIsValid(key->eqop))
		elog(ERROR, "could not find operator %s", ALWAYS_EQUAL);
	return key;
}

/* Add a hidden entry to a target list, and return the tie key that refers to it. */
SortGroupClause *
relata_tie_key(List **targets, const List *values)
{
	return add_key(targets, relata_spelling_of(values));
}

/* Likewise, but the key tells apart even identical rows, in no particular order. */
SortGroupClause *
relata_row_mark_key(List **targets)
{
	return add_key(targets, relata_call(relata_extension_function(RELATA_ROW_MARK, 0, NULL), NIL));
}

PG_FUNCTION_INFO_V1(relata_row_mark);
/* SQL function relata_internal.row_mark(): a value that is different on each call. */
Datum
relata_row_mark(PG_FUNCTION_ARGS)
{
	static int64 marks = 0;

	return DirectFunctionCall1(int8send, Int64GetDatum(++marks));
}

PG_FUNCTION_INFO_V1(relata_spelling);
/*
 * SQL function relata_internal.spelling(): a row as UTF-8 text, to sort equal
 * values by how they print.  No digit of a float and no offset of a time is
 * left out.
 */
Datum
relata_spelling(PG_FUNCTION_ARGS)
{
	int digits = extra_float_digits;
	int date_style = DateStyle;
	FmgrInfo *volatile output = fcinfo->flinfo->fn_extra;
	char *volatile text = NULL;

	if (output == NULL)
	{
		output = MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, sizeof(FmgrInfo));
		fmgr_info_cxt(F_RECORD_OUT, output, fcinfo->flinfo->fn_mcxt);
		fcinfo->flinfo->fn_extra = output;
	}

	/* Going through the settings' own machinery for each row would cost more than the rest. */
	extra_float_digits = 1;
	DateStyle = USE_ISO_DATES;
	PG_TRY();
	{
		text = OutputFunctionCall(output, PG_GETARG_DATUM(0));
	}
	PG_FINALLY();
	{
		extra_float_digits = digits;
		DateStyle = date_style;
	}
	PG_END_TRY();
	if (GetDatabaseEncoding() != PG_SQL_ASCII)
		text = relata_to_utf8(text);
	PG_RETURN_BYTEA_P(cstring_to_text(text));
}

PG_FUNCTION_INFO_V1(relata_always_equal);
/*
 * SQL function relata_internal.always_equal(): the equality operator of a tie
 * key, which is always true.
 */
Datum
relata_always_equal(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(true);
}
