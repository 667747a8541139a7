/*-------------------------------------------------------------------------
 * subscribed.c
 *		Keep a relata table from subscribing to the live rows of another.
 *
 * PostgreSQL sends a deletion, a retraction and an erasure alike, as a DELETE.  A table that keeps
 * a history of its own would take each for a deletion: it would hold true what was retracted, and
 * keep what was erased.  Nothing in the stream says what kind of table its source is, so we ask the
 * publisher, over a connection like the subscription's own.  The source may have been released,
 * renamed or dropped since, so a worker also asks what it was when the transaction committed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_subscription.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "replication/origin.h"
#include "replication/walreceiver.h"
#include "replication/worker_internal.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/label.h"
#include "core/catalog/mirror.h"
#include "core/table/subscribed.h"

#define FIRST_SERVER_WITH_RELATA 150000

/* History relations have labels too, so they are among the rows. */
#define PUBLISHED_TABLES \
	"SELECT schemaname::text, tablename::text FROM pg_catalog.pg_publication_tables," \
	" pg_catalog.pg_namespace n JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid" \
	" WHERE (n.nspname, c.relname) = (schemaname, tablename) AND pubname IN (NULL%s) AND EXISTS (" \
	"SELECT FROM pg_catalog.pg_seclabel WHERE provider = 'relata' AND classoid = c.tableoid" \
	" AND objoid IN (c.oid, pg_catalog.pg_partition_root(c.oid)))"

/* The publisher's clock, and whether it has relata_internal.was_relata_table(). */
#define ABOUT_PUBLISHER \
	"SELECT pg_catalog.now(), EXISTS (SELECT FROM pg_catalog.pg_proc p, pg_catalog.pg_namespace n" \
	" WHERE n.oid = pronamespace AND (nspname, proname) = ('relata_internal', 'was_relata_table'))"

/* What a worker last found out, and for which of the publisher's transactions that holds. */
static struct
{
	List *relids;
	TimestampTz since; /* when the transaction that made it ask committed */
	TimestampTz until; /* when it asked, also by the publisher's clock */
} checked;

/* The relata tables, other than mirrors, from which this worker's transaction has deleted. */
static List *deleted_from;

static TupleTableSlot *
ask(WalReceiverConn *connection, const char *query, int count, const Oid *types,
	WalRcvExecResult **result)
{
	*result = walrcv_exec(connection, query, count, types);
	if ((*result)->status != WALRCV_OK_TUPLES)
		ereport(ERROR,
				(errcode(ERRCODE_CONNECTION_FAILURE),
				 errmsg("could not ask the publisher for its relata tables: %s", (*result)->err)));
	return MakeSingleTupleTableSlot((*result)->tupledesc, &TTSOpsMinimalTuple);
}

/* Put the one row that a query gives in "values".  Its types are passed by value. */
static void
fetch_row(WalReceiverConn *connection, const char *query, int count, const Oid *types,
		  Datum *values)
{
	WalRcvExecResult *result;
	TupleTableSlot *slot = ask(connection, query, count, types, &result);

	tuplestore_gettupleslot(result->tuplestore, true, false, slot);
	slot_getallattrs(slot);
	memcpy(values, slot->tts_values, count * sizeof(Datum));
	ExecDropSingleTupleTableSlot(slot);
	walrcv_clear_result(result);
}

/* The local relations that have the names of the relata tables and histories in publications. */
static List *
fetch_published(WalReceiverConn *connection, const List *publications)
{
	const Oid types[] = {TEXTOID, TEXTOID};
	StringInfo names = makeStringInfo();
	List *relids = NIL;
	WalRcvExecResult *result;
	TupleTableSlot *slot;

	foreach_ptr(String, name, publications)
		appendStringInfo(names, ", %s", quote_literal_cstr(strVal(name)));
	slot = ask(connection, psprintf(PUBLISHED_TABLES, names->data), lengthof(types), types,
			   &result);
	while (tuplestore_gettupleslot(result->tuplestore, true, false, slot))
	{
		Oid schema;

		slot_getallattrs(slot);
		schema = get_namespace_oid(TextDatumGetCString(slot->tts_values[0]), true);
		relids = lappend_oid(relids,
							 get_relname_relid(TextDatumGetCString(slot->tts_values[1]), schema));
	}
	ExecDropSingleTupleTableSlot(slot);
	walrcv_clear_result(result);
	return relids;
}

static void
refuse(Oid relid)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("relata table \"%s\" cannot subscribe to the live rows of another",
					get_rel_name(relid)),
			 errdetail("Retractions and erasures would reach it as deletions, and stay in its "
					   "history."),
			 errhint("Make it a mirror, with relata.publish(..., history => true), or keep it "
					 "with relata.materialize(). A plain table can take the live rows.")));
}

static void
require_mirrors(const List *published)
{
	foreach_oid(relid, published)
	{
		const RelataTable *table = OidIsValid(relid) ? relata_table(relid) : NULL;

		if (table != NULL && !list_member_oid(published, table->history) &&
			!relata_is_mirror(table))
			refuse(relid);
	}
}

/* Refuse the transaction's deletions if they came from a relata table, whatever that is now. */
static void
require_plain_sources(WalReceiverConn *connection)
{
	foreach_oid(relid, deleted_from)
	{
		Datum was;

		fetch_row(connection,
				  psprintf("SELECT relata_internal.was_relata_table(%s, %s, " INT64_FORMAT ")",
						   quote_literal_cstr(get_namespace_name(get_rel_namespace(relid))),
						   quote_literal_cstr(get_rel_name(relid)),
						   (int64) timestamptz_to_time_t(replorigin_session_origin_timestamp)),
				  1, (Oid[]){BOOLOID}, &was);
		if (DatumGetBool(was))
			refuse(relid);
	}
}

/* Raise an error for such a subscription.  Returns NULL, or why there is no connection. */
static char *
check(const char *conninfo, bool needs_password, const List *publications)
{
	char *failure = NULL;
	WalReceiverConn *connection;

	load_file("libpqwalreceiver", false);
	connection = compat_connect_logical(conninfo, needs_password, "relata", &failure);
	if (connection == NULL)
		return failure;
	PG_TRY();
	{
		Datum about[2] = {TimestampTzGetDatum(DT_NOEND), BoolGetDatum(false)};

		if (walrcv_server_version(connection) >= FIRST_SERVER_WITH_RELATA)
		{
			fetch_row(connection, ABOUT_PUBLISHER, 2, (Oid[]){TIMESTAMPTZOID, BOOLOID}, about);
			require_mirrors(fetch_published(connection, publications));
		}
		if (DatumGetBool(about[1]))
			require_plain_sources(connection);
		checked.until = DatumGetTimestampTz(about[0]);
	}
	PG_FINALLY();
	{
		walrcv_disconnect(connection);
	}
	PG_END_TRY();
	return NULL;
}

static bool
is_turned_off(const List *options, const char *name)
{
	foreach_ptr(DefElem, option, options)
		if (strcmp(option->defname, name) == 0)
			return !defGetBoolean(option);
	return false;
}

/*
 * Call this before CREATE SUBSCRIPTION runs, since an error would not take back its slot.  The
 * server has then checked no privileges, so other roles are left to the subscription's own check.
 * The statement itself reports a publisher that cannot be reached.
 */
void
relata_subscription_check_new(const CreateSubscriptionStmt *stmt)
{
	if (superuser() && !is_turned_off(stmt->options, "connect") && relata_label_relations() != NIL)
		check(stmt->conninfo, false, stmt->publication);
}

/* Call this after ALTER SUBSCRIPTION has run. */
void
relata_subscription_check_altered(const AlterSubscriptionStmt *stmt)
{
	const Subscription *subscription;

	if ((stmt->kind != ALTER_SUBSCRIPTION_REFRESH &&
		 stmt->kind != ALTER_SUBSCRIPTION_SET_PUBLICATION &&
		 stmt->kind != ALTER_SUBSCRIPTION_ADD_PUBLICATION) ||
		is_turned_off(stmt->options, "refresh") || relata_label_relations() == NIL)
		return;
	CommandCounterIncrement();
	subscription = GetSubscription(get_subscription_oid(stmt->subname, false), false);
	check(subscription->conninfo, compat_needs_password(subscription), subscription->publications);
}

/* Call this before a row is deleted from a relata table that is no mirror. */
void
relata_subscription_note_delete(Oid relid)
{
	MemoryContext caller;

	if (!IsLogicalWorker())
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	deleted_from = list_append_unique_oid(deleted_from, relid);
	MemoryContextSwitchTo(caller);
}

/*
 * Either table may be adopted at any time, so an answer holds only for what had committed when the
 * publisher gave it.  A worker that has fallen behind therefore asks once for many transactions.
 */
static void
check_deletions(void)
{
	TimestampTz committed = replorigin_session_origin_timestamp;
	bool still_holds = committed >= checked.since && committed < checked.until;
	TimestampTz until = checked.until;
	MemoryContext caller;
	const char *failure;

	if (still_holds && list_difference_oid(deleted_from, checked.relids) == NIL)
		return;
	failure = check(MySubscription->conninfo, compat_needs_password(MySubscription),
					MySubscription->publications);
	if (failure != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_CONNECTION_FAILURE),
				 errmsg("could not ask the publisher for its relata tables: %s", failure)));
	if (still_holds)
		checked.until = until; /* the other tables' answers are no newer */
	else
	{
		list_free(checked.relids);
		checked.relids = NIL;
	}
	checked.since = committed;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	checked.relids = list_concat_unique_oid(checked.relids, deleted_from);
	MemoryContextSwitchTo(caller);
}

/* Transaction callback.  A worker learns when its transaction committed only as it ends. */
void
relata_subscription_on_transaction(XactEvent event)
{
	if (deleted_from != NIL && (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE))
		check_deletions();
	deleted_from = NIL;
}
