/*-------------------------------------------------------------------------
 * commit_records.c
 *		relata.commit_records(): decode the provenance column of the commit log.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/provenance/actor.h"
#include "core/provenance/record.h"

enum
{
	OUT_NUMBER,
	OUT_ERASED,
	OUT_CONFIDENCE,
	OUT_FIRST_TEXT
};

PG_FUNCTION_INFO_V1(relata_commit_records);
/* SQL function relata.commit_records(): decode the provenance column of relata.commit_log. */
Datum
relata_commit_records(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = relata_return_set(fcinfo, 0);

	foreach_ptr(const RelataRecord, record, relata_records_decode(PG_GETARG_DATUM(0)))
	{
		const char *texts[] = {record->role,
							   *record->login ? record->login : record->role,
							   relata_record_source(record),
							   record->method,
							   record->reason,
							   record->purpose,
							   record->actor,
							   record->context};
		Datum values[OUT_FIRST_TEXT + lengthof(texts)] = {Int64GetDatum(record->number),
														  BoolGetDatum(record->erased),
														  Float8GetDatum(record->confidence)};
		bool nulls[OUT_FIRST_TEXT + lengthof(texts)] = {[OUT_CONFIDENCE] = record->erased};

		for (int i = 0; i < (int) lengthof(texts); i++)
		{
			nulls[OUT_FIRST_TEXT + i] = *texts[i] == '\0';
			if (*texts[i] != '\0')
				values[OUT_FIRST_TEXT + i] = texts[i] == record->context ?
												 relata_context_jsonb(texts[i]) :
												 CStringGetTextDatum(texts[i]);
		}
		relata_return_row(result, values, nulls);
	}
	return (Datum) 0;
}
