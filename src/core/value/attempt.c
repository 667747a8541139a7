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

#include "core/catalog/errors.h"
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

static void
release_owner(ResourceOwner owner, bool succeeded)
{
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, succeeded, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_LOCKS, succeeded, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_AFTER_LOCKS, succeeded, false);
	ResourceOwnerDelete(owner);
}

/*
 * Run work that only reads or prints values of a type, in the caller's memory context.  False
 * if it raised an error that a value can cause; other errors are raised again.  A parallel
 * query can start no subtransaction, so there an extension's errors are always raised.
 */
bool
relata_attempt(Oid type, void (*work)(void *argument), void *argument)
{
	const bool apart = (relata_type_traits(type) & (RELATA_TYPE_ADDED | RELATA_TYPE_DOMAIN)) != 0;
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner parent = CurrentResourceOwner;
	ResourceOwner owner;
	ErrorData *volatile error = NULL;

	if (apart && IsInParallelMode())
	{
		work(argument);
		return true;
	}
	if (apart)
		BeginInternalSubTransaction(NULL);
	else
		CurrentResourceOwner = ResourceOwnerCreate(parent, "relata attempt");
	owner = CurrentResourceOwner;
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		work(argument);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	CurrentResourceOwner = apart ? owner : parent;
	if (!apart)
		release_owner(owner, error == NULL);
	else if (error == NULL)
		ReleaseCurrentSubTransaction();
	else
		RollbackAndReleaseCurrentSubTransaction();
	CurrentResourceOwner = parent;
	MemoryContextSwitchTo(caller);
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
