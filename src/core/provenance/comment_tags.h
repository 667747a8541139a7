/*-------------------------------------------------------------------------
 * comment_tags.h
 *		The tags that sqlcommenter puts in a statement's comment.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PROVENANCE_COMMENT_TAGS_H
#define RELATA_PROVENANCE_COMMENT_TAGS_H

#include "nodes/pg_list.h"

#include "core/provenance/statement_text.h"

typedef struct RelataCommentTag
{
	const char *key;
	const char *value;
} RelataCommentTag;

extern List *relata_comment_tags(RelataStatementText statement);

#endif
