/*-------------------------------------------------------------------------
 * undrop.c
 *		relata.undrop(): put a retired table back in service.
 *
 * A new table takes over the retired history, and with it the table's id.  Its last rows come back
 * as new versions under their own row ids.  So nothing that was sealed changes, and the table was
 * empty from the drop until now.
 *
 * The table has its owner's expressions, so all is done as that role.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/base/support.h"
#include "core/catalog/label.h"
#include "core/catalog/mirror.h"
#include "core/catalog/privileges.h"
#include "core/catalog/read_context.h"
#include "core/clock/clock.h"
#include "core/clock/event_log.h"
#include "core/common/owner_sql.h"
#include "core/common/run_as.h"
#include "core/ddl/adopt.h"
#include "core/ddl/enroll.h"
#include "core/ddl/last_definition.h"
#include "core/ddl/last_grants.h"
#include "core/provenance/settings.h"
#include "core/store/lives.h"
#include "core/store/old_snapshot.h"
#include "core/table/former_names.h"
#include "core/value/json_tree.h"
#include "feature/undo/undrop.h"

static void
refuse(Oid history, const char *detail, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot bring back table %s", relata_label_value(history, "retired")),
			 errdetail_internal("%s", detail),
			 errhint("%s", hint)));
}

static Jsonb *
parse_json(const char *text)
{
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
}

/*
 * Find when the table was dropped.  A drop in the commit that brought it back closed no rows.  If
 * release 1.0 dropped it, its options are those that it was last given, or else the defaults.
 */
static void
read_events(Undrop *undrop)
{
	TimestampTz brought_back = DT_NOBEGIN;

	undrop->dropped_at = DT_NOBEGIN;
	foreach_ptr(const RelataLoggedEvent, event, relata_events_of(undrop->retired->id))
	{
		if (strcmp(event->kind, "undrop") == 0)
			brought_back = event->stamp;
		else if (strcmp(event->kind, "drop") == 0 || strcmp(event->kind, "release") == 0)
			undrop->dropped_at = event->stamp != brought_back ? event->stamp : undrop->dropped_at;
		else if (undrop->definition == NULL && strcmp(event->kind, "configure") == 0)
			undrop->options = parse_json(event->detail);
		else if (undrop->definition == NULL && strcmp(event->kind, "adopt") == 0)
			undrop->options = parse_json("{\"reads_current\": true}");
	}
}

static bool
is_dropped_in_this_transaction(uint64 table_id)
{
	const Datum *values;
	const bool *nulls;

	for (int i = 0; relata_pending_event(i, &values, &nulls); i++)
	{
		const char *kind = TextDatumGetCString(values[EVENT_KIND]);

		if (DatumGetUInt64(values[EVENT_TABLE_ID]) == table_id &&
			(strcmp(kind, "drop") == 0 || strcmp(kind, "release") == 0))
			return true;
	}
	return false;
}

static void
require_last_rows(const Undrop *undrop)
{
	const char *by_versions = "Copy what you need from relata.versions().";
	Oid history = undrop->retired->history;
	bool lives_on = OidIsValid(relata_released_table(history));

	foreach_ptr(const RelataLife, life, relata_lives(undrop->retired->id)->all)
		lives_on |= !life->is_earlier && relata_label_value(history, "released") != NULL;
	if (lives_on)
		refuse(history, "It was released, and its rows live on in another table.",
			   "relata.adopt() keeps a plain table's history from then on.");
	if (is_dropped_in_this_transaction(undrop->retired->id))
		refuse(history, "This transaction has dropped it.", "Roll back, or commit first.");
	if (TIMESTAMP_IS_NOBEGIN(undrop->dropped_at))
		refuse(history, "It was restored without the log that says when it was dropped.",
			   by_versions);
	if (relata_label_text(undrop->options, "adopting") != NULL)
		refuse(history, "It was dropped before its adoption had reached all rows.", by_versions);
}

/* The name that it had, or another.  One without a schema is in the schema that it had. */
static RangeVar *
choose_name(Oid history, text *given)
{
	text *had = cstring_to_text(relata_label_value(history, "retired"));
	RangeVar *name = makeRangeVarFromNameList(textToQualifiedNameList(given != NULL ? given : had));
	RangeVar *old = makeRangeVarFromNameList(textToQualifiedNameList(had));
	char *schema = relata_label_value(history, "schema");

	if (name->catalogname != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_NAME),
				 errmsg("name of a table cannot have a database"),
				 errhint("Give it as 'table' or 'schema.table'.")));
	if (given == NULL || name->schemaname == NULL)
		name->schemaname = schema != NULL ? schema : old->schemaname;
	return name;
}

static Oid
require_room(const RangeVar *name, Oid owner)
{
	const char *hint = "Give the table another name, with name => 'schema.table'.";
	Oid schema = get_namespace_oid(name->schemaname, true);
	const Oid roles[] = {GetUserId(), owner};

	if (!OidIsValid(schema))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_SCHEMA),
				 errmsg("schema \"%s\" does not exist", name->schemaname),
				 errhint("%s", hint)));
	for (size_t i = 0; i < lengthof(roles); i++)
		if (object_aclcheck(NamespaceRelationId, schema, roles[i], ACL_CREATE) != ACLCHECK_OK ||
			object_aclcheck(NamespaceRelationId, schema, roles[i], ACL_USAGE) != ACLCHECK_OK)
			ereport(ERROR,
					(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					 errmsg("permission denied for schema %s", name->schemaname),
					 errdetail("The table's owner needs USAGE and CREATE on it."),
					 errhint("%s", hint)));
	if (OidIsValid(get_relname_relid(name->relname, schema)))
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_TABLE),
				 errmsg("relation \"%s\" already exists", name->relname),
				 errhint("%s", hint)));
	return schema;
}

/* Enrolling names the history and the companion anew. */
static void
set_options(const Undrop *undrop)
{
	JsonbValue options = relata_json_unpack(undrop->options != NULL ? undrop->options :
																	  parse_json("{}"));

	for (int i = 0; options.type == jbvObject && i < options.val.object.nPairs; i++)
	{
		const JsonbPair *pair = &options.val.object.pairs[i];
		const char *key = pnstrdup(pair->key.val.string.val, pair->key.val.string.len);
		StringInfo value = makeStringInfo();

		relata_json_append(value, &pair->value);
		if (strcmp(key, "id") != 0 && strcmp(key, "history") != 0 && strcmp(key, "companion") != 0)
			relata_label_set_json(RelationRelationId, undrop->relid, key, value->data);
	}
}

/* The new table has default privileges, and history those that the old one had. */
static void
close_to_others(const Undrop *undrop)
{
	Oid history = undrop->retired->history;
	Relation rel = table_open(history, NoLock);
	bool has_row_security = rel->rd_rel->relrowsecurity;

	table_close(rel, NoLock);
	relata_grants_withdraw(history);
	relata_grants_withdraw(undrop->relid);
	foreach_oid(sequence, getOwnedSequences(undrop->relid))
		relata_grants_withdraw(sequence);
	if (has_row_security)
		relata_owner_ddl(history, "ALTER TABLE %s ENABLE ROW LEVEL SECURITY", undrop->name);
	if (relata_label_flag(undrop->definition, "forces_row_security"))
		relata_owner_ddl(history, "ALTER TABLE %s FORCE ROW LEVEL SECURITY", undrop->name);
}

static void
bring_back(Undrop *undrop, Oid schema, const char *name)
{
	RelataEnrollment enrollment = {
		.history = undrop->retired->history,
		.has_companion = relata_label_text(undrop->options, "companion") != NULL};
	const RelataRevision *last = llast(undrop->retired->revisions);

	if (strcmp(undrop->name, quote_qualified_identifier(last->schema_name, last->table_name)) != 0)
		relata_former_name_add(enrollment.history,
							   (RelataName){0, last->schema_name, last->table_name});
	relata_undrop_read_columns(undrop);
	relata_undrop_create_table(undrop, schema, name);
	relata_refuse_table(name, relata_enrollment_obstacle(undrop->relid));
	close_to_others(undrop);
	enrollment.period = relata_period_of_label(undrop->relid, undrop->options);
	if (!enrollment.has_companion)
		relata_add_columns(undrop->relid, true, &enrollment);
	set_options(undrop);
	relata_enroll(undrop->relid, &enrollment, "undrop");
	relata_shut_out_old_snapshots(enrollment.history);
	PushActiveSnapshot(GetLatestSnapshot());
	relata_undrop_load(undrop);
	PopActiveSnapshot();
	if (undrop->definition == NULL)
		relata_undrop_guess_key(undrop);
}

static void
report(const Undrop *undrop)
{
	StringInfo detail = makeStringInfo();

	foreach_ptr(const char, lost, undrop->lost)
		appendStringInfo(detail, "\n%s", lost);
	ereport(NOTICE,
			(errmsg("table %s is back, and only its owner has privileges on it", undrop->name),
			 detail->len > 0 ? errdetail("It does not have:%s", detail->data) : 0));
}

PG_FUNCTION_INFO_V1(relata_undrop);
/* SQL function relata.undrop(): put a retired table back in service. */
Datum
relata_undrop(PG_FUNCTION_ARGS)
{
	Undrop undrop = {0};
	RelataSavedRole saved;
	RangeVar *name;
	Oid history;
	Oid schema;

	if (PG_ARGISNULL(0))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				 errmsg("table must not be null"),
				 errhint("relata.find() gives NULL unless the view relata.retired_tables has the "
						 "name. A table that never had a row leaves no history.")));
	history = PG_GETARG_OID(0);
	relata_lock_as_owner(history);
	if (relata_relation(history) == NULL || !relata_relation(history)->retired)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("%s is not a retired table", relata_qualified_name(history)),
				 errhint("If another table has taken its name, give its history, which the view "
						 "relata.retired_tables has.")));
	relata_read_context_require_present(history);
	if (relata_database_is_mirror())
		relata_mirror_refuse("bring back a table");
	PushActiveSnapshot(GetLatestSnapshot());
	undrop.retired = relata_stored_table_named(history, GetActiveSnapshot());
	undrop.definition = relata_undrop_member(relata_label_of(history), RELATA_LAST_DEFINITION);
	undrop.options = relata_undrop_member(undrop.definition, "options");
	undrop.trusts_code = !relata_label_flag(relata_label_of(history), "handed_over");
	read_events(&undrop);
	require_last_rows(&undrop);
	name = choose_name(history, PG_ARGISNULL(1) ? NULL : PG_GETARG_TEXT_PP(1));
	schema = require_room(name, relata_relation_owner(history));
	undrop.name = quote_qualified_identifier(name->schemaname, name->relname);

	saved = relata_run_as(relata_relation_owner(history), RELATA_RUN_MAINTENANCE);
	if (relata_settings.method[0] == '\0')
		relata_set_config("relata.method", "undrop", GUC_ACTION_SAVE);
	bring_back(&undrop, schema, name->relname);
	relata_run_as_end(saved);
	PopActiveSnapshot();
	report(&undrop);
	PG_RETURN_OID(undrop.relid);
}
