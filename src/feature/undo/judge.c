/*-------------------------------------------------------------------------
 * judge.c
 *		Decide from a row's versions what would undo a commit's change to it.
 *
 * A column goes back if it is as the commit left it.  Having the same value is not enough: a later
 * writer that changed it, and then chose that value again, meant it.  But a version that derives
 * from one before such a change, as those of revert and restore do, takes the change back.  A
 * correction of a deleted row can name no origin, so there the value decides.
 *
 * A portion write cuts a row into pieces that are rows of their own.  So where the commit has cut
 * a row, the row can take back its period only if no piece has changed.  And where a later commit
 * has cut it, some of what is to be undone is now in other rows.  Cutting is known by its effect:
 * a row loses valid time in a commit that makes pieces.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "core/clock/clock.h"
#include "feature/undo/judge.h"
#include "feature/undo/revert.h"

#define WAS_DELETED "the row has since been deleted"
#define WAS_CUT "the row has since been changed for a part of its period"

typedef enum Presence
{
	ABSENT,
	ENDED,
	LIVE
} Presence;

static Presence
presence(const UndoVersion *version)
{
	if (version == NULL)
		return ABSENT;
	return version->own.tag.flags & RELATA_TAG_ENDED ? ENDED : LIVE;
}

static UndoPeriod
period_of(const UndoVersion *version)
{
	return (UndoPeriod){version->own.valid_from, version->own.valid_to};
}

/* Does "later", which may be NULL, lack some of the valid time of "earlier"? */
static bool
is_narrower(const UndoVersion *later, const UndoVersion *earlier)
{
	return later == NULL || later->own.valid_from > earlier->own.valid_from ||
		   later->own.valid_to < earlier->own.valid_to;
}

static bool
is_same(const UndoStory *story, const UndoVersion *a, const UndoVersion *b, int column)
{
	return relata_undo_values_equal(&story->table->columns[column], a->values[column],
									b->values[column]);
}

/* Begin the story of one row, in the current memory context. */
UndoStory
relata_story_begin(const UndoTable *table, TimestampTz stamp)
{
	return (UndoStory){table, stamp, .erased = palloc0_array(bool, table->ncolumns),
					   .changed_at = palloc0_array(TimestampTz, table->ncolumns)};
}

/* Does the version derive from one of its row that is older than a time? */
static bool
goes_back_before(const UndoStory *story, const UndoVersion *version, TimestampTz time)
{
	uint64 table_id = story->table->subject.table_id;
	RelataRef origin = relata_version_origin(&version->own, table_id);

	return origin.table_id == table_id && origin.row_id == version->own.row_id &&
		   origin.system_from < time;
}

/* At "time", the row came to have this version, or none. */
static void
note_period(UndoStory *story, const UndoVersion *version, TimestampTz time)
{
	if (story->after == NULL || story->last == NULL || !story->table->has_portions)
		return;
	if (!is_narrower(version, story->after))
	{
		if (goes_back_before(story, version, story->cut_at))
			story->cut_at = 0;
	}
	else if (story->cut_at == 0 && is_narrower(version, story->last) &&
			 relata_undo_cut_rows(story->table, time))
		story->cut_at = time;
}

static void
note_later(UndoStory *story, const UndoVersion *version)
{
	TimestampTz time = version->own.system_from;

	if (story->last != NULL && story->last->own.system_to < time)
		note_period(story, NULL, story->last->own.system_to);
	note_period(story, version, time);
	story->came_back |= presence(version) == LIVE && version->own.system_to != RELATA_PROVISIONAL;
	for (int i = 0; story->after != NULL && i < story->table->ncolumns; i++)
	{
		TimestampTz *changed_at = &story->changed_at[i];

		if (!is_same(story, version, story->after, i))
			*changed_at = *changed_at != 0 ? *changed_at : time;
		else if (presence(version) == ENDED || goes_back_before(story, version, *changed_at))
			*changed_at = 0;
	}
}

/*
 * Add the row's next version, of those that the commit closed or that were known after it.  Returns
 * true if it is now story->last.  Only that, "before" and "after" are looked at again.
 */
bool
relata_story_add(UndoStory *story, const UndoVersion *version)
{
	const RelataVersion *own = &version->own;

	story->lacks_before |= own->system_from == story->stamp && !story->is_listed &&
						   !(own->tag.flags & RELATA_TAG_FIRST);
	story->is_listed |= own->system_from == story->stamp || own->system_to == story->stamp;
	if (presence(version) == ENDED && !story->table->has_portions)
		return false;
	for (int i = 0; i < story->table->ncolumns; i++)
		if (story->table->columns[i].id != 0 &&
			relata_tag_is_erased(&own->tag, story->table->columns[i].id))
			story->erased[i] = true;
	if (own->system_to == story->stamp)
		story->before = version;
	else if (own->system_from == story->stamp)
		story->after = version;
	else
		note_later(story, version);
	story->last = version;
	return true;
}

static bool
is_free(const UndoStory *story, int column)
{
	return story->table->columns[column].free || story->erased[column];
}

static bool
is_write_time(const UndoStory *story, int column)
{
	return relata_undo_is_write_time(story->table, column, story->last->leaf, story->last->tid);
}

/* The columns that are not as the commit left them.  A deletion's change to the period is none. */
static Bitmapset *
changed_since(const UndoStory *story, const UndoVersion *now)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < story->table->ncolumns; i++)
		if (story->changed_at[i] != 0 && !is_free(story, i) &&
			!(story->table->columns[i].in_period && presence(now) == ENDED) &&
			!is_write_time(story, i))
			columns = bms_add_member(columns, i);
	return columns;
}

static const char *
report_changed(const UndoStory *story, const Bitmapset *columns)
{
	if (story->cut_at != 0)
		return WAS_CUT;
	if (bms_is_empty(columns))
		return NULL;
	return psprintf("%s %s since been changed", relata_undo_name_columns(story->table, columns),
					bms_num_members(columns) > 1 ? "have" : "has");
}

static const char *
report_lost(const UndoStory *story)
{
	Bitmapset *columns = NULL;

	for (int i = -1; (i = bms_next_member(story->lost, i)) >= 0;)
		if (!is_free(story, i))
			columns = bms_add_member(columns, i);
	if (columns == NULL)
		return NULL;
	return psprintf("a change of type has lost the earlier value of %s",
					relata_undo_name_columns(story->table, columns));
}

/* The commit began the row, or brought it back. */
static const char *
undo_insert(const UndoStory *story, const UndoVersion *now, UndoChange *change)
{
	const UndoTable *table = story->table;
	bool is_piece = table->has_portions && (story->after->own.tag.flags & RELATA_TAG_PIECE);

	if (presence(now) == LIVE)
		change->action = table->has_portions && story->before == NULL ? UNDO_RETRACT : UNDO_DELETE;
	else if (presence(now) == ENDED && story->before == NULL)
		change->action = UNDO_RETRACT_ENDED;
	if (is_piece && presence(now) != presence(story->after))
		return WAS_DELETED;
	return report_changed(story, change->action != UNDO_NOTHING ? changed_since(story, now) : NULL);
}

/*
 * A column that has no value to go back to gets its default.  One that was added with a constant
 * has that, and one that is kept has its last value.
 */
static const char *
write_whole(const UndoStory *story, UndoRow *row)
{
	for (int i = 0; i < story->table->ncolumns; i++)
	{
		const UndoColumn *column = &story->table->columns[i];
		bool unknown = (column->added && story->before->values[i].isnull) || story->erased[i] ||
					   bms_is_member(i, story->lost);

		row->now[i] = row->wanted[i] = story->before->values[i];
		row->states[i] = unknown || column->attr->attgenerated ? COLUMN_IS_FREE : COLUMN_IS_SET;
	}
	return report_lost(story);
}

/* The commit deleted the row, or took all of a deleted row's period. */
static const char *
undo_delete(const UndoStory *story, const UndoVersion *now, UndoChange *change, UndoRow *row)
{
	const char *conflict;

	if (presence(now) >= presence(story->before))
		return NULL;
	change->action = presence(story->before) == LIVE ? UNDO_RETURN : UNDO_END_AGAIN;
	conflict = write_whole(story, row);
	if (story->came_back)
		return "the row has since come back, and been deleted again";
	if (presence(now) != presence(story->after))
		return "the deleted row has since been corrected";
	return conflict != NULL ? conflict : report_changed(story, changed_since(story, now));
}

static const char *
undo_update(const UndoStory *story, const UndoVersion *now, UndoChange *change, UndoRow *row)
{
	const UndoTable *table = story->table;
	bool is_there = presence(now) == presence(story->after);
	Bitmapset *in_the_way = NULL;
	bool moves_period = false;

	for (int i = 0; i < table->ncolumns; i++)
	{
		if (is_free(story, i) || table->columns[i].added ||
			(!bms_is_member(i, story->lost) &&
			 (is_same(story, story->before, story->after, i) ||
			  (is_there && story->cut_at == 0 && is_same(story, story->before, now, i)))))
			continue;
		if ((story->changed_at[i] != 0 ||
			 !relata_undo_may_set(table, table->columns[i].attr->attnum)) &&
			is_write_time(story, i))
		{
			row->states[i] = COLUMN_IS_TIMED;
			continue;
		}
		change->action = UNDO_UPDATE;
		row->states[i] = COLUMN_IS_SET;
		row->wanted[i] = story->before->values[i];
		moves_period |= table->columns[i].in_period;
		if (story->changed_at[i] != 0)
			in_the_way = bms_add_member(in_the_way, i);
	}
	if (change->action == UNDO_NOTHING)
		return NULL;
	if (!is_there)
		return WAS_DELETED;
	if (!moves_period)
		change->wanted_period = change->period;
	if (moves_period && (presence(now) == ENDED ||
						 (table->began_rows && is_narrower(story->after, story->before))))
		in_the_way = bms_union(in_the_way, changed_since(story, now));
	if (moves_period && presence(now) == ENDED)
	{
		change->action = UNDO_END_AGAIN;
		write_whole(story, row);
	}
	return report_lost(story) != NULL ? report_lost(story) : report_changed(story, in_the_way);
}

/*
 * Complete a change and its row, from a story that has "before" or "after".  Returns the text of
 * its conflict, or NULL.  If the row is live, the caller has locked it.
 */
const char *
relata_story_judge(UndoStory *story, UndoChange *change, UndoRow *row)
{
	const UndoVersion *now = story->last->own.system_to == DT_NOEND ? story->last : NULL;

	if (now == NULL)
		note_period(story, NULL, story->last->own.system_to);
	else
	{
		change->is_live = presence(now) == LIVE;
		change->system_from = now->own.system_from;
		change->period = period_of(now);
		change->leaf = now->leaf;
		change->tid = now->tid;
	}
	for (int i = 0; i < story->table->ncolumns; i++)
	{
		row->states[i] = is_free(story, i) ? COLUMN_IS_FREE : COLUMN_STAYS;
		row->now[i] = story->last->values[i];
	}
	if (story->lacks_before)
		return "the row's earlier version is no longer kept";
	if (story->before != NULL)
	{
		change->origin = story->before->own.system_from;
		change->wanted_period = period_of(story->before);
	}
	if (presence(story->after) > presence(story->before))
		return undo_insert(story, now, change);
	if (presence(story->after) < presence(story->before))
		return undo_delete(story, now, change, row);
	return undo_update(story, now, change, row);
}
