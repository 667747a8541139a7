/*-------------------------------------------------------------------------
 * attempt.c
 *		Try to read or print a value.
 *
 * Before PostgreSQL 16 an input function can report bad text only by raising an error, and
 * some still do.  The server's own hold nothing at that point but what a resource owner
 * tracks, so they need no subtransaction.  An extension's, and a domain's checks, get one.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "fmgr.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"

#include "core/base/try.h"
#include "core/value/attempt.h"
#include "core/value/type_parts.h"

typedef struct Input
{
	const char *text;
	Oid type;
	int32 typmod;
	Datum value;
} Input;

/* Parsers report a value that is too large or too deep with these two. */
static bool
is_due_to_value(int sqlstate)
{
	return sqlstate == ERRCODE_INTERNAL_ERROR || sqlstate == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
		   !relata_error_is_transient(sqlstate);
}

/* As relata_try(), with a resource owner in place of the subtransaction. */
static ErrorData *
try_in_place(RelataWork work, void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner parent = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(parent, "relata attempt");
	ErrorData *volatile error = NULL;

	CurrentResourceOwner = owner;
	PG_TRY();
	{
		work(argument);
	}
	PG_CATCH();
	{
		error = relata_take_error(caller);
	}
	PG_END_TRY();
	CurrentResourceOwner = parent;
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, error == NULL, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_LOCKS, error == NULL, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_AFTER_LOCKS, error == NULL, false);
	ResourceOwnerDelete(owner);
	MemoryContextSwitchTo(caller);
	return error;
}

/*
 * Run work that only reads or prints values of a type, in the caller's memory context.  False
 * if it raised an error that a value can cause; other errors are raised again.  A parallel
 * query can start no subtransaction, so there an extension's errors are always raised.
 */
bool
relata_attempt(Oid type, void (*work)(void *argument), void *argument)
{
	ErrorData *error = NULL;

	if ((relata_type_traits(type) & (RELATA_TYPE_ADDED | RELATA_TYPE_DOMAIN)) == 0)
		error = try_in_place(work, argument);
	else if (IsInParallelMode())
		work(argument);
	else
		error = relata_try(RELATA_TRY_AND_KEEP, work, argument);
	if (error != NULL && !is_due_to_value(error->sqlerrcode))
		ReThrowError(error);
	return error == NULL;
}

static void
run_input(void *argument)
{
	Input *input = argument;
	Oid function;
	Oid parameter;

	getTypeInputInfo(input->type, &function, &parameter);
	input->value = OidInputFunctionCall(function, pstrdup(input->text), parameter, input->typmod);
}

/* Call a type's input function.  False if that refuses the text. */
bool
relata_attempt_input(const char *text, Oid type, int32 typmod, Datum *value)
{
	Input input = {.text = text, .type = type, .typmod = typmod};
	bool succeeded = relata_attempt(type, run_input, &input);

	*value = input.value;
	return succeeded;
}
