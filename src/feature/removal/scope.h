/*-------------------------------------------------------------------------
 * scope.h
 *		Work out which rows, of which tables, an erasure takes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_SCOPE_H
#define RELATA_REMOVAL_SCOPE_H

#include "utils/array.h"
#include "utils/jsonb.h"

#include "core/store/lives.h"
#include "feature/removal/row_set.h"

/* Why a table is in the scope. */
typedef enum RelataScopeReason
{
	RELATA_SCOPE_NAMED,
	RELATA_SCOPE_OTHER_LIFE, /* it has the same rows, from before or after a release or DETACH */
	RELATA_SCOPE_CHILD
} RelataScopeReason;

typedef struct RelataScopeTable
{
	RelataRowSet rows;
	RelataScopeReason reason;
	bool is_erased;		   /* do those rows go?  If not, they are only listed */
	RelataIdSet referring; /* the rows that have ever referred to erased ones */
	bool is_unsearched;	   /* it may have more such rows */
	RelataLives *lives;	   /* open; NULL unless its rows were followed */

	/* Private. */
	bool has_news;
} RelataScopeTable;

typedef struct RelataScope
{
	bool cascade;
	bool skip_children;	  /* no row goes, so foreign keys do not matter */
	bool all_rows;		  /* in place of a key or ids */
	bool search_children; /* without a cascade: look for rows to list? */
	List *tables;		  /* RelataScopeTables, the named one first */
	List *plain_tables;	  /* OIDs of those that were released or detached with the rows */
} RelataScope;

extern void relata_scope_find(RelataScope *scope, Oid relid, Jsonb *key, ArrayType *row_ids);

#endif
