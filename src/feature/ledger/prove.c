/*-------------------------------------------------------------------------
 * prove.c
 *		Proofs, which "relata verify" checks with no database.
 *
 * Only a commit's leaf is stored, so an entry's path within its commit is found by
 * gathering that commit again.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/provenance/stored.h"
#include "core/store/reader_privileges.h"
#include "core/value/text_settings.h"
#include "feature/ledger/checkpoint.h"
#include "feature/ledger/gather.h"
#include "feature/ledger/log_entry.h"
#include "feature/ledger/prove.h"
#include "feature/ledger/removal.h"
#include "feature/ledger/signing.h"
#include "feature/ledger/table_entries.h"

/* An entry that a proof shows. */
typedef struct Claim
{
	TimestampTz stamp;
	StringInfo entry;
	StringInfo detail; /* what the entry has the hash of; may be empty */
	RelataWitness witness;
	uint64 index; /* of its commit in the ledger, once it has been witnessed */
	bool is_redacted;
} Claim;

/* The checkpoint that a proof leads to. */
typedef struct Goal
{
	RelataLedger *ledger;
	uint64 size;
	const char *note; /* NULL for a new one, which is signed once it covers enough */
} Goal;

/* Seal what a user's checkpoint covers, check that it is of this ledger, and return its size. */
static uint64
size_of(RelataLedger *ledger, const char *note)
{
	MerkleCheckpoint checkpoint = relata_checkpoint_read(note);

	if (checkpoint.size > ledger->tree.size && checkpoint.until.size > 0)
	{
		char *until = pnstrdup(checkpoint.until.data, checkpoint.until.size);

		relata_ledger_seal_until(ledger, DatumGetTimestampTz(DirectFunctionCall3(
											 timestamptz_in, CStringGetDatum(until),
											 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))));
	}
	return relata_checkpoint_require_of(ledger, note).size;
}

/*
 * Choose the checkpoint that a proof leads to: "note", or a new one if NULL.  A new one covers
 * all commits, unless some are to a locked table.  It then covers those that the proof needs.
 */
static Goal
goal_of(const char *note)
{
	RelataLedger *ledger = relata_ledger_seal_unless_locked();

	if (note == NULL)
		return (Goal){ledger, ledger->tree.size, NULL};
	return (Goal){ledger, size_of(ledger, note), relata_note_for_client(relata_note_bytes(note))};
}

/* Does the goal cover a commit?  A new checkpoint is extended to, if the commit has ended. */
static bool
goal_covers(Goal *goal, TimestampTz stamp)
{
	if (goal->note == NULL && stamp != DT_NOEND)
	{
		relata_ledger_seal_until(goal->ledger, stamp);
		goal->size = goal->ledger->tree.size;
	}
	return goal->size > 0 && stamp <= relata_ledger_stamp(goal->ledger, goal->size - 1);
}

static const char *
goal_note(const Goal *goal)
{
	return goal->note != NULL ? goal->note : relata_checkpoint_sign(goal->ledger);
}

static Claim *
add_claim(List **claims, TimestampTz stamp)
{
	Claim *claim = palloc0_object(Claim);

	claim->stamp = stamp;
	claim->entry = makeStringInfo();
	claim->detail = makeStringInfo();
	*claims = lappend(*claims, claim);
	return claim;
}

static void
append_line(StringInfo out, const char *start, const void *data, size_t size)
{
	appendStringInfoString(out, start);
	relata_append_base64(out, data, size);
	appendStringInfoChar(out, '\n');
}

static void
append_path(StringInfo out, const char *start, const MerklePath *path)
{
	append_line(out, start, path->hashes, sizeof(MerkleHash) * path->count);
}

/* Find the paths of all the claims on one commit, and its place in the ledger. */
static void
witness_commit(const Goal *goal, const List *claims, TimestampTz stamp)
{
	RelataEntries *entries = relata_gather_commits(stamp - 1, stamp);
	List *witnesses = NIL;
	RelataLeaf leaf;
	uint64 index = 0;
	bool intact;

	foreach_ptr(Claim, claim, claims)
	{
		claim->witness.hash = merkle_leaf_hash(claim->entry->data, claim->entry->len);
		if (claim->stamp == stamp)
			witnesses = lappend(witnesses, &claim->witness);
	}
	intact = relata_entries_next_leaf(entries, &leaf, witnesses) &&
			 relata_ledger_find(goal->ledger, stamp, &index) &&
			 merkle_hash_equal(&leaf.hash, &relata_ledger_leaf(goal->ledger, index)->hash);
	foreach_ptr(const RelataWitness, witness, witnesses)
		intact &= witness->found;
	if (!intact)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("commit of %s does not match the ledger", timestamptz_to_str(stamp)),
				 errhint("Call relata.verify() to find what has changed.")));
	relata_entries_end(entries);
	foreach_ptr(Claim, claim, claims)
		if (claim->stamp == stamp)
			claim->index = index;
}

static char *
write_proof(const Goal *goal, const List *claims)
{
	StringInfo out = makeStringInfo();
	bool is_redacted = ((const Claim *) linitial(claims))->is_redacted;

	appendStringInfo(out, "%s\n", is_redacted ? MERKLE_REDACTED_PROOF_HEADER : MERKLE_PROOF_HEADER);
	foreach_ptr(const Claim, claim, claims)
	{
		const MerkleTree *tree = &claim->witness.tree;
		MerklePath path;

		if (!claim->witness.found)
			witness_commit(goal, claims, claim->stamp);
		merkle_prove_inclusion(&path, claim->index, goal->size, relata_ledger_subtree,
							   goal->ledger);
		append_line(out, "entry ", claim->entry->data, claim->entry->len);
		if (claim->detail->len > 0)
			append_line(out, "detail ", claim->detail->data, claim->detail->len);
		append_path(out,
					psprintf("commit " INT64_FORMAT " " UINT64_FORMAT " " UINT64_FORMAT " ",
							 claim->stamp, tree->watched, tree->size),
					&claim->witness.path);
		append_path(out, psprintf("ledger " UINT64_FORMAT " ", claim->index), &path);
	}
	appendStringInfo(out, "\n%s", goal_note(goal));
	return out->data;
}

static void
require_covered(Goal *goal, TimestampTz stamp)
{
	if (!goal_covers(goal, stamp))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot prove what the checkpoint does not cover"),
				 errhint("Commit first, and use a later checkpoint. A table that was restored by "
						 "itself is covered from its first write.")));
}

/*
 * Return a proof that the commit with this stamp has an event with this kind
 * and detail.  It leads to "checkpoint", or to a new one if that is NULL.  No
 * privileges are checked here.
 */
char *
relata_prove_event(TimestampTz stamp, const char *kind, const char *detail, const char *checkpoint)
{
	Goal goal = goal_of(checkpoint);
	List *claims = NIL;

	require_covered(&goal, stamp);
	if (!relata_encode_event(stamp, kind, detail, add_claim(&claims, stamp)->entry))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("commit of %s has no such event", timestamptz_to_str(stamp)),
				 errhint("Call relata.verify() to find what has changed.")));
	return write_proof(&goal, claims);
}

static void
claim_record(List **claims, uint64 table_id, TimestampTz stamp, uint32 number, Snapshot snapshot)
{
	const RelataRecord *record = relata_record_fetch(table_id, stamp, number, snapshot);
	Claim *claim;

	if (record == NULL || record->erased)
		return;
	claim = add_claim(claims, stamp);
	relata_encode_record(record, claim->entry);
	appendBinaryStringInfo(claim->detail, record->bytes, record->length);
}

/* The scan's version, its closing, and the records of who did each. */
static List *
claim_version(Goal *goal, const RelataStoredTable *table, RelataVersionScan *scan)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	Snapshot snapshot = relata_version_scan_snapshot(scan);
	RelataDating dating = relata_dating(table->id, table->revisions);
	RelataTrace trace = relata_trace(version);
	TimestampTz opened = relata_opening_commit(&dating, &trace);
	TimestampTz closed = relata_closing_commit(&dating, &trace);
	TimestampTz sealed = relata_sealing_commit(&dating, &trace);
	List *claims = NIL;
	Claim *opening = add_claim(&claims, sealed);
	int settings;

	require_covered(goal, sealed);
	opening->is_redacted = trace.redacted;
	settings = relata_text_settings_pin();
	relata_encode_opening(relata_encoder_begin(table), scan, opening->entry);
	AtEOXact_GUC(true, settings);
	relata_encode_shape(relata_version_scan_revision(scan), opening->detail);

	/* Only the stamp of its first entry would tie an imported version to its record. */
	if (opened == relata_version_commit(version, table->id) &&
		(!trace.imported || sealed == opened))
		claim_record(&claims, table->id, opened, version->tag.record, snapshot);
	if (goal_covers(goal, closed))
	{
		relata_encode_closing(table->id, &trace, add_claim(&claims, closed)->entry);
		if (closed == version->system_to)
			claim_record(&claims, table->id, closed, trace.ended_by, snapshot);
	}
	return claims;
}

/* A proof shows every value, so it takes the privilege to all of them. */
static bool
sees_whole_version(const RelataReader *reader, const RelataRevision *revision)
{
	bool sees = true;

	for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
		sees &= relata_reader_sees_own_column(reader, i);
	for (int i = 0; i < revision->ncolumns; i++)
		sees &= revision->columns[i].excluded ||
				relata_reader_may_read_column(reader, &revision->columns[i]);
	return sees;
}

/*
 * List the entries that prove the version with this ref, checking the user's
 * privileges.  NIL if there is no such version, or the policies hide it.
 */
static List *
claim_ref(Goal *goal, const RelataStoredTable *table, RelataRef ref, Snapshot snapshot)
{
	RelataVersionScan *scan = relata_version_scan_begin(table, snapshot);
	RelataReader *reader = relata_reader_begin(table, scan);
	const RelataVersion *version;
	List *claims = NIL;

	relata_version_scan_known(scan, ref.row_id, ref.row_id, ref.system_from);
	while (claims == NIL && (version = relata_version_scan_next(scan)) != NULL)
	{
		if (version->system_from != ref.system_from || !relata_reader_sees_row(reader))
			continue;
		if (!sees_whole_version(reader, relata_version_scan_revision(scan)))
			ereport(ERROR,
					(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					 errmsg("permission denied to prove a version of table \"%s\"",
							relata_version_scan_revision(scan)->table_name),
					 errhint("A proof shows the whole version, so it takes SELECT on all its "
							 "columns.")));
		claims = claim_version(goal, table, scan);
	}
	relata_reader_end(reader);
	relata_version_scan_end(scan);
	return claims;
}

static const char *
optional_text(FunctionCallInfo fcinfo, int argument)
{
	return PG_ARGISNULL(argument) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

PG_FUNCTION_INFO_V1(relata_prove);
/*
 * SQL function relata.prove(): a file that shows a version to be in the ledger,
 * for "relata verify".
 */
Datum
relata_prove(PG_FUNCTION_ARGS)
{
	const RelataStoredTable *table;
	Snapshot snapshot;
	RelataRef ref;
	List *claims;
	Goal goal;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	ref = relata_ref_parse(optional_text(fcinfo, 0));
	goal = goal_of(optional_text(fcinfo, 1));
	table = relata_lock_stored_table(ref.table_id, &snapshot);
	claims = table != NULL ? claim_ref(&goal, table, ref, snapshot) : NIL;
	UnregisterSnapshot(snapshot);
	if (claims == NIL)
		ereport(ERROR,
				(errcode(ERRCODE_NO_DATA_FOUND),
				 errmsg("version %s does not exist", relata_ref_text(ref)),
				 errhint("It may have been removed. A ref that is read before its transaction "
						 "commits is provisional.")));
	PG_RETURN_TEXT_P(cstring_to_text(write_proof(&goal, claims)));
}

PG_FUNCTION_INFO_V1(relata_prove_consistency);
/*
 * SQL function relata.prove_consistency(): a file that shows one checkpoint to
 * extend another, for "relata verify".
 */
Datum
relata_prove_consistency(PG_FUNCTION_ARGS)
{
	StringInfo out = makeStringInfo();
	MerkleBytes earlier;
	MerklePath path;
	uint64 size;
	Goal goal;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	goal = goal_of(optional_text(fcinfo, 1));
	size = size_of(goal.ledger, optional_text(fcinfo, 0));
	if (goal.note == NULL)
		goal.size = goal.ledger->tree.size;
	if (size > goal.size)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("first checkpoint is later than the second"),
				 errhint("Give the earlier one first.")));
	merkle_prove_consistency(&path, size, goal.size, relata_ledger_subtree, goal.ledger);
	earlier = relata_note_bytes(optional_text(fcinfo, 0));
	appendStringInfoString(out, MERKLE_CONSISTENCY_HEADER "\n");
	append_line(out, "earlier ", earlier.data, earlier.size);
	append_path(out, "path ", &path);
	appendStringInfo(out, "\n%s", goal_note(&goal));
	PG_RETURN_TEXT_P(cstring_to_text(out->data));
}
