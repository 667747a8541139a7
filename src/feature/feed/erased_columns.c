/*-------------------------------------------------------------------------
 * erased_columns.c
 *		What relata.forget_columns() erased, as its receipt tells.
 *
 * The receipt's lines are described in doc/formats/erasure.md.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/columns.h"
#include "core/common/own_scan.h"
#include "core/value/json_value.h"
#include "feature/feed/erased_columns.h"

#define COLUMN_LABEL "column "
#define ROWS_LABEL "row_ids "

static Datum
field(HeapTuple tuple, TupleDesc desc, const char *name)
{
	bool isnull;

	return heap_getattr(tuple, relata_column_in(desc, name), desc, &isnull);
}

static void
add_line(RelataColumnErasure *erasure, char *line)
{
	if (strncmp(line, COLUMN_LABEL, strlen(COLUMN_LABEL)) == 0)
	{
		JsonbValue name =
			relata_json_value(CStringGetTextDatum(line + strlen(COLUMN_LABEL)), JSONOID);

		if (name.type == jbvString)
			erasure->columns =
				lappend(erasure->columns, pnstrdup(name.val.string.val, name.val.string.len));
	}
	else if (strncmp(line, ROWS_LABEL, strlen(ROWS_LABEL)) == 0)
	{
		char *at = line + strlen(ROWS_LABEL) - 1;

		do
		{
			int64 first = strtoi64(at + 1, &at, 10);

			relata_id_set_add(&erasure->rows, first,
							  *at == '-' ? strtoi64(at + 1, &at, 10) : first);
		} while (*at == ',');
	}
}

/* Read a tuple of relata.erasure_log.  NULL if it erased whole rows, or nothing. */
RelataColumnErasure *
relata_column_erasure_from_tuple(HeapTuple tuple, TupleDesc desc)
{
	RelataColumnErasure *erasure = palloc0_object(RelataColumnErasure);
	char *line = TextDatumGetCString(field(tuple, desc, "findings"));

	erasure->table_id = DatumGetUInt64(field(tuple, desc, "table_id"));
	for (char *end; (end = strchr(line, '\n')) != NULL; line = end + 1)
	{
		*end = '\0';
		add_line(erasure, line);
	}
	if (erasure->columns == NIL || DatumGetInt64(field(tuple, desc, "rows")) == 0)
		return NULL;
	if (erasure->rows.count == 0)
		relata_id_set_add(&erasure->rows, 0, 0);
	return erasure;
}

/* List the RelataColumnErasures of one commit in a table, always in the same order. */
List *
relata_column_erasures_at(TimestampTz stamp, uint64 table_id, Snapshot snapshot)
{
	RelataOwnScan *scan = relata_own_scan_begin("erasure_log", AccessShareLock, snapshot, 0, NULL);
	TupleDesc desc = RelationGetDescr(scan->rel);
	List *erasures = NIL;

	while (relata_own_scan_next(scan, ForwardScanDirection))
	{
		RelataColumnErasure *erasure = NULL;

		if (DatumGetTimestampTz(field(scan->tuple, desc, "stamp")) == stamp)
			erasure = relata_column_erasure_from_tuple(scan->tuple, desc);
		if (erasure != NULL && erasure->table_id == table_id)
			erasures = lappend(erasures, erasure);
	}
	relata_own_scan_end(scan);
	return erasures;
}
