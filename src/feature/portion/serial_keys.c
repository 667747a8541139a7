/*-------------------------------------------------------------------------
 * serial_keys.c
 *		Give a piece a number of its own, where a key calls for that.
 *
 * Two pieces cannot share a unique key that leaves out the period.  If the table makes up that
 * key's values, as with serial, identity or a random UUID, a piece takes the next like any new row.
 * A column of a timeline key never does, as it says which thing the piece is about.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/keys.h"
#include "feature/portion/pieces.h"

typedef struct Search
{
	Oid table;
	bool found;
} Search;

/* Find nextval().  A piece needs no privilege on the table's own sequence, as on an identity's. */
static Node *
find_sequence(Node *node, Search *search)
{
	const FuncExpr *call = (const FuncExpr *) node;
	const Const *sequence;
	NextValueExpr *next;

	if (node == NULL || !IsA(node, FuncExpr) || call->funcid != F_NEXTVAL)
		return expression_tree_mutator(node, find_sequence, search);
	search->found = true;
	sequence = linitial(call->args);
	if (!IsA(sequence, Const) ||
		!list_member_oid(getOwnedSequences(search->table), DatumGetObjectId(sequence->constvalue)))
		return node;
	next = makeNode(NextValueExpr);
	next->seqid = DatumGetObjectId(sequence->constvalue);
	next->typeId = INT8OID;
	return (Node *) next;
}

/* Return the column's default if that is a new value each time, or NULL. */
static Expr *
next_value(const RelataPieces *pieces, Relation rel, AttrNumber attnum)
{
	Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), attnum - 1);
	Search search = {pieces->table.root, attr->attidentity != '\0'};
	Node *value = attr->attgenerated ? NULL :
									   find_sequence(build_column_default(rel, attnum), &search);

	return search.found ||
				   (getBaseType(attr->atttypid) == UUIDOID && contain_volatile_functions(value)) ?
			   (Expr *) value :
			   NULL;
}

static bool
is_in_timeline_key(const RelataPieces *pieces, const char *name)
{
	foreach_ptr(const RelataKey, key, relata_table_keys(relata_table(pieces->table.root)))
		if (key->timeline && relata_key_has_column(key, name))
			return true;
	return false;
}

/* List the names of the columns of an index, if two pieces of a row would collide in it. */
static List *
colliding_columns(const RelataPieces *pieces, Relation leaf, Oid index_oid)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index_oid));
	Form_pg_index index;
	List *names = NIL;
	bool collides;

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for index %u", index_oid);
	index = (Form_pg_index) GETSTRUCT(tuple);
	collides = index->indisunique && heap_attisnull(tuple, Anum_pg_index_indpred, NULL) &&
			   heap_attisnull(tuple, Anum_pg_index_indexprs, NULL);
	for (int i = 0; collides && i < index->indnkeyatts; i++)
	{
		char *name =
			NameStr(TupleDescAttr(RelationGetDescr(leaf), index->indkey.values[i] - 1)->attname);

		collides = relata_has_period(&pieces->table) ?
					   !relata_period_has_column(&pieces->table.period, name) :
					   relata_column_of(RelationGetDescr(leaf), name) > RELATA_VALID_TO;
		names = lappend(names, name);
	}
	ReleaseSysCache(tuple);
	return collides ? names : NIL;
}

/* Note the serial keys of a live row that is about to be cut.  "leaf" is where it was. */
void
relata_pieces_find_serials(RelataPieces *pieces, const ResultRelInfo *leaf)
{
	Relation rel = pieces->modify->rootResultRelInfo->ri_RelationDesc;

	pieces->keys_are_free = pieces->modify->operation == CMD_DELETE;
	if (bms_is_member((int) leaf->ri_RangeTableIndex, pieces->leaves_seen))
		return;
	pieces->leaves_seen = bms_add_member(pieces->leaves_seen, (int) leaf->ri_RangeTableIndex);
	foreach_oid(index, RelationGetIndexList(leaf->ri_RelationDesc))
	{
		foreach_ptr(char, name, colliding_columns(pieces, leaf->ri_RelationDesc, index))
		{
			AttrNumber attnum = relata_column_in(RelationGetDescr(rel), name);
			Expr *value = next_value(pieces, rel, attnum);

			if (value == NULL || list_member_int(pieces->serial_columns, attnum))
				continue;
			if (is_in_timeline_key(pieces, name))
			{
				pieces->keeps_serial = true;
				continue;
			}
			pieces->serial_columns = lappend_int(pieces->serial_columns, attnum);
			pieces->serial_values = lappend(pieces->serial_values,
											ExecPrepareExpr(value, pieces->modify->ps.state));
		}
	}
}

/*
 * Give a live piece, in the shape of the table, new values for its serial keys.  What is left first
 * of a deleted row keeps the old ones, so that other rows can go on referring to it.
 */
void
relata_pieces_renumber(RelataPieces *pieces, Datum *values, bool *nulls)
{
	if (pieces->keys_are_free)
	{
		pieces->keys_are_free = false;
		return;
	}
	foreach_int(attnum, pieces->serial_columns)
		values[attnum - 1] =
			ExecEvalExprSwitchContext(list_nth(pieces->serial_values,
											   foreach_current_index(attnum)),
									  GetPerTupleExprContext(pieces->modify->ps.state),
									  &nulls[attnum - 1]);
}
