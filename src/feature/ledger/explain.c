/*-------------------------------------------------------------------------
 * explain.c
 *		Tell what a flaw of release 1.0 did to a commit from tampering.
 *
 * Two flaws (see core/table/flaws.c) can part a version from its entry.  A restore computes a stale
 * generated value anew, and a tool that copies rows can leave one without its stamp.  Either way,
 * what was sealed follows from what is still there, but for a small choice: which variant of the
 * row was computed from, or whether the row was sealed.
 *
 * So we guess.  A leaf has a sum over each table's entries, which finds a guess quickly.  It counts
 * only once the commit, read again with that guess, gives the very hash that was sealed.  No other
 * change can hide behind it, in these versions or any others.
 *
 * Versions that one statement gave the same kind of period are guessed at together, as a class.
 * Only if a commit has few versions is each a class by itself.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/support.h"
#include "core/base/try.h"
#include "core/catalog/tables.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/table/flaws.h"
#include "core/table/history_shape.h"
#include "core/value/text_settings.h"
#include "feature/ledger/explain.h"
#include "feature/ledger/gather.h"
#include "feature/ledger/table_entries.h"

/* Each has up to four choices, and all combinations are tried. */
#define MAX_CLASSES 10

/* What the versions of a class have in common.  A class of one has just its row id. */
typedef struct ClassKey
{
	int64 row_id;
	int64 record;
	TimestampTz replaces; /* an UPDATE keeps the values that an earlier commit computed */
	TimestampTz start;	  /* if that can be the time of the statement */
	int64 is_open;
} ClassKey;

typedef struct Class
{
	ClassKey key;
	uint32 changes[RELATA_NULL_VARIANTS]; /* to the sum, for each choice; 0 is "as stored" */
	int choice;
} Class;

typedef struct Classes
{
	int count;
	bool overflowed; /* the last has taken in all further versions */
	Class classes[MAX_CLASSES];
} Classes;

typedef struct TableGuess
{
	uint64 table_id;
	Classes singly;
	Classes alike;
	const Classes *chosen;
	List *unstamped; /* RelataUnstamped */
	bool with_unstamped;
} TableGuess;

struct RelataExplanation
{
	MemoryContext context;
	TimestampTz stamp;
	List *tables; /* TableGuess */

	/* While the commit is being read. */
	bool guessed;
	bool confirmed;
	MerkleHash sealed;
	const RelataTableReading *reading;
	SubTransactionId prepared_in;
	RelataFlaws *flaws;
	TupleTableSlot *row;
	MemoryContext row_context;
};

static RelataExplanation *current = NULL;

static TableGuess *
guess_for(const RelataExplanation *explanation, uint64 table_id)
{
	foreach_ptr(TableGuess, table, explanation->tables)
		if (table->table_id == table_id)
			return table;
	return NULL;
}

static ClassKey
class_key(const RelataVersion *version, bool singly)
{
	bool recent = version->valid_from <= version->system_from &&
				  version->valid_from > version->system_from - USECS_PER_HOUR;

	if (singly)
		return (ClassKey){.row_id = version->row_id};
	return (ClassKey){0, version->tag.record, version->tag.derived_from.system_from,
					  recent ? version->valid_from : 0, version->valid_to == DT_NOEND};
}

/* The place of the class; "count" if there is none yet. */
static int
find_class(const Classes *classes, ClassKey key)
{
	int i = 0;

	while (i < classes->count && memcmp(&classes->classes[i].key, &key, sizeof(key)) != 0)
		i++;
	return i == MAX_CLASSES && classes->overflowed ? i - 1 : i;
}

static void
add_to_class(Classes *classes, ClassKey key, const uint32 *changes)
{
	int i = find_class(classes, key);

	if (i == MAX_CLASSES)
	{
		classes->overflowed = true;
		i--;
	}
	else if (i == classes->count)
		classes->classes[classes->count++].key = key;
	for (int choice = 0; choice < RELATA_NULL_VARIANTS; choice++)
		classes->classes[i].changes[choice] += changes[choice];
}

/*
 * Return the variant that a guess means for this version.  Only an open end can
 * have been NULL.
 */
static int
variant_for(const RelataVersion *version, int choice)
{
	return version->valid_to == DT_NOEND ? choice : choice & ~RELATA_NULL_END;
}

/*
 * Could a restore have changed this version's generated values?  Only if
 * release 1.0 wrote it as a live row, and it has not been sealed again since.
 */
static bool
may_be_recomputed(const RelataVersion *version)
{
	return !(version->tag.flags & (RELATA_TAG_FORMAT_2 | RELATA_TAG_ENDED | RELATA_TAG_REDACTED));
}

/* The variant of the version that was sealed, or 0 if it is stored as it was sealed. */
int
relata_explanation_variant(const RelataExplanation *explanation, uint64 table_id,
						   const RelataVersion *version)
{
	const TableGuess *guess = guess_for(explanation, table_id);
	int i;

	if (guess == NULL || !may_be_recomputed(version))
		return 0;
	i = find_class(guess->chosen, class_key(version, guess->chosen == &guess->singly));
	return i < guess->chosen->count ? variant_for(version, guess->chosen->classes[i].choice) : 0;
}

/* The entry that the scan's version has with a variant's values.  Its own, if there is none. */
static MerkleHash
hash_variant(RelataVersionScan *scan, int variant, MerkleHash own)
{
	TupleTableSlot *slot = relata_version_scan_slot(scan);
	int natts = slot->tts_tupleDescriptor->natts;
	Datum *values = relata_copy_array(slot->tts_values, natts);
	bool *nulls = relata_copy_array(slot->tts_isnull, natts);
	MerkleHash hash;

	if (variant == 0 || !relata_flaws_variant(current->flaws, current->row, variant))
		return own;
	relata_flaws_take_variant(current->flaws, slot);
	hash = relata_encode_opening(current->reading->encoder, scan, NULL);
	memcpy(slot->tts_values, values, sizeof(Datum) * natts);
	memcpy(slot->tts_isnull, nulls, sizeof(bool) * natts);
	return hash;
}

static void
note_choices(TableGuess *guess, RelataVersionScan *scan, const MerkleHash *own)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	uint32 changes[RELATA_NULL_VARIANTS];
	bool any = false;

	for (int choice = 0; choice < RELATA_NULL_VARIANTS; choice++)
	{
		MerkleHash hash = hash_variant(scan, variant_for(version, choice), *own);

		changes[choice] = relata_share_of_sum(&hash) - relata_share_of_sum(own);
		any |= changes[choice] != 0;
	}
	if (!any)
		return;
	add_to_class(&guess->singly, class_key(version, true), changes);
	add_to_class(&guess->alike, class_key(version, false), changes);
}

/*
 * Does the table being read have generated columns that depend on the period?
 * The first call for a table also prepares to compute them.  It is read in a
 * subtransaction, whose end closes it and frees that state.
 */
static bool
has_generated_columns(const RelataTableReading *reading)
{
	if (current->prepared_in == GetCurrentSubTransactionId())
		return current->flaws != NULL && current->flaws->generated != NIL;
	current->reading = reading;
	current->prepared_in = GetCurrentSubTransactionId();
	current->flaws = NULL;
	if (!OidIsValid(reading->table->relid) || relata_table(reading->table->relid)->has_companion)
		return false;
	current->flaws = relata_flaws_begin(table_open(reading->table->relid, AccessShareLock));
	current->row =
		MakeSingleTupleTableSlot(current->flaws->work->tts_tupleDescriptor, &TTSOpsVirtual);
	return current->flaws->generated != NIL;
}

/*
 * While a guess is being tried, this may put another opening in the place of a version's.  Values
 * that no variant gives were not computed by a restore, and must not be guessed away.
 */
void
relata_explain_opening(const RelataTableReading *reading, RelataVersionScan *scan,
					   MerkleHash *opening)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	TableGuess *guess = current != NULL ? guess_for(current, reading->table_id) : NULL;
	TupleTableSlot *slot = guess != NULL ? relata_version_scan_slot(scan) : NULL;
	MemoryContext caller;

	if (guess == NULL || !may_be_recomputed(version) || !has_generated_columns(reading))
		return;
	caller = MemoryContextSwitchTo(current->row_context);
	execute_attr_map_slot(
		relata_columns_by_name(slot->tts_tupleDescriptor, current->row->tts_tupleDescriptor), slot,
		current->row);
	if (relata_flaws_is_as_restored(current->flaws, current->row))
	{
		if (current->guessed)
			*opening = hash_variant(
				scan, relata_explanation_variant(current, guess->table_id, version), *opening);
		else
			note_choices(guess, scan, opening);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(current->row_context);
}

/*
 * Note a row that the commit lists, if its live version has lost its stamp and
 * can be this commit's.  That version is from the last commit that lists the
 * row, so there must be no later version.
 */
static void
note_if_unstamped(TableGuess *guess, RelataVersionScan *scan, RelataEncoder *encoder, int64 row_id)
{
	RelataUnstamped found = {.table_id = guess->table_id, .row_id = row_id};
	const RelataVersion *version;
	int count = 0;
	MemoryContext caller;

	relata_version_scan_rows(scan, row_id, row_id);
	while ((version = relata_version_scan_next(scan)) != NULL)
	{
		if (version->system_from < current->stamp)
			continue;
		if (version->system_from != RELATA_PROVISIONAL || !relata_version_scan_is_in_table(scan) ||
			(version->tag.flags & RELATA_TAG_FORMAT_2) || ++count > 1)
			return;
		unconstify(RelataVersion *, version)->system_from = current->stamp;
		found.sealed = relata_encode_opening(encoder, scan, NULL);
	}
	caller = MemoryContextSwitchTo(current->context);
	if (count == 1)
		guess->unstamped =
			lappend(guess->unstamped, relata_copy(found));
	MemoryContextSwitchTo(caller);
}

static void
find_unstamped_among(TableGuess *guess, RelataIdSet *rows)
{
	Snapshot snapshot;
	const RelataStoredTable *table = relata_lock_stored_table(guess->table_id, &snapshot);
	RelataVersionScan *scans[2];
	RelataEncoder *encoder;
	const RelataVersion *version;

	if (table == NULL)
		return;
	scans[0] = relata_version_scan_begin(table, snapshot);
	scans[1] = relata_version_scan_begin(table, snapshot);
	encoder = relata_encoder_begin(table);
	relata_id_set_normalize(rows);
	for (int i = 0; i < rows->count; i++)
	{
		relata_version_scan_known(scans[0], rows->ranges[i].first, rows->ranges[i].last, DT_NOEND);
		while ((version = relata_version_scan_next(scans[0])) != NULL)
			if (version->system_from == RELATA_PROVISIONAL)
				note_if_unstamped(guess, scans[1], encoder, version->row_id);
	}
	relata_encoder_end(encoder);
	relata_version_scan_end(scans[0]);
	relata_version_scan_end(scans[1]);
}

/* Look among the rows that the commit lists. */
static void
find_unstamped(void *argument)
{
	TableGuess *guess = argument;
	RelataCommitScan *commits =
		relata_commit_scan_one(current->stamp, RegisterSnapshot(GetLatestSnapshot()));
	RelataIdSet rows = {0};
	RelataCommit commit;

	while (relata_commit_scan_next(commits, ForwardScanDirection, &commit))
	{
		foreach_ptr(const RelataChanges, changes, relata_changes_decode(commit.changes))
			for (int i = 0; changes->table_id == guess->table_id && i < changes->rows.count; i++)
				relata_id_set_add(&rows, changes->rows.ranges[i].first,
								  changes->rows.ranges[i].last);
	}
	relata_commit_scan_end(commits);
	relata_text_settings_pin();
	find_unstamped_among(guess, &rows);
}

/* Read the commit: at first to note the choices, and then to try the guess. */
static void
read_commit(void *argument)
{
	RelataEntries *entries;
	RelataLeaf leaf;

	entries = relata_gather_commits(current->stamp - 1, current->stamp);
	foreach_ptr(const RelataUnstamped, row, relata_explanation_unstamped(current))
	{
		relata_entries_add(entries,
						   (RelataEntryKey){current->stamp, row->table_id, MERKLE_ENTRY_OPENING,
											row->row_id, current->stamp},
						   row->sealed);
	}
	current->confirmed = relata_entries_next_leaf(entries, &leaf, NIL) &&
						 merkle_hash_equal(&leaf.hash, &current->sealed);
	relata_entries_end(entries);
}

/*
 * Run "work" as relata_apart() does.  Returns false if it failed on damaged
 * data, which relata.verify() reports elsewhere.  A transient error, such as a
 * cancel, is raised again.
 */
bool
relata_read_apart(void (*work)(void *argument), void *argument)
{
	ErrorData *error = relata_apart(work, argument);

	if (error != NULL && relata_error_is_transient(error->sqlerrcode) &&
		ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_INTERNAL_ERROR)
		ReThrowError(error);
	return error == NULL;
}

/* Give the classes from "first" on choices whose changes add up to "wanted". */
static bool
choose(Classes *classes, int first, uint32 wanted)
{
	Class *class = &classes->classes[first];

	if (first == classes->count)
		return wanted == 0;
	CHECK_FOR_INTERRUPTS();
	for (class->choice = 0; class->choice < RELATA_NULL_VARIANTS; class->choice++)
	{
		int same = 0;

		while (class->changes[same] != class->changes[class->choice])
			same++;
		if (same == class->choice && choose(classes, first + 1, wanted - class->changes[same]))
			return true;
	}
	return false;
}

static uint32
sum_of_versions(const RelataLeaf *leaf, uint64 table_id)
{
	MerkleBytes groups = leaf->groups;
	RelataGroup group;

	while (relata_group_take(&groups, &group))
		if (group.table_id == table_id && group.kind == MERKLE_ENTRY_OPENING)
			return group.sum;
	return 0;
}

static bool
guess_at_table(TableGuess *guess, uint32 missing)
{
	Classes *classes = guess->singly.overflowed ? &guess->alike : &guess->singly;

	guess->chosen = classes;
	if (choose(classes, 0, missing))
		return true;
	if (!relata_read_apart(find_unstamped, guess) || guess->unstamped == NIL)
		return false;
	guess->with_unstamped = true;
	foreach_ptr(const RelataUnstamped, unstamped, guess->unstamped)
		missing -= relata_share_of_sum(&unstamped->sealed);
	return choose(classes, 0, missing);
}

static bool
guess_and_confirm(const RelataLeaf *sealed, const RelataLeaf *found)
{
	MerkleBytes groups = sealed->groups;
	RelataGroup group;

	while (relata_group_take(&groups, &group))
	{
		if (group.kind != MERKLE_ENTRY_OPENING ||
			group.sum == sum_of_versions(found, group.table_id))
			continue;
		current->tables = lappend(current->tables, palloc0_object(TableGuess));
		((TableGuess *) llast(current->tables))->table_id = group.table_id;
	}
	if (current->tables == NIL || !relata_read_apart(read_commit, NULL))
		return false;
	foreach_ptr(TableGuess, guess, current->tables)
		if (!guess_at_table(guess, sum_of_versions(sealed, guess->table_id) -
									   sum_of_versions(found, guess->table_id)))
			return false;
	current->guessed = true;
	return relata_read_apart(read_commit, NULL) && current->confirmed;
}

/*
 * Try to explain why the leaf that was sealed differs from the one that the
 * data gives.  Returns NULL unless flaws of release 1.0 account for all of the
 * difference.  The result is in the caller's memory context.
 */
RelataExplanation *
relata_explain(const RelataLeaf *sealed, const RelataLeaf *found)
{
	RelataExplanation *explanation = palloc_object(RelataExplanation);
	volatile bool explained = false;

	*explanation = (RelataExplanation){
		.context = CurrentMemoryContext, .stamp = sealed->stamp, .sealed = sealed->hash};
	explanation->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "relata variant", ALLOCSET_DEFAULT_SIZES);
	RELATA_WITH(current, explanation, explained = guess_and_confirm(sealed, found));
	MemoryContextDelete(explanation->row_context);
	return explained ? explanation : NULL;
}

/* The RelataUnstamped rows that the commit sealed. */
List *
relata_explanation_unstamped(const RelataExplanation *explanation)
{
	List *rows = NIL;

	foreach_ptr(const TableGuess, table, explanation->tables)
		if (table->with_unstamped)
			rows = list_concat(rows, table->unstamped);
	return rows;
}

/* Pointers to the ids of the tables in which generated values are not those that were sealed. */
List *
relata_explanation_recomputed(const RelataExplanation *explanation)
{
	List *ids = NIL;

	foreach_ptr(TableGuess, guess, explanation->tables)
	{
		bool any = false;

		for (int i = 0; i < guess->chosen->count; i++)
			any |= guess->chosen->classes[i].choice != 0;
		if (any)
			ids = lappend(ids, &guess->table_id);
	}
	return ids;
}
