/*-------------------------------------------------------------------------
 * story.c
 *		Turn versions into the changes that relata.log() returns.
 *
 * A version is a side of up to two changes: the new side of the one that opened it, and the old
 * side of the one that closed it.  Versions come in no order, so their sides are sorted by time and
 * row, within work_mem, and those that then meet make one change.
 *
 * A side has only what the reader may see of it.  As in the feed, a row that a policy begins or
 * ceases to show is inserted or deleted, and the writer of a hidden version is not named.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/tables.h"
#include "core/clock/clock.h"
#include "core/provenance/actor.h"
#include "core/table/primary_key.h"
#include "core/value/json_value.h"
#include "core/value/text_settings.h"
#include "feature/feed/event.h"
#include "feature/lineage/entry.h"
#include "feature/log/log.h"

/* A value's place is the same in every revision.  The ends of the valid period come first. */
#define PERIOD_PLACES 2
#define PLACE_OF(column) ((column)->id - 1 + PERIOD_PLACES)

/* In place of the length of a value's JSON. */
#define LENGTH_OF_NULL 0
#define LENGTH_OF_ERASED (-1)

enum
{
	SORT_TIME,
	SORT_ROW_ID,
	SORT_SIDE,
	SORT_COLUMNS
};

enum
{
	OUT_SYSTEM_TIME,
	OUT_OP,
	OUT_KEY,
	OUT_CHANGES,
	OUT_ACTOR,
	OUT_ROLE,
	OUT_REASON,
	OUT_CONTEXT,
	OUT_METHOD,
	OUT_ROW_ID,
	OUT_LIVE,
	OUT_ERASED,
	OUT_COLUMNS
};

/* A side as it is sorted: a bytea.  Each of its values follows, as a ValueHeader and JSON. */
typedef struct Side
{
	int32 vl_len_;
	RelataSide kind;
	bool is_seen;
	uint8 flags;
	int revision; /* its index among the table's */
	uint32 record;
	TimestampTz commit; /* that has the record */
} Side;

typedef struct ValueHeader
{
	int32 place;
	int32 length;
} ValueHeader;

typedef struct Value
{
	const char *json; /* NULL if the side does not show this column */
	int32 length;
} Value;

/* The columns of a revision by name, and its key. */
typedef struct Shape
{
	int count;
	const char **names;
	int *places;
	List *key; /* indexes in those */
} Shape;

struct RelataLogStory
{
	const RelataLog *log;
	MemoryContext context;
	MemoryContext scratch;
	Tuplesortstate *sort;
	TupleTableSlot *slot;
	bool shows_period[PERIOD_PLACES];
	int places;
	Shape **shapes; /* by the index of the revision; NULL until needed */
	RelataRecordCache *records;
	int settings; /* the level at which those of text are pinned, if that is for the whole story */

	/* What was loaded from the first time up to the second was committed at the second. */
	TimestampTz loaded_at;
	TimestampTz load_commit;
};

/* The sides of one change.  Those that it lacks are NULL. */
typedef struct Change
{
	TimestampTz time;
	int64 row_id;
	const Side *sides[RELATA_SIDES];
} Change;

/* Begin a story, in the current memory context. */
RelataLogStory *
relata_log_story_begin(const RelataLog *log)
{
	RelataLogStory *story = palloc0_object(RelataLogStory);
	const RelataTable *table = relata_relation(relata_stored_table_relid(log->table));
	TupleDesc desc = CreateTemplateTupleDesc(SORT_COLUMNS);

	TupleDescInitEntry(desc, SORT_TIME + 1, "time", INT8OID, -1, 0);
	TupleDescInitEntry(desc, SORT_ROW_ID + 1, "row_id", INT8OID, -1, 0);
	TupleDescInitEntry(desc, SORT_SIDE + 1, "side", BYTEAOID, -1, 0);
	story->log = log;
	story->context = CurrentMemoryContext;
	story->scratch = AllocSetContextCreate(story->context, "relata log", ALLOCSET_DEFAULT_SIZES);
	story->sort = tuplesort_begin_heap(desc, 2, (AttrNumber[]){SORT_TIME + 1, SORT_ROW_ID + 1},
									   (Oid[]){Int8LessOperator, Int8LessOperator},
									   (Oid[]){InvalidOid, InvalidOid}, (bool[]){false, false},
									   work_mem, NULL, TUPLESORT_NONE);
	story->slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	for (RelataColumn own = 0; own < PERIOD_PLACES; own++)
		story->shows_period[own] = !table->has_companion && !relata_has_period(table) &&
								   relata_reader_sees_own_column(log->reader, own);
	story->places = PERIOD_PLACES;
	foreach_ptr(const RelataRevision, revision, log->table->revisions)
		for (int i = 0; i < revision->ncolumns; i++)
			story->places = Max(story->places, PLACE_OF(&revision->columns[i]) + 1);
	story->shapes = palloc0_array(Shape *, list_length(log->table->revisions));
	story->records = relata_record_cache(NULL);
	return story;
}

/*
 * Gathering sides
 */

static void
put_value(StringInfo side, int place, const JsonbValue *json, int32 length_otherwise)
{
	ValueHeader header = {place, length_otherwise};
	int start = side->len;

	appendStringInfoSpaces(side, sizeof(header));
	if (json != NULL)
	{
		relata_json_append(side, json);
		header.length = side->len - start - (int) sizeof(header);
	}
	memcpy(side->data + start, &header, sizeof(header));
}

static void
put_column(const RelataLog *log, StringInfo side, const RelataRevisionColumn *column)
{
	const RelataVersion *version = relata_version_scan_current(log->scan);
	JsonbValue json;
	Datum value;
	Oid type;
	bool isnull;

	if (!relata_reader_sees_column(log->reader, column))
		return;
	value = relata_version_scan_value(log->scan, column->slot, &type, &isnull);
	if (!isnull)
		json = relata_json_value(value, type);
	put_value(side, PLACE_OF(column), isnull ? NULL : &json,
			  relata_tag_is_erased(&version->tag, column->id) ? LENGTH_OF_ERASED : LENGTH_OF_NULL);
}

/* Write the current version in one revision, and with the columns that only a later one has. */
static void
put_values(const RelataLogStory *story, StringInfo side, const RelataRevision *revision,
		   const RelataRevision *later)
{
	const RelataVersion *version = relata_version_scan_current(story->log->scan);

	for (RelataColumn own = 0; own < PERIOD_PLACES; own++)
	{
		JsonbValue json;

		if (!story->shows_period[own])
			continue;
		json = relata_json_time(own == RELATA_VALID_FROM ? version->valid_from : version->valid_to);
		put_value(side, own, &json, 0);
	}
	for (int i = 0; i < revision->ncolumns; i++)
		put_column(story->log, side, &revision->columns[i]);
	for (int i = 0; later->number > revision->number && i < later->ncolumns; i++)
		if (relata_revision_column(revision, later->columns[i].id) == NULL)
			put_column(story->log, side, &later->columns[i]);
}

/* Like relata_version_commit(), which takes a search for an imported version. */
static TimestampTz
opening_commit(RelataLogStory *story, const RelataVersion *version)
{
	if (!(version->tag.flags & RELATA_TAG_IMPORTED))
		return version->system_from;
	if (version->tag.loaded_at < story->loaded_at || version->tag.loaded_at >= story->load_commit)
	{
		story->loaded_at = version->tag.loaded_at;
		story->load_commit = relata_version_commit(version, story->log->table->id);
	}
	return story->load_commit;
}

static int
index_of(const List *revisions, const RelataRevision *revision)
{
	int i = list_length(revisions) - 1;

	while (list_nth(revisions, i) != revision)
		i--;
	return i;
}

/* The old side of a change has the shape that the table had just before it. */
static void
add_side(RelataLogStory *story, bool closed, bool is_seen)
{
	const RelataLog *log = story->log;
	const List *revisions = log->table->revisions;
	const RelataVersion *version = relata_version_scan_current(log->scan);
	const RelataRevision *revision = relata_version_scan_revision(log->scan);
	const RelataRevision *later = revision;
	StringInfo bytes = makeStringInfo();
	Side side = {.kind = relata_event_side(version->tag.flags, closed),
				 .is_seen = is_seen,
				 .flags = version->tag.flags,
				 .record = closed ? version->tag.ended_by : version->tag.record};

	if (closed)
	{
		const RelataRevision *last =
			relata_revision_at(revisions, relata_version_ceased(version) - 1);

		revision = last->number > revision->number ? last : revision;
		later = relata_revision_at(revisions, relata_version_ceased(version));
	}
	if (side.record != 0)
		side.commit = closed ? relata_version_closing_commit(version, log->table->id) :
							   opening_commit(story, version);
	side.revision = index_of(revisions, revision);
	appendBinaryStringInfo(bytes, (const char *) &side, sizeof(side));
	if (is_seen)
		put_values(story, bytes, revision, later);
	SET_VARSIZE(bytes->data, bytes->len);

	ExecClearTuple(story->slot);
	story->slot->tts_values[SORT_TIME] =
		Int64GetDatum(closed ? version->system_to : version->system_from);
	story->slot->tts_values[SORT_ROW_ID] = Int64GetDatum(version->row_id);
	story->slot->tts_values[SORT_SIDE] = PointerGetDatum(bytes->data);
	memset(story->slot->tts_isnull, false, sizeof(bool) * SORT_COLUMNS);
	tuplesort_puttupleslot(story->sort, ExecStoreVirtualTuple(story->slot));
}

/*
 * Read all that the log's scan has selected, and take the sides of the changes that were committed
 * from "since" to "until".  No side may be taken twice.
 */
void
relata_log_story_add(RelataLogStory *story, TimestampTz since, TimestampTz until)
{
	const RelataLog *log = story->log;
	MemoryContext caller = MemoryContextSwitchTo(story->scratch);
	const RelataVersion *version;

	until = Min(until, RELATA_PROVISIONAL - 1);
	if (story->settings == 0 && relata_reader_sees_all_rows(log->reader))
		story->settings = relata_text_settings_pin();
	for (; (version = relata_version_scan_next(log->scan)) != NULL;
		 MemoryContextReset(story->scratch))
	{
		bool opens = version->system_from >= since && version->system_from <= until;
		bool closes = version->system_to >= since && version->system_to <= until;
		bool is_seen;
		int settings;

		/* An import can bring a version that was never known. */
		if ((!opens && !closes) || version->system_from == version->system_to)
			continue;

		/* Policies must run under the session's settings. */
		is_seen = relata_reader_sees_row(log->reader);
		settings = story->settings == 0 ? relata_text_settings_pin() : 0;
		if (opens)
			add_side(story, false, is_seen);
		if (closes)
			add_side(story, true, is_seen);
		if (settings != 0)
			AtEOXact_GUC(true, settings);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Making changes of them
 */

static void
add_to_shape(Shape *shape, const char *name, int place)
{
	shape->names[shape->count] = name;
	shape->places[shape->count++] = place;
}

static Shape *
columns_of(const RelataRevision *revision)
{
	Shape *shape = palloc0_object(Shape);

	shape->names = palloc_array(const char *, revision->ncolumns + PERIOD_PLACES);
	shape->places = palloc_array(int, revision->ncolumns + PERIOD_PLACES);
	for (int i = 0; i < revision->ncolumns; i++)
		add_to_shape(shape, revision->columns[i].name, PLACE_OF(&revision->columns[i]));
	for (RelataColumn own = 0; own < PERIOD_PLACES; own++)
		add_to_shape(shape, relata_revision_own_name(revision, own), own);
	return shape;
}

/* Find the columns of some revision's primary key in a shape.  NIL unless it has them all. */
static List *
find_key(const RelataStoredTable *table, const RelataRevision *keyed, const Shape *shape)
{
	const Shape *named = columns_of(keyed);
	List *names = relata_revision_key_in(keyed, table->revisions, table->relid, table->history);
	List *key = NIL;

	foreach_ptr(const char, name, names)
		for (int i = 0; i < named->count; i++)
			for (int j = 0; strcmp(named->names[i], name) == 0 && j < shape->count; j++)
				if (shape->places[j] == named->places[i])
					key = lappend_int(key, j);
	return list_length(key) == list_length(names) ? key : NIL;
}

/* A table often gets its key after its first rows, so the latest key stands in for none. */
static const Shape *
shape_of(RelataLogStory *story, const Side *side)
{
	const RelataStoredTable *table = story->log->table;
	const RelataRevision *revision = list_nth(table->revisions, side->revision);
	MemoryContext caller;
	Shape *shape = story->shapes[side->revision];

	if (shape != NULL)
		return shape;
	caller = MemoryContextSwitchTo(story->context);
	shape = columns_of(revision);
	shape->key = find_key(table, revision, shape);
	if (shape->key == NIL)
		shape->key = find_key(table, llast(table->revisions), shape);
	MemoryContextSwitchTo(caller);
	return story->shapes[side->revision] = shape;
}

/* Return a side's values by place.  No side shows none. */
static const Value *
values_of(const RelataLogStory *story, const Side *side)
{
	Value *values = palloc0_array(Value, story->places);
	const char *bytes = (const char *) side;
	ValueHeader header;

	for (Size at = sizeof(Side); side != NULL && at < VARSIZE(side); at += Max(header.length, 0))
	{
		memcpy(&header, bytes + at, sizeof(header));
		at += sizeof(header);
		values[header.place] = (Value){bytes + at, header.length};
	}
	return values;
}

/* Return the values of a row that is not there: a null for each that the other side shows. */
static const Value *
nulls_for(const RelataLogStory *story, const Value *other)
{
	Value *values = palloc_array(Value, story->places);

	for (int i = 0; i < story->places; i++)
		values[i] = (Value){other[i].json, LENGTH_OF_NULL};
	return values;
}

/* Add a member's name to the text of an object, which is empty while it has none. */
static void
append_name(StringInfo object, const char *name)
{
	appendStringInfoChar(object, object->len == 0 ? '{' : ',');
	escape_json(object, name);
	appendStringInfoChar(object, ':');
}

static void
append_value(StringInfo out, const char *before, Value value)
{
	appendStringInfoString(out, before);
	if (value.length > 0)
		appendBinaryStringInfo(out, value.json, value.length);
	else
		appendStringInfoString(out, "null");
}

static Datum
finish_object(StringInfo object)
{
	appendStringInfoString(object, object->len == 0 ? "{}" : "}");
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(object->data));
}

/* Return 0 if there is no key, or the reader may not see all of it. */
static Datum
key_json(const Shape *shape, const Value *values)
{
	StringInfo key = makeStringInfo();

	foreach_int(i, shape->key)
	{
		if (values[shape->places[i]].json == NULL)
			return (Datum) 0;
		append_name(key, shape->names[i]);
		append_value(key, "", values[shape->places[i]]);
	}
	return shape->key != NIL ? finish_object(key) : (Datum) 0;
}

/*
 * Write the columns that differ, and return the names of those that cannot be compared because a
 * value was erased.  An old value that is not known is left out.
 */
static ArrayBuildState *
compare_sides(const Shape *shape, const Value *old_values, const Value *new_values, StringInfo out)
{
	ArrayBuildState *erased = NULL;

	for (int i = 0; i < shape->count; i++)
	{
		Value old = old_values[shape->places[i]];
		Value new = new_values[shape->places[i]];

		if (new.json == NULL)
			continue;
		if (old.length == LENGTH_OF_ERASED || new.length == LENGTH_OF_ERASED)
			erased = accumArrayResult(erased, CStringGetTextDatum(shape->names[i]), false, TEXTOID,
									  CurrentMemoryContext);
		else if (old.json == NULL || old.length != new.length ||
				 memcmp(old.json, new.json, old.length) != 0)
		{
			append_name(out, shape->names[i]);
			if (old.json != NULL)
				append_value(out, "{\"old\":", old);
			append_value(out, old.json != NULL ? ",\"new\":" : "{\"new\":", new);
			appendStringInfoChar(out, '}');
		}
	}
	return erased;
}

/* The side that says who made a change: the version that it opened, or else the one it closed. */
static const Side *
telling_side(const Change *change)
{
	static const RelataSide order[] = {RELATA_AFTER, RELATA_ENDED, RELATA_BEFORE};

	for (size_t i = 0; i < lengthof(order); i++)
		if (change->sides[order[i]] != NULL)
			return change->sides[order[i]];
	return change->sides[RELATA_CORRECTED];
}

/* NULL if the reader may not know who made the change, or nobody does any longer. */
static const RelataRecord *
record_of(const RelataLogStory *story, const Side *side)
{
	const RelataRecord *record;

	if (!side->is_seen || !relata_reader_sees_own_column(story->log->reader, RELATA_TAG))
		return NULL;
	record =
		relata_record_cached(story->records, story->log->table->id, side->commit, side->record);
	return record != NULL && !record->erased ? record : NULL;
}

static Datum
text_if_given(const char *string)
{
	return *string != '\0' ? CStringGetTextDatum(string) : (Datum) 0;
}

static void
describe_writer(const RelataRecord *record, const Side *side, Datum *out)
{
	bool opened = side->kind == RELATA_AFTER || side->kind == RELATA_ENDED;

	out[OUT_ACTOR] = text_if_given(record->actor);
	out[OUT_ROLE] = text_if_given(record->role);
	out[OUT_REASON] = text_if_given(record->reason);
	out[OUT_CONTEXT] = *record->context ? relata_context_jsonb(record->context) : (Datum) 0;
	out[OUT_METHOD] =
		text_if_given(*record->method ? record->method :
										relata_default_method(opened ? side->flags :
																	   RELATA_TAG_ENDED));
}

static const Side *
if_seen(const Side *side)
{
	return side != NULL && side->is_seen ? side : NULL;
}

/*
 * When a row comes back, the time for which it was there before is kept as a deleted piece.  In a
 * table whose rows state no period, that is bookkeeping, and no one's change.
 */
static bool
is_earlier_stay(const RelataLog *log, const Change *change)
{
	const Side *ended = change->sides[RELATA_ENDED];
	const RelataTable *table = relata_table(log->table->relid);

	return ended != NULL && change->sides[RELATA_CORRECTED] == NULL &&
		   (ended->flags & RELATA_TAG_PIECE) && table != NULL &&
		   relata_table_start_column(table) == NULL;
}

/*
 * Return a change to the caller, unless it has nothing to show.  One that has no live version is
 * to the past of a deleted row.
 */
static void
tell_change(RelataLogStory *story, const Change *change, const ReturnSetInfo *result)
{
	const RelataLog *log = story->log;
	bool is_live = change->sides[RELATA_BEFORE] != NULL || change->sides[RELATA_AFTER] != NULL;
	const Side *closed = change->sides[is_live ? RELATA_BEFORE : RELATA_CORRECTED];
	const Side *opened = change->sides[is_live ? RELATA_AFTER : RELATA_ENDED];
	const Side *old = if_seen(closed);
	const Side *new = if_seen(opened);
	const Side *telling = telling_side(change);
	bool may_lack_side = change->time <= log->horizon;
	bool lacks_old = may_lack_side && closed == NULL && !(opened->flags & RELATA_TAG_FIRST) &&
					 (!is_live || change->sides[RELATA_CORRECTED] == NULL);
	bool is_update = new != NULL && (old != NULL || lacks_old);
	Datum out[OUT_COLUMNS] = {0};
	bool nulls[OUT_COLUMNS];
	const RelataRecord *record;
	const Shape *shape;
	const Value *old_values;
	const Value *new_values;
	ArrayBuildState *erased;
	StringInfo changes;

	/* Up to the horizon, a version that seems to have had no successor may have lost it. */
	if ((old == NULL && new == NULL) || (may_lack_side && telling == closed))
		return;
	if (!is_live && is_earlier_stay(log, change))
		return;
	record = record_of(story, telling);
	if (log->actor != NULL && (record == NULL || strcmp(record->actor, log->actor) != 0))
		return;

	shape = shape_of(story, new != NULL ? new : old);
	old_values = values_of(story, old);
	new_values = new != NULL ? values_of(story, new) : nulls_for(story, old_values);
	if (old == NULL && !lacks_old)
		old_values = nulls_for(story, new_values);
	changes = makeStringInfo();
	erased = compare_sides(shape, old_values, new_values, changes);
	if (is_update && changes->len == 0 && erased == NULL)
		return;

	out[OUT_OP] = CStringGetTextDatum(is_update ? "update" : new != NULL ? "insert" :
																		   "delete");
	out[OUT_KEY] = key_json(shape, new != NULL ? new_values : old_values);
	out[OUT_CHANGES] = finish_object(changes);
	out[OUT_ERASED] = erased != NULL ? makeArrayResult(erased, CurrentMemoryContext) : (Datum) 0;
	if (record != NULL)
		describe_writer(record, telling, out);
	for (int i = 0; i < OUT_COLUMNS; i++)
		nulls[i] = out[i] == (Datum) 0;
	out[OUT_SYSTEM_TIME] = TimestampTzGetDatum(change->time);
	out[OUT_ROW_ID] = Int64GetDatum(change->row_id);
	out[OUT_LIVE] = BoolGetDatum(is_live);
	nulls[OUT_SYSTEM_TIME] = nulls[OUT_LIVE] = false;
	nulls[OUT_ROW_ID] = !relata_reader_sees_own_column(log->reader, RELATA_ROW_ID);
	relata_return_row(result, out, nulls);
}

/* Return the story's changes as the rows of relata.log(), and end it. */
void
relata_log_story_tell(RelataLogStory *story, const ReturnSetInfo *result)
{
	MemoryContext caller = MemoryContextSwitchTo(story->scratch);
	TupleTableSlot *slot = story->slot;
	Change change = {0};

	if (story->settings != 0)
		AtEOXact_GUC(true, story->settings);
	tuplesort_performsort(story->sort);
	while (tuplesort_gettupleslot(story->sort, true, false, slot, NULL))
	{
		TimestampTz time;
		int64 row_id;
		const Side *side;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		time = DatumGetInt64(slot->tts_values[SORT_TIME]);
		row_id = DatumGetInt64(slot->tts_values[SORT_ROW_ID]);
		if (time != change.time || row_id != change.row_id)
		{
			if (change.row_id != 0)
				tell_change(story, &change, result);
			MemoryContextReset(story->scratch);
			change = (Change){.time = time, .row_id = row_id};
		}

		/* The copy is aligned, and has its full header again. */
		side = (const Side *) DatumGetByteaPCopy(slot->tts_values[SORT_SIDE]);
		change.sides[side->kind] = side;
	}
	if (change.row_id != 0)
		tell_change(story, &change, result);
	MemoryContextSwitchTo(caller);
	ExecDropSingleTupleTableSlot(slot);
	tuplesort_end(story->sort);
	MemoryContextDelete(story->scratch);
}
