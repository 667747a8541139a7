/*-------------------------------------------------------------------------
 * window.c
 *		Read the versions of a span of row ids, in order and within work_mem.
 *
 * A version scan gives no order, while a cursor needs one, so versions are
 * gathered and sorted.  Those that prove too large are gathered again, fewer.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/value/text_settings.h"
#include "feature/feed/feed.h"
#include "feature/feed/schema_object.h"

/* Beyond these, a window gains nothing and falls out of the processor's cache. */
#define ENOUGH_VERSIONS 128
#define ENOUGH_BYTES (1024 * 1024)
#define WIDEST (INT64CONST(1) << 40)

#define PERIOD_COLUMNS 2

/*
 * Do the options leave out a revision's i'th column?  The ends of the period follow the user's.
 * A column is left out under every name that it or its table has had, so a rename shows nothing.
 */
bool
relata_feed_excludes(const RelataFeed *feed, const RelataPluginOptions *options,
					 const RelataRevision *revision, int i)
{
	if (options == NULL)
		return false;
	foreach_ptr(const RelataRevision, other, feed->table->revisions)
	{
		const RelataRevisionColumn *column =
			i < revision->ncolumns ? relata_revision_column(other, revision->columns[i].id) : NULL;

		if ((column != NULL || i >= revision->ncolumns) &&
			!relata_plugin_wants_column(options, other->schema_name, other->table_name,
										column != NULL ?
											column->name :
											relata_columns[i - revision->ncolumns].name))
			return true;
	}
	return false;
}

static RelataFeedShape *
make_shape(RelataFeed *feed, const RelataRevision *revision)
{
	int count = revision->ncolumns + PERIOD_COLUMNS;
	RelataFeedShape *shape = palloc_object(RelataFeedShape);
	const char **names = palloc(sizeof(char *) * count);

	shape->revision = revision;
	shape->table = quote_qualified_identifier(revision->schema_name, revision->table_name);
	shape->seen = palloc_array(bool, count);
	for (int i = 0; i < count; i++)
	{
		int own = i - revision->ncolumns;

		shape->seen[i] = feed->reader != NULL &&
						 (own < 0 ? relata_reader_sees_column(feed->reader, &revision->columns[i]) :
									feed->sees_own[own]);
		names[i] = NULL;
		if (shape->seen[i] && !relata_feed_excludes(feed, feed->options, revision, i))
			names[i] = own < 0 ? revision->columns[i].name :
								 relata_revision_own_name(revision, own);
	}
	shape->keys = relata_shape_new(count, names);
	return shape;
}

/* The table's shape as of a time. */
const RelataFeedShape *
relata_feed_shape(RelataFeed *feed, TimestampTz time)
{
	const RelataRevision *revision = relata_revision_at(feed->table->revisions, time);
	MemoryContext caller;

	foreach_ptr(RelataFeedShape, shape, feed->shapes)
		if (shape->revision == revision)
			return shape;
	caller = MemoryContextSwitchTo(feed->context);
	feed->shapes = lcons(make_shape(feed, revision), feed->shapes);
	MemoryContextSwitchTo(caller);
	return linitial(feed->shapes);
}

/* Make the JSON object that describes the schema revision of a shape. */
JsonbValue
relata_feed_schema(const RelataFeed *feed, const RelataFeedShape *shape)
{
	return relata_schema_object(shape->revision, feed->table->revisions, feed->table->relid,
								feed->table->history);
}

static void
make_image(RelataFeed *feed, const RelataVersion *version, RelataFound *found)
{
	const RelataRevision *revision = found->shape->revision;
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
	Oid types[MaxHeapAttributeNumber];
	int level = 0;

	for (int i = 0; i < revision->ncolumns; i++)
		if (found->shape->seen[i])
			values[i] = relata_version_scan_value(feed->scan, revision->columns[i].slot, &types[i],
												  &nulls[i]);
	for (int own = 0; own < PERIOD_COLUMNS; own++)
	{
		values[revision->ncolumns + own] =
			TimestampTzGetDatum(own == RELATA_VALID_FROM ? version->valid_from : version->valid_to);
		nulls[revision->ncolumns + own] = false;
		types[revision->ncolumns + own] = TIMESTAMPTZOID;
	}

	/* Policies must run under the session's settings.  Without any, the whole read is pinned. */
	if (feed->has_policies)
		level = relata_text_settings_pin();
	relata_shape_image(found->shape->keys, values, nulls, types, &found->image);
	if (feed->has_policies)
		AtEOXact_GUC(true, level);
}

static int
compare_found(const void *a, const void *b)
{
	const RelataFound *left = a;
	const RelataFound *right = b;

	if (left->row_id != right->row_id)
		return left->row_id < right->row_id ? -1 : 1;
	return (left->facts.system_from > right->facts.system_from) -
		   (left->facts.system_from < right->facts.system_from);
}

#define ST_SORT sort_pointers
#define ST_ELEMENT_TYPE FoundPointer
#define ST_COMPARE(a, b) compare_found(*(a), *(b))
#define ST_SCOPE static
#define ST_DEFINE
typedef const RelataFound *FoundPointer;
#include "lib/sort_template.h"

/* Where the entries from "start" on cease to be in order. */
static int
end_of_run(const RelataWindow *window, int start)
{
	int i = start + 1;

	while (i < window->count && compare_found(&window->found[i - 1], &window->found[i]) <= 0)
		i++;
	return i;
}

/*
 * The entries are large, so each is moved only once.  Mostly the table's are in order, and so are
 * those of history.
 */
static void
sort_found(RelataFeed *feed, RelataWindow *window)
{
	FoundPointer *order;
	RelataFound *sorted;
	int second = end_of_run(window, 0);

	if (second >= window->count)
		return;
	order = MemoryContextAlloc(feed->window_context, sizeof(FoundPointer) * window->count);
	sorted = MemoryContextAlloc(feed->window_context, sizeof(RelataFound) * window->count);
	for (int i = 0, a = 0, b = second; i < window->count; i++)
	{
		bool from_first = b == window->count ||
						  (a < second && compare_found(&window->found[a], &window->found[b]) <= 0);

		order[i] = &window->found[from_first ? a++ : b++];
	}
	if (end_of_run(window, second) < window->count)
		sort_pointers(order, window->count);
	for (int i = 0; i < window->count; i++)
		sorted[i] = *order[i];
	pfree(window->found);
	window->found = sorted;
}

static Size
budget(void)
{
	return Min((Size) work_mem * 1024, ENOUGH_BYTES);
}

/*
 * Read a window's versions into memory.  Returns false if it stopped for want
 * of memory, with something that can be left out.
 */
static bool
gather(RelataFeed *feed, RelataWindow *window, int64 first, TimestampTz last_time)
{
	int capacity = 8;
	bool divisible = false;
	const RelataVersion *version;

	MemoryContextReset(feed->window_context);
	window->found = MemoryContextAlloc(feed->window_context, sizeof(RelataFound) * capacity);
	window->count = 0;
	window->start_scan(feed, first, window->last_row_id);
	while ((version = relata_version_scan_next(feed->scan)) != NULL)
	{
		const RelataFeedShape *shape = window->choose(feed, version);
		RelataFound *found;

		if (shape == NULL ||
			(version->row_id == window->last_row_id && version->system_from > last_time))
			continue;
		if (window->count == capacity)
			window->found = repalloc(window->found, sizeof(RelataFound) * (capacity *= 2));
		found = &window->found[window->count++];
		found->row_id = version->row_id;
		found->system_to = version->system_to;
		found->facts =
			relata_version_facts(version, feed->table->id, relata_feed_writer(feed, version));
		found->shape = shape;
		found->seen = relata_reader_sees_row(feed->reader);
		if (found->seen)
		{
			MemoryContextSwitchTo(feed->window_context);
			make_image(feed, version, found);
			MemoryContextSwitchTo(feed->context);
		}
		divisible |= window->may_split_row ? compare_found(found, window->found) != 0 :
											 found->row_id != window->found->row_id;
		if (divisible && MemoryContextMemAllocated(feed->window_context, false) > budget())
			return false;
	}
	return true;
}

/* Fill a window with rows from "first" on, and none beyond "last". */
void
relata_feed_fill(RelataFeed *feed, RelataWindow *window, int64 first, int64 last)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->context);
	TimestampTz last_time = DT_NOEND;
	bool full_width = last - first >= feed->width;
	bool complete;

	window->last_row_id = full_width ? first + feed->width - 1 : last;
	do
	{
		complete = gather(feed, window, first, last_time);
		sort_found(feed, window);
		if (!complete)
		{
			const RelataFound *highest = &window->found[window->count - 1];
			const RelataFound *middle = &window->found[(window->count - 1) / 2];

			if (window->may_split_row ? compare_found(middle, highest) == 0 :
										middle->row_id == highest->row_id)
				middle = window->found;
			window->last_row_id = middle->row_id;
			last_time = window->may_split_row ? middle->facts.system_from : DT_NOEND;
			feed->width = middle->row_id - first + 1;
			full_width = false;
		}
	} while (!complete);
	window->split = last_time != DT_NOEND;

	if (full_width && window->count < Min(ENOUGH_VERSIONS, feed->room / 2) &&
		MemoryContextMemAllocated(feed->window_context, false) <= budget() / 4)
		feed->width = Min(feed->width * 2, WIDEST);
	MemoryContextSwitchTo(caller);
}
