/*-------------------------------------------------------------------------
 * partition_share.c
 *		Which of a table's past versions were in one of its partitions.
 *
 * History belongs to the root, and a version does not say where it lay.  A partition's bounds
 * alone cannot tell, since the same values may once have gone to another partition, which other
 * roles may read.  So the event log has the bounds of each partition that comes or goes.
 *
 * A version was in a partition if it fits the bounds, and had not left the live rows by the time
 * the partition came.  A default partition also lacks what left by the time a sibling went, and
 * fits that sibling's bounds.
 *
 * An event names a partition by its path: a JSON array of its ancestors' bounds and its own, in
 * SQL.  That holds no OID and no name, so it outlasts a dump and a rename.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_utilcmd.h"
#include "parser/parser.h"
#include "partitioning/partbounds.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/tables.h"
#include "core/clock/event_log.h"
#include "core/segment/relation.h"
#include "core/store/partition_share.h"
#include "core/table/journal.h"
#include "core/value/text_settings.h"

#define DEFAULT_BOUND "DEFAULT"

/* The partition whose share is wanted. */
typedef struct Share
{
	Relation rel;
	List *lineage; /* the root, and so on down to the partition */
	List *path;
	Expr *was_live;
} Share;

static List *
lineage_of(Oid partition)
{
	List *lineage = list_make1_oid(partition);

	foreach_oid(ancestor, get_partition_ancestors(partition))
		lineage = lcons_oid(ancestor, lineage);
	return lineage;
}

/* The bounds of all but the root, as String nodes.  The caller has pinned the text settings. */
static List *
path_of(const List *lineage)
{
	List *path = NIL;
	ListCell *cell;

	for_each_from(cell, lineage, 1)
	{
		Datum relid = ObjectIdGetDatum(lfirst_oid(cell));
		HeapTuple tuple = SearchSysCache1(RELOID, relid);
		bool isnull = true;
		Datum bound =
			tuple != NULL ? SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relpartbound, &isnull) : 0;

		if (isnull)
			elog(ERROR, "could not find the bounds of partition %u", lfirst_oid(cell));
		bound = DirectFunctionCall2(pg_get_expr, bound, ObjectIdGetDatum(InvalidOid));
		path = lappend(path, makeString(TextDatumGetCString(bound)));
		ReleaseSysCache(tuple);
	}
	return path;
}

/*
 * Record that a partition of a relata table has just come, or is about to go.  The caller has
 * locked it and its parent.
 */
void
relata_partition_note(Oid partition, const char *kind)
{
	RelataTable table = *relata_table(partition);
	int guc_level = relata_text_settings_pin();
	StringInfo json = makeStringInfo();
	ListCell *cell;

	Assert(table.root != partition);
	foreach(cell, path_of(lineage_of(partition)))
	{
		appendStringInfoString(json, json->len == 0 ? "[" : ", ");
		escape_json(json, strVal(lfirst(cell)));
	}
	appendStringInfoChar(json, ']');
	AtEOXact_GUC(true, guc_level);
	relata_event(table.id, partition, kind, json->data);
}

static bool
has_pages(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	bool found = RelationGetNumberOfBlocks(rel) > 0;

	table_close(rel, AccessShareLock);
	return found;
}

/* Has this transaction written to the table?  One that a dump has dropped may have had its id. */
static bool
is_written(Oid root)
{
	foreach_ptr(JournalRelation, written, relata_journal_relations())
		if (relata_table(written->relid) != NULL && relata_table(written->relid)->root == root)
			return true;
	return false;
}

/*
 * The same for one that has just come with no rows.  That needs no record while the table has no
 * past, and a dump, which attaches its partitions before it loads anything, must make none.
 */
void
relata_partition_note_empty(Oid partition)
{
	Oid history = relata_table(partition)->history;
	Oid segments;

	if (!OidIsValid(history))
		return;
	segments = relata_segments_relation(history, true);
	if (is_written(relata_table(partition)->root) || has_pages(history) ||
		(OidIsValid(segments) && has_pages(segments)))
		relata_partition_note(partition, RELATA_BOUNDS_ADDED);
}

static List *
parse_path(const char *json)
{
	Jsonb *array = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
	const JsonbValue *bound;
	List *path = NIL;

	while ((bound = getIthJsonbValueFromContainer(&array->root, list_length(path))) != NULL)
	{
		if (bound->type != jbvString)
			elog(ERROR, "invalid partition bounds in relata.event_log");
		path = lappend(path, makeString(pnstrdup(bound->val.string.val, bound->val.string.len)));
	}
	return path;
}

static Expr *
is_later(const Share *share, RelataColumn column, TimestampTz time)
{
	Oid greater = relata_time_operator(BTGreaterStrategyNumber);
	AttrNumber attnum = relata_table(RelationGetRelid(share->rel))->attnums[column];
	Expr *comparison =
		make_opclause(greater, BOOLOID, false,
					  (Expr *) makeVar(1, attnum, TIMESTAMPTZOID, -1, InvalidOid, 0),
					  (Expr *) makeConst(TIMESTAMPTZOID, -1, InvalidOid, sizeof(TimestampTz),
										 TimestampTzGetDatum(time), false, FLOAT8PASSBYVAL),
					  InvalidOid, InvalidOid);

	set_opfuncid((OpExpr *) comparison);
	return comparison;
}

/* Was the version live after this time?  For one that a DELETE left, was its predecessor? */
static Expr *
outlasts(const Share *share, TimestampTz time)
{
	Expr *ended_later = is_later(share, RELATA_SYSTEM_FROM, time);

	return make_andclause(
		list_make2(is_later(share, RELATA_SYSTEM_TO, time),
				   make_orclause(list_make2(copyObject(share->was_live), ended_later))));
}

/* Would the version have gone to the partition with this path, whose parent is an ancestor? */
static Expr *
fits_sibling(const Share *share, const List *path)
{
	Relation parent =
		table_open(list_nth_oid(share->lineage, list_length(path) - 1), AccessShareLock);
	char *sql = psprintf("CREATE TABLE p PARTITION OF t %s", strVal(llast(path)));
	const Node *stmt = linitial_node(RawStmt, raw_parser(sql, RAW_PARSE_DEFAULT))->stmt;
	PartitionBoundSpec *bound =
		transformPartitionBound(make_parsestate(NULL), parent, ((CreateStmt *) stmt)->partbound);
	List *conditions =
		map_partition_varattnos(get_qual_from_partbound(parent, bound), 1, share->rel, parent);

	table_close(parent, NoLock);
	return make_ands_explicit(conditions);
}

static bool
starts_with(const List *path, const List *start)
{
	return equal(list_copy_head(path, list_length(start)), start);
}

/* Is it the path of a sibling of a default partition that is the share's own, or above that? */
static bool
is_beside_default(const Share *share, const List *path)
{
	List *parent = list_copy_head(path, list_length(path) - 1);

	return starts_with(share->path, lappend(parent, makeString(DEFAULT_BOUND)));
}

/*
 * Release 1.0 recorded only the names of the partitions that came and went.  Could what had left
 * the live rows by such an event have been in another partition?
 */
static bool
may_precede_share(const Share *share, const RelataLoggedEvent *event)
{
	bool detach = strcmp(event->kind, "detach") == 0;
	ListCell *cell;

	if (!detach && strcmp(event->kind, "attach") != 0)
		return false;
	for_each_from(cell, share->lineage, 1)
		if (strcmp(event->detail, relata_qualified_name(lfirst_oid(cell))) == 0)
			return true;
	return detach && list_member(share->path, makeString(DEFAULT_BOUND));
}

static Expr *
may_read_root(const Share *share, Oid reader)
{
	List *arguments = list_make2(
		makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
				  ObjectIdGetDatum(linitial_oid(share->lineage)), false, true),
		makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum("SELECT"), false, false));

	if (OidIsValid(reader))
		arguments = lcons(
			makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(reader), false, true),
			arguments);
	return (Expr *) makeFuncExpr(OidIsValid(reader) ? F_HAS_TABLE_PRIVILEGE_OID_OID_TEXT :
													  F_HAS_TABLE_PRIVILEGE_OID_TEXT,
								 BOOLOID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

/*
 * The conditions, beyond its bounds, that a version of history must meet to have been in a
 * partition.  They are on the partition's columns, as range table entry 1, and on "was_live".
 * "reader" is the role whose privileges the query uses, or InvalidOid for the current one.
 *
 * The caller reads the bounds first.  Those of a default partition can widen at any time, and the
 * events must then be no older than they are.
 */
List *
relata_partition_share(Relation partition, Expr *was_live, Oid reader)
{
	List *events = relata_events_of(relata_table(RelationGetRelid(partition))->id);
	Share share = {partition, lineage_of(RelationGetRelid(partition)), NIL, was_live};
	int guc_level = relata_text_settings_pin();
	TimestampTz with_bounds = DT_NOBEGIN;
	List *conditions = NIL;

	share.path = path_of(share.lineage);
	for (int i = list_length(events) - 1; i >= 0; i--)
	{
		const RelataLoggedEvent *event = list_nth(events, i);
		bool dropped = strcmp(event->kind, RELATA_BOUNDS_DROPPED) == 0;
		List *path;

		if (event->stamp != with_bounds && may_precede_share(&share, event))
			conditions = lappend(conditions,
								 make_orclause(list_make2(outlasts(&share, event->stamp),
														  may_read_root(&share, reader))));
		if (!dropped && strcmp(event->kind, RELATA_BOUNDS_ADDED) != 0)
			continue;
		with_bounds = event->stamp;
		path = parse_path(event->detail);
		if (starts_with(share.path, path))
		{
			conditions = lappend(conditions, outlasts(&share, event->stamp));
			break;
		}
		if (dropped && is_beside_default(&share, path))
			conditions = lappend(
				conditions, make_orclause(list_make2(outlasts(&share, event->stamp),
													 make_notclause(fits_sibling(&share, path)))));
	}
	AtEOXact_GUC(true, guc_level);
	return conditions;
}
