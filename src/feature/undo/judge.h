/*-------------------------------------------------------------------------
 * judge.h
 *		Decide from a row's versions what would undo a commit's change to it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_UNDO_JUDGE_H
#define RELATA_UNDO_JUDGE_H

#include "feature/undo/changes.h"

typedef struct UndoVersion
{
	RelataVersion own;
	NullableDatum *values; /* by column */
	Oid leaf;			   /* where it is, if it is live now */
	ItemPointerData tid;
} UndoVersion;

/* What has become of a row from the commit on. */
typedef struct UndoStory
{
	const UndoTable *table;
	TimestampTz stamp;
	const UndoVersion *before; /* the version that the commit closed, or NULL */
	const UndoVersion *after;  /* the one that it opened, or NULL */
	const UndoVersion *last;
	bool is_listed;			 /* is there either, counting deleted rows in any table? */
	bool lacks_before;		 /* was there one that is gone? */
	bool came_back;			 /* since the commit deleted it */
	bool *erased;			 /* by column */
	Bitmapset *lost;		 /* columns whose value in "before" a change of type has made NULL */
	TimestampTz *changed_at; /* by column: since when it is not as the commit left it, or 0 */
	TimestampTz cut_at;		 /* since when pieces of it may be rows of their own, or 0 */
} UndoStory;

extern UndoStory relata_story_begin(const UndoTable *table, TimestampTz stamp);
extern bool relata_story_add(UndoStory *story, const UndoVersion *version);
extern const char *relata_story_judge(UndoStory *story, UndoChange *change, UndoRow *row);

#endif
