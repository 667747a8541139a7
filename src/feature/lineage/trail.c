/*-------------------------------------------------------------------------
 * trail.c
 *		The functions that a plan runs in place of relata.provenance().
 *
 * A trail is the set of versions behind a row, as an array of Steps in a bytea; NULL
 * is the empty one.  It lives only inside a plan.  The functions that make and
 * read one take an argument of type internal, so that no user can forge one and
 * be shown another's records.
 *
 * A trail past the limit shrinks to one byte.  That is an error only when it is
 * shown, since the query may yet drop its row.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/query/expression.h"
#include "feature/lineage/endings.h"
#include "feature/lineage/entry.h"
#include "feature/lineage/privileges.h"

#define MAX_STEPS 10000
#define OVERFLOWED 1

typedef struct Step
{
	uint64 table_id;
	int32 mention; /* which of the query's tables, in the order written */
	Oid relid;	   /* where it was read, if its ending may be hidden there ... */
	Oid reader;	   /* ... from this role */
	RelataVersion version;
} Step;

/* What trail_provenance() keeps between calls. */
typedef struct Showing
{
	RelataRecordCache *records;
	RelataEndings endings;
} Showing;

typedef struct Trail
{
	bool overflowed;
	int count;
	int capacity;
	Step *steps;
} Trail;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int
compare_versions(const void *left, const void *right)
{
	const Step *a = left;
	const Step *b = right;

	if (a->version.row_id != b->version.row_id)
		return COMPARE(a->version.row_id, b->version.row_id);
	if (a->version.system_from != b->version.system_from)
		return COMPARE(a->version.system_from, b->version.system_from);
	return COMPARE(a->table_id, b->table_id);
}

static int
by_version(const void *left, const void *right)
{
	int order = compare_versions(left, right);

	return order != 0 ? order :
						COMPARE(((const Step *) left)->mention, ((const Step *) right)->mention);
}

static int
by_mention(const void *left, const void *right)
{
	int order = COMPARE(((const Step *) left)->mention, ((const Step *) right)->mention);

	return order != 0 ? order : compare_versions(left, right);
}

/* Keep each version once, with its first mention. */
static void
compact(Trail *trail)
{
	if (trail->count < 2)
		return;
	qsort(trail->steps, trail->count, sizeof(Step), by_version);
	trail->count = (int) qunique(trail->steps, trail->count, sizeof(Step), compare_versions);
	trail->overflowed |= trail->count > MAX_STEPS;
}

/* Add an argument's steps.  The first allocation decides their memory context. */
static void
add_argument(Trail *trail, FunctionCallInfo fcinfo, int argument, MemoryContext context)
{
	const bytea *bytes = PG_ARGISNULL(argument) ? NULL : PG_GETARG_BYTEA_PP(argument);
	Size size = bytes != NULL ? VARSIZE_ANY_EXHDR(bytes) : 0;
	int count = (int) (size / sizeof(Step));

	trail->overflowed |= size % sizeof(Step) != 0 || count > MAX_STEPS;
	if (trail->overflowed || count == 0)
		return;
	if (trail->count + count > trail->capacity)
	{
		/* Leave as much room as is used, or each step could cost a sort. */
		compact(trail);
		trail->capacity = Max(trail->capacity, trail->count * 2 + count);
		trail->steps = trail->steps ? repalloc(trail->steps, sizeof(Step) * trail->capacity) :
									  MemoryContextAlloc(context, sizeof(Step) * trail->capacity);
	}
	memcpy(trail->steps + trail->count, VARDATA_ANY(bytes), size);
	trail->count += count;
}

static Datum
trail_datum(Trail *trail)
{
	Size size;
	bytea *bytes;

	compact(trail);
	size = trail->overflowed ? OVERFLOWED : sizeof(Step) * trail->count;
	bytes = palloc0(VARHDRSZ + size);
	SET_VARSIZE(bytes, VARHDRSZ + size);
	if (!trail->overflowed && size > 0)
		memcpy(VARDATA(bytes), trail->steps, size);
	return PointerGetDatum(bytes);
}

/*
 * A view lends its owner's privileges to the columns and rows that it shows, and no
 * further.  So whoever asks must be able to see this provenance without it.
 */
static bool
may_see_rows(Oid relid, Oid asker, Oid reader)
{
	return asker == reader || !relata_policies_apply(relid, asker);
}

static Oid
role_argument(FunctionCallInfo fcinfo, int number)
{
	return OidIsValid(PG_GETARG_OID(number)) ? PG_GETARG_OID(number) : GetUserId();
}

/*
 * Check the privileges of a call of trail(), and return what all its steps have in common.
 */
static Step *
begin_steps(FunctionCallInfo fcinfo)
{
	Oid relid = PG_GETARG_OID(1);
	Oid asker = role_argument(fcinfo, 2);
	Oid reader = role_argument(fcinfo, 3);
	Step *common = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(Step));

	relata_require_private_call(fcinfo->flinfo);
	if (!relata_may_see_provenance(relid, asker) || !may_see_rows(relid, asker, reader))
		relata_refuse_provenance(relid);
	common->table_id = relata_table(relid)->id;
	common->mention = PG_GETARG_INT32(4);
	common->relid = relata_endings_may_be_hidden(relid, asker) ? relid : InvalidOid;
	common->reader = asker;
	return common;
}

/* Could the asker learn a version's ref without copying it? */
static bool
may_see_refs(Oid relid, Oid asker, Oid reader)
{
	return may_see_rows(relid, asker, reader) &&
		   (relata_may_see_provenance(relid, asker) ||
			(relata_may_read_own_column(relid, RELATA_ROW_ID, asker) &&
			 relata_may_read_own_column(relid, RELATA_SYSTEM_FROM, asker)));
}

PG_FUNCTION_INFO_V1(relata_copy_origin);
/*
 * SQL function relata_internal.copy_origin(): the origin that an INSERT with a
 * SELECT gives a new row.  That spells out the source's row id and system time,
 * so it is NULL for a writer who may not read those.
 */
Datum
relata_copy_origin(PG_FUNCTION_ARGS)
{
	uint64 *table_id = fcinfo->flinfo->fn_extra;

	if (table_id == NULL)
	{
		relata_require_private_call(fcinfo->flinfo);
		table_id = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(uint64));
		if (may_see_refs(PG_GETARG_OID(1), role_argument(fcinfo, 2), role_argument(fcinfo, 3)))
			*table_id = relata_table(PG_GETARG_OID(1))->id;
		fcinfo->flinfo->fn_extra = table_id;
	}
	if (*table_id == 0 || PG_ARGISNULL(4))
		PG_RETURN_NULL();
	return relata_tag_derivation(
		(RelataRef){*table_id, PG_GETARG_INT64(4), PG_GETARG_TIMESTAMPTZ(5)});
}

PG_FUNCTION_INFO_V1(relata_trail);
/*
 * SQL function relata_internal.trail(): the trail of one version, or NULL where
 * an outer join found none.
 */
Datum
relata_trail(PG_FUNCTION_ARGS)
{
	Step step;

	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra = begin_steps(fcinfo);
	if (PG_ARGISNULL(8))
		PG_RETURN_NULL();
	step = *(const Step *) fcinfo->flinfo->fn_extra;
	step.version.system_from = PG_GETARG_TIMESTAMPTZ(5);
	step.version.system_to = PG_GETARG_TIMESTAMPTZ(6);
	step.version.row_id = PG_GETARG_INT64(7);
	step.version.tag = relata_tag_decode(PG_GETARG_DATUM(8));
	memset(step.version.tag.secret, 0, RELATA_SECRET_SIZE);
	memset(step.version.tag.salt, 0, RELATA_TAG_SALT_SIZE);
	step.version.tag.flags &= ~(RELATA_TAG_SALTED | RELATA_TAG_REDACTED);
	step.version.tag.erased = NULL;
	return trail_datum(&(Trail){.count = 1, .steps = &step});
}

PG_FUNCTION_INFO_V1(relata_trail_join);
/* SQL function relata_internal.trail_join(): the union of two trails. */
Datum
relata_trail_join(PG_FUNCTION_ARGS)
{
	Trail trail = {0};

	add_argument(&trail, fcinfo, 0, CurrentMemoryContext);
	add_argument(&trail, fcinfo, 1, CurrentMemoryContext);
	return trail_datum(&trail);
}

PG_FUNCTION_INFO_V1(relata_trail_merge_step);
/*
 * SQL function relata_internal.trail_merge_step(): transition function of the
 * aggregate that unites trails.
 */
Datum
relata_trail_merge_step(PG_FUNCTION_ARGS)
{
	MemoryContext context;
	Trail *trail;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "relata_trail_merge_step called outside an aggregate");
	trail = PG_ARGISNULL(0) ? MemoryContextAllocZero(context, sizeof(Trail)) :
							  (Trail *) PG_GETARG_POINTER(0);
	add_argument(trail, fcinfo, 1, context);
	PG_RETURN_POINTER(trail);
}

PG_FUNCTION_INFO_V1(relata_trail_merge_final);
/*
 * SQL function relata_internal.trail_merge_final(): final function of the
 * aggregate that unites trails.
 */
Datum
relata_trail_merge_final(PG_FUNCTION_ARGS)
{
	return trail_datum((Trail *) PG_GETARG_POINTER(0));
}

PG_FUNCTION_INFO_V1(relata_trail_provenance);
/*
 * SQL function relata_internal.trail_provenance(): the provenance of each
 * version in a trail, as a JSON array.
 */
Datum
relata_trail_provenance(PG_FUNCTION_ARGS)
{
	TimestampTz known_until;
	StringInfo json = makeStringInfo();
	Showing *showing = fcinfo->flinfo->fn_extra;
	Trail trail = {0};

	if (showing == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		relata_require_private_call(fcinfo->flinfo);
		fcinfo->flinfo->fn_extra = showing = palloc_object(Showing);
		*showing = (Showing){relata_record_cache(NULL), {.context = CurrentMemoryContext}};
		MemoryContextSwitchTo(caller);
	}
	add_argument(&trail, fcinfo, 1, CurrentMemoryContext);
	if (trail.overflowed)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("cannot give the provenance of a row that has more than %d versions behind "
						"it",
						MAX_STEPS),
				 errhint("Make the groups smaller, or ask for the provenance of the rows before "
						 "they are grouped.")));
	if (trail.count > 1)
		qsort(trail.steps, trail.count, sizeof(Step), by_mention);

	/* A query in the past gives the same answer for ever, so it is not told of later endings. */
	if (!relata_read_context_time(RELATA_SYSTEM_AXIS, &known_until))
		known_until = DT_NOEND;
	appendStringInfoChar(json, '[');
	for (int i = 0; i < trail.count; i++)
	{
		Step *step = &trail.steps[i];

		CHECK_FOR_INTERRUPTS();
		if (step->version.system_to > known_until)
			step->version.system_to = DT_NOEND;
		if (OidIsValid(step->relid))
			relata_ending_hide(&showing->endings, step->relid, step->reader, &step->version);
		appendStringInfoString(json, i > 0 ? ", " : "");
		relata_entry_fetch_whole(json, showing->records, step->table_id, &step->version);
	}
	appendStringInfoChar(json, ']');
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json->data));
}

PG_FUNCTION_INFO_V1(relata_provenance);
/*
 * SQL function relata.provenance().  The planner stage replaces each call that
 * is in a valid place, so this only raises an error.
 */
Datum
relata_provenance(PG_FUNCTION_ARGS)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("relata.provenance() cannot be used here"),
			 errhint(
				 "Use it in a SELECT: in the select list, WHERE, GROUP BY, HAVING or ORDER BY.")));
}
