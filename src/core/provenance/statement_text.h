/*-------------------------------------------------------------------------
 * statement_text.h
 *		What the text of a statement says about it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PROVENANCE_STATEMENT_TEXT_H
#define RELATA_PROVENANCE_STATEMENT_TEXT_H

#include "nodes/pg_list.h"

/* One statement of a string that may hold several, as the parser marks it. */
typedef struct RelataStatementText
{
	const char *source; /* may be NULL */
	int location;		/* -1 if unknown */
	int length;			/* 0 for the rest of the string */
} RelataStatementText;

extern char *relata_text_purpose(RelataStatementText statement);
extern List *relata_text_outer_comments(RelataStatementText statement);
extern char *relata_text_without_literals(RelataStatementText statement, int limit,
										  bool keep_booleans);

#endif
