/*-------------------------------------------------------------------------
 * lives.c
 *		The tables through which rows have passed.
 *
 * Rows that leave a relata table with relata.release() or DETACH PARTITION leave their history
 * behind.  If they come back with relata.adopt() or ATTACH PARTITION, they get new row ids,
 * perhaps in another table.  For holds and erasure they are still the same rows.
 *
 * The event log says which plain table left where, and which came where.  They are paired by
 * name.  Their rows are paired by primary key or, failing that, by all their values.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/clock/event_log.h"
#include "core/store/kin.h"
#include "core/store/lives.h"
#include "core/store/removed_rows.h"
#include "core/store/row_search.h"
#include "core/value/text_settings.h"
#include "core/value/type_parts.h"

/* A row of the event log. */
typedef struct Event
{
	Datum values[EVENT_COLUMNS];
	bool nulls[EVENT_COLUMNS];
} Event;

typedef enum Side
{
	LEFT,
	ENTERED
} Side;

/* A plain table that left one relata table, and perhaps entered another. */
typedef struct Handover
{
	const char *name;
	const char *history; /* if it was released, the name of the history that it left; else NULL */
	uint64 table_ids[2]; /* by Side; 0 if it has entered none */
	TimestampTz stamps[2];
} Handover;

/* The versions on one side of a handover, each known by a hash of some of its values. */
typedef struct Crossing
{
	Side side;
	TimestampTz stamp;
	List *columns[2]; /* RelataRevisionColumns */
	MemoryContext context;
	RelataIdSet hashes;
	int64 versions;	 /* that were hashed */
	bool met_erased; /* a version that has lost one of those values */
} Crossing;

static bool
is_kind(const Datum *event, const char *kind)
{
	return strcmp(TextDatumGetCString(event[EVENT_KIND]), kind) == 0;
}

/*
 * Update the list of handovers with one event: a table that leaves begins one,
 * and a table that enters under the same name completes it.  Events must come
 * in order.  A release has no detail if it left no history.
 */
static List *
note_event(List *handovers, const Datum *event, const bool *nulls)
{
	uint64 table_id = DatumGetUInt64(event[EVENT_TABLE_ID]);
	TimestampTz stamp = DatumGetTimestampTz(event[EVENT_STAMP]);
	bool is_release = is_kind(event, "release");
	bool is_whole = is_release || is_kind(event, "adopt");
	bool leaves = (is_release || is_kind(event, "detach")) && !nulls[EVENT_DETAIL];
	bool enters = is_whole ? !is_release : is_kind(event, "attach") && !nulls[EVENT_DETAIL];
	const char *name;

	if (!leaves && (!enters || handovers == NIL))
		return handovers;
	name = TextDatumGetCString(event[is_whole ? EVENT_TABLE_NAME : EVENT_DETAIL]);
	if (leaves)
	{
		Handover *handover = palloc_object(Handover);

		*handover = (Handover){name, NULL, {table_id}, {stamp}};
		if (is_release)
			handover->history = TextDatumGetCString(event[EVENT_DETAIL]);
		return lappend(handovers, handover);
	}
	for (int i = list_length(handovers) - 1; i >= 0; i--)
	{
		Handover *handover = list_nth(handovers, i);

		if (strcmp(handover->name, name) != 0)
			continue;
		if (handover->table_ids[ENTERED] == 0)
		{
			handover->table_ids[ENTERED] = table_id;
			handover->stamps[ENTERED] = stamp;
		}
		break;
	}
	return handovers;
}

/*
 * Look up a qualified name, with no check of privileges on its schema.
 * InvalidOid if missing.
 */
static Oid
relation_named(const char *qualified)
{
	const RangeVar *name =
		makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(qualified)));

	return get_relname_relid(name->relname, get_namespace_oid(name->schemaname, true));
}

/*
 * Update a handover with the present name of its released table.  The event log
 * has nothing on a plain table, but the label of the history that it left
 * follows its name.
 */
static void
follow_renames(Handover *handover)
{
	Oid history = handover->history != NULL ? relation_named(handover->history) : InvalidOid;
	Jsonb *label = OidIsValid(history) ? relata_label_of(history) : NULL;
	const char *schema = relata_label_text(label, "schema");
	const char *name = relata_label_text(label, "released");
	const RelataTable *table;

	if (schema == NULL || name == NULL || relata_relation(history)->id != handover->table_ids[LEFT])
		return;
	handover->name = quote_qualified_identifier(schema, name);
	table = relata_table(relation_named(handover->name));
	if (table != NULL)
	{
		handover->table_ids[ENTERED] = table->id;
		handover->stamps[ENTERED] = handover->stamps[LEFT];
	}
}

/* Add the committed Events of one kind.  The index is missing until the extension is updated. */
static List *
add_events(List *events, const char *kind)
{
	Relation log = relata_extension_open("event_log", AccessShareLock);
	Oid index = relata_extension_relid("event_log_by_kind");
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	SysScanDesc scan;
	HeapTuple tuple;

	scan = systable_beginscan(log, index, OidIsValid(index), snapshot,
							  KEYS(KEY_TEXT(EVENT_KIND + 1, kind)));
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Event *event = palloc_object(Event);

		CHECK_FOR_INTERRUPTS();
		heap_deform_tuple(heap_copytuple(tuple), RelationGetDescr(log), event->values,
						  event->nulls);
		events = lappend(events, event);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(log, AccessShareLock);
	return events;
}

static int
compare_events(const ListCell *a, const ListCell *b)
{
	const Datum *left = ((const Event *) lfirst(a))->values;
	const Datum *right = ((const Event *) lfirst(b))->values;
	int order = timestamptz_cmp_internal(DatumGetTimestampTz(left[EVENT_STAMP]),
										 DatumGetTimestampTz(right[EVENT_STAMP]));

	return order != 0 ? order : DatumGetInt32(left[EVENT_SEQ]) - DatumGetInt32(right[EVENT_SEQ]);
}

static List *
read_handovers(void)
{
	List *events = add_events(add_events(NIL, "release"), "detach");
	List *handovers = NIL;
	const Datum *values;
	const bool *nulls;

	if (events != NIL)
		events = add_events(add_events(events, "adopt"), "attach");
	list_sort(events, compare_events);
	foreach_ptr(Event, event, events)
		handovers = note_event(handovers, event->values,
							   event->nulls);
	for (int i = 0; relata_pending_event(i, &values, &nulls); i++)
		handovers = note_event(handovers, values, nulls);
	for (int i = 0; i < list_length(handovers); i++)
		if (((Handover *) list_nth(handovers, i))->table_ids[ENTERED] == 0)
			follow_renames(list_nth(handovers, i));
	return handovers;
}

static RelataLife *
find_life(const RelataLives *lives, uint64 table_id)
{
	foreach_ptr(RelataLife, life, lives->all)
		if (life->table_id == table_id)
			return life;
	return NULL;
}

static RelataLife *
add_life(RelataLives *lives, uint64 table_id)
{
	RelataLife *life = find_life(lives, table_id);

	if (life == NULL)
	{
		life = palloc0_object(RelataLife);
		life->table_id = table_id;
		lives->all = lappend(lives->all, life);
	}
	return life;
}

/*
 * List the "lives" of a table's rows: this table first, and then the relata
 * tables that its rows came from or went to.  Their sets of rows start empty.
 * This locks no user's table.
 */
RelataLives *
relata_lives(uint64 table_id)
{
	RelataLives *lives = palloc0_object(RelataLives);
	RelataLife *first = add_life(lives, table_id);

	first->is_earlier = true;
	lives->handovers = read_handovers();

	/* Go back in time to where the rows came from, and then forward to where they went. */
	for (int i = list_length(lives->handovers) - 1; i >= 0; i--)
	{
		const Handover *handover = list_nth(lives->handovers, i);
		RelataLife *entered = find_life(lives, handover->table_ids[ENTERED]);
		RelataLife *left = entered != NULL ? add_life(lives, handover->table_ids[LEFT]) : NULL;

		if (left == NULL)
			continue;
		if (!left->is_earlier)
		{
			left->successor = entered;
			left->entered_at = handover->stamps[ENTERED];
		}
		left->is_earlier = true;
		if (handover->history != NULL && (entered == first || entered->released_at != 0))
			left->released_at = handover->stamps[LEFT];
	}
	foreach_ptr(const Handover, handover, lives->handovers)
		if (handover->table_ids[ENTERED] != 0 &&
			find_life(lives, handover->table_ids[LEFT]) != NULL)
			add_life(lives, handover->table_ids[ENTERED]);
	return lives;
}

/* Find the lives' tables, and lock them for reading. */
void
relata_lives_open(RelataLives *lives)
{
	foreach_ptr(RelataLife, life, lives->all)
		life->table = relata_stored_table(life->table_id, GetActiveSnapshot());
}

static bool
is_at_crossing(const RelataVersion *version, Side side, TimestampTz stamp)
{
	if (side == LEFT)
		return version->system_to == stamp;
	return (version->tag.flags & RELATA_TAG_ADOPTED) != 0 ||
		   (version->system_from == stamp && (version->tag.flags & RELATA_TAG_FIRST) != 0);
}

/*
 * The hash of the current version, made positive to pass for a row id.  0 if it did not cross, or
 * has lost one of the values: the rest might be another row's too.
 */
static int64
hash_version(RelataVersionScan *scan, Crossing *crossing)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	uint64 hash = 0;

	if (!is_at_crossing(version, crossing->side, crossing->stamp))
		return 0;
	foreach_ptr(const RelataRevisionColumn, column, crossing->columns[crossing->side])
	{
		Oid type;
		bool isnull;
		Datum value = relata_version_scan_value(scan, column->slot, &type, &isnull);
		const char *text = isnull ? "" : relata_value_output(value, type);

		if (relata_tag_is_erased(&version->tag, column->id))
		{
			crossing->met_erased = true;
			return 0;
		}
		hash = hash_bytes_extended((const unsigned char *) text, (int) strlen(text),
								   hash + 1 + isnull);
	}
	return (int64) (hash >> 2) + 1;
}

static bool
collect_hash(RelataVersionScan *scan, void *argument)
{
	Crossing *crossing = argument;
	int64 hash = hash_version(scan, crossing);
	MemoryContext caller = MemoryContextSwitchTo(crossing->context);

	crossing->versions += hash != 0;
	if (hash != 0)
		relata_id_set_add(&crossing->hashes, hash, hash);
	MemoryContextSwitchTo(caller);
	return false;
}

static bool
has_collected_hash(RelataVersionScan *scan, void *argument)
{
	Crossing *crossing = argument;
	int64 hash = hash_version(scan, crossing);

	return hash != 0 && relata_id_set_overlaps(&crossing->hashes, hash, hash);
}

/*
 * Did each value of a primary key name one row?  The periods of a timeline key share theirs.
 * Nothing says whether a retired table had such a key, so then its rows must tell.
 */
static bool
is_unique(List *key_columns, const Handover *handover, RelataLife *const *sides)
{
	Crossing crossing = {.side = LEFT,
						 .stamp = handover->stamps[LEFT],
						 .columns = {key_columns},
						 .context = CurrentMemoryContext};
	bool unique;

	for (Side side = LEFT; side <= ENTERED; side++)
		if (OidIsValid(sides[side]->table->relid))
			return !relata_table(sides[side]->table->relid)->has_timeline_key;
	relata_rows_passing(sides[LEFT]->table, NULL, collect_hash, &crossing);
	relata_id_set_normalize(&crossing.hashes);
	unique = relata_id_set_size(&crossing.hashes) == crossing.versions;
	if (crossing.hashes.ranges != NULL)
		pfree(crossing.hashes.ranges);
	return unique;
}

/* Choose the columns that pair rows, among those that both sides had under one name. */
static void
choose_columns(Crossing *crossing, const Handover *handover, RelataLife *const *sides)
{
	const RelataRevision *left =
		relata_revision_at(sides[LEFT]->table->revisions, handover->stamps[LEFT]);
	const RelataRevision *entered =
		relata_revision_at(sides[ENTERED]->table->revisions, handover->stamps[ENTERED]);
	bool by_key = true;
	List *key_columns[2] = {NIL, NIL};

	for (int i = 0; i < left->ncolumns; i++)
	{
		RelataRevisionColumn *old = &left->columns[i];
		RelataRevisionColumn *new = NULL;

		for (int j = 0; j < entered->ncolumns; j++)
			if (strcmp(entered->columns[j].name, old->name) == 0)
				new = &entered->columns[j];
		by_key &= old->key_position == 0 || new != NULL;
		if (new == NULL || old->excluded || new->excluded)
			continue;
		crossing->columns[LEFT] = lappend(crossing->columns[LEFT], old);
		crossing->columns[ENTERED] = lappend(crossing->columns[ENTERED], new);
		if (old->key_position > 0)
		{
			key_columns[LEFT] = lappend(key_columns[LEFT], old);
			key_columns[ENTERED] = lappend(key_columns[ENTERED], new);
		}
	}
	if (by_key && key_columns[LEFT] != NIL && is_unique(key_columns[LEFT], handover, sides))
		memcpy(crossing->columns, key_columns, sizeof(key_columns));
}

/* Add to one side of a handover the counterparts of the rows that the other side has. */
static void
cross(const RelataLives *lives, const Handover *handover, Side from)
{
	RelataLife *const sides[] = {find_life(lives, handover->table_ids[LEFT]),
								 find_life(lives, handover->table_ids[ENTERED])};
	Side to = from == LEFT ? ENTERED : LEFT;
	Crossing crossing = {
		.side = from, .stamp = handover->stamps[from], .context = CurrentMemoryContext};
	RelataIdSet counterparts;

	if (sides[to] == NULL || sides[to]->table == NULL)
		return;
	choose_columns(&crossing, handover, sides);
	if (crossing.columns[LEFT] != NIL)
		relata_rows_passing(sides[from]->table, &sides[from]->rows, collect_hash, &crossing);
	sides[to]->is_unpaired |= crossing.met_erased;
	if (crossing.hashes.count == 0)
		return;
	relata_id_set_normalize(&crossing.hashes);
	crossing.side = to;
	crossing.stamp = handover->stamps[to];
	counterparts = relata_rows_passing(sides[to]->table, NULL, has_collected_hash, &crossing);
	relata_id_set_unite(&sides[to]->rows, &counterparts);
	sides[to]->is_unpaired |= crossing.met_erased;
}

/* Return a life that has gained rows since it was last followed, or NULL. */
static RelataLife *
next_to_follow(const RelataLives *lives)
{
	foreach_ptr(RelataLife, life, lives->all)
		if (life->table != NULL && relata_id_set_size(&life->rows) > life->followed)
			return life;
	return NULL;
}

/*
 * Given some rows of some open lives, add the ids that those rows have in all of them.  With
 * "with_kin", that includes the pieces that were cut from them, and what was restored of them.
 */
void
relata_lives_follow(RelataLives *lives, bool with_kin)
{
	int level = relata_text_settings_pin();
	RelataLife *life;

	while ((life = next_to_follow(lives)) != NULL)
	{
		if (with_kin)
			relata_rows_add_kin(life->table, &life->rows);
		life->followed = relata_id_set_size(&life->rows);
		foreach_ptr(const Handover, handover, lives->handovers)
			for (Side side = LEFT; side <= ENTERED; side++)
				if (handover->table_ids[side] == life->table_id)
					cross(lives, handover, side);
	}
	AtEOXact_GUC(true, level);
}

static bool
has_left(RelataVersionScan *scan, void *handover)
{
	return is_at_crossing(relata_version_scan_current(scan), LEFT,
						  ((const Handover *) handover)->stamps[LEFT]);
}

/* The OIDs of the tables that left with some of the lives' rows, and are still plain. */
List *
relata_lives_plain_tables(const RelataLives *lives)
{
	List *relids = NIL;

	foreach_ptr(Handover, handover, lives->handovers)
	{
		const RelataLife *life = find_life(lives, handover->table_ids[LEFT]);
		Oid relid;

		if (handover->table_ids[ENTERED] != 0 || life == NULL || life->table == NULL)
			continue;
		relid = relation_named(handover->name);
		if (OidIsValid(relid) && relata_relation(relid) == NULL &&
			relata_rows_passing(life->table, &life->rows, has_left, handover).count > 0)
			relids = list_append_unique_oid(relids, relid);
	}
	return relids;
}
