/*-------------------------------------------------------------------------
 * relata.c
 *		Entry point of the library: starts each layer.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("relata must be loaded when the server starts"),
				 errhint("Add \"shared_preload_libraries = 'relata'\" to postgresql.conf and restart the server.")));
}
