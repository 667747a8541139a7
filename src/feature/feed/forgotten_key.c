/*-------------------------------------------------------------------------
 * forgotten_key.c
 *		Tell the plugin the primary keys of erased rows.
 *
 * A sink that goes by the primary key needs it to apply an erasure, but no table may keep it.  So
 * it goes only to WAL, as a logical message.  WAL has the row's values already, and each receipt
 * names WAL and the slots among what the erasure did not reach.
 *
 * A message is the table's id, the row's id and a JSON object, with a space between them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "mb/pg_wchar.h"
#include "replication/message.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/clock/clock.h"
#include "core/table/primary_key.h"
#include "core/value/json_tree.h"
#include "core/value/json_value.h"
#include "feature/feed/forgotten_key.h"

/* Return the key to pass to relata_forgotten_key_log(); NIL if there is nothing to log. */
List *
relata_forgotten_key_columns(const RelataStoredTable *table)
{
	return XLogLogicalInfoActive() && OidIsValid(table->relid) ? relata_primary_key(table->relid) :
																 NIL;
}

/* Add one column of the scan's version to a key.  False for one that no event has. */
static bool
add_column(JsonbValue *object, const char *name, const RelataRevision *revision,
		   RelataVersionScan *scan)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	RelataColumn own = relata_column_by_name(name);

	if (own <= RELATA_VALID_TO && strcmp(name, relata_revision_own_name(revision, own)) == 0)
	{
		relata_json_put(object, name,
						relata_json_time(own == RELATA_VALID_FROM ? version->valid_from :
																	version->valid_to));
		return true;
	}
	for (int i = 0; i < revision->ncolumns; i++)
	{
		if (strcmp(revision->columns[i].name, name) == 0)
		{
			Oid type;
			bool isnull;
			Datum value =
				relata_version_scan_value(scan, revision->columns[i].slot, &type, &isnull);

			relata_json_put(object, name,
							isnull ? RELATA_JSON_NULL : relata_json_value(value, type));
			return true;
		}
	}
	return false;
}

/*
 * Log the key of the scan's version, which is being erased, if it is the one that a sink has: the
 * row as it was live before this transaction.  Pin the text settings first.
 */
void
relata_forgotten_key_log(const RelataStoredTable *table, const List *key, RelataVersionScan *scan)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	JsonbValue object;
	StringInfoData message;

	if (key == NIL || version->system_from == RELATA_PROVISIONAL ||
		version->system_to < RELATA_PROVISIONAL || (version->tag.flags & RELATA_TAG_ENDED))
		return;
	object = relata_json_object(list_length(key));
	foreach_ptr(const char, name, key)
		if (!add_column(&object, name, llast(table->revisions), scan))
			return;
	initStringInfo(&message);
	appendStringInfo(&message, UINT64_FORMAT " " INT64_FORMAT " ", table->id, version->row_id);
	relata_json_append(&message, &object);
	compat_log_transactional_message(RELATA_FORGOTTEN_KEY_PREFIX, message.data, message.len);
	pfree(message.data);
}

/*
 * Split such a message, and return the text of its key; NULL if it is malformed.  Any role can emit
 * one, so parse and believe the key only for a row that its transaction has erased.
 */
char *
relata_forgotten_key_split(const char *message, Size size, uint64 *table_id, int64 *row_id)
{
	char *at;

	if (!pg_verifymbstr(message, (int) size, true))
		return NULL;
	*table_id = strtou64(pnstrdup(message, size), &at, 10);
	*row_id = strtoi64(at, &at, 10);
	return *row_id > 0 ? at : NULL;
}
