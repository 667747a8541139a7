/*-------------------------------------------------------------------------
 * predicate.h
 *		Recognize the time predicates in a query.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_PREDICATE_H
#define RELATA_QUERY_PREDICATE_H

#include "nodes/parsenodes.h"

typedef enum RelataPredicateKind
{
	RELATA_AS_OF_VALID,	   /* as_of(t, valid) */
	RELATA_AS_OF_BOTH,	   /* as_of(t, valid, system) */
	RELATA_AS_OF_SYSTEM,   /* as_of_system(t, system) */
	RELATA_AS_OF_CURRENT,  /* as_of_current(t) */
	RELATA_SYSTEM_BETWEEN, /* system_between(t, from, to) */
	RELATA_ALL_VERSIONS,   /* all_versions(t) */
	RELATA_VALID_BETWEEN,  /* valid_between(t, from, to) */
	RELATA_FOR_COORDINATOR /* shard_versions(t.system_from, valid, system): see shard.c */
} RelataPredicateKind;

/* What a coordinator asks of a shard, in the last argument of relata.shard_rows(). */
typedef enum RelataShardRows
{
	RELATA_SHARD_ALL_VERSIONS, /* which is asked by shard_versions() instead */
	RELATA_SHARD_BY_OPTION,	   /* with reads => 'current', only versions that were live */
	RELATA_SHARD_WERE_LIVE,
	RELATA_SHARD_ARE_LIVE
} RelataShardRows;

typedef struct RelataPredicate
{
	RelataPredicateKind kind;
	Index rti;		/* the table, view or subquery that it names */
	const Var *row; /* the argument that does so */
	List *times;	/* expressions, at the query level of rti */

	/* Is it a relata_private_call() of system_between(): all_versions(), cut to a period? */
	bool is_cut_from_all;

	/* Where it stands: in that query (0 down) or in a lateral subquery (1). */
	Query *query;
	int levels_down;
	Node **place;
	bool in_vain; /* would a condition there leave the rows in, as an outer join keeps them? */
} RelataPredicate;

/* Does a kind of predicate name valid times alone? */
#define relata_names_only_valid_time(kind) \
	((kind) == RELATA_AS_OF_VALID || (kind) == RELATA_VALID_BETWEEN)

extern bool relata_is_predicate(const FuncExpr *call);
extern bool relata_is_for_shard(const FuncExpr *call);
extern RelataShardRows relata_predicate_shard_rows(const RelataPredicate *predicate);
extern List *relata_find_predicates(Query *query);
extern void relata_refuse_misplaced_predicate(const FuncExpr *call);
extern void relata_refuse_second_predicate(const RangeTblEntry *rte);
extern void relata_require_own_times(const Query *query, const RelataPredicate *predicate);
extern void relata_prepare_lateral_predicate(Query *query, const RelataPredicate *predicate);

#endif
