/*-------------------------------------------------------------------------
 * references.c
 *		Check the foreign keys on a column that relata has changed.
 *
 * Our own updates queue no trigger, and a stamp comes after the deferred ones have fired.  So the
 * server's checks are called directly.  Every key is taken as NO ACTION: a cascade would run the
 * user's code, and write other tables, while the transaction holds its stamp.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/fmgrprotos.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/table/dependents.h"
#include "core/table/references.h"

/* The key's columns on the trigger's side. */
static Bitmapset *
key_columns(const Trigger *trigger, bool referenced)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(trigger->tgconstraint));
	AttrNumber attnums[2][INDEX_MAX_KEYS];
	Bitmapset *columns = NULL;
	int count;

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for constraint %u", trigger->tgconstraint);
	DeconstructFkConstraintRow(tuple, &count, attnums[false], attnums[true], NULL, NULL, NULL, NULL,
							   NULL);
	ReleaseSysCache(tuple);
	for (int i = 0; i < count; i++)
		columns =
			bms_add_member(columns, attnums[referenced][i] - FirstLowInvalidHeapAttributeNumber);
	return columns;
}

/* The update triggers of the foreign keys, to or from the relation, that depend on "on". */
List *
relata_references_of(Relation rel, int on)
{
	TriggerDesc *all = CopyTriggerDesc(rel->trigdesc);
	List *triggers = NIL;

	for (int i = 0; all != NULL && i < all->numtriggers; i++)
	{
		Trigger *trigger = &all->triggers[i];
		int side = RI_FKey_trigger_type(trigger->tgfoid);

		if (side != RI_TRIGGER_NONE && TRIGGER_FOR_UPDATE(trigger->tgtype) &&
			OidIsValid(trigger->tgconstraint) && trigger->tgenabled != TRIGGER_DISABLED &&
			(relata_dependence(rel, key_columns(trigger, side == RI_TRIGGER_PK)) & on))
			triggers = lappend(triggers, trigger);
	}
	return triggers;
}

/* Does a foreign key refer from this column of the period to another table? */
bool
relata_references_from(Relation rel, AttrNumber attnum)
{
	foreach_ptr(const Trigger, trigger, relata_references_of(rel, RELATA_ON_PERIOD))
		if (RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_FK &&
			bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, key_columns(trigger, false)))
			return true;
	return false;
}

static void
explain_check(void *arg)
{
	errcontext("while relata gave a row of table \"%s\" its times",
			   RelationGetRelationName((Relation) arg));
}

static void
call_trigger(PGFunction function, Relation rel, Trigger *trigger, TupleTableSlot *old,
			 TupleTableSlot *new)
{
	LOCAL_FCINFO(fcinfo, 0);
	TriggerData data = {.type = T_TriggerData,
						.tg_event = TRIGGER_EVENT_UPDATE | TRIGGER_EVENT_ROW | TRIGGER_EVENT_AFTER,
						.tg_relation = rel,
						.tg_trigger = trigger,
						.tg_trigslot = old,
						.tg_newslot = new};
	ErrorContextCallback context = {error_context_stack, explain_check, rel};

	InitFunctionCallInfoData(*fcinfo, NULL, 0, InvalidOid, (Node *) &data, NULL);
	error_context_stack = &context;
	function(fcinfo);
	error_context_stack = context.previous;
}

/*
 * Run the foreign key checks of "triggers", from relata_references_of(), for an
 * update that relata made itself.  Both slots must hold buffer tuples, and the
 * new row must have been indexed.
 */
void
relata_references_recheck(Relation rel, List *triggers, TupleTableSlot *old, TupleTableSlot *new)
{
	if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
		return;
	foreach_ptr(Trigger, trigger, triggers)
	{
		if (RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_FK)
			call_trigger(RI_FKey_check_upd, rel, trigger, old, new);
		else if (RI_FKey_pk_upd_check_required(trigger, rel, old, new))
			call_trigger(RI_FKey_noaction_upd, rel, trigger, old, new);
	}
}

/* Check a deferrable unique or exclusion constraint now, for a row that has been indexed. */
void
relata_references_recheck_index(Relation rel, Oid index, TupleTableSlot *new)
{
	call_trigger(unique_key_recheck, rel, &(Trigger){.tgconstrindid = index}, NULL, new);
}
