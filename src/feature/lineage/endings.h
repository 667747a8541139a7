/*-------------------------------------------------------------------------
 * endings.h
 *		Who may learn why a version was closed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LINEAGE_ENDINGS_H
#define RELATA_LINEAGE_ENDINGS_H

#include "core/table/version.h"

/* It is kept in "context", and must be zeroed but for that. */
typedef struct RelataEndings
{
	MemoryContext context;
	List *relids;
	List *queries;
} RelataEndings;

extern bool relata_endings_may_be_hidden(Oid relid, Oid role);
extern void relata_ending_hide(RelataEndings *endings, Oid relid, Oid role, RelataVersion *version);

#endif
