/*-------------------------------------------------------------------------
 * add.c
 *		relata.exhibit_add(): seal a query as the next link of an exhibit.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/read_context.h"
#include "core/clock/stable_time.h"
#include "core/common/random.h"
#include "core/provenance/settings.h"
#include "core/provenance/statement_text.h"
#include "core/query/dialect_functions.h"
#include "core/store/holds.h"
#include "core/table/journal.h"
#include "feature/exhibit/events.h"
#include "feature/exhibit/kept.h"
#include "feature/exhibit/owner.h"
#include "feature/exhibit/removals.h"
#include "feature/exhibit/run.h"
#include "feature/exhibit/statement.h"

#define MAX_NAME_BYTES 200
#define MAX_TERMS_BYTES (16 * 1024 * 1024)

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

/*
 * Fill in a link's terms from the user's query.  The query may be in the
 * dialect, and may state a purpose of its own.
 */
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
	foreach_ptr(JournalRelation, relation, relata_journal_relations())
	{
		if (relation->table_id != table->id)
			continue;
		ereport(WARNING,
				(errmsg("exhibit leaves out this transaction's writes to table \"%s\"",
						table->name),
				 errhint("Commit first to include them.")));
		break;
	}
}

/* The argument, or else the session's read context, or else the latest time that is stable. */
static TimestampTz
choose_pin(FunctionCallInfo fcinfo, TimestampTz *stable)
{
	TimestampTz pin = *stable;

	if (!PG_ARGISNULL(2))
		pin = PG_GETARG_TIMESTAMPTZ(2);
	else
		relata_read_context_time(RELATA_SYSTEM_AXIS, &pin);
	if (pin > GetCurrentTimestamp() && pin > *stable)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot pin an exhibit to a system time that has yet to come"),
				 errhint("Give no system time to pin it to the last commit.")));

	if (pin > *stable)
		*stable = relata_wait_for_stable_at(pin);

	/* No commit lies between the two. */
	return Min(pin, *stable);
}

static bool
wants_result_kept(FunctionCallInfo fcinfo)
{
	relata_refuse_null(PG_NARGS() > 3 && PG_ARGISNULL(3), "keep_result");
	return PG_NARGS() > 3 && PG_GETARG_BOOL(3);
}

/* Run the query for the first time, and fill in what it found.  Returns the result, if kept. */
static const RelataKeptResult *
seal_result(RelataRun *run, RelataLink *link, RelataTerms *terms)
{
	RelataKeeping *keeping = link->keep_result ? relata_keeping_begin() : NULL;
	const RelataKeptResult *kept = NULL;

	terms->tables = run->tables;
	run->only_prepare = false;
	run->purpose = *terms->purpose != '\0' ? terms->purpose : NULL;
	if (keeping != NULL)
		run->copies = keeping->copies;
	relata_run(run);
	if (keeping != NULL)
	{
		kept = relata_keeping_end(keeping);
		terms->kept_digest = relata_kept_digest(link, kept->rows);
	}
	terms->basis = run->basis;
	terms->definitions = run->definitions;
	terms->under_policies = run->under_policies;
	terms->imported = relata_exhibit_imports(terms->tables, link->system_time, link->stable_time);
	link->terms = relata_terms_encode(terms);
	link->result_digest = run->result_digest;

	/* Every erasure reads the terms. */
	if (strlen(link->terms) > MAX_TERMS_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("query is too long to seal"),
				 errdetail("With its definitions, it may take %d bytes.", MAX_TERMS_BYTES),
				 errhint("Put long lists of values into a relata table.")));
	return kept;
}

static void
append_link(RelataLink *link, const RelataKeptResult *kept)
{
	const RelataLink *last;

	link->owner = relata_exhibit_lock_to_extend(link->exhibit);
	last = relata_link_last(link->exhibit);
	link->seq = last != NULL ? last->seq + 1 : 1;
	link->previous = last != NULL ? last->seal : NULL;
	relata_link_store(link, kept);
}

static Datum
describe_link(FunctionCallInfo fcinfo, const RelataLink *link)
{
	Datum values[] = {Int32GetDatum(link->seq), CStringGetTextDatum(link->seal),
					  TimestampTzGetDatum(link->system_time)};
	bool nulls[lengthof(values)] = {0};
	TupleDesc desc;

	get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, nulls));
}

PG_FUNCTION_INFO_V1(relata_exhibit_add);
/*
 * SQL function relata.exhibit_add(): seal a query and its result as the next
 * link of an exhibit.
 */
Datum
relata_exhibit_add(PG_FUNCTION_ARGS)
{
	RelataLink link = {.exhibit = checked_name(fcinfo),
					   .format = RELATA_LINK_FORMAT,
					   .added_at = GetCurrentStatementStartTimestamp(),
					   .author = GetUserId(),
					   .keep_result = wants_result_kept(fcinfo)};
	RelataTerms terms = {.query = PG_ARGISNULL(1) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(1))};
	RelataRun run =
		{.link = &link, .terms = &terms, .role = GetUserId(), .adds = true, .only_prepare = true};

	PreventCommandIfReadOnly("relata.exhibit_add()");
	link.owner = relata_exhibit_require_owner(link.exhibit);
	read_query(&terms);

	/* Find the tables first: an erasure must come before the result, or see the link. */
	relata_run(&run);
	foreach_ptr(const RelataBoundTable, table, run.tables)
		warn_of_own_writes(table);
	link.kept_versions = relata_link_await_removals(run.tables, link.owner);
	link.stable_time = relata_wait_for_stable();
	link.system_time = choose_pin(fcinfo, &link.stable_time);
	link.role = GetUserNameFromId(GetUserId(), false);
	link.salt = new_salt();
	append_link(&link, seal_result(&run, &link, &terms));
	if (!link.kept_versions)
		relata_link_check_at_commit(&link, terms.tables);
	foreach_ptr(RelataBoundTable, table, terms.tables)
		relata_pin_add(table->id,
					   &(RelataPin){run.reads_earlier ? DT_NOBEGIN : link.system_time,
									link.system_time, link.exhibit, link.seq});
	CommandCounterIncrement();
	PG_RETURN_DATUM(describe_link(fcinfo, &link));
}
