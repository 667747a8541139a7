/*-------------------------------------------------------------------------
 * saved_versions.h
 *		Put aside relata's columns of the live rows, while DDL changes where they are kept.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_SAVED_VERSIONS_H
#define RELATA_DDL_SAVED_VERSIONS_H

#include "executor/tuptable.h"
#include "nodes/pg_list.h"

typedef struct RelataSavedVersions RelataSavedVersions;

extern RelataSavedVersions *relata_saved_versions_begin(Oid relid, List *dropped);
extern TupleDesc relata_saved_versions_descriptor(const RelataSavedVersions *saved);
extern void relata_saved_versions_take(RelataSavedVersions *saved, TupleTableSlot *into);
extern void relata_saved_versions_end(RelataSavedVersions *saved);

#endif
