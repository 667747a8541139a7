/*-------------------------------------------------------------------------
 * references.c
 *		Keep an erasure from leaving rows that refer to nothing.
 *
 * Erasure fires no trigger: one could copy the values, and a cascade would only end
 * the rows that refer to them.  Instead each foreign key is asked, as if it were
 * NO ACTION, whether the rows could go.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/rel.h"

#include "catalog/tables.h"
#include "compat.h"
#include "erasure/references.h"
#include "store/heap_source.h"
#include "valid/foreign_key.h"

/* The Triggers by which foreign keys hear of a deletion. */
static List *
key_triggers(Relation rel)
{
	const TriggerDesc *desc = CopyTriggerDesc(rel->trigdesc);
	List *triggers = NIL;

	for (int i = 0; desc != NULL && i < desc->numtriggers; i++)
		if (TRIGGER_FOR_DELETE(desc->triggers[i].tgtype) &&
			(RI_FKey_trigger_type(desc->triggers[i].tgfoid) == RI_TRIGGER_PK || relata_is_foreign_key_trigger(&desc->triggers[i], false)))
			triggers = lappend(triggers, &desc->triggers[i]);
	return triggers;
}

static void
check_row(RelataHeapSource *source, const List *triggers)
{
	LOCAL_FCINFO(call, 0);
	ListCell *cell;

	foreach(cell, triggers)
	{
		TriggerData data = {.type = T_TriggerData,
							.tg_event = TRIGGER_EVENT_DELETE | TRIGGER_EVENT_ROW | TRIGGER_EVENT_AFTER,
							.tg_relation = source->rel,
							.tg_trigger = lfirst(cell),
							.tg_trigslot = source->slot};

		InitFunctionCallInfoData(*call, NULL, 0, InvalidOid, (Node *) &data, NULL);
		if (relata_is_foreign_key_trigger(data.tg_trigger, false))
			relata_foreign_key_check_removal(source->rel, data.tg_trigger, source->slot);
		else
			RI_FKey_noaction_del(call);
	}
}

static void
check_leaf(Oid relid, const RelataIdSet *rows, Snapshot before)
{
	RelataHeapSource *source = relata_heap_source_open(relid, before, 0);
	List *triggers = key_triggers(source->rel);
	bool isnull;

	for (int i = 0; i < rows->count && triggers != NIL; i++)
	{
		RelataIdRange range = rows->ranges[i];

		relata_heap_source_start(source, &(RelataSelection){range.first, range.last, DT_NOEND, DT_NOBEGIN, false});
		while (relata_heap_source_next(source))
		{
			int64 row_id = DatumGetInt64(slot_getattr(source->slot, source->attnums[RELATA_ROW_ID], &isnull));

			if (row_id >= range.first && row_id <= range.last)
				check_row(source, triggers);
		}
	}
	relata_heap_source_close(source);
}

static void
explain_refusal(void *argument)
{
	if (geterrcode() == ERRCODE_FOREIGN_KEY_VIOLATION)
		errhint("Erasure does not cascade. Forget, delete or change the rows that refer to it first.");
}

/* Call this once the rows are removed, with a snapshot that still sees them. */
void
relata_references_check(Oid relid, const RelataIdSet *rows, Snapshot before)
{
	ErrorContextCallback context = {error_context_stack, explain_refusal, NULL};
	ListCell *cell;

	error_context_stack = &context;
	foreach(cell, relata_table_leaves(relid, AccessShareLock))
		check_leaf(lfirst_oid(cell), rows, before);
	error_context_stack = context.previous;
}
