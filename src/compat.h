/*-------------------------------------------------------------------------
 * compat.h
 *		Differences between PostgreSQL majors.
 *
 * Callers are written for the newest major, or use a compat_ name where the
 * newest cannot be imitated.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMPAT_H
#define RELATA_COMPAT_H

#include "access/genam.h"
#include "access/tableam.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication_d.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "nodes/parsenodes.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteManip.h"
#include "storage/buffile.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rangetypes.h"
#include "utils/tuplesort.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* 17 added loops that declare their variable.  The outer loop runs once, to hold that. */
#ifndef foreach_ptr
/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments make up declarations. */
#define compat_foreach(type, var, list, element) \
	for (type var = 0, *var##__once = (void *) 1; var##__once != NULL; var##__once = NULL) \
		for (ForEachState var##__state = {(list), 0}; \
			 var##__state.i < list_length(var##__state.l) && \
			 (var = element(var##__state.l, var##__state.i), true); \
			 var##__state.i++)
#define foreach_ptr(type, var, list) compat_foreach(type *, var, list, list_nth)
#define foreach_node(type, var, list) foreach_ptr(type, var, list)
#define foreach_oid(var, list) compat_foreach(Oid, var, list, list_nth_oid)
#define foreach_int(var, list) compat_foreach(int, var, list, list_nth_int)
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

/* 16 added logical decoding on a standby. */
#define COMPAT_STANDBYS_DECODE (PG_VERSION_NUM >= 160000)

#if PG_VERSION_NUM < 160000

/* 16 let roles subscribe that must give a password. */
#define compat_needs_password(subscription) false

/* 16 turned tuple_update's index flag into an enum. */
typedef bool TU_UpdateIndexes;
#define TU_None false
#define compat_only_summarizing(update_indexes) false

#define ExecInsertIndexTuples(info, slot, estate, update, no_dup_err, conflict, arbiters, \
							  only_summarizing) \
	ExecInsertIndexTuples(info, slot, estate, update, no_dup_err, conflict, arbiters)
#define DefineIndex(table, stmt, index, parent, constraint, parts, alter, privileges, in_use, \
					skip, quiet) \
	DefineIndex(table, stmt, index, parent, constraint, alter, privileges, in_use, skip, quiet)
#define ExecuteTruncateGuts(rels, relids, logged, behavior, restart, as_owner) \
	ExecuteTruncateGuts(rels, relids, logged, behavior, restart)
#define tuplesort_getdatum(state, forward, copy, value, isnull, abbreviation) \
	tuplesort_getdatum(state, forward, value, isnull, abbreviation)

#define compat_indexed_columns(rel) RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_ALL)

#define ExecGetRootToChildMap(info, estate) ((info)->ri_RootToPartitionMap)

/* 16 renamed what locates a relation's files. */
typedef RelFileNode RelFileLocator;
#define compat_relation_set_new_storage relation_set_new_filenode

/* 16 let the making of a range fail softly. */
#define range_serialize(type, lower, upper, empty, context) \
	range_serialize(type, lower, upper, empty)

#define pgstat_get_local_beentry_by_index pgstat_fetch_stat_local_beentry

#define guc_malloc(elevel, size) malloc(size)
#define guc_strdup(elevel, string) strdup(string)
#define guc_free(pointer) free(pointer)
#define compat_guc_variables(count) (*(count) = GetNumConfigOptions(), get_guc_variables())

static inline AclResult
object_aclcheck(Oid catalog, Oid object, Oid role, AclMode mode)
{
	if (catalog == DatabaseRelationId)
		return pg_database_aclcheck(object, role, mode);
	return catalog == NamespaceRelationId ? pg_namespace_aclcheck(object, role, mode) :
											pg_proc_aclcheck(object, role, mode);
}

static inline bool
object_ownercheck(Oid catalog, Oid object, Oid role)
{
	if (catalog == PublicationRelationId)
		return pg_publication_ownercheck(object, role);
	return catalog == NamespaceRelationId ? pg_namespace_ownercheck(object, role) :
											pg_class_ownercheck(object, role);
}

static inline void
BufFileReadExact(BufFile *file, void *buffer, size_t size)
{
	if (BufFileRead(file, buffer, size) != size)
		ereport(ERROR,
				(errcode_for_file_access(),
				 errmsg("could not read from temporary file: %m")));
}

/* 16 moved the privileges that a query needs out of its range table. */
typedef RangeTblEntry RTEPermissionInfo;
#define COMPAT_CHECK_PERMS_PARAMS List *privileges, bool report
#define COMPAT_CHECK_PERMS_ARGS(from) from privileges, from report
#define COMPAT_CHECK_PERMS_RANGE_TABLE privileges
#define compat_needs_no_privileges(query, rte) ((void) 0)
#define compat_finish_privileges(plan) ((void) 0)
#define compat_copy_privileges(query, rte) ((void) 0)
#define compat_plan_privileges(plan, rte) (rte)

/* 16 made a Var say which outer joins can null it. */
#define compat_null_like(var, other) ((void) 0)
#define compat_null_by(var, joins) ((void) (joins))

/* The privileges on a table or view.  A view's are in its first inner entry. */
static inline RTEPermissionInfo *
compat_rte_privileges(Query *query, RangeTblEntry *rte)
{
	if (rte->rtekind == RTE_SUBQUERY && rte->subquery->rtable != NIL)
	{
		RangeTblEntry *old = linitial(rte->subquery->rtable);

		return old->rtekind == RTE_RELATION && old->relkind == RELKIND_VIEW && !old->inFromCl ?
				   old :
				   NULL;
	}
	return rte->rtekind == RTE_RELATION ? rte : NULL;
}

static inline void
compat_move_privileges(Query *from, Query *to, RangeTblEntry *outer, RangeTblEntry *inner)
{
	outer->requiredPerms = 0;
	outer->checkAsUser = InvalidOid;
	outer->selectedCols = NULL;
}

#else

#define compat_needs_password(subscription) \
	((subscription)->passwordrequired && !superuser_arg((subscription)->owner))

#define compat_relation_set_new_storage relation_set_new_filelocator

#define compat_only_summarizing(update_indexes) ((update_indexes) == TU_Summarizing)
#define compat_guc_variables(count) get_guc_variables(count)

#define compat_indexed_columns(rel) \
	bms_union(RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_HOT_BLOCKING), \
			  RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_SUMMARIZED))

#define COMPAT_CHECK_PERMS_PARAMS List *range_table, List *privileges, bool report
#define COMPAT_CHECK_PERMS_ARGS(from) from range_table, from privileges, from report
#define COMPAT_CHECK_PERMS_RANGE_TABLE range_table

#define compat_null_like(var, other) ((var)->varnullingrels = bms_copy((other)->varnullingrels))
#define compat_null_by(var, joins) ((var)->varnullingrels = bms_copy(joins))

static inline RTEPermissionInfo *
compat_rte_privileges(Query *query, RangeTblEntry *rte)
{
	return rte->perminfoindex != 0 ? getRTEPermissionInfo(query->rteperminfos, rte) : NULL;
}

/* The planner wants an entry for each relation, even if it asks for nothing. */
#define compat_needs_no_privileges(query, rte) addRTEPermissionInfo(&(query)->rteperminfos, rte)

/* Give an entry of a plan its privileges, to be filled in. */
#define compat_plan_privileges(plan, rte) addRTEPermissionInfo(&(plan)->permInfos, rte)

/* The executor wants each to ask for something.  Not sooner, or statistics would leak. */
static inline void
compat_finish_privileges(PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->permInfos)
	{
		RTEPermissionInfo *privileges = lfirst(cell);

		if (privileges->requiredPerms == 0)
		{
			privileges->requiredPerms = ACL_SELECT;
			privileges->checkAsUser = BOOTSTRAP_SUPERUSERID;
		}
	}
}

/* Give a copy of an entry its own copy of the privileges. */
static inline void
compat_copy_privileges(Query *query, RangeTblEntry *rte)
{
	query->rteperminfos = lappend(query->rteperminfos,
								  copyObject(getRTEPermissionInfo(query->rteperminfos, rte)));
	rte->perminfoindex = list_length(query->rteperminfos);
}

/* Hand the privileges of "outer" to its copy "inner", in the subquery "to". */
static inline void
compat_move_privileges(Query *from, Query *to, RangeTblEntry *outer, RangeTblEntry *inner)
{
	if (outer->perminfoindex == 0)
		return;
	to->rteperminfos = list_make1(copyObject(getRTEPermissionInfo(from->rteperminfos, outer)));
	inner->perminfoindex = 1;
	outer->perminfoindex = 0;
}

#endif

/* 16 and 17 each gave walrcv_connect() an argument. */
#if PG_VERSION_NUM < 160000
#define compat_connect_logical(info, password, name, error) \
	((void) (password), walrcv_connect(info, true, name, error))
#elif PG_VERSION_NUM < 170000
#define compat_connect_logical(info, password, name, error) \
	walrcv_connect(info, true, password, name, error)
#else
#define compat_connect_logical(info, password, name, error) \
	walrcv_connect(info, true, true, password, name, error)
#endif

#if PG_VERSION_NUM < 170000
/* 17 gave MERGE's join condition a field of its own, and added SET EXPRESSION. */
#define compat_merge_condition(query) ((Node **) NULL)
#define compat_is_not_matched_by_source(action) ((void) (action), false)
#define compat_is_set_expression(subtype) false
#define COMPAT_F_RANDOM F_RANDOM
#define compat_transactions_completed() (ShmemVariableCache->xactCompletionCount)
#define index_insert_cleanup(index, info) ((void) 0)
#define compat_reindex_relation(relid, flags, parameters) reindex_relation(relid, flags, parameters)

/* 17 took the snapshot from these.  Include access/brin_revmap.h before this file. */
#define brinRevmapInitialize(index, pages) brinRevmapInitialize(index, pages, NULL)
#define brinGetTupleForHeapBlock(revmap, page, buffer, offset, size, mode) \
	brinGetTupleForHeapBlock(revmap, page, buffer, offset, size, mode, NULL)

/* 17 renamed this.  See feature/apply/last_call.c for why its header is not included. */
extern bool pq_buffer_has_data(void);
#define compat_client_has_sent_more() pq_buffer_has_data()

/* 17 began to drop IS NULL and IS NOT NULL tests on the strength of constraints. */
#define compat_forget_not_null(rel) ((void) 0)

/* 17 can flush a logical message that is not transactional. */
#define compat_log_transactional_message(prefix, data, size) \
	LogLogicalMessage(prefix, data, size, true)

/* 17 made a decoded tuple a plain one. */
#define compat_decoded_tuple(decoded) ((decoded) != NULL ? &(decoded)->tuple : NULL)

/* 17 added JSON_VALUE() and its kin.  Gives the place of such a call's document, and its type. */
#define compat_json_query_input(node, type) (*(type) = InvalidOid, (Node **) NULL)
#else
#define compat_merge_condition(query) (&(query)->mergeJoinCondition)
#define compat_is_not_matched_by_source(action) \
	((action)->matchKind == MERGE_WHEN_NOT_MATCHED_BY_SOURCE)
#define compat_is_set_expression(subtype) ((subtype) == AT_SetExpression)
extern ssize_t pq_buffer_remaining_data(void);
#define compat_client_has_sent_more() (pq_buffer_remaining_data() > 0)
#define COMPAT_F_RANDOM F_RANDOM_
#define compat_transactions_completed() (TransamVariables->xactCompletionCount)
#define compat_reindex_relation(relid, flags, parameters) \
	reindex_relation(NULL, relid, flags, parameters)
#define compat_decoded_tuple(decoded) (decoded)
#define compat_log_transactional_message(prefix, data, size) \
	LogLogicalMessage(prefix, data, size, true, false)
#define compat_json_query_input(node, type) \
	(IsA(node, JsonExpr) ? (*(type) = exprType(node), &((JsonExpr *) (node))->formatted_expr) : \
						   NULL)
#define compat_forget_not_null(rel) ((rel)->notnullattnums = NULL)
#endif

/* Fire BEFORE ROW triggers for a row that is not in the table.  16 and 18 added arguments. */
#if PG_VERSION_NUM < 160000
#define compat_before_update_triggers(estate, info, old, new) \
	ExecBRUpdateTriggers(estate, NULL, info, NULL, old, new, NULL)
#define compat_before_delete_triggers(estate, info, old) \
	ExecBRDeleteTriggers(estate, NULL, info, NULL, old, NULL)
#elif PG_VERSION_NUM < 180000
#define compat_before_update_triggers(estate, info, old, new) \
	ExecBRUpdateTriggers(estate, NULL, info, NULL, old, new, NULL, NULL)
#define compat_before_delete_triggers(estate, info, old) \
	ExecBRDeleteTriggers(estate, NULL, info, NULL, old, NULL, NULL, NULL)
#else
#define compat_before_update_triggers(estate, info, old, new) \
	ExecBRUpdateTriggers(estate, NULL, info, NULL, old, new, NULL, NULL, false)
#define compat_before_delete_triggers(estate, info, old) \
	ExecBRDeleteTriggers(estate, NULL, info, NULL, old, NULL, NULL, NULL, false)
#endif

#if PG_VERSION_NUM < 180000
#define pg_noreturn _Noreturn
#define COMPAT_EXECUTOR_RUN_PARAMS \
	QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define COMPAT_EXECUTOR_RUN_ARGS(from) from query, from direction, from count, from once
#define compat_group_entry_expressions(rte) ((void) (rte), (List **) NULL)
#define compat_is_descending(key) ((key)->pk_strategy == BTGreaterStrategyNumber)
#define compat_is_temporal_key(key) false
#define compat_references_period(key) false
#define compat_clear_temporal_key(key) ((void) 0)
#define ATTRIBUTE_GENERATED_VIRTUAL 'v'
#define compat_generated_kind(clause) ATTRIBUTE_GENERATED_STORED
#define compat_make_stored(clause) ((void) (clause))
#define compat_is_never_null(desc, attnum) (TupleDescAttr(desc, (attnum) -1)->attnotnull)
#define compat_check_expression(rel, check) ((Node *) stringToNode((check)->ccbin))
#define compat_return_old_and_new(returning, estate, info, old, new) ((void) 0)
#define ExecutorRun(query, direction, count) ExecutorRun(query, direction, count, true)
#define index_beginscan(heap, index, snapshot, instrument, nkeys, norderbys) \
	index_beginscan(heap, index, snapshot, nkeys, norderbys)
#define ReplaceVarsFromTargetList(node, varno, levels, rte, tlist, result_relation, nomatch, \
								  nomatch_varno, sublinks) \
	ReplaceVarsFromTargetList(node, varno, levels, rte, tlist, nomatch, nomatch_varno, sublinks)
#define compat_grouped_expressions(query) \
	get_sortgrouplist_exprs((query)->groupClause, (query)->targetList)
#else
#define COMPAT_EXECUTOR_RUN_PARAMS QueryDesc *query, ScanDirection direction, uint64 count
#define COMPAT_EXECUTOR_RUN_ARGS(from) from query, from direction, from count
#define compat_is_descending(key) ((key)->pk_cmptype == COMPARE_GT)

/* 18 moved the grouped expressions to the range table. */
#define compat_group_entry_expressions(rte) \
	((rte)->rtekind == RTE_GROUP ? &(rte)->groupexprs : NULL)
#define compat_grouped_expressions(query) \
	((List *) flatten_group_exprs(NULL, query, \
								  (Node *) get_sortgrouplist_exprs((query)->groupClause, \
																   (query)->targetList)))

/* 18 let RETURNING name the old row and the new, which a DELETE lacks. */
static inline void
compat_return_old_and_new(ProjectionInfo *returning, EState *estate, ResultRelInfo *info,
						  TupleTableSlot *old, TupleTableSlot *new)
{
	returning->pi_exprContext->ecxt_oldtuple = old;
	returning->pi_exprContext->ecxt_newtuple = new != NULL ? new : ExecGetAllNullSlot(estate, info);
	returning->pi_state.flags &= ~(EEO_FLAG_OLD_IS_NULL | EEO_FLAG_NEW_IS_NULL);
	returning->pi_state.flags |= new != NULL ? 0 : EEO_FLAG_NEW_IS_NULL;
}

/* 18 added virtual columns, which a constraint may read, and constraints that are NOT ENFORCED. */
#include "rewrite/rewriteHandler.h"
#define compat_check_expression(rel, check) \
	((check)->ccenforced ? \
		 expand_generated_columns_in_expr(stringToNode((check)->ccbin), rel, 1) : \
		 NULL)
#define compat_generated_kind(clause) ((clause)->generated_kind)
#define compat_make_stored(clause) ((clause)->generated_kind = ATTRIBUTE_GENERATED_STORED)

/* 18 added WITHOUT OVERLAPS and PERIOD, on range columns. */
#define compat_is_temporal_key(key) ((key)->without_overlaps || (key)->fk_with_period)
#define compat_references_period(key) ((key)->pk_with_period)
#define compat_clear_temporal_key(key) ((key)->without_overlaps = false)

/* 18 let NOT NULL be NOT VALID. */
#define compat_is_never_null(desc, attnum) \
	(TupleDescCompactAttr(desc, (attnum) -1)->attnullability == ATTNULLABLE_VALID)

/* 18 split commands/explain.h. */
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#endif
