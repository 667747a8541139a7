/*-------------------------------------------------------------------------
 * dialect_functions.c
 *		relata.translate() and relata.query(): the dialect with no gateway.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "nodes/params.h"
#include "parser/parser.h"
#include "utils/builtins.h"

#include "core/query/dialect_functions.h"
#include "core/query/dialect_rows.h"
#include "lib/dialect/dialect.h"

PG_FUNCTION_INFO_V1(relata_translate);
PG_FUNCTION_INFO_V1(relata_query);

/* The library allocates with malloc(), so a memory context frees for it. */
typedef struct OwnedResult
{
	MemoryContextCallback on_reset;
	DialectResult result;
} OwnedResult;

static void
release_result(void *result)
{
	dialect_release(result);
}

static int
server_char_length(const char *text, int encoding)
{
	return pg_encoding_mblen(encoding, text);
}

/*
 * Translate a statement, or raise the translator's error.  The result lasts as
 * long as the current memory context.  Its text is NULL for ordinary SQL.
 */
static const DialectResult *
translate_or_raise(const char *sql)
{
	DialectSettings settings = {.backslash_escapes = !standard_conforming_strings,
								.encoding = GetDatabaseEncoding(),
								.char_length = server_char_length,
								.lacks_temporal_keys = PG_MAJORVERSION_NUM < 18};
	OwnedResult *owned = palloc0_object(OwnedResult);
	const DialectError *error = &owned->result.error;

	owned->on_reset.func = release_result;
	owned->on_reset.arg = &owned->result;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &owned->on_reset);

	if (dialect_translate(sql, &settings, &owned->result) == DIALECT_REFUSED)
		ereport(ERROR,
				(errcode(MAKE_SQLSTATE(error->sqlstate[0], error->sqlstate[1], error->sqlstate[2],
									   error->sqlstate[3], error->sqlstate[4])),
				 errmsg_internal("%s", error->message),
				 error->hint != NULL ? errhint("%s", error->hint) : 0,
				 error->position > 0 ? internalerrquery(sql) : 0,
				 internalerrposition(error->position)));
	return &owned->result;
}

/* SQL function relata.translate(): rewrite the AS OF dialect as native SQL. */
Datum
relata_translate(PG_FUNCTION_ARGS)
{
	text *source = PG_GETARG_TEXT_PP(0);
	const DialectResult *result = translate_or_raise(text_to_cstring(source));

	PG_RETURN_TEXT_P(result->text != NULL ? cstring_to_text(result->text) : source);
}

/* Return a palloc'd copy of a statement, translated if it uses the AS OF dialect. */
char *
relata_native_sql(const char *sql)
{
	const DialectResult *result = translate_or_raise(sql);

	return pstrdup(result->text != NULL ? result->text : sql);
}

/* Turn a function's variadic arguments, from number "first" on, into $1, $2 and so on. */
ParamListInfo
relata_variadic_parameters(FunctionCallInfo fcinfo, int first)
{
	Datum *values;
	Oid *types;
	bool *nulls;
	int count = PG_NARGS() > first ?
					extract_variadic_args(fcinfo, first, true, &values, &types, &nulls) :
					0;
	ParamListInfo parameters = makeParamList(Max(count, 0));

	for (int i = 0; i < count; i++)
		parameters->params[i] = (ParamExternData){.value = values[i],
												  .isnull = nulls[i],
												  .pflags = PARAM_FLAG_CONST,
												  .ptype = types[i]};
	return parameters;
}

static void
execute(const char *sql, const SPIExecuteOptions *options)
{
	int status;

	SPI_connect();
	status = SPI_execute_extended(sql, options);
	if (status == SPI_ERROR_TRANSACTION || status == SPI_ERROR_COPY)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 status == SPI_ERROR_COPY ?
					 errmsg("cannot copy to or from the client in relata.query()") :
					 errmsg("cannot control transactions in relata.query()"),
				 errhint(
					 "Send the statement itself, through the gateway if it uses the dialect.")));
	if (status < 0)
		elog(ERROR, "SPI_execute_extended failed: %s", SPI_result_code_string(status));
	SPI_finish();
}

/* Raises the pending error again, pointing into the user's own text. */
static void
rethrow_in_source(MemoryContext context, const char *source, const DialectResult *result)
{
	ErrorData *error;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	if (error->internalquery == NULL || strcmp(error->internalquery, result->text) != 0)
		return;
	FlushErrorState();
	error->internalquery = pstrdup(source);
	error->internalpos = dialect_source_position(result, error->internalpos);
	ReThrowError(error);
}

/*
 * SQL function relata.query().  The statement is the caller's, and so are its
 * privileges and its search_path.
 */
Datum
relata_query(PG_FUNCTION_ARGS)
{
	MemoryContext context = CurrentMemoryContext;
	SPIExecuteOptions options = {0};
	const DialectResult *result;
	const char *source;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (PG_ARGISNULL(0))
		return (Datum) 0;

	source = text_to_cstring(PG_GETARG_TEXT_PP(0));
	result = translate_or_raise(source);
	options.params = relata_variadic_parameters(fcinfo, 1);
	options.dest = relata_jsonb_receiver((ReturnSetInfo *) fcinfo->resultinfo);

	PG_TRY();
	{
		execute(result->text != NULL ? result->text : source, &options);
	}
	PG_CATCH();
	{
		if (result->text != NULL)
			rethrow_in_source(context, source, result);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return (Datum) 0;
}
