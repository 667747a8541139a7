/*-------------------------------------------------------------------------
 * loss.c
 *		What a removal took, told to everything that may hold a copy of it.
 *
 * A remover describes its work here, and hands that to erasure/holders.c.  This file
 * lies below the features, so that each can read the description.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/json.h"

#include "store/loss.h"

/* Begin the description of a removal, in the current memory context. */
RelataLoss *
relata_loss_begin(RelataLossKind kind)
{
	RelataLoss *loss = palloc0(sizeof(RelataLoss));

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
	RelataTableLoss *lost = palloc0(sizeof(RelataTableLoss));

	lost->table = table;
	lost->earliest = DT_NOBEGIN;
	if (loss->kind & RELATA_LOSS_ERASURE)
	{
		lost->earliest = DT_NOEND;
		lost->mentions = relata_mentions_begin(table);
	}
	loss->tables = lappend(loss->tables, lost);
	MemoryContextSwitchTo(caller);
	return lost;
}

/* Does a text, which may be SQL, mention an erased value?  Only an erasure knows any. */
bool
relata_loss_is_mentioned(const RelataLoss *loss, const char *text)
{
	ListCell *cell;

	foreach(cell, loss->tables)
	{
		const RelataTableLoss *lost = lfirst(cell);

		if (lost->mentions != NULL && relata_mentions_in(text, lost->mentions))
			return true;
	}
	return false;
}

/* A copy of a text with "[erased]" in place of each mention of an erased value. */
char *
relata_loss_blank(const RelataLoss *loss, const char *text)
{
	char *blanked = pstrdup(text);
	ListCell *cell;

	foreach(cell, loss->tables)
	{
		const RelataTableLoss *lost = lfirst(cell);

		if (lost->mentions != NULL)
			blanked = relata_mentions_blank(lost->mentions, blanked);
	}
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
