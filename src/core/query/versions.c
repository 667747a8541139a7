/*-------------------------------------------------------------------------
 * versions.c
 *		Turn a relata table into the union of its live rows and its history.
 *
 * Neither branch has a WHERE clause, so the planner flattens the union into an
 * Append and pushes every condition, join conditions too, down to the indexes.
 *
 * The live branch keeps the privileges that the query needs on the table; history
 * needs none of its own.  Both branches get the table's row security.  A table
 * that has been compacted has a third branch, like history's, for its segments.
 *
 * An excluded column is NULL in every branch, but for the live rows of the present.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/heap.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/nodes.h"
#include "core/catalog/excluded.h"
#include "core/catalog/extension.h"
#include "core/query/expression.h"
#include "core/query/own_columns.h"
#include "core/query/versions.h"
#include "core/store/partition_share.h"

/* Stands for a dropped column, so that the others keep their numbers. */
static Expr *
placeholder(void)
{
	return (Expr *) makeNullConst(INT4OID, -1, InvalidOid);
}

static Expr *
row_exists(const RelataReading *reading, const Var *row)
{
	/* Any column that is never NULL will do, and a companion's would cost a lookup. */
	if (reading->table.has_companion)
		return relata_is_not_null(
			(Expr *) (reading->with_history ?
						  relata_sibling_var(row, RELATA_WAS_LIVE_COLUMN(reading), BOOLOID, -1,
											 InvalidOid) :
						  relata_sibling_var(row, TableOidAttributeNumber, OIDOID, -1,
											 InvalidOid)));
	return relata_is_not_null((Expr *) relata_sibling_var(row,
														  reading->table.attnums[RELATA_ROW_ID],
														  INT8OID, -1, InvalidOid));
}

/* The table's own columns; NULL as a whole if an outer join found no row. */
static Node *
whole_row(const RelataReading *reading, const Var *var)
{
	Relation rel = table_open(reading->table.relid, NoLock);
	RowExpr *row = makeNode(RowExpr);
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *choice = makeNode(CaseExpr);

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);

		row->args = lappend(row->args,
							attr->attisdropped ?
								placeholder() :
								(Expr *) relata_sibling_var(var, attr->attnum, attr->atttypid,
															attr->atttypmod, attr->attcollation));
	}
	table_close(rel, NoLock);
	row->row_typeid = choice->casetype = var->vartype;
	row->row_format = COERCE_EXPLICIT_CAST;
	row->location = when->location = choice->location = -1;
	when->expr = row_exists(reading, var);
	when->result = (Expr *) row;
	choice->args = list_make1(when);
	choice->defresult = (Expr *) makeNullConst(var->vartype, -1, InvalidOid);
	return (Node *) choice;
}

/* What a Var of the table must become once the table is a union. */
Node *
relata_versions_var(RelataReading *reading, Var *var)
{
	int index = 0;

	if (var->varattno > 0)
		return (Node *) var;
	if (var->varattno == InvalidAttrNumber)
		return whole_row(reading, var);
	reading->system_attnums = list_append_unique_int(reading->system_attnums, var->varattno);
	while (list_nth_int(reading->system_attnums, index) != var->varattno)
		index++;
	return (Node *) relata_sibling_var(var, RELATA_SYSTEM_ATTRIBUTE_COLUMN(reading, index),
									   var->vartype, -1, InvalidOid);
}

/* Return an expression equal to relata.is_live(row), which does not build the whole row. */
Node *
relata_versions_is_live(const RelataReading *reading, const Var *row)
{
	BooleanTest *test = makeNode(BooleanTest);

	if (!reading->with_history)
		return (Node *) row_exists(reading, row);
	test->arg = (Expr *) relata_sibling_var(row, RELATA_WAS_LIVE_COLUMN(reading), BOOLOID, -1,
											InvalidOid);
	test->booltesttype = IS_TRUE;
	test->location = -1;
	return (Node *) test;
}

static Expr *
attribute_var(const FormData_pg_attribute *attr)
{
	return (Expr *) makeVar(1, attr->attnum, attr->atttypid, attr->atttypmod, attr->attcollation,
							0);
}

static Query *
begin_branch(RangeTblEntry *rte)
{
	Query *branch = relata_empty_select();
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = 1;
	branch->rtable = list_make1(rte);
	branch->jointree->fromlist = list_make1(reference);
	return branch;
}

/*
 * Return the constant that a compacted version shows in a system column such as
 * xmin.  It is not a tuple, so it appears as a frozen one of history's, with an
 * invalid ctid.
 */
static Expr *
system_value(AttrNumber attnum, Oid history)
{
	const FormData_pg_attribute *attr = SystemAttributeDefinition(attnum);
	Datum value = attnum == MinTransactionIdAttributeNumber ?
					  TransactionIdGetDatum(FrozenTransactionId) :
					  (Datum) 0;

	if (attnum == SelfItemPointerAttributeNumber)
		value = PointerGetDatum(palloc0_object(ItemPointerData));
	if (attnum == TableOidAttributeNumber)
		value = ObjectIdGetDatum(history);
	return (Expr *) makeConst(attr->atttypid, -1, InvalidOid, attr->attlen, value, false,
							  attr->attbyval);
}

/* A place in history could be taken for one in the table, so no past version shows its own. */
static void
finish_branch(Query *branch, const RelataReading *reading, Expr *was_live, bool is_live)
{
	const RangeTblEntry *rte = linitial(branch->rtable);

	relata_add_target(branch, was_live, "was_live", false);
	relata_add_target(branch, (Expr *) makeBoolConst(is_live, false), "is_live", false);
	foreach_int(attnum, reading->system_attnums)
	{
		const FormData_pg_attribute *attr =
			SystemAttributeDefinition((AttrNumber) attnum);
		bool hidden = !is_live && attr->attnum == SelfItemPointerAttributeNumber;

		relata_add_target(branch,
						  hidden ? system_value(attr->attnum, rte->relid) : attribute_var(attr),
						  NameStr(attr->attname), false);
	}
	branch->hasSubLinks = checkExprHasSubLink((Node *) rte->securityQuals) ||
						  checkExprHasSubLink((Node *) rte->tablesample);
}

static void
hide_excluded_columns(Query *branch, const RelataReading *reading)
{
	const Bitmapset *excluded =
		reading->for_erasure ? NULL : relata_excluded_columns(reading->table.relid);

	for (int attnum = -1; (attnum = bms_next_member(excluded, attnum)) >= 0;)
	{
		TargetEntry *entry = get_tle_by_resno(branch->targetList, (AttrNumber) attnum);
		const Node *value = (Node *) entry->expr;

		entry->expr =
			(Expr *) makeNullConst(exprType(value), exprTypmod(value), exprCollation(value));
	}
}

static Query *
live_branch(Query *query, RangeTblEntry *outer, const RelataReading *reading, Relation rel)
{
	RangeTblEntry *rte = copyObject(outer);
	const Var *row = makeVar(1, InvalidAttrNumber, RECORDOID, -1, InvalidOid, 0);
	Query *branch = begin_branch(rte);

	compat_move_privileges(query, branch, outer, rte);
	ChangeVarNodes((Node *) rte->securityQuals, (int) reading->rti, 1, 0);
	IncrementVarSublevelsUp((Node *) rte->tablesample, 2, 0);
	rte->lateral = false;
	rte->eref->colnames = NIL; /* the catalog has them, and the planner would only copy them */
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);

		relata_add_target(branch, attr->attisdropped ? placeholder() : attribute_var(attr),
						  NameStr(attr->attname), false);
	}

	for (int i = 0; reading->table.has_companion && i < RELATA_COLUMN_COUNT; i++)
		relata_add_target(branch, relata_own_column(&reading->table, row, i),
						  relata_columns[i].name, false);
	/* So a condition on it is decided once, and may rule the branch out. */
	if (!reading->table.is_history)
		get_tle_by_resno(branch->targetList, reading->table.attnums[RELATA_SYSTEM_TO])->expr =
			relata_time_constant(DT_NOEND);
	if (!relata_reading_is_of_present(reading))
		hide_excluded_columns(branch, reading);
	finish_branch(branch, reading, (Expr *) makeBoolConst(true, false), true);
	return branch;
}

/*
 * Return a column of history as the type that it has in the table.  History
 * stores a domain's base type, since old values need not meet today's checks.
 */
static Expr *
history_column(Relation history, const char *name, Oid type, int32 typmod, Oid collation)
{
	AttrNumber attnum = get_attnum(RelationGetRelid(history), name);
	Form_pg_attribute attr = attnum > 0 ? TupleDescAttr(RelationGetDescr(history), attnum - 1) :
										  NULL;

	if (attr != NULL && attr->atttypid == type && attr->atttypmod == typmod &&
		attr->attcollation == collation)
		return attribute_var(attr);
	if (attr == NULL || getBaseType(attr->atttypid) != getBaseType(type))
		relata_history_mismatch(RelationGetRelid(history), name);
	return (Expr *) makeRelabelType(attribute_var(attr), type, typmod, collation,
									COERCE_IMPLICIT_CAST);
}

/* Rewrite an expression on the live table into one on history. */
static Node *
in_terms_of_history(Node *expression, RangeTblEntry *live, const Query *branch)
{
	bool has_sublinks = false;

	return ReplaceVarsFromTargetList(expression, 1, 0, live, branch->targetList, 0,
									 REPLACEVARS_CHANGE_VARNO, 1, &has_sublinks);
}

/* What a version of history must meet to be a partition's, in terms of its live branch. */
static Node *
share_of_history(const RelataReading *reading, Relation partition, Oid reader)
{
	Var *was_live = makeVar(1, RELATA_WAS_LIVE_COLUMN(reading), BOOLOID, -1, InvalidOid, 0);
	List *bounds = RelationGetPartitionQual(partition);
	List *share = relata_partition_share(partition, (Expr *) was_live, reader);

	return (Node *) make_ands_explicit(list_concat(bounds, share));
}

/*
 * Build the branch of the union that reads history.  "conditions" are on the
 * live branch's columns, and are tested before any of the query's.
 */
static Query *
history_branch(RangeTblEntry *live, List *conditions, const RelataReading *reading, Relation rel)
{
	Relation history = table_open(reading->table.history, AccessShareLock);
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	Query *branch = begin_branch(rte);
	TupleDesc desc = relata_version_descriptor(rel, reading->table.has_companion);

	rte->rtekind = RTE_RELATION;
	rte->relid = RelationGetRelid(history);
	rte->relkind = RELKIND_RELATION;
	rte->rellockmode = AccessShareLock;
	rte->eref = makeAlias(RelationGetRelationName(history), NIL);
	rte->inFromCl = false; /* by which paths.c knows it from a mention by name */
	compat_needs_no_privileges(branch, rte);
	rte->tablesample = copyObject(live->tablesample);

	for (int i = 0; i < reading->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		const char *name = NameStr(attr->attname);

		relata_add_target(branch,
						  attr->attisdropped ? placeholder() :
											   history_column(history, name, attr->atttypid,
															  attr->atttypmod, attr->attcollation),
						  name, false);
	}
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		if (TupleDescAttr(RelationGetDescr(rel), i)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
			list_nth_node(TargetEntry, branch->targetList, i)->expr =
				(Expr *) in_terms_of_history(build_column_default(rel, i + 1), live, branch);
	if (!reading->table.is_history)
		hide_excluded_columns(branch, reading);
	finish_branch(branch, reading,
				  history_column(history, RELATA_WAS_LIVE_NAME, BOOLOID, -1, InvalidOid), false);
	rte->securityQuals = (List *) in_terms_of_history((Node *) conditions, live, branch);
	branch->hasSubLinks |= checkExprHasSubLink((Node *) rte->securityQuals);
	table_close(history, NoLock);
	return branch;
}

static Node *
replace_system_column(Var *var, replace_rte_variables_context *context)
{
	return var->varattno < 0 ?
			   (Node *) system_value(var->varattno, *(Oid *) context->callback_arg) :
			   (Node *) copyObject(var);
}

/*
 * Return the condition that applies TABLESAMPLE to the segments branch.
 * Segments have no pages, so SYSTEM picks versions one by one, as BERNOULLI
 * does.
 */
static Node *
sample_condition(const TableSampleClause *sample, const RelataReading *reading, const Query *branch)
{
	const Oid types[] = {INT8OID, TIMESTAMPTZOID, FLOAT4OID, FLOAT8OID};
	Expr *seed = sample->repeatable != NULL ?
					 sample->repeatable :
					 relata_evaluate_once(relata_call(COMPAT_F_RANDOM, NIL));

	if (sample->tsmhandler != F_BERNOULLI && sample->tsmhandler != F_SYSTEM)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot use sampling method %s on the compacted past of \"%s\"",
						get_func_name(sample->tsmhandler),
						get_rel_name(reading->table.relid)),
				 errhint("Use BERNOULLI or SYSTEM, or sample only the live rows with ONLY.")));
	return (Node *)
		relata_call(relata_extension_function("is_sampled", lengthof(types), types),
					list_make4(copyObject(get_tle_by_resno(branch->targetList,
														   reading->table.attnums[RELATA_ROW_ID])
											  ->expr),
							   copyObject(
								   get_tle_by_resno(branch->targetList,
													reading->table.attnums[RELATA_SYSTEM_FROM])
									   ->expr),
							   linitial(sample->args), seed));
}

static Query *
segments_branch(RangeTblEntry *live, List *conditions, const RelataReading *reading, Relation rel)
{
	Query *branch = history_branch(live, conditions, reading, rel);
	RangeTblEntry *rte = linitial(branch->rtable);

	/* By which segment_paths.c knows it. */
	rte->alias = makeAlias(NameStr(relata_relation(rte->relid)->segments), NIL);
	foreach_int(attnum, reading->system_attnums)
		get_tle_by_resno(branch->targetList,
						 RELATA_SYSTEM_ATTRIBUTE_COLUMN(reading, foreach_current_index(attnum)))
			->expr = system_value((AttrNumber) attnum, rte->relid);
	rte->securityQuals = (List *) replace_rte_variables((Node *) rte->securityQuals, 1, 0,
														replace_system_column, &rte->relid,
														&branch->hasSubLinks);
	if (rte->tablesample != NULL)
	{
		branch->jointree->quals =
			make_and_qual(branch->jointree->quals,
						  sample_condition(rte->tablesample, reading, branch));
		branch->hasSubLinks |= checkExprHasSubLink(branch->jointree->quals);
		rte->tablesample = NULL;
	}
	return branch;
}

static Node *
add_branch(Query *all, Query *branch, List *names)
{
	return (Node *) relata_add_subquery(all, branch, "versions", names);
}

/*
 * The recheck of a row would scan a flattened union again, and pair it with the first version that
 * it found.  A WITH query that nothing uses keeps the union whole, and still lets conditions in.
 */
static void
keep_whole(Query *all)
{
	CommonTableExpr *unused = makeNode(CommonTableExpr);

	unused->ctename = "unused";
	unused->ctequery = (Node *) relata_empty_select();
	unused->location = -1;
	all->cteList = list_make1(unused);
}

/*
 * Replace a table's range table entry, in place, with a subquery that is the
 * UNION ALL of its live rows, history and segments.  The query's Vars must
 * already have been through relata_versions_var().
 */
void
relata_versions_expand(Query *query, const RelataReading *reading)
{
	RangeTblEntry *rte = rt_fetch(reading->rti, query->rtable);
	Relation rel = table_open(rte->relid, NoLock);
	Query *live = live_branch(query, rte, reading, rel);
	RangeTblEntry *live_entry = linitial(live->rtable);
	List *conditions = (List *) relata_own_columns_as_vars(
		(Node *) list_copy(live_entry->securityQuals), &reading->table);
	Query *all = relata_empty_select();
	SetOperationStmt *operation = makeNode(SetOperationStmt);
	List *names = NIL;

	if (rel->rd_rel->relispartition)
		conditions = lcons(
			share_of_history(reading, rel, compat_rte_privileges(live, live_entry)->checkAsUser),
			conditions);
	foreach_ptr(TargetEntry, entry, live->targetList)
	{
		Var *var = makeVarFromTargetEntry(1, entry);

		relata_add_target(all, (Expr *) var, entry->resname, false);
		names = lappend(names, makeString(entry->resname));
		operation->colTypes = lappend_oid(operation->colTypes, var->vartype);
		operation->colTypmods = lappend_int(operation->colTypmods, var->vartypmod);
		operation->colCollations = lappend_oid(operation->colCollations, var->varcollid);
	}
	operation->op = SETOP_UNION;
	operation->all = true;
	operation->larg = add_branch(all, live, names);
	if (!reading->table.is_history)
		operation->rarg =
			add_branch(all, history_branch(live_entry, conditions, reading, rel), names);
	if (reading->with_segments)
	{
		if (operation->rarg != NULL)
			operation->larg = (Node *) copyObject(operation);
		operation->rarg =
			add_branch(all, segments_branch(live_entry, conditions, reading, rel), names);
	}
	all->setOperations = (Node *) operation;
	if (reading->rechecked)
		keep_whole(all);
	table_close(rel, NoLock);

	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = all;
	rte->eref = makeAlias(rte->eref->aliasname, names);
	rte->relid = InvalidOid;
	rte->relkind = 0;
	rte->rellockmode = NoLock;
	rte->inh = false;
	rte->tablesample = NULL;
	rte->securityQuals = NIL;
}
