/*-------------------------------------------------------------------------
 * dependents.c
 *		The parts of a table's definition that depend on relata's columns.
 *
 * Whenever relata changes a column that the executor has already seen, the stored generated
 * columns, CHECK constraints and partition bound that read it are evaluated again here.  That may
 * be at commit, or for another's row.  So they run as the table's owner, and an error shows no
 * value of the row.
 *
 * Each function takes a slot in the shape of the relation, and reads and changes only its arrays.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/datum.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/base/try.h"
#include "core/catalog/columns.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/tables.h"
#include "core/common/run_as.h"
#include "core/table/dependents.h"
#include "core/table/references.h"
#include "core/table/rewrite.h"
#include "core/value/attempt.h"

typedef struct Generated
{
	AttrNumber attnum;
	ExprState *value;
	ExprState *base_value; /* without the checks of a domain */
	bool is_built_in;	   /* does that call only the server's own C functions? */
} Generated;

typedef struct Check
{
	const char *name;
	bool validated;
	ExprState *condition;
} Check;

typedef struct Computation
{
	RelataDependents *dependents;
	TupleTableSlot *slot;
	AttrNumber attnum;
	ExprState *expression;
} Computation;

struct RelataDependents
{
	Relation rel;
	EState *estate;
	List *generated;
	List *checks;
	bool bound_is_due; /* it is prepared when first needed, since that locks the parent */
	ExprState *bound;
};

static int
expression_dependence(Relation rel, Node *expression)
{
	Bitmapset *columns = NULL;

	pull_varattnos(expression, 1, &columns);
	return relata_dependence(rel, columns);
}

/*
 * Return the RELATA_ON_* bits for a set of columns, numbered as by
 * pull_varattnos().  A generated column counts as the columns that it reads.
 */
int
relata_dependence(Relation rel, const Bitmapset *columns)
{
	const RelataTable *table = relata_table(RelationGetRelid(rel));
	int on = 0;

	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
	{
		int attnum = member + FirstLowInvalidHeapAttributeNumber;
		Form_pg_attribute attr;
		RelataColumn column;

		if (attnum == InvalidAttrNumber)
			return RELATA_ON_PERIOD | RELATA_ON_SYSTEM;
		if (attnum < 0)
			continue;
		attr = TupleDescAttr(RelationGetDescr(rel), attnum - 1);
		column = table != NULL && relata_period_has_column(&table->period, NameStr(attr->attname)) ?
					 RELATA_VALID_TO :
					 relata_column_of(RelationGetDescr(rel), NameStr(attr->attname));
		if (column != RELATA_COLUMN_COUNT)
			on |= column <= RELATA_VALID_TO ? RELATA_ON_PERIOD : RELATA_ON_SYSTEM;
		else if (attr->attgenerated)
			on |= expression_dependence(rel, build_column_default(rel, attnum)) & ~RELATA_ON_OTHERS;
	}
	return on != 0 ? on : RELATA_ON_OTHERS;
}

/* Return the expression of column i, or NULL unless it is generated and stored. */
static Node *
stored_expression(Relation rel, int i)
{
	Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);

	if (attr->attisdropped || attr->attgenerated != ATTRIBUTE_GENERATED_STORED)
		return NULL;
	return build_column_default(rel, i + 1);
}

static int
number_of_checks(Relation rel)
{
	return RelationGetDescr(rel)->constr != NULL ? RelationGetDescr(rel)->constr->num_check : 0;
}

static bool
is_not_internal(Oid function, void *context)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool internal =
		tuple != NULL && ((Form_pg_proc) GETSTRUCT(tuple))->prolang == INTERNALlanguageId;

	if (tuple != NULL)
		ReleaseSysCache(tuple);
	return !internal;
}

static bool
calls_other_code(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, CoerceToDomain) || check_functions_in_node(node, is_not_internal, NULL) ||
			expression_tree_walker(node, calls_other_code, NULL));
}

static Datum
survey(const void *relation, MemoryContext keep)
{
	Relation rel = *(const Relation *) relation;
	TupleDesc desc = RelationGetDescr(rel);

	/* Reading a partition's bound evaluates the constant parts of the partition key. */
	RelataSavedRole saved = relata_run_as_owner(rel);
	int on = expression_dependence(rel, (Node *) RelationGetPartitionQual(rel));

	for (int i = 0; i < desc->natts; i++)
	{
		Node *expression = stored_expression(rel, i);
		int reads = expression_dependence(rel, expression);

		on |= reads;
		if ((reads & RELATA_ON_PERIOD) && calls_other_code(expression, NULL))
			on |= RELATA_ON_PERIOD_BY_USER_CODE;
	}
	for (int i = 0; i < number_of_checks(rel); i++)
		on |= expression_dependence(rel, compat_check_expression(rel, &desc->constr->check[i]));
	if (relata_references_of(rel, RELATA_ON_SYSTEM) != NIL)
		on |= RELATA_ON_SYSTEM;
	relata_run_as_end(saved);
	return Int32GetDatum(on & ~RELATA_ON_OTHERS);
}

/*
 * Does anything in the definition depend on the period, or on a system column?  The latter
 * includes foreign keys.  Every commit asks, so the answer is cached.
 */
int
relata_dependents_of(Relation rel)
{
	static RelataCache cache = {.name = "relata dependents", .read = survey};
	Oid relid = RelationGetRelid(rel);

	if (RelationGetDescr(rel)->constr == NULL && rel->trigdesc == NULL &&
		!rel->rd_rel->relispartition)
		return 0;
	return DatumGetInt32(relata_cache_lookup(&cache, relid, relid, relid, &rel));
}

static void
prepare_generated(RelataDependents *dependents, int on)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(dependents->rel); i++)
	{
		Node *expression = stored_expression(dependents->rel, i);
		Generated *column;

		if (expression == NULL || !(expression_dependence(dependents->rel, expression) & on))
			continue;
		column = palloc_object(Generated);
		column->attnum = (AttrNumber) (i + 1);
		column->value = column->base_value =
			ExecPrepareExpr((Expr *) expression, dependents->estate);
		if (IsA(expression, CoerceToDomain))
			column->base_value =
				ExecPrepareExpr(((CoerceToDomain *) expression)->arg, dependents->estate);
		column->is_built_in = !calls_other_code((Node *) column->base_value->expr, NULL);
		dependents->generated = lappend(dependents->generated, column);
	}
}

static void
prepare_checks(RelataDependents *dependents, int on)
{
	Relation rel = dependents->rel;

	for (int i = 0; i < number_of_checks(rel); i++)
	{
		const ConstrCheck *stored = &RelationGetDescr(rel)->constr->check[i];
		Check check = {pstrdup(stored->ccname), stored->ccvalid, NULL};
		Node *condition = compat_check_expression(rel, stored);

		if (condition == NULL || !(expression_dependence(rel, condition) & on))
			continue;
		check.condition = ExecPrepareExpr((Expr *) condition, dependents->estate);
		dependents->checks =
			lappend(dependents->checks, relata_copy(check));
	}
}

/*
 * Prepare to evaluate the generated columns, CHECK constraints and partition
 * bound that depend on any of the RELATA_ON_* bits in "on".  The caller keeps
 * the relation open until relata_dependents_end().
 */
RelataDependents *
relata_dependents_begin(Relation rel, int on)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	RelataDependents *dependents = palloc0_object(RelataDependents);
	RelataSavedRole saved = relata_run_as_owner(rel);

	dependents->rel = rel;
	dependents->estate = estate;
	dependents->bound_is_due = (on & RELATA_ON_PERIOD) && rel->rd_rel->relispartition;
	prepare_generated(dependents, on);
	prepare_checks(dependents, on);
	relata_run_as_end(saved);
	MemoryContextSwitchTo(caller);
	return dependents;
}

/* Return the attribute numbers of the generated columns that were prepared. */
List *
relata_dependents_generated(const RelataDependents *dependents)
{
	List *attnums = NIL;

	foreach_ptr(const Generated, generated, dependents->generated)
		attnums = lappend_int(attnums, generated->attnum);
	return attnums;
}

/*
 * Evaluate an expression on a row, as the table's owner.  The result lasts
 * until the next call.
 */
static Datum
evaluate(RelataDependents *dependents, ExprState *expression, TupleTableSlot *slot, bool *isnull)
{
	ExprContext *context = GetPerTupleExprContext(dependents->estate);
	RelataSavedRole saved = relata_run_as_owner(dependents->rel);
	Datum result;

	ResetExprContext(context);
	slot_getallattrs(slot);
	slot->tts_tableOid = RelationGetRelid(dependents->rel);
	context->ecxt_scantuple = slot;
	result = ExecEvalExprSwitchContext(expression, context, isnull);
	relata_run_as_end(saved);
	return result;
}

static void
compute(void *argument)
{
	const Computation *work = argument;
	int i = work->attnum - 1;
	Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(work->dependents->rel), i);
	bool isnull;
	Datum value = evaluate(work->dependents, work->expression, work->slot, &isnull);

	work->slot->tts_isnull[i] = isnull;
	work->slot->tts_values[i] = isnull ? 0 : datumCopy(value, attr->attbyval, attr->attlen);
}

/* Compute the generated columns of a live row, in the caller's memory. */
void
relata_dependents_generate(RelataDependents *dependents, TupleTableSlot *slot)
{
	Relation rel = dependents->rel;

	foreach_ptr(const Generated, column, dependents->generated)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), column->attnum - 1);

		compute(&(Computation){dependents, slot, column->attnum, column->value});
		if (attr->attnotnull && slot->tts_isnull[column->attnum - 1])
			ereport(
				ERROR,
				(errcode(ERRCODE_NOT_NULL_VIOLATION),
				 errmsg(
					 "null value in column \"%s\" of relation \"%s\" violates not-null constraint",
					 NameStr(attr->attname), RelationGetRelationName(rel)),
				 errtablecol(rel, column->attnum)));
	}
}

/*
 * Like relata_dependents_generate(), for the successor that DELETE leaves,
 * which need pass no constraint.  A column is set to NULL if its expression
 * fails for the shorter period, as for a range that would end before it begins.
 *
 * Catching an error in a user's code needs a subtransaction, which the server
 * does not expect to be rolled back during COMMIT.  So statement.c has such
 * successors written as their statement ends.
 */
void
relata_dependents_generate_ended(RelataDependents *dependents, TupleTableSlot *slot)
{
	foreach_ptr(const Generated, column, dependents->generated)
	{
		Computation work = {dependents, slot, column->attnum, column->base_value};
		RelataSavedRole saved = relata_run_as_owner(dependents->rel);

		if (column->is_built_in ? !relata_attempt(BOOLOID, compute, &work) :
								  !relata_try_expression(compute, &work))
			slot->tts_isnull[column->attnum - 1] = true;
		relata_run_as_end(saved);
	}
}

static bool
holds(RelataDependents *dependents, ExprState *condition, TupleTableSlot *slot)
{
	bool isnull;

	return DatumGetBool(evaluate(dependents, condition, slot, &isnull)) || isnull;
}

/* The name of a CHECK constraint that the row breaks, or NULL. */
const char *
relata_dependents_broken(RelataDependents *dependents, TupleTableSlot *slot, bool validated_only)
{
	foreach_ptr(const Check, check, dependents->checks)
		if ((check->validated || !validated_only) && !holds(dependents, check->condition, slot))
			return check->name;
	return NULL;
}

/*
 * Does the row satisfy the partition bound?  True if the bound does not depend
 * on the period.
 */
bool
relata_dependents_in_partition(RelataDependents *dependents, TupleTableSlot *slot)
{
	if (dependents->bound_is_due)
	{
		RelataSavedRole saved = relata_run_as_owner(dependents->rel);
		List *bound = RelationGetPartitionQual(dependents->rel);

		if (expression_dependence(dependents->rel, (Node *) bound) & RELATA_ON_PERIOD)
			dependents->bound = ExecPrepareCheck(bound, dependents->estate);
		dependents->bound_is_due = false;
		relata_run_as_end(saved);
	}
	return dependents->bound == NULL || holds(dependents, dependents->bound, slot);
}

/* Raise the executor's error if the row breaks a constraint or the bound. */
void
relata_dependents_require(RelataDependents *dependents, TupleTableSlot *slot)
{
	Relation rel = dependents->rel;
	const char *broken = relata_dependents_broken(dependents, slot, false);

	if (broken != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_CHECK_VIOLATION),
				 errmsg("new row for relation \"%s\" violates check constraint \"%s\"",
						RelationGetRelationName(rel), broken),
				 errdetail("The row was checked with the times that it would be stored with."),
				 errtableconstraint(rel, broken)));
	if (!relata_dependents_in_partition(dependents, slot))
		ereport(ERROR,
				(errcode(ERRCODE_CHECK_VIOLATION),
				 errmsg("new row for relation \"%s\" violates partition constraint",
						RelationGetRelationName(rel)),
				 errdetail("The row was checked with the times that it would be stored with."),
				 errhint("Give valid_from and valid_to values other than NULL."), errtable(rel)));
}

/* Free what relata_dependents_begin() prepared. */
void
relata_dependents_end(RelataDependents *dependents)
{
	FreeExecutorState(dependents->estate);
}
