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
	bool is_unsearched;	   /* it has a foreign key to erased rows that was not followed */

	/* Private. */
	RelataLives *lives;
	bool has_news;
} RelataScopeTable;

typedef struct RelataScope
{
	bool cascade;
	bool search_children; /* without a cascade: look for rows to list? */
	List *tables;		  /* RelataScopeTables, the named one first */
	List *plain_tables;	  /* OIDs of those that were released or detached with the rows */
} RelataScope;

extern void relata_scope_find(RelataScope *scope, Oid relid, Jsonb *key, ArrayType *row_ids);

#endif
