/*-------------------------------------------------------------------------
 * reads.c
 *		Reads made under a purpose: require one, and log them.
 *
 * Rows that have been read cannot be taken back, so the log is not transactional.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/audit/reads.h"
#include "core/catalog/extension.h"
#include "core/catalog/loading.h"
#include "core/catalog/tables.h"
#include "core/common/frozen.h"
#include "core/provenance/actor.h"
#include "core/provenance/settings.h"

/* A row must fit a page, so its statement is cut further if the other texts are long. */
#define STATEMENT_BYTES 4000
#define BYTES_FOR_TEXTS ((int) MaxHeapTupleSize - 8 * NAMEDATALEN)

enum
{
	READ_AT,
	READ_TABLE_ID,
	READ_TABLE_NAME,
	READ_ROLE,
	READ_LOGIN,
	READ_PURPOSE,
	READ_STATEMENT,
	READ_ACTOR,
	READ_CONTEXT,
	READ_COLUMNS
};

typedef struct Read
{
	uint64 table_id;
	Oid role;
	char *purpose;
	RelataActor actor;
} Read;

RelataStatementText relata_reading_statement;

/* The Reads that the current statement has logged. */
static List *logged = NIL;
static TimestampTz logged_statement;
static MemoryContext logged_context = NULL;

static XLogRecPtr unflushed = InvalidXLogRecPtr;

/* Forget which reads this backend has logged, so that the same read is logged again. */
void
relata_forget_reads(void)
{
	if (logged != NIL)
		MemoryContextReset(logged_context);
	logged = NIL;
}

static bool
is_logged(uint64 table_id, const char *purpose)
{
	RelataActor actor = relata_actor();

	if (logged_statement != GetCurrentStatementStartTimestamp())
		relata_forget_reads();
	logged_statement = GetCurrentStatementStartTimestamp();
	foreach_ptr(const Read, read, logged)
		if (read->table_id == table_id && read->role == GetOuterUserId() &&
			strcmp(read->purpose, purpose) == 0 && strcmp(read->actor.name, actor.name) == 0 &&
			strcmp(read->actor.context, actor.context) == 0)
			return true;
	return false;
}

static void
remember(uint64 table_id, const char *purpose)
{
	RelataActor actor = relata_actor();
	MemoryContext caller;
	Read *read;

	if (logged_context == NULL)
		logged_context = AllocSetContextCreate(TopMemoryContext, "relata reads",
											   ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(logged_context);
	read = palloc_object(Read);
	*read = (Read){table_id,
				   GetOuterUserId(),
				   pstrdup(purpose),
				   {pstrdup(actor.name), pstrdup(actor.context)}};
	logged = lappend(logged, read);
	MemoryContextSwitchTo(caller);
}

static const char *
labelled(const char *label, const char *text)
{
	return text != NULL ? psprintf(", %s %s", label, quote_literal_cstr(text)) : "";
}

static void
write_read(uint64 table_id, Oid relid, const char *purpose)
{
	RelataActor actor = relata_actor();
	int room =
		BYTES_FOR_TEXTS - (int) (strlen(purpose) + strlen(actor.name) + strlen(actor.context));
	const char *texts[READ_COLUMNS] = {
		[READ_TABLE_NAME] = relata_qualified_name(relid),
		[READ_ROLE] = GetUserNameFromId(GetOuterUserId(), false),
		[READ_LOGIN] = GetSessionUserId() != GetOuterUserId() ?
						   GetUserNameFromId(GetSessionUserId(), false) :
						   NULL,
		[READ_PURPOSE] = purpose,
		[READ_STATEMENT] = relata_reading_statement.source && room > 0 ?
							   relata_text_without_literals(relata_reading_statement,
															Min(room, STATEMENT_BYTES), false) :
							   NULL,
		[READ_ACTOR] = *actor.name != '\0' ? actor.name : NULL,
		[READ_CONTEXT] = *actor.context != '\0' ? actor.context : NULL,
	};
	Datum values[READ_COLUMNS] = {[READ_AT] = TimestampTzGetDatum(GetCurrentTimestamp()),
								  [READ_TABLE_ID] = UInt64GetDatum(table_id)};
	bool nulls[READ_COLUMNS] = {0};

	if (RecoveryInProgress())
	{
		ereport(LOG_SERVER_ONLY,
				(errmsg("relata: role %s read %s for the purpose %s%s%s",
						quote_identifier(texts[READ_ROLE]), texts[READ_TABLE_NAME],
						quote_literal_cstr(purpose), labelled("actor", texts[READ_ACTOR]),
						labelled("context", texts[READ_CONTEXT])),
				 texts[READ_STATEMENT] ? errdetail_log("%s", texts[READ_STATEMENT]) : 0,
				 errhidestmt(true),
				 errhidecontext(true)));
		return;
	}
	for (int i = READ_TABLE_NAME; i < READ_COLUMNS; i++)
	{
		nulls[i] = texts[i] == NULL;
		values[i] = texts[i] ? CStringGetTextDatum(texts[i]) : (Datum) 0;
	}
	unflushed = relata_insert_frozen("read_log", values, nulls);
}

/*
 * Return the purpose of pg_dump or pg_restore, or else raise the error that one
 * is required.
 *
 * These programs are known by their settings.  Anyone may state any purpose, so imitating them
 * gains nothing.
 */
static const char *
implied_purpose(const RelataTable *table)
{
	if (*namespace_search_path == '\0' && XactReadOnly && !synchronize_seqscans)
		return "pg_dump";
	if (*namespace_search_path == '\0' && relata_session_has_dump_settings())
		return "pg_restore";
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("a purpose is required to read table \"%s\"", get_rel_name(table->root)),
			 errhint("SET relata.purpose, or start the statement with /* PURPOSE '...' */.")));
}

static void
note(uint64 table_id, Oid relid)
{
	const RelataTable *table = relata_relation(relid);
	const char *purpose = relata_purpose();
	MemoryContext scratch;
	MemoryContext caller;

	if (table != NULL && table->belongs_to != 0)
	{
		table_id = table->belongs_to;
		table = relata_history_of_segments(table);
	}
	if (table != NULL && table->is_history && !table->retired)
		table = relata_table_of_history(table);
	if (purpose == NULL && (table == NULL || !table->require_purpose))
		return;

	/* Foreign keys and our own upkeep act as the owner, and show nobody a row. */
	if (InNoForceRLSOperation() && object_ownercheck(RelationRelationId, relid, GetUserId()))
		return;
	if (purpose == NULL)
		purpose = implied_purpose(table);
	if (is_logged(table_id, purpose))
		return;
	scratch = AllocSetContextCreate(CurrentMemoryContext, "relata read", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	write_read(table_id, table != NULL ? table->root : relid, purpose);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	remember(table_id, purpose);
}

/*
 * Require a purpose if the table asks for one, and log the read.  Call this
 * before giving a user values from a table, or from its history relation.  The
 * log is then as safe on this server as a commit would be.
 */
void
relata_note_read(uint64 table_id, Oid relid)
{
	note(table_id, relid);
	if (unflushed != InvalidXLogRecPtr && synchronous_commit > SYNCHRONOUS_COMMIT_OFF)
		XLogFlush(unflushed);
	unflushed = InvalidXLogRecPtr;
}

/*
 * Like relata_note_read(), for a write that shows no rows.  It does not flush
 * WAL, as the write's commit will.
 */
void
relata_note_search(uint64 table_id, Oid relid)
{
	note(table_id, relid);
}
