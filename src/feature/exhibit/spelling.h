/*-------------------------------------------------------------------------
 * spelling.h
 *		Sort keys that tell apart values which are equal but not identical.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_SPELLING_H
#define RELATA_EXHIBIT_SPELLING_H

#include "nodes/parsenodes.h"

/* The one volatile function that a replay may call. */
#define RELATA_ROW_MARK "row_mark"

extern bool relata_has_spellings(Oid type, int32 typmod, Oid collation);
extern List *relata_with_spellings(const List *values);
extern bool relata_is_float(const Node *value);
extern Expr *relata_plainly_spelt(Expr *value);
extern Expr *relata_spelling_of(const List *values);
extern SortGroupClause *relata_tie_key(List **targets, const List *values);
extern SortGroupClause *relata_row_mark_key(List **targets);

#endif
