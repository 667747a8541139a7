/*-------------------------------------------------------------------------
 * loss.c
 *		What a removal took, told to everything that may hold a copy of it.
 *
 * A remover describes its work here, and hands that to feature/removal/holders.c.  This file
 * lies below the features, so that each can read the description.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/json.h"

#include "compat.h"
#include "core/catalog/privileges.h"
#include "core/store/loss.h"

/* Begin the description of a removal, in the current memory context. */
RelataLoss *
relata_loss_begin(RelataLossKind kind)
{
	RelataLoss *loss = palloc0_object(RelataLoss);

	loss->kind = kind;
	loss->context = CurrentMemoryContext;
	initStringInfo(&loss->findings);
	return loss;
}

/*
 * Add a table that loses versions or values.  An erasure goes on to note each version with
 * relata_erasure_note_version().  The caller keeps other removers out of the table.
 */
RelataTableLoss *
relata_loss_add_table(RelataLoss *loss, const RelataStoredTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(loss->context);
	RelataTableLoss *lost = palloc0_object(RelataTableLoss);

	Assert(loss->kind == RELATA_LOSS_MIRRORED ||
		   CheckRelationOidLockedByMe(table->history, ShareUpdateExclusiveLock, true) ||
		   CheckRelationOidLockedByMe(table->relid, AccessExclusiveLock, true));
	lost->table = table;
	lost->earliest = DT_NOBEGIN;
	lost->latest = DT_NOEND;
	if (loss->kind & RELATA_LOSS_ERASURE)
	{
		lost->earliest = DT_NOEND;
		lost->mentions = relata_mentions_begin(table);
	}
	loss->tables = lappend(loss->tables, lost);
	MemoryContextSwitchTo(caller);
	return lost;
}

/* A table's share of a loss, or NULL. */
RelataTableLoss *
relata_loss_of_table(const RelataLoss *loss, uint64 table_id)
{
	foreach_ptr(RelataTableLoss, table, loss->tables)
		if (table->table->id == table_id)
			return table;
	return NULL;
}

/* Did an erasure find nothing to take from this table? */
bool
relata_loss_spares(const RelataLoss *loss, const RelataTableLoss *lost)
{
	return (loss->kind & RELATA_LOSS_ERASURE) != 0 && lost->versions == 0 && !lost->has_new_secrets;
}

/* Did an erasure find nothing to take from any table? */
bool
relata_loss_is_empty(const RelataLoss *loss)
{
	foreach_ptr(const RelataTableLoss, table, loss->tables)
		if (!relata_loss_spares(loss, table))
			return false;
	return loss->plain_tables == NIL;
}

/*
 * May the current user erase rows of this table, plain or not?  That takes
 * DELETE, and the right to read every row and column.
 */
bool
relata_may_erase_from(Oid relid)
{
	return relata_may_read_whole(relid, GetUserId()) &&
		   relata_has_table_privileges(relid, GetUserId(), ACL_DELETE);
}

/* The RelataMentions of all its tables.  Only an erasure has any. */
static List *
mentions_of(const RelataLoss *loss)
{
	List *all = NIL;

	foreach_ptr(const RelataTableLoss, table, loss->tables)
		if (table->mentions != NULL)
			all = lappend(all, table->mentions);
	foreach_ptr(const RelataPlainLoss, table, loss->plain_tables)
		all = lappend(all, table->mentions);
	return all;
}

static bool
has_mention(const RelataLoss *loss, const char *text, RelataMentionKind kind)
{
	foreach_ptr(RelataMentions, mentions, mentions_of(loss))
		if (relata_mentions_in(text, mentions, kind))
			return true;
	return false;
}

/* Does a text about the loss's tables, which may be SQL, mention an erased value?  This leaks. */
bool
relata_loss_is_mentioned(const RelataLoss *loss, const char *text)
{
	return has_mention(loss, text, RELATA_ANY_VALUE);
}

/* The same for a text about anything else, in which a time or a short number does not count. */
bool
relata_loss_is_named(const RelataLoss *loss, const char *text)
{
	return has_mention(loss, text, RELATA_DISTINCTIVE_VALUE);
}

/* The current user can take nothing from the records of a table whose rows it could not erase. */
bool
relata_loss_reaches(const RelataLoss *loss, uint64 table_id)
{
	Oid relid;

	if (relata_loss_of_table(loss, table_id) != NULL || superuser())
		return true;
	relid = relata_stored_table_locate(table_id);
	return OidIsValid(relid) && relata_may_erase_from(relid);
}

/* Must a text that is kept about some table be erased?  That table may be any. */
bool
relata_loss_concerns(const RelataLoss *loss, uint64 table_id, const char *text)
{
	if (relata_loss_of_table(loss, table_id) != NULL)
		return relata_loss_is_mentioned(loss, text);
	return relata_loss_is_named(loss, text) && relata_loss_reaches(loss, table_id);
}

/* Has the caller said that this actor is one of the people who are erased? */
bool
relata_loss_names_actor(const RelataLoss *loss, const char *actor)
{
	foreach_ptr(const char, name, loss->actors)
		if (*actor != '\0' && strcmp(name, actor) == 0)
			return true;
	return false;
}

/* A copy of a text with "[erased]" in place of each mention of an erased value. */
char *
relata_loss_blank(const RelataLoss *loss, const char *text)
{
	char *blanked = pstrdup(text);

	foreach_ptr(RelataMentions, mentions, mentions_of(loss))
		blanked = relata_mentions_blank(mentions, blanked);
	return blanked;
}

/* Note a relation that keeps the lost bytes until it is rewritten.  InvalidOid is ignored. */
void
relata_loss_needs_vacuum(RelataLoss *loss, Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(loss->context);

	if (OidIsValid(relid))
		loss->to_vacuum = list_append_unique_oid(loss->to_vacuum, relid);
	MemoryContextSwitchTo(caller);
}

/* Add a line of a receipt: a label, a JSON string, and "rest" unless that is NULL. */
void
relata_receipt_line(StringInfo out, const char *label, const char *text, const char *rest)
{
	appendStringInfo(out, "%s ", label);
	escape_json(out, text);
	appendStringInfo(out, "%s%s\n", rest != NULL ? " " : "", rest != NULL ? rest : "");
}
