/*-------------------------------------------------------------------------
 * actor.c
 *		The application's user and request, for which the session now works.
 *
 * They come from two settings, or from the sqlcommenter tags of the client's statement.  Only the
 * text that the client has just sent counts: a comment in a function's body, or in an earlier
 * PREPARE, was written for another request.  That text is read when a write first needs it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/provenance/actor.h"
#include "core/provenance/comment_tags.h"
#include "core/provenance/settings.h"

static char *actor_setting;
static char *context_setting;
static bool reads_comments = false;
static char *actor_tag;

/* The statement that is running.  A message from the client is known by when it came. */
static struct
{
	TimestampTz message;
	int location;
	int length;
	bool ends_transaction;
} running;

/* What was last read from a comment. */
static struct
{
	MemoryContext context;
	TimestampTz message;
	int location;
	RelataActor actor;
	const char *joined; /* its context over the setting's, once that was needed */

	/* For those statements of the message that have no tags of their own. */
	bool knows_shared;
	RelataActor shared;
} tagged;

/* Return a context as jsonb. */
Datum
relata_context_jsonb(const char *context)
{
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(context));
}

/* Return a context's text and then its strings without their escapes, to search for values in. */
char *
relata_context_words(const char *context)
{
	StringInfo words = makeStringInfo();
	JsonbIterator *walk;
	JsonbIteratorToken token;
	JsonbValue value;

	appendStringInfoString(words, context);
	if (strchr(context, '\\') == NULL)
		return words->data;
	walk = JsonbIteratorInit(&DatumGetJsonbP(relata_context_jsonb(context))->root);
	while ((token = JsonbIteratorNext(&walk, &value, false)) != WJB_DONE)
		if (token < WJB_BEGIN_ARRAY && value.type == jbvString)
			appendStringInfo(words, "\n%.*s", value.val.string.len, value.val.string.val);
	return words->data;
}

/*
 * Why is this not a JSON object that jsonb accepts?  NULL if it is one.  A check hook must not
 * raise an error, and the parser holds nothing but memory, so its errors can be caught.
 */
static const char *
flaw_of_context(const char *context)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32 holdoff = InterruptHoldoffCount;
	const char *volatile flaw = NULL;

	PG_TRY();
	{
		if (!JB_ROOT_IS_OBJECT(DatumGetJsonbP(relata_context_jsonb(context))))
			flaw = "It is JSON, but not an object.";
	}
	PG_CATCH();
	{
		const ErrorData *error;

		MemoryContextSwitchTo(caller);
		if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_OPERATOR_INTERVENTION)
			PG_RE_THROW();
		error = CopyErrorData();
		FlushErrorState();
		InterruptHoldoffCount = holdoff;
		flaw = error->detail != NULL ? error->detail : psprintf("It has this: %s.", error->message);
	}
	PG_END_TRY();
	return flaw;
}

static bool
check_context(char **value, void **extra, GucSource source)
{
	const char *flaw;

	if (!relata_check_provenance_text(value, extra, source))
		return false;
	if (**value == '\0' || (flaw = flaw_of_context(*value)) == NULL)
		return true;
	GUC_check_errdetail("%s", flaw);
	GUC_check_errhint("A context is a JSON object, such as {\"request\": \"7f3a\"}.");
	return false;
}

static void
assign_context(const char *value, void *extra)
{
	tagged.joined = NULL;
}

static void
assign_actor_tag(const char *value, void *extra)
{
	tagged.message = 0;
}

/* Define the settings.  Called at library load. */
void
relata_actor_init(void)
{
	DefineCustomStringVariable("relata.actor",
							   "The application's user, for whom the following statements run.",
							   NULL, &actor_setting, "", PGC_USERSET, 0,
							   relata_check_provenance_text, NULL, NULL);
	DefineCustomStringVariable("relata.context",
							   "A JSON object about the request that the following statements "
							   "serve.",
							   NULL, &context_setting, "", PGC_USERSET, 0, check_context,
							   assign_context, NULL);
	DefineCustomBoolVariable("relata.sqlcommenter",
							 "Takes the actor and the context from a statement's sqlcommenter "
							 "tags.",
							 NULL, &reads_comments, false, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomStringVariable("relata.actor_tag", "The sqlcommenter tag that names the actor.",
							   NULL, &actor_tag, "actor", PGC_USERSET, 0, NULL, assign_actor_tag,
							   NULL);
}

/*
 * Note that a statement starts.  A message may hold several, which run in order.  So one that does
 * not lie further on is only a part of the last, like the query in an EXPLAIN.
 */
void
relata_actor_note_statement(const char *text, const PlannedStmt *plan)
{
	if (!reads_comments || text != debug_query_string ||
		(running.message == GetCurrentStatementStartTimestamp() &&
		 plan->stmt_location <= running.location))
		return;
	running.message = GetCurrentStatementStartTimestamp();
	running.location = Max(plan->stmt_location, 0);
	running.length = plan->stmt_len;
	running.ends_transaction = plan->utilityStmt != NULL && IsA(plan->utilityStmt, TransactionStmt);
}

static bool
is_given(RelataActor actor)
{
	return *actor.name != '\0' || *actor.context != '\0';
}

static const char *
within_limit(const char *text, const char *what)
{
	if (strlen(text) > RELATA_MAX_PROVENANCE_TEXT)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("%s cannot be longer than %d bytes", what, RELATA_MAX_PROVENANCE_TEXT),
				 errhint("Send fewer or shorter tags in the statement's comment, or turn "
						 "relata.sqlcommenter off.")));
	return text;
}

/* One tag is the actor, and the others are the context. */
static RelataActor
actor_in(RelataStatementText statement)
{
	RelataActor actor = {"", ""};
	StringInfoData context = {0};

	foreach_ptr(const RelataCommentTag, tag, relata_comment_tags(statement))
	{
		if (strcmp(tag->key, actor_tag) == 0)
		{
			actor.name = within_limit(tag->value, "an actor");
			continue;
		}
		if (context.data == NULL)
			initStringInfo(&context);
		appendStringInfoChar(&context, context.len == 0 ? '{' : ',');
		escape_json(&context, tag->key);
		appendStringInfoChar(&context, ':');
		escape_json(&context, tag->value);
	}
	if (context.data == NULL)
		return actor;
	appendStringInfoChar(&context, '}');
	actor.context = within_limit(context.data, "a context");
	return actor;
}

/*
 * Bring "tagged" up to date.  Deferred triggers write as the transaction commits, when there may
 * be no text at all.  They go on under the tags of its last write.
 */
static void
read_comment(void)
{
	TimestampTz message = GetCurrentStatementStartTimestamp();
	bool is_noted = running.message == message;
	RelataStatementText statement = {debug_query_string, is_noted ? running.location : 0,
									 is_noted ? running.length : 0};
	bool commits = debug_query_string == NULL || (is_noted && running.ends_transaction);
	RelataActor actor = {"", ""};
	MemoryContext caller;

	if ((tagged.message == message && tagged.location == statement.location) ||
		(commits && tagged.message >= GetCurrentTransactionStartTimestamp()))
		return;
	if (tagged.context == NULL)
		tagged.context =
			AllocSetContextCreate(TopMemoryContext, "relata comment", ALLOCSET_DEFAULT_SIZES);
	if (tagged.message != message)
	{
		MemoryContextReset(tagged.context);
		tagged.knows_shared = false;
	}
	tagged.message = 0;
	tagged.joined = NULL;
	caller = MemoryContextSwitchTo(tagged.context);
	if (statement.source != NULL)
		actor = actor_in(statement);

	/* A library puts one comment on all that it sends at once. */
	if (!is_given(actor) && (statement.location > 0 || statement.length > 0))
	{
		if (!tagged.knows_shared)
			tagged.shared = actor_in((RelataStatementText){statement.source, 0, 0});
		tagged.knows_shared = true;
		actor = tagged.shared;
	}
	MemoryContextSwitchTo(caller);
	tagged.actor = actor;
	tagged.location = statement.location;
	tagged.message = message;
}

static const char *
joined_context(void)
{
	MemoryContext caller;
	Datum joined;

	if (tagged.joined != NULL)
		return tagged.joined;
	caller = MemoryContextSwitchTo(tagged.context);
	joined = DirectFunctionCall2(jsonb_concat, relata_context_jsonb(context_setting),
								 relata_context_jsonb(tagged.actor.context));
	tagged.joined =
		within_limit(DatumGetCString(DirectFunctionCall1(jsonb_out, joined)), "a context");
	MemoryContextSwitchTo(caller);
	return tagged.joined;
}

/*
 * Return the actor and the context in force.  A statement's tags outrank the settings, key by key.
 * The texts are good until a setting changes or the statement ends.
 */
RelataActor
relata_actor(void)
{
	RelataActor actor = {actor_setting, context_setting};

	if (!reads_comments)
		return actor;
	read_comment();
	if (*tagged.actor.name != '\0')
		actor.name = tagged.actor.name;
	if (*tagged.actor.context != '\0')
		actor.context = *context_setting != '\0' ? joined_context() : tagged.actor.context;
	return actor;
}
