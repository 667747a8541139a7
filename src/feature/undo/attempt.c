/*-------------------------------------------------------------------------
 * attempt.c
 *		Try the changes that undo a commit, in an order that breaks no key.
 *
 * They are tried together first, with AFTER triggers at the end as for one statement.  So rows
 * that refer to each other can come back, and a key can change along with its children.  But a
 * foreign key then takes a parent that is replaced by another for one that is deleted.
 *
 * If that fails, each change is tried as a statement of its own.  That may succeed, and otherwise
 * it tells which changes are at fault.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/try.h"
#include "core/table/journal.h"
#include "core/value/json_value.h"
#include "core/value/text_settings.h"
#include "feature/feed/order.h"
#include "feature/undo/revert.h"

#define ROLL_BACK "the attempt to revert has a conflict"

typedef struct Attempt
{
	UndoEffects effects;
	bool names_all;		   /* or does the first conflict end it? */
	bool is_partial;	   /* are changes left out, as they have conflicts already? */
	bool check_raised;	   /* has the check of an outcome ended in an error? */
	RelataPaged *sequence; /* the numbers of the changes that write */
	int64 length;
	int64 number;	/* of the one at hand */
	char *unplaced; /* why they failed together, until a change fails for that reason */
	MemoryContext context;
	MemoryContext row_context;
} Attempt;

typedef struct Ranked
{
	RelataOrderTable order; /* comes first, so that a list of these is one of those */
	const UndoTable *table;
} Ranked;

/* A row before its change, or after. */
typedef struct Side
{
	const UndoTable *table;
	const NullableDatum *values;
	UndoPeriod period;
} Side;

static bool
append_value(StringInfo out, const RelataOrderColumn *wanted, void *argument)
{
	const Side *side = argument;
	const UndoTable *table = side->table;
	RelataColumn own = relata_column_named(table->subject.history, wanted->name);
	JsonbValue json = RELATA_JSON_NULL;

	if (own <= RELATA_VALID_TO)
		json = relata_json_time(own == RELATA_VALID_FROM ? side->period.from : side->period.to);
	for (int i = 0; own == RELATA_COLUMN_COUNT && i < table->ncolumns; i++)
		if (!side->values[i].isnull &&
			strcmp(NameStr(table->columns[i].attr->attname), wanted->name) == 0)
			json = relata_json_value(side->values[i].value, table->columns[i].type);
	relata_json_append(out, &json);
	return true;
}

static void
add_to_order(Undo *undo, RelataOrder *order, const Ranked *ranked, int64 number)
{
	UndoChange change = relata_undo_change(undo, number);
	UndoRow row = relata_undo_row(undo, &change);
	const List *keys = ranked->order.keys;
	uint64 *before = palloc0_array(uint64, list_length(keys));
	uint64 *after = palloc0_array(uint64, list_length(keys));

	if (change.is_live)
		relata_order_hash_keys(keys, append_value, &(Side){ranked->table, row.now, change.period},
							   before);
	if (change.action == UNDO_RETURN || (change.action == UNDO_UPDATE && change.is_live))
		relata_order_hash_keys(keys, append_value,
							   &(Side){ranked->table, row.wanted, change.wanted_period}, after);
	relata_order_add(order, (RelataOrderItem){.first = number}, keys, before, after);
}

static void
add_action(Attempt *attempt, RelataOrder *order, const Ranked *ranked, UndoAction action)
{
	Undo *undo = attempt->effects.undo;
	MemoryContext caller = MemoryContextSwitchTo(attempt->row_context);

	for (int64 i = ranked->table->first; i < ranked->table->first + ranked->table->count; i++)
	{
		UndoChange change = relata_undo_change(undo, i);

		if (change.action != action || change.conflict != 0)
			continue;
		add_to_order(undo, order, ranked, i);
		MemoryContextReset(attempt->row_context);
	}
	MemoryContextSwitchTo(caller);
}

/* Where keys leave a choice, children go before their parents, and come back after them. */
static void
make_sequence(Attempt *attempt)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata undo order",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	int level = relata_text_settings_pin();
	RelataOrder *order = relata_order_begin();
	RelataOrderItem item;
	List *tables = NIL;

	foreach_ptr(const UndoTable, table, attempt->effects.undo->tables)
	{
		Ranked *ranked = palloc_object(Ranked);

		*ranked = (Ranked){{.relid = table->subject.relid,
							.keys = relata_order_keys(table->subject.relid)},
						   table};
		tables = lappend(tables, ranked);
	}
	tables = relata_order_parents_first(tables);
	for (UndoAction action = 0; action < UNDO_NOTHING; action++)
		for (int i = 0; i < list_length(tables); i++)
			add_action(attempt, order,
					   list_nth(tables, action <= UNDO_DELETE ? list_length(tables) - 1 - i : i),
					   action);
	AtEOXact_GUC(true, level);
	for (; relata_order_next(order, &item); attempt->length++)
		relata_paged_set(attempt->sequence, attempt->length, &item.first);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/*
 * A write that fails is a conflict, unless it fails for lack of rights, or might not if it were
 * tried again.  The message has no values.
 */
static void
note_error(Attempt *attempt, int64 number, ErrorData *error)
{
	if (error == NULL)
		return;
	if (relata_error_is_transient(error->sqlerrcode) ||
		error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE)
		ReThrowError(error);
	if (!attempt->effects.names_conflicts)
		attempt->unplaced = MemoryContextStrdup(attempt->context, error->message);
	else if (attempt->unplaced != NULL && strcmp(attempt->unplaced, error->message) == 0)
		attempt->unplaced = NULL;
	if (!attempt->is_partial || error->sqlerrcode != ERRCODE_FOREIGN_KEY_VIOLATION)
		relata_undo_fail(&attempt->effects, number, error->message);
}

/* The outcome shows what became of a live row, which a foreign key may have written already. */
static void
write_change(Attempt *attempt, bool fires_triggers)
{
	UndoChange change = relata_undo_change(attempt->effects.undo, attempt->number);

	if (!relata_undo_write(attempt->effects.undo, &change, fires_triggers) && !change.is_live)
		relata_undo_fail(&attempt->effects, attempt->number,
						 "a trigger or a policy would keep the row as it is");
}

static void
write_alone(void *argument)
{
	Attempt *attempt = argument;
	Undo *undo = attempt->effects.undo;
	UndoTable *table = list_nth(undo->tables, relata_undo_change(undo, attempt->number).table);

	table->returning = relata_returning_begin(table->subject.table_id);
	write_change(attempt, true);
	relata_returning_end(&table->returning);
}

static void
write_singly(Attempt *attempt)
{
	MemoryContext caller = MemoryContextSwitchTo(attempt->row_context);

	for (int64 i = 0; i < attempt->length && (attempt->names_all || !attempt->effects.failed); i++)
	{
		relata_paged_get(attempt->sequence, i, &attempt->number);
		note_error(attempt, attempt->number, relata_try(RELATA_TRY_AND_KEEP, write_alone, attempt));
		relata_undo_check_others(&attempt->effects, attempt->number);
		MemoryContextReset(attempt->row_context);
	}
	MemoryContextSwitchTo(caller);
}

static void
write_together(Attempt *attempt)
{
	const List *tables = attempt->effects.undo->tables;
	MemoryContext caller = CurrentMemoryContext;
	EState *estate = CreateExecutorState();

	foreach_ptr(UndoTable, table, tables)
		table->returning = relata_returning_begin(table->subject.table_id);
	AfterTriggerBeginQuery();
	MemoryContextSwitchTo(attempt->row_context);
	for (int64 i = 0; i < attempt->length; i++)
	{
		relata_paged_get(attempt->sequence, i, &attempt->number);
		write_change(attempt, false);
		MemoryContextReset(attempt->row_context);
	}
	foreach_ptr(UndoTable, table, tables)
		relata_returning_end(&table->returning);
	MemoryContextSwitchTo(estate->es_query_cxt);
	AfterTriggerEndQuery(estate);
	MemoryContextSwitchTo(caller);
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseResultRelations(estate);
	FreeExecutorState(estate);
}

/* Raises an error if there is a conflict, so that it is rolled back. */
static void
write_and_check(void *argument)
{
	Attempt *attempt = argument;
	UndoEffects *effects = &attempt->effects;

	if (effects->names_conflicts)
		write_singly(attempt);
	else
		write_together(attempt);
	if (!effects->failed && !attempt->is_partial)
	{
		ErrorData *error = relata_try(RELATA_TRY_AND_FREE, relata_undo_check_outcome, effects);

		attempt->check_raised |= error != NULL;
		note_error(attempt, NO_CHANGE, error);
	}
	if (effects->failed || attempt->is_partial)
		ereport(ERROR,
				(errcode(ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION), errmsg_internal(ROLL_BACK)));
}

static bool
succeeds(Attempt *attempt, bool singly)
{
	ErrorData *volatile error = NULL;

	attempt->effects = (UndoEffects){attempt->effects.undo, .names_conflicts = singly,
									 .checked = relata_journal_length()};
	RELATA_WITH(relata_undo_effects, &attempt->effects,
				error = relata_try(RELATA_TRY_AND_KEEP, write_and_check, attempt));
	if (error != NULL && strcmp(error->message, ROLL_BACK) != 0)
		note_error(attempt, NO_CHANGE, error);
	return error == NULL;
}

/* The transaction's deferred checks can only be run all together, and stop at the first fault. */
static void
require_nothing_pending(void)
{
	ErrorData *error = relata_try(RELATA_TRY_AND_FREE, relata_undo_run_deferred, NULL);

	if (error == NULL)
		return;
	if (relata_error_is_transient(error->sqlerrcode))
		ReThrowError(error);
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot revert while this transaction violates a deferred constraint"),
			 errdetail("Its earlier writes would fail at commit: %s.", error->message),
			 errhint("Put that right first, or revert before making those writes.")));
}

/*
 * Make the changes and return true, or note conflicts and change nothing.  With "names_all", the
 * search for conflicts goes on after the first.
 */
bool
relata_undo_attempt(Undo *undo, bool names_all)
{
	Attempt attempt = {.effects.undo = undo,
					   .names_all = names_all,
					   .is_partial = undo->nconflicts > 0,
					   .context = CurrentMemoryContext,
					   .sequence = relata_paged_create((Size) work_mem * 1024 / 8)};

	if (attempt.is_partial && !names_all)
		return false;
	attempt.row_context = AllocSetContextCreate(CurrentMemoryContext, "relata undo row",
												ALLOCSET_DEFAULT_SIZES);
	make_sequence(&attempt);
	if ((!attempt.is_partial && succeeds(&attempt, false)) || succeeds(&attempt, true))
		return true;
	if (attempt.check_raised)
		require_nothing_pending();
	if (attempt.unplaced != NULL)
		relata_undo_conflict(undo, NO_CHANGE, attempt.unplaced);
	return false;
}
