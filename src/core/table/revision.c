/*-------------------------------------------------------------------------
 * revision.c
 *		The shapes that a table has had.
 *
 * DDL notes the table's new shape, and the last one that a transaction noted goes
 * to relata.schema_log under its stamp, unless that is what the log ends with.  So
 * a version's own shape is the revision in force when its commit ended.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/indexing.h"
#include "mb/pg_wchar.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/excluded.h"
#include "core/catalog/extension.h"
#include "core/catalog/keys.h"
#include "core/catalog/label.h"
#include "core/catalog/mirror.h"
#include "core/catalog/tables.h"
#include "core/clock/at_stamp.h"
#include "core/clock/clock.h"
#include "core/table/column_map.h"
#include "core/table/primary_key.h"
#include "core/table/revision.h"
#include "core/value/text_settings.h"

static void write_revision(TimestampTz stamp, void *argument);

static char *
fingerprint_of(const char *definition)
{
	const char *utf8 = relata_to_utf8(definition);
	bytea *digest = DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(utf8)));
	char *hex = palloc0(VARSIZE_ANY_EXHDR(digest) * 2 + 1);

	hex_encode(VARDATA_ANY(digest), VARSIZE_ANY_EXHDR(digest), hex);
	return hex;
}

/* Fill in what follows from the definition. */
static RelataRevision *
complete(RelataRevision given)
{
	RelataRevision *revision = palloc_object(RelataRevision);
	List *objects = relata_json_elements(given.definition);

	*revision = given;
	revision->fingerprint = fingerprint_of(given.definition);
	revision->ncolumns = list_length(objects);
	revision->columns = palloc_array(RelataRevisionColumn, revision->ncolumns);
	for (int i = 0; i < revision->ncolumns; i++)
	{
		Jsonb *object = list_nth(objects, i);
		RelataMappedColumn mapped = relata_mapped_column_parse(object);
		const char *key = relata_label_text(object, "key");
		const char *type = relata_label_text(object, "type");

		revision->columns[i] = (RelataRevisionColumn){
			.id = mapped.id,
			.slot = mapped.slot,
			.name = mapped.name,
			.type_name = type != NULL ? type : "",
			.key_position = key != NULL ? pg_strtoint32(key) : 0,
			.existing = mapped.existing,
			.excluded = relata_label_flag(object, "excluded"),
		};
	}
	return revision;
}

/* Build a RelataRevision from a tuple of relata.schema_log. */
RelataRevision *
relata_revision_from_tuple(HeapTuple tuple, TupleDesc desc)
{
	Datum values[REVISION_COLUMNS];
	bool nulls[REVISION_COLUMNS];

	heap_deform_tuple(tuple, desc, values, nulls);
	return complete((RelataRevision){
		.table_id = DatumGetUInt64(values[REVISION_TABLE_ID]),
		.number = DatumGetInt32(values[REVISION_NUMBER]),
		.stamp = DatumGetTimestampTz(values[REVISION_STAMP]),
		.schema_name = TextDatumGetCString(values[REVISION_SCHEMA_NAME]),
		.table_name = TextDatumGetCString(values[REVISION_TABLE_NAME]),
		.definition = TextDatumGetCString(values[REVISION_DEFINITION]),
	});
}

/*
 * List the logged revisions of a table that the snapshot sees, oldest first.  A
 * table that was restored without the extension's tables has none.
 */
List *
relata_revisions(uint64 table_id, Snapshot snapshot)
{
	Relation log = relata_extension_open("schema_log", AccessShareLock);
	Relation index = index_open(relata_extension_relid("schema_log_pkey"), AccessShareLock);
	List *revisions = NIL;
	SysScanDesc scan;
	HeapTuple tuple;

	scan = systable_beginscan_ordered(log, index, snapshot,
									  KEYS(KEY_INT8(REVISION_TABLE_ID + 1, table_id)));
	while ((tuple = systable_getnext_ordered(scan, ForwardScanDirection)) != NULL)
		revisions = lappend(revisions, relata_revision_from_tuple(tuple, RelationGetDescr(log)));
	systable_endscan_ordered(scan);
	index_close(index, AccessShareLock);
	table_close(log, AccessShareLock);
	return revisions;
}

/*
 * Return the revision in force at a time, or the first if the time is before
 * all.  NULL if the list is empty.
 */
const RelataRevision *
relata_revision_at(const List *revisions, TimestampTz time)
{
	int i = list_length(revisions) - 1;

	while (i > 0 && ((const RelataRevision *) list_nth(revisions, i))->stamp > time)
		i--;
	return i >= 0 ? list_nth(revisions, i) : NULL;
}

/* The column with an id, or NULL if this revision does not have it. */
const RelataRevisionColumn *
relata_revision_column(const RelataRevision *revision, int32 id)
{
	for (int i = 0; i < revision->ncolumns; i++)
		if (revision->columns[i].id == id)
			return &revision->columns[i];
	return NULL;
}

/* The same by name.  NULL too for the columns that relata added. */
const RelataRevisionColumn *
relata_revision_column_named(const RelataRevision *revision, const char *name)
{
	for (int i = 0; i < revision->ncolumns; i++)
		if (strcmp(revision->columns[i].name, name) == 0)
			return &revision->columns[i];
	return NULL;
}

/*
 * Return the revision that added the column with this id.  NULL if the first
 * revision has it already, or none does.
 */
const RelataRevision *
relata_revision_adding(const List *revisions, int32 id)
{
	foreach_ptr(const RelataRevision, revision, revisions)
		if (relata_revision_column(revision, id) != NULL)
			return foreach_current_index(revision) > 0 ? revision : NULL;
	return NULL;
}

static void
print_column(StringInfo out, Relation rel, const RelataMappedColumn *column,
			 const RelataKey *primary)
{
	AttrNumber attnum = relata_column_in(RelationGetDescr(rel), column->name);
	Form_pg_attribute attr;

	if (attnum == InvalidAttrNumber)
		relata_history_mismatch(relata_relation(RelationGetRelid(rel))->history, column->name);
	attr = TupleDescAttr(RelationGetDescr(rel), attnum - 1);
	relata_mapped_column_print(out, column);
	appendStringInfo(out, ", \"not_null\": %s, \"type\": ", attr->attnotnull ? "true" : "false");
	escape_json(out, format_type_with_typemod(attr->atttypid, attr->atttypmod));
	for (int i = 0; primary != NULL && i < primary->ncolumns; i++)
		if (strcmp(NameStr(primary->columns[i]), column->name) == 0)
			appendStringInfo(out, ", \"key\": %d", i + 1);
	if (relata_column_is_excluded(RelationGetRelid(rel), column->name))
		appendStringInfoString(out, ", \"excluded\": true");
	if (attr->atthasdef)
	{
		List *context = deparse_context_for(RelationGetRelationName(rel), RelationGetRelid(rel));

		appendStringInfo(out, ", \"%s\": ", attr->attgenerated ? "generated" : "default");
		escape_json(out,
					deparse_expression(build_column_default(rel, attnum), context, false, false));
	}
}

/*
 * Describe the present columns of a table, or of a retired table's history, as
 * a revision with the provisional time.  It is numbered to follow the list
 * "earlier".  Nothing is logged.
 */
static RelataRevision *
describe_table(Oid relid, const List *earlier)
{
	RelataTable table = *relata_relation(relid);
	List *keys = relata_table_keys(relata_relation(relid));
	const RelataKey *primary = keys != NIL && ((RelataKey *) linitial(keys))->primary ?
								   linitial(keys) :
								   NULL;
	Relation rel = table_open(relid, AccessShareLock);
	StringInfo definition = makeStringInfo();
	int level = relata_text_settings_pin();

	appendStringInfoChar(definition, '[');
	foreach_ptr(const RelataMappedColumn, column, relata_column_map_read(table.history))
	{
		appendStringInfoString(definition, foreach_current_index(column) > 0 ? ", {" : "{");
		print_column(definition, rel, column, primary);
		if (foreach_current_index(column) == 0)
			relata_primary_key_print(definition, relid);
		appendStringInfoChar(definition, '}');
	}
	appendStringInfoChar(definition, ']');
	AtEOXact_GUC(true, level);
	table_close(rel, NoLock);

	return complete((RelataRevision){
		.table_id = table.id,
		.number = earlier != NIL ? ((const RelataRevision *) llast(earlier))->number + 1 : 1,
		.stamp = RELATA_PROVISIONAL,
		.schema_name = get_namespace_name(get_rel_namespace(relid)),
		.table_name = get_rel_name(relid),
		.definition = definition->data,
	});
}

/* The last shape that this transaction noted for a table, or NULL. */
static RelataRevision *
noted(uint64 table_id)
{
	RelataRevision *last = NULL;

	foreach_ptr(RelataRevision, argument, relata_at_stamp_arguments(write_revision))
		if (argument->table_id == table_id)
			last = argument;
	return last;
}

/* Append a noted shape to a list of revisions, if it is news. */
static List *
append_noted(List *revisions, const RelataRevision *shape)
{
	const RelataRevision *last = revisions != NIL ? llast(revisions) : NULL;
	RelataRevision next = *shape;

	if (last != NULL && strcmp(last->definition, next.definition) == 0 &&
		strcmp(last->table_name, next.table_name) == 0 &&
		strcmp(last->schema_name, next.schema_name) == 0)
		return revisions;
	next.number = last != NULL ? last->number + 1 : 1;
	return lappend(revisions, complete(next));
}

/*
 * Write a revision to WAL again, for the output plugin.
 *
 * Logical decoding cannot read the log as it was, so it gets the revision that is
 * being replaced as an update that changes nothing.  WAL would leave a toasted
 * definition out, unless that is stored afresh.
 */
static void
restate_revision(uint64 table_id, int32 number)
{
	Relation log = relata_extension_open("schema_log", RowExclusiveLock);
	SysScanDesc scan;
	HeapTuple tuple;

	scan = systable_beginscan(log, relata_extension_relid("schema_log_pkey"), true, SnapshotSelf,
							  KEYS(KEY_INT8(REVISION_TABLE_ID + 1, table_id),
								   KEY_INT4(REVISION_NUMBER + 1, number)));
	tuple = systable_getnext(scan);
	if (tuple != NULL)
		CatalogTupleUpdate(log, &tuple->t_self, toast_flatten_tuple(tuple, RelationGetDescr(log)));
	systable_endscan(scan);
	table_close(log, NoLock);
}

/*
 * At-stamp callback: log a noted shape, if it is the table's last and differs
 * from the log's.
 */
static void
write_revision(TimestampTz stamp, void *argument)
{
	const RelataRevision *shape = argument;
	const RelataRevision *next;
	Datum values[REVISION_COLUMNS];
	bool nulls[REVISION_COLUMNS] = {0};

	if (shape != noted(shape->table_id))
		return;
	next = llast(append_noted(relata_revisions(shape->table_id, SnapshotSelf), shape));
	if (next->stamp != RELATA_PROVISIONAL)
		return;
	if (XLogLogicalInfoActive())
		restate_revision(next->table_id, next->number - 1);
	values[REVISION_TABLE_ID] = Int64GetDatum((int64) next->table_id);
	values[REVISION_NUMBER] = Int32GetDatum(next->number);
	values[REVISION_STAMP] = TimestampTzGetDatum(stamp);
	values[REVISION_SCHEMA_NAME] = CStringGetTextDatum(next->schema_name);
	values[REVISION_TABLE_NAME] = CStringGetTextDatum(next->table_name);
	values[REVISION_DEFINITION] = CStringGetTextDatum(next->definition);
	relata_extension_insert("schema_log", values, nulls);
}

/*
 * Note a table's present shape, to be logged as a new revision at commit if it
 * has changed.  Call it after DDL, holding a lock that keeps out other DDL.
 * Does nothing for a partition, which has no shape of its own, or for a mirror.
 */
void
relata_revision_note(Oid relid)
{
	relata_revision_before_alter(relid);
	relata_revision_after_alter(relid);
}

/* The first half of relata_revision_note().  Call it before DDL that may change the primary key. */
void
relata_revision_before_alter(Oid relid)
{
	if (relata_table(relid)->root == relid && noted(relata_table(relid)->id) == NULL)
		relata_primary_key_keep(relid);
}

/* The second half, for after that DDL. */
void
relata_revision_after_alter(Oid relid)
{
	Oid root = relata_table(relid)->root;
	const RelataRevision *shape;
	RelataRevision *kept;

	if (root != relid || !OidIsValid(relata_table(root)->history) ||
		relata_is_mirror(relata_table(root)))
		return;
	shape = describe_table(root, NIL);
	kept = MemoryContextAlloc(TopTransactionContext, sizeof(RelataRevision));
	*kept = (RelataRevision){
		.table_id = shape->table_id,
		.stamp = RELATA_PROVISIONAL,
		.schema_name = MemoryContextStrdup(TopTransactionContext, shape->schema_name),
		.table_name = MemoryContextStrdup(TopTransactionContext, shape->table_name),
		.definition = MemoryContextStrdup(TopTransactionContext, shape->definition),
	};
	relata_at_stamp(write_revision, kept);
}

/*
 * Like relata_revisions(), but include the shape that this transaction has
 * noted.  If there would be none, the present shape of "relid" is used, so the
 * list is never empty.
 */
List *
relata_revisions_with_pending(uint64 table_id, Oid relid, Snapshot snapshot)
{
	List *revisions = relata_revisions(table_id, snapshot);
	const RelataRevision *shape = noted(table_id);

	if (shape != NULL)
		return append_noted(revisions, shape);
	return revisions != NIL ? revisions : list_make1(describe_table(relid, NIL));
}

/* The name under which one of relata's columns is shown beside those of a revision. */
const char *
relata_revision_own_name(const RelataRevision *revision, RelataColumn column)
{
	if (relata_revision_column_named(revision, relata_columns[column].name) != NULL)
		return relata_columns[column].spare_name;
	return relata_columns[column].name;
}
