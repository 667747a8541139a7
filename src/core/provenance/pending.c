/*-------------------------------------------------------------------------
 * pending.c
 *		The provenance records of the current transaction.
 *
 * Writes share a record for as long as the role and the settings stay the same.
 * Records are gathered in batches, each of which becomes a value in the commit
 * log.  All but the latest batch wait in a temporary file.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/spill.h"
#include "core/catalog/invalidation.h"
#include "core/common/random.h"
#include "core/provenance/actor.h"
#include "core/provenance/pending.h"
#include "core/provenance/settings.h"

#define BATCH_BYTES 16384

typedef struct SpilledBatch
{
	uint32 first_number;
	int length;
	off_t offset;
} SpilledBatch;

/* What there was before a subtransaction made its first record. */
typedef struct Mark
{
	SubTransactionId subtransaction;
	uint32 count;
	int spilled;
	int length;
} Mark;

static struct
{
	uint32 count;
	StringInfoData batch;
	BufFile *file;
	List *spilled; /* of SpilledBatch */
	List *marks;
	SpilledBatch *resumed; /* to be read back, in place of "batch" */
	bool reusable;		   /* is the last record that of "latest"? */
} pending;

/* What the session's last record said.  The next transaction's mostly differs only in its salt. */
static struct
{
	bool known;
	uint64 known_at; /* as to the names of roles */
	Oid role;
	Oid login;
	RelataRecord record;
	StringInfoData bytes;
	MemoryContext context;
} latest;

static bytea *
read_batch(const SpilledBatch *batch)
{
	return relata_spill_read(pending.file, batch->offset, palloc(batch->length), batch->length);
}

static void
spill_batch(void)
{
	const SpilledBatch *previous = pending.spilled != NIL ? llast(pending.spilled) : NULL;
	SpilledBatch *batch = palloc_object(SpilledBatch);
	bytea *bytes = pq_endtypsend(&pending.batch);

	*batch = (SpilledBatch){relata_records_first_number(PointerGetDatum(bytes)), pending.batch.len,
							previous ? previous->offset + previous->length : 0};
	relata_spill_write(&pending.file, TopTransactionResourceOwner, batch->offset, bytes,
					   batch->length);
	pending.spilled = lappend(pending.spilled, batch);
	pending.batch.len = 0;
}

/*
 * Read the latest batch back from the file, if need be.  A rollback may have
 * cut into a spilled batch, which is then the latest again.
 */
static void
resume_batch(void)
{
	SpilledBatch *batch = pending.resumed;

	if (batch == NULL)
		return;
	resetStringInfo(&pending.batch);
	enlargeStringInfo(&pending.batch, batch->length);
	relata_spill_read(pending.file, batch->offset, pending.batch.data, batch->length);
	pending.batch.len = batch->length;
	pending.resumed = NULL;
	pfree(batch);
}

static void
mark_subtransaction(void)
{
	SubTransactionId subtransaction = GetCurrentSubTransactionId();
	Mark *mark;

	/* A later id is that of a child that has ended, whose mark serves its parent. */
	while (list_length(pending.marks) > 1 &&
		   ((Mark *) list_nth(pending.marks, list_length(pending.marks) - 2))->subtransaction >=
			   subtransaction)
	{
		pfree(llast(pending.marks));
		pending.marks = list_delete_last(pending.marks);
	}
	if (subtransaction == TopSubTransactionId ||
		(pending.marks != NIL && ((Mark *) llast(pending.marks))->subtransaction >= subtransaction))
		return;
	mark = palloc_object(Mark);
	*mark = (Mark){subtransaction, pending.count, list_length(pending.spilled), pending.batch.len};
	pending.marks = lappend(pending.marks, mark);
}

/* Would a record made now say what the last one says? */
static bool
is_as_last(const char *purpose, RelataActor actor)
{
	const RelataRecord *last = &latest.record;

	return latest.known && latest.role == GetOuterUserId() &&
		   latest.login == GetSessionUserId() && last->confidence == relata_settings.confidence &&
		   strcmp(last->application, application_name) == 0 &&
		   strcmp(last->source, relata_settings.source) == 0 &&
		   strcmp(last->method, relata_settings.method) == 0 &&
		   strcmp(last->reason, relata_settings.reason) == 0 &&
		   strcmp(last->purpose, purpose) == 0 && strcmp(last->actor, actor.name) == 0 &&
		   strcmp(last->context, actor.context) == 0;
}

static void
describe_writer(const char *purpose, RelataActor actor)
{
	MemoryContext caller;

	if (latest.context == NULL)
		latest.context = AllocSetContextCreate(TopMemoryContext, "relata provenance",
											   ALLOCSET_DEFAULT_SIZES);
	latest.known = false;
	MemoryContextReset(latest.context);
	caller = MemoryContextSwitchTo(latest.context);
	latest.known_at = relata_invalidation_count();
	latest.role = GetOuterUserId();
	latest.login = GetSessionUserId();
	latest.record = (RelataRecord){
		.confidence = relata_settings.confidence,
		.role = GetUserNameFromId(latest.role, false),
		.login = latest.login != latest.role ? GetUserNameFromId(latest.login, false) : "",
		.application = pstrdup(application_name),
		.source = pstrdup(relata_settings.source),
		.method = pstrdup(relata_settings.method),
		.reason = pstrdup(relata_settings.reason),
		.purpose = pstrdup(purpose),
		.actor = pstrdup(actor.name),
		.context = pstrdup(actor.context),
	};
	initStringInfo(&latest.bytes);
	relata_record_encode(&latest.bytes, &latest.record);
	MemoryContextSwitchTo(caller);
	latest.known = true;
}

/*
 * The number of the record for a write made now.  Its role is the one that sent
 * the statement, not the owner whom a cascade or a SECURITY DEFINER function runs as.
 */
uint32
relata_record_current(void)
{
	const char *purpose = relata_purpose() ? relata_purpose() : "";
	RelataActor actor = relata_actor();
	bool as_last = is_as_last(purpose, actor);
	MemoryContext caller;

	if (as_last && pending.reusable)
		return pending.count;
	if (pending.count == PG_INT32_MAX)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("cannot have more than %d provenance records in a transaction",
						PG_INT32_MAX)));
	pending.reusable = false;
	if (as_last && !relata_syscache_changed(AUTHOID, latest.known_at))
		relata_random(latest.bytes.data + 1, RELATA_RECORD_SALT_END - 1);
	else
		describe_writer(purpose, actor);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (pending.batch.data == NULL)
		initStringInfo(&pending.batch);
	resume_batch();
	if (pending.batch.len >= BATCH_BYTES)
		spill_batch();
	mark_subtransaction();
	if (pending.batch.len == 0)
		relata_records_begin(&pending.batch, pending.count + 1);
	appendBinaryStringInfo(&pending.batch, latest.bytes.data, latest.bytes.len);
	MemoryContextSwitchTo(caller);
	pending.reusable = true;
	return ++pending.count;
}

/* If there is an actor or a context, give the transaction a record of it, rows written or not. */
void
relata_record_actor(void)
{
	RelataActor actor = relata_actor();

	if (*actor.name != '\0' || *actor.context != '\0')
		relata_record_current();
}

/* Return the latest batch of records as a bytea, or NULL if it is empty. */
static bytea *
latest_batch(void)
{
	resume_batch();
	return pending.batch.len > 0 ? pq_endtypsend(&pending.batch) : NULL;
}

/* The batch of RelataRecords that has this one, if any has. */
List *
relata_pending_records_near(uint32 number)
{
	Datum batch = PointerGetDatum(latest_batch());

	if (batch != (Datum) 0 && relata_records_first_number(batch) <= number)
		return relata_records_decode(batch);
	for (int i = list_length(pending.spilled) - 1; i >= 0; i--)
		if (((SpilledBatch *) list_nth(pending.spilled, i))->first_number <= number)
			return relata_records_decode(PointerGetDatum(read_batch(list_nth(pending.spilled, i))));
	return NIL;
}

/* End the commit's entry in the log.  The latest batch shares a row with its changes. */
void
relata_pending_write(RelataChangeWriter *log)
{
	bytea *latest = latest_batch();

	foreach_ptr(const SpilledBatch, spilled, pending.spilled)
	{
		bytea *batch = read_batch(spilled);

		CHECK_FOR_INTERRUPTS();
		relata_changes_write_part(log, batch);
		pfree(batch);
	}
	relata_changes_write_part(log, latest);
}

/*
 * Discard the records that an aborted subtransaction made.  Subtransaction ids
 * increase, so a later id belongs to one of its children.  No file is read
 * here, during the abort.
 */
void
relata_pending_abort_subtransaction(SubTransactionId subtransaction)
{
	while (pending.marks != NIL &&
		   ((Mark *) llast(pending.marks))->subtransaction >= subtransaction)
	{
		Mark *mark = llast(pending.marks);

		if (mark->spilled < list_length(pending.spilled))
		{
			pending.resumed = list_nth(pending.spilled, mark->spilled);
			pending.spilled = list_truncate(pending.spilled, mark->spilled);
		}
		if (pending.resumed != NULL)
			pending.resumed->length = mark->length;
		else
			pending.batch.len = mark->length;
		pending.count = mark->count;
		pending.reusable = false;
		pending.marks = list_delete_last(pending.marks);
		pfree(mark);
	}
}

/* Close the temporary file, before a commit.  On abort the resource owner closes it. */
void
relata_pending_close_file(void)
{
	relata_spill_close(&pending.file);
}

/* Forget the transaction's records as it ends.  Its memory and file are released with it. */
void
relata_pending_reset(void)
{
	memset(&pending, 0, sizeof(pending));
	relata_import_secret_reset();
}
