/*-------------------------------------------------------------------------
 * export.c
 *		relata.exhibit_export(): an exhibit as one signed file.
 *
 * Each link is replayed as the caller, so the file holds nothing that the caller could
 * not read.  A link that cannot be shown keeps its place in the chain.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "compat.h"
#include "exhibit/events.h"
#include "exhibit/replay.h"
#include "ledger/prove.h"
#include "ledger/signing.h"

/* Under row security, users who may not see each other's rows can get the same result. */
static bool
may_read_terms(const RelataLink *link, RelataReplay replay)
{
	Oid sealer = get_role_oid(link->role, true);

	return !replay.under_policies || (OidIsValid(sealer) && has_privs_of_role(GetUserId(), sealer));
}

static void
append_link(StringInfo file, const RelataLink *link)
{
	StringInfo result = makeStringInfo();
	RelataReplay replay = relata_replay((RelataRun){.link = link, .role = GetUserId(), .copies.lines = result});

	if (replay.status == RELATA_VERIFIED && !may_read_terms(link, replay))
		replay = (RelataReplay){.status = RELATA_DENIED, .detail = "another role sealed it, and row security applies"};
	if (replay.status != RELATA_VERIFIED)
		ereport(replay.status == RELATA_MISMATCH ? ERROR : WARNING,
				(errcode(replay.status == RELATA_MISMATCH ? ERRCODE_DATA_CORRUPTED : ERRCODE_WARNING),
				 errmsg("could not export the query and result of link %d of exhibit \"%s\"", link->seq, link->exhibit),
				 errdetail("Its status is \"%s\": %s.", relata_replay_statuses[replay.status], replay.detail)));
	relata_link_append_head(file, link);
	appendStringInfo(file, "seal %s\n", link->seal);
	if (replay.status != RELATA_VERIFIED)
	{
		appendStringInfo(file, "withheld %s\n", relata_replay_statuses[replay.status]);
		return;
	}
	relata_link_append_terms(file, link);
	appendStringInfoString(file, pg_any_to_server(result->data, result->len, PG_UTF8));
}

/* The last seal covers all before it. */
static void
append_proof(StringInfo file, const RelataLink *last, TimestampTz stamp)
{
	MerkleBytes proof = relata_note_bytes(relata_prove_event(stamp, RELATA_EXHIBIT_EVENT, relata_link_event(last)));

	appendStringInfo(file, "proof %s\n", merkle_base64_encode(proof.data, proof.size, palloc(MERKLE_BASE64_SIZE(proof.size))));
}

PG_FUNCTION_INFO_V1(relata_exhibit_export);
Datum
relata_exhibit_export(PG_FUNCTION_ARGS)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata export", ALLOCSET_DEFAULT_SIZES);
	const RelataLink *last = relata_link_required(text_to_cstring(PG_GETARG_TEXT_PP(0)), NULL);
	TimestampTz stamp = relata_exhibit_find_event(last->stable_time, 0, RELATA_EXHIBIT_EVENT, relata_link_event(last));
	StringInfo file = makeStringInfo();

	if (stamp == DT_NOEND)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("no commit has recorded link %d of exhibit \"%s\"", last->seq, last->exhibit),
				 errhint("If this transaction added it, commit first. Otherwise call relata.verify().")));
	appendStringInfoString(file, "relata exhibit v1\n");
	for (int32 seq = 1; seq <= last->seq; seq++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		append_link(file, relata_link_required(last->exhibit, &seq));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	append_proof(file, last, stamp);
	PG_RETURN_TEXT_P(cstring_to_text(relata_sign_note(file->data)));
}
