/*-------------------------------------------------------------------------
 * period_columns.c
 *		DDL on a period of the user's own, and on columns that have relata's names.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_publication.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/catalog/label.h"
#include "core/catalog/mirror.h"
#include "core/common/owner_sql.h"
#include "core/ddl/indexes.h"
#include "core/ddl/period_columns.h"
#include "core/ddl/reshape.h"
#include "core/ddl/validate.h"
#include "core/table/load_companion.h"
#include "upcalls.h"

/*
 * If this is the name of one of relata's columns, give that its spare name wherever a table has it.
 * The caller has locked the table exclusively.
 */
void
relata_yield_name(Oid relid, const char *name)
{
	RelataTable table = *relata_table(relid);
	RelataColumn column = relata_column_named(table.history, name);
	const Oid relations[] = {table.has_companion ? table.companion : table.root, table.history};

	for (size_t i = 0; column != RELATA_COLUMN_COUNT && i < lengthof(relations); i++)
		relata_owner_ddl(relations[i], "ALTER TABLE %s RENAME %s TO %s",
						 relata_qualified_name(relations[i]), name,
						 relata_columns[column].spare_name);
}

static void
set_period(Oid relid, const RelataPeriod *period)
{
	relata_period_to_label(relid, period);
	relata_label_reach_partitions(relid);
}

static void
refuse(Oid relid, const char *detail, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot declare a period for table \"%s\"", get_rel_name(relid)),
			 errdetail_internal("%s", detail),
			 errhint("%s", hint)));
}

/*
 * Make these columns the period of a whole relata table, which the caller has locked exclusively.
 * Each live row gets a new version.  The earlier ones keep the periods that they were sealed with.
 */
void
relata_declare_period(Oid relid, const List *names)
{
	RelataTable table = *relata_table(relid);
	RelataPeriod period = relata_period_of_columns(relid, names);

	if (memcmp(period.columns, table.period.columns, sizeof(period.columns)) == 0)
		return;
	if (relata_has_period(&table) || table.has_timeline_key || table.declares[RELATA_VALID_FROM] ||
		table.declares[RELATA_VALID_TO])
		refuse(relid, "It has a valid period already.",
			   "Release the table, and adopt it again with the new period.");
	if (relata_is_mirror(&table) || GetRelationPublications(table.history) != NIL)
		refuse(relid, "A mirror must have the same columns as its publisher.",
			   "Stop replicating the table first.");
	relata_upcalls.before_release(relid);
	relata_load_pair_rows(relid);
	for (RelataColumn column = RELATA_VALID_FROM; column <= RELATA_VALID_TO; column++)
		relata_yield_name(relid, relata_columns[column].name);
	set_period(relid, &period);
	relata_renew_rows(relid, NIL);
	relata_indexes_update(relid, false);
	relata_validate_definition(relid);
	relata_validate_timeline_keys(relid, NIL);
}

/* After a column was renamed.  "before" is what was known of its table until then. */
void
relata_period_follow_rename(const RelataTable *before, const char *old_name, const char *new_name)
{
	RelataPeriod period = before->period;

	if (!relata_period_has_column(&period, old_name))
		return;
	for (RelataColumn end = RELATA_VALID_FROM; end <= RELATA_VALID_TO; end++)
		if (namestrcmp(&period.columns[end], old_name) == 0)
			namestrcpy(&period.columns[end], new_name);
	set_period(before->root, &period);
}
