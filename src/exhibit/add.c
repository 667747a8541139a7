/*-------------------------------------------------------------------------
 * add.c
 *		relata.exhibit_add(): seal a query as the next link of an exhibit.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/viewpoint.h"
#include "clock/stable_time.h"
#include "exhibit/run.h"
#include "exhibit/statement.h"
#include "provenance/random.h"
#include "provenance/settings.h"
#include "provenance/statement_text.h"
#include "query/dialect_functions.h"
#include "store/holds.h"
#include "table/journal.h"

#define MAX_NAME_BYTES 200

static char *
checked_name(FunctionCallInfo fcinfo)
{
	char *name = PG_ARGISNULL(0) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(0));
	bool printable = true;

	for (const char *c = name; *c != '\0'; c++)
		printable &= (unsigned char) *c >= ' ' && *c != '\x7f';
	if (*name == '\0' || strlen(name) > MAX_NAME_BYTES || !printable)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid name of an exhibit"),
				 errhint("Give 1 to %d bytes, with no control characters.", MAX_NAME_BYTES)));
	return name;
}

static char *
new_salt(void)
{
	MerkleHash salt;

	relata_random(salt.bytes, sizeof(salt.bytes));
	return relata_hash_text(salt);
}

/* The query may be in the dialect, and may state a purpose of its own. */
static void
read_query(RelataTerms *terms)
{
	char *sql = relata_native_sql(terms->query);
	const char *purpose = relata_text_purpose((RelataStatementText){sql, 0, 0});

	if (purpose == NULL)
		purpose = relata_purpose();
	terms->purpose = pstrdup(purpose != NULL ? purpose : "");
	terms->statement = relata_statement_resolve(sql);
	terms->settings = relata_run_settings();
}

static void
warn_of_own_writes(const RelataBoundTable *table)
{
	ListCell *cell;

	foreach(cell, relata_journal_relations())
	{
		if (((JournalRelation *) lfirst(cell))->table_id != table->id)
			continue;
		ereport(WARNING,
				(errmsg("exhibit leaves out this transaction's writes to table \"%s\"", table->name),
				 errhint("Commit first to include them.")));
		break;
	}
}

/* The argument, or else the session's viewpoint, or else the latest time that is stable. */
static TimestampTz
choose_pin(FunctionCallInfo fcinfo, TimestampTz stable)
{
	TimestampTz pin = stable;

	if (!PG_ARGISNULL(2))
		pin = PG_GETARG_TIMESTAMPTZ(2);
	else
		relata_viewpoint_time(RELATA_SYSTEM_AXIS, &pin);
	if (pin > GetCurrentTimestamp() && pin > stable)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot pin an exhibit to a system time that has yet to come"),
				 errhint("Give no system time to pin it to the last commit.")));

	/* No commit that has ended lies between the two. */
	return Min(pin, stable);
}

static void
append_link(RelataLink *link)
{
	const RelataLink *last;

	LockDatabaseObject(RelationRelationId, relata_extension_relid("exhibit_links"),
					   (uint16) hash_bytes((const unsigned char *) link->exhibit, (int) strlen(link->exhibit)), ExclusiveLock);
	last = relata_link_last(link->exhibit);
	link->seq = last != NULL ? last->seq + 1 : 1;
	link->previous = last != NULL ? last->seal : NULL;
	relata_link_store(link);
}

static Datum
describe_link(FunctionCallInfo fcinfo, const RelataLink *link)
{
	Datum values[] = {Int32GetDatum(link->seq), CStringGetTextDatum(link->seal), TimestampTzGetDatum(link->system_time)};
	bool nulls[lengthof(values)] = {0};
	TupleDesc desc;

	get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, nulls));
}

PG_FUNCTION_INFO_V1(relata_exhibit_add);
Datum
relata_exhibit_add(PG_FUNCTION_ARGS)
{
	RelataLink link = {.exhibit = checked_name(fcinfo),
					   .format = RELATA_LINK_FORMAT,
					   .added_at = GetCurrentStatementStartTimestamp()};
	RelataTerms terms = {.query = PG_ARGISNULL(1) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(1))};
	RelataRun run =
		{.link = &link, .terms = &terms, .role = GetUserId(), .adds = true, .only_prepare = true};
	ListCell *cell;

	PreventCommandIfReadOnly("relata.exhibit_add()");
	if (PG_NARGS() > 3 && (PG_ARGISNULL(3) || PG_GETARG_BOOL(3)))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("cannot keep a result")));
	read_query(&terms);

	/* Find the tables first: an erasure must come before the result, or see the link. */
	relata_run(&run);
	foreach(cell, run.tables)
	{
		warn_of_own_writes(lfirst(cell));
		relata_lock_out_removals(((RelataBoundTable *) lfirst(cell))->id);
	}
	link.stable_time = relata_wait_for_stable();
	link.system_time = choose_pin(fcinfo, link.stable_time);
	link.role = GetUserNameFromId(GetUserId(), false);
	link.salt = new_salt();

	terms.tables = run.tables;
	run.only_prepare = false;
	run.purpose = *terms.purpose != '\0' ? terms.purpose : NULL;
	relata_run(&run);
	terms.basis = run.basis;
	terms.under_policies = run.under_policies;
	link.terms = relata_terms_encode(&terms);
	link.result_digest = run.result_digest;
	append_link(&link);
	foreach(cell, terms.tables)
		relata_pin_add(((RelataBoundTable *) lfirst(cell))->id,
					   &(RelataPin){run.reads_earlier ? DT_NOBEGIN : link.system_time, link.system_time, link.exhibit, link.seq});
	CommandCounterIncrement();
	PG_RETURN_DATUM(describe_link(fcinfo, &link));
}
