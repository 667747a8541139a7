/*-------------------------------------------------------------------------
 * outdated.c
 *		What a database may do between a restart with this library and ALTER EXTENSION UPDATE.
 *
 * Until then the library runs on the last release's objects: a function may get fewer arguments
 * than it reads, and a table may lack a column.  So relata's volatile functions, which are all that
 * change anything, are refused as a statement looks them up.  The rest must cope: the access
 * method, the hooks, the workers, the functions that are stable or immutable, and those named here.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/outdated.h"

/* The default_version of relata.control. */
#define EXTENSION_VERSION "1.1"

const char *const relata_version = EXTENSION_VERSION;

static const char *const always_allowed[] = {
	"checkpoint",
	"prove_consistency",
	"query",
	"table_handler",
	"verify",
	"wait_stable",
};

/* Are the extension's objects of another release?  Not so while the script of an update runs. */
bool
relata_extension_is_outdated(void)
{
	bool outdated = false;

	foreach_catalog_tuple(
		scan, ExtensionRelationId, ExtensionNameIndexId, NULL,
		KEYS(KEY_EQUAL(Anum_pg_extension_extname, F_NAMEEQ, CStringGetDatum("relata"))))
	{
		Datum version = relata_scan_value(scan, Anum_pg_extension_extversion);

		outdated = strcmp(TextDatumGetCString(version), EXTENSION_VERSION) != 0;
	}
	return outdated;
}

/*
 * Must a call of this function be refused until the extension is updated?
 * Triggers are not refused, as they are part of the statements that fire them.
 */
static bool
needs_update(Oid function, const char *name)
{
	if (func_volatile(function) != PROVOLATILE_VOLATILE ||
		get_func_rettype(function) == TRIGGEROID || get_func_rettype(function) == EVENT_TRIGGEROID)
		return false;
	for (size_t i = 0; i < lengthof(always_allowed); i++)
		if (strcmp(name, always_allowed[i]) == 0)
			return false;
	return relata_extension_is_outdated();
}

/* Refuse a function that must wait for ALTER EXTENSION UPDATE. */
void
relata_outdated_check_call(Oid function)
{
	const char *name = relata_extension() != NULL ? relata_extension_function_name(function) : NULL;

	if (name != NULL && needs_update(function, name))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("could not call %s.%s() before the extension is updated",
							   RELATA_SCHEMA, name),
						errhint("Run \"ALTER EXTENSION relata UPDATE\" in this database.")));
}
