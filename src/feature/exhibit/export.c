/*-------------------------------------------------------------------------
 * export.c
 *		relata.exhibit_export(): an exhibit as one signed file.
 *
 * Each link is replayed as the caller, so the file holds nothing that the caller could
 * not read, and no query that relata.exhibits would hide.  A link that cannot be shown
 * keeps its place in the chain.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "compat.h"
#include "feature/exhibit/events.h"
#include "feature/exhibit/owner.h"
#include "feature/exhibit/replay.h"
#include "feature/ledger/prove.h"
#include "feature/ledger/signing.h"

#define HEADER "relata exhibit v"

/*
 * Append a link's definitions and imports, and return whether it has any.
 * Format 1 sealed neither definitions nor imports, so the server's signature
 * must do for those.
 */
static bool
append_context(StringInfo file, const RelataLink *link, const RelataReplay *replay)
{
	RelataTerms *terms = relata_terms_decode(link->terms);

	terms->definitions = replay->definitions;
	terms->imported = relata_exhibit_imports(terms->tables, link->system_time, link->stable_time);
	if (terms->definitions == NIL && terms->imported == NIL)
		return false;
	appendStringInfo(file, "context %s\n", relata_terms_encode_context(terms));
	return true;
}

/*
 * Replay a link, and append it to the file.  Returns whether the link has a
 * line that version 1 of the file lacks.
 */
static bool
append_link(StringInfo file, const RelataLink *link)
{
	StringInfo result = makeStringInfo();
	RelataReplay replay = {.status = RELATA_DENIED, .detail = "it belongs to another role"};

	if (link->terms == NULL || relata_link_is_shown(link))
		replay =
			relata_replay((RelataRun){.link = link, .role = GetUserId(), .copies.lines = result});
	relata_link_append_head(file, link);
	appendStringInfo(file, "seal %s\n", link->seal);
	if (replay.status != RELATA_VERIFIED && replay.status != RELATA_KEPT)
	{
		ereport(replay.status == RELATA_MISMATCH ? ERROR : WARNING,
				(errcode(replay.status == RELATA_MISMATCH ? ERRCODE_DATA_CORRUPTED :
															ERRCODE_WARNING),
				 errmsg("could not export the query and result of link %d of exhibit \"%s\"",
						link->seq, link->exhibit),
				 errdetail("Its status is \"%s\": %s.", relata_replay_statuses[replay.status],
						   replay.detail)));
		appendStringInfo(file, "withheld %s\n", relata_replay_statuses[replay.status]);
		return false;
	}
	relata_link_append_terms(file, link);
	appendStringInfoString(file, replay.kept != NULL ?
									 replay.kept->lines :
									 pg_any_to_server(result->data, result->len, PG_UTF8));
	return link->format == RELATA_LINK_FIRST_FORMAT && append_context(file, link, &replay);
}

/* The last seal covers all before it. */
static void
append_proof(StringInfo file, const RelataLink *last, TimestampTz stamp, const char *checkpoint)
{
	MerkleBytes proof = relata_note_bytes(
		relata_prove_event(stamp, RELATA_EXHIBIT_EVENT, relata_link_event(last), checkpoint));

	appendStringInfo(file, "proof %s\n",
					 merkle_base64_encode(proof.data, proof.size,
										  palloc(MERKLE_BASE64_SIZE(proof.size))));
}

static char *
export_exhibit(const char *exhibit, const char *checkpoint)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata export",
												  ALLOCSET_DEFAULT_SIZES);
	const RelataLink *last = relata_link_required(exhibit, NULL);
	TimestampTz stamp = relata_exhibit_find_event(last->stable_time, 0, RELATA_EXHIBIT_EVENT,
												  relata_link_event(last));
	StringInfo file = makeStringInfo();

	if (stamp == DT_NOEND)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("no commit has recorded link %d of exhibit \"%s\"", last->seq,
						last->exhibit),
				 errhint("If this transaction added it, commit first. Otherwise call "
						 "relata.verify().")));
	appendStringInfoString(file, HEADER "1\n");
	for (int32 seq = 1; seq <= last->seq; seq++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		if (append_link(file, relata_link_required(last->exhibit, &seq)))
			file->data[strlen(HEADER)] = '2';
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	append_proof(file, last, stamp, checkpoint);
	return relata_sign_note(file->data);
}

PG_FUNCTION_INFO_V1(relata_exhibit_export);
/*
 * SQL function relata.exhibit_export(): an exhibit as one signed file, which
 * "relata verify" checks with no database.
 */
Datum
relata_exhibit_export(PG_FUNCTION_ARGS)
{
	const char *checkpoint =
		PG_NARGS() > 1 && !PG_ARGISNULL(1) ? text_to_cstring(PG_GETARG_TEXT_PP(1)) : NULL;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(
		cstring_to_text(export_exhibit(text_to_cstring(PG_GETARG_TEXT_PP(0)), checkpoint)));
}
