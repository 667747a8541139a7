/*-------------------------------------------------------------------------
 * operation.c
 *		Tell a retry of an operation from other work under the same id.
 *
 * A retry has the same role, text and parameters, and one of two things more.  Either it
 * comes from a session that is set up in the same way, and then it does not matter what
 * has become of the table.  Or the session differs, but not in anything that the statement
 * depends on.  A receipt keeps a salted digest for each of these tests.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc_tables.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/base/try.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/query/dialect_functions.h"
#include "core/store/stored_table.h"
#include "core/value/text_settings.h"
#include "feature/apply/operation.h"
#include "feature/exhibit/run.h"
#include "lib/merkle/hash.h"

#define DIGEST_FORMAT 2

/* The first byte of what is hashed. */
typedef enum Part
{
	PART_TEXT = 1,
	PART_SESSION,
	PART_MEANING
} Part;

/* Format 1 is the digest of the text alone. */
typedef struct Digests
{
	uint8 format;
	MerkleHash text;
	MerkleHash session;
	MerkleHash meaning;
} Digests;

StaticAssertDecl(sizeof(Digests) == 1 + 3 * MERKLE_HASH_SIZE, "digests are stored as they are");

/* The settings that a statement may read as it runs. */
typedef struct SettingsRead
{
	bool built_in; /* search_path and relata_value_settings */
	bool any;	   /* any of the application's own */
	List *names;   /* or else these */
} SettingsRead;

/* These decide how text is parsed, and not what a value is. */
static const char *const syntax_settings[] = {"standard_conforming_strings",
											  "transform_null_equals", NULL};

static void
append_text(StringInfo out, const char *string)
{
	if (GetDatabaseEncoding() != PG_SQL_ASCII)
		string = relata_to_utf8(string);
	pq_sendint32(out, strlen(string));
	appendStringInfoString(out, string);
}

static StringInfo
begin_part(Part part, const bytea *salt)
{
	StringInfo input = makeStringInfo();

	pq_sendbyte(input, part);
	pq_sendbytes(input, VARDATA(salt), (int) VARSIZE(salt) - VARHDRSZ);
	return input;
}

static void
append_settings(StringInfo out, const char *const *names)
{
	for (; *names != NULL; names++)
		append_text(out, GetConfigOption(*names, false, false));
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return pg_strcasecmp(lfirst(a), lfirst(b));
}

static bool
is_read(const SettingsRead *read, const char *name)
{
	ListCell *cell;

	foreach(cell, read->names)
		if (pg_strcasecmp(lfirst(cell), name) == 0)
			return true;
	return read->any;
}

/*
 * Append the settings that a statement reads.  One of the application's own,
 * such as app.tenant, is empty after RESET, and counts as unset.
 */
static void
append_settings_read(StringInfo out, const SettingsRead *read)
{
	int count;
	struct config_generic **all = compat_guc_variables(&count);
	List *names = NIL;

	if (read->built_in)
	{
		append_text(out, namespace_search_path);
		append_settings(out, relata_value_settings);
	}
	for (int i = 0; i < count; i++)
		if ((all[i]->flags & GUC_CUSTOM_PLACEHOLDER) && is_read(read, all[i]->name))
			names = lappend(names, pstrdup(all[i]->name));
	list_sort(names, compare_names);
	foreach_ptr(char, name, names)
	{
		const char *value = GetConfigOption(name, false, false);

		if (value == NULL || *value == '\0')
			continue;
		for (char *letter = name; *letter != '\0'; letter++)
			*letter = (char) pg_ascii_tolower(*letter);
		append_text(out, name);
		append_text(out, value);
	}
}

/*
 * Append the parameters' type names.  The caller has pinned the text settings,
 * so that the names are qualified.
 */
static void
append_types(StringInfo out, ParamListInfo parameters)
{
	for (int i = 0; i < parameters->numParams; i++)
		append_text(out, format_type_be(parameters->params[i].ptype));
}

static MerkleHash
text_digest(const RelataOperation *operation, const bytea *salt)
{
	ParamListInfo parameters = operation->parameters;
	StringInfo input = begin_part(PART_TEXT, salt);
	int level = relata_text_settings_pin();

	append_text(input, operation->statement);
	for (int i = 0; i < parameters->numParams; i++)
	{
		const ParamExternData *parameter = &parameters->params[i];
		Oid output;
		bool varlena;

		getTypeOutputInfo(parameter->ptype, &output, &varlena);
		if (parameter->isnull)
			pq_sendint32(input, PG_UINT32_MAX);
		else
			append_text(input, OidOutputFunctionCall(output, parameter->value));
	}
	AtEOXact_GUC(true, level);
	return merkle_sha256(input->data, input->len);
}

static MerkleHash
session_digest(const RelataOperation *operation, const bytea *salt)
{
	StringInfo input = begin_part(PART_SESSION, salt);
	int level = relata_text_settings_pin();

	append_types(input, operation->parameters);
	AtEOXact_GUC(true, level);
	append_settings(input, syntax_settings);
	append_settings_read(input, &(SettingsRead){.built_in = true, .any = true});
	return merkle_sha256(input->data, input->len);
}

static bool
is_users_mutable_function(Oid function, void *context)
{
	return function >= FirstUnpinnedObjectId && func_volatile(function) != PROVOLATILE_IMMUTABLE &&
		   relata_extension_function_name(function) == NULL;
}

/*
 * Might the function's result depend on settings?  now() and nextval() are in
 * many a default, and neither reads nor prints a value.
 */
static bool
may_use_settings(Oid function, void *context)
{
	if (function >= FirstUnpinnedObjectId)
		return is_users_mutable_function(function, context);
	if (function == F_CURRENT_SCHEMA)
		return true;
	return func_volatile(function) != PROVOLATILE_IMMUTABLE && get_func_nargs(function) > 0 &&
		   function != F_NEXTVAL;
}

/* The name in a call of current_setting(), or NULL if it is computed. */
static char *
setting_named(const FuncExpr *call)
{
	const Const *name = linitial(call->args);

	return IsA(name, Const) && !name->constisnull ? TextDatumGetCString(name->constvalue) : NULL;
}

static bool
find_settings_read(Node *node, SettingsRead *read)
{
	Oid function = node != NULL && IsA(node, FuncExpr) ? ((FuncExpr *) node)->funcid : InvalidOid;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_settings_read, read, 0);
	if (function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL)
	{
		char *name = setting_named((FuncExpr *) node);

		read->built_in |= name == NULL || strchr(name, '.') == NULL;
		read->any |= name == NULL;
		if (name != NULL)
			read->names = lappend(read->names, name);
	}
	else
	{
		read->built_in |= IsA(node, SQLValueFunction) || IsA(node, XmlExpr) ||
						  IsA(node, TableFunc) ||
						  check_functions_in_node(node, may_use_settings, NULL);
		read->any |= check_functions_in_node(node, is_users_mutable_function, NULL);
	}
	return expression_tree_walker(node, find_settings_read, read);
}

/* The types of $1, $2 and so on. */
Oid *
relata_operation_types(const RelataOperation *operation)
{
	Oid *types = palloc_array(Oid, operation->parameters->numParams);

	for (int i = 0; i < operation->parameters->numParams; i++)
		types[i] = operation->parameters->params[i].ptype;
	return types;
}

/*
 * Hash the statement with its names and literals resolved, and the settings
 * that it reads as it runs.  A view, a default or a policy can read those too,
 * so they are looked for after rewriting.
 */
static MerkleHash
meaning_digest(const RelataOperation *operation, const bytea *salt)
{
	char *sql = relata_native_sql(pstrdup(operation->statement));
	Query *query = parse_analyze_fixedparams(linitial(raw_parser(sql, RAW_PARSE_DEFAULT)), sql,
											 relata_operation_types(operation),
											 operation->parameters->numParams, NULL);
	StringInfo input = begin_part(PART_MEANING, salt);
	SettingsRead read = {0};
	int level = relata_text_settings_pin();

	append_types(input, operation->parameters);
	append_text(input, pg_get_querydef(copyObject(query), false));
	AtEOXact_GUC(true, level);
	find_settings_read((Node *) QueryRewrite(query), &read);
	append_settings_read(input, &read);
	return merkle_sha256(input->data, input->len);
}

/* What a receipt keeps of an operation.  The caller has checked that it is one statement. */
bytea *
relata_operation_digest(const RelataOperation *operation, const bytea *salt)
{
	Digests digests = {DIGEST_FORMAT, text_digest(operation, salt), session_digest(operation, salt),
					   meaning_digest(operation, salt)};
	bytea *stored = palloc(VARHDRSZ + sizeof(digests));

	SET_VARSIZE(stored, VARHDRSZ + sizeof(digests));
	memcpy(VARDATA(stored), &digests, sizeof(digests));
	return stored;
}

static bool
is_same(MerkleHash a, MerkleHash b)
{
	return merkle_hash_equal(&a, &b);
}

typedef struct Meaning
{
	const RelataOperation *operation;
	const bytea *salt;
	MerkleHash digest;
} Meaning;

static void
find_meaning(void *argument)
{
	Meaning *meaning = argument;

	meaning->digest = meaning_digest(meaning->operation, meaning->salt);
}

/*
 * Does the statement, as resolved now, have this digest?  If it cannot be
 * resolved the answer is no: an error such as "no such table" would suggest
 * that the operation was not applied.
 */
static bool
has_meaning(const RelataOperation *operation, const bytea *salt, MerkleHash digest)
{
	Meaning meaning = {.operation = operation, .salt = salt};
	ErrorData *error = relata_try(RELATA_TRY_AND_FREE, find_meaning, &meaning);

	if (error != NULL && relata_error_is_transient(error->sqlerrcode))
		ReThrowError(error);
	return error == NULL && is_same(meaning.digest, digest);
}

/* The name of the table that the statement writes, or NULL. */
static RangeVar *
target_name(const RelataOperation *operation)
{
	List *parsed = raw_parser(relata_native_sql(pstrdup(operation->statement)), RAW_PARSE_DEFAULT);
	Node *statement = parsed != NIL ? linitial_node(RawStmt, parsed)->stmt : (Node *) NIL;

	switch (statement != NULL ? nodeTag(statement) : T_Invalid)
	{
		case T_InsertStmt:
			return ((InsertStmt *) statement)->relation;
		case T_UpdateStmt:
			return ((UpdateStmt *) statement)->relation;
		case T_DeleteStmt:
			return ((DeleteStmt *) statement)->relation;
		case T_MergeStmt:
			return ((MergeStmt *) statement)->relation;
		default:
			return NULL;
	}
}

/*
 * Does the statement now reach another table, though the one that it wrote still has that name?
 * If search_path is known to be the same, a table that is no longer on it has been moved away.
 */
static bool
reaches_namesake(const RelataOperation *operation, const RelataReceipt *first, bool same_path)
{
	const RelataStoredTable *written = relata_stored_table(first->table_id, GetActiveSnapshot());
	const RangeVar *name = target_name(operation);
	const char *written_name = written != NULL ? get_rel_name(written->relid) : NULL;
	Oid reached;

	if (name == NULL || name->schemaname != NULL || written_name == NULL ||
		strcmp(written_name, name->relname) != 0)
		return false;
	reached = RelnameGetRelid(name->relname);
	if (!OidIsValid(reached) || reached == written->relid)
		return false;
	return !same_path ||
		   list_member_oid(fetch_search_path(true), get_rel_namespace(written->relid));
}

static void
refuse(const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_UNIQUE_VIOLATION),
			 errmsg("operation was already applied with another statement"),
			 detail != NULL ? errdetail_internal("%s", detail) : 0,
			 errhint(
				 "Repeat the statement and its parameters exactly, or give new work a new id.")));
}

/* Decode a receipt's digests.  The format is 0 if they have been erased. */
static Digests
stored_digests(const RelataReceipt *receipt)
{
	Size size = receipt->digest != NULL ? VARSIZE(receipt->digest) - VARHDRSZ : 0;
	Digests digests = {.format = size == MERKLE_HASH_SIZE ? 1 : 0};

	if (size == MERKLE_HASH_SIZE)
		memcpy(&digests.text, VARDATA(receipt->digest), size);
	else if (size == sizeof(digests) && *VARDATA(receipt->digest) == DIGEST_FORMAT)
		memcpy(&digests, VARDATA(receipt->digest), size);
	else if (receipt->digest != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("receipt has a digest of an unknown format"),
				 errhint("Install a newer version of relata.")));
	return digests;
}

/* Has the operation the text and the values of the one with this receipt, as far as that tells? */
bool
relata_operation_has_text(const RelataOperation *operation, const RelataReceipt *receipt)
{
	Digests stored = stored_digests(receipt);

	return stored.format == 0 || is_same(stored.text, text_digest(operation, receipt->salt));
}

/*
 * Raise an error unless the operation repeats the one that has the receipt "first".  The caller
 * has checked that the user may see that receipt.  A role that is gone may have been replaced by
 * the user, and so does not count as another.
 */
void
relata_operation_require_retry(const RelataOperation *operation, const RelataReceipt *first)
{
	Digests stored = stored_digests(first);
	bool knows_session = stored.format == DIGEST_FORMAT;

	if (!relata_operation_has_text(operation, first))
		refuse(NULL);
	if (first->role != GetUserId() && GetUserNameFromId(first->role, true) != NULL)
		refuse("Another role applied it.");
	if (knows_session && !is_same(stored.session, session_digest(operation, first->salt)) &&
		!has_meaning(operation, first->salt, stored.meaning))
		refuse("Its text is the same, but the parameters' types, search_path or another setting "
			   "gave it another meaning.");
	if (reaches_namesake(operation, first, knows_session))
		refuse("It wrote another table of the same name.");
	if (stored.format == 0)
		ereport(WARNING,
				(errmsg("could not compare the statement with the one that this operation ran"),
				 errdetail(
					 "Its digest was erased along with rows of the table. Nothing was run.")));
}
