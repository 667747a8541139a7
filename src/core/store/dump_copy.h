/*-------------------------------------------------------------------------
 * dump_copy.h
 *		COPY FROM of the versions in a dump.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_DUMP_COPY_H
#define RELATA_STORE_DUMP_COPY_H

#include "nodes/parsenodes.h"
#include "tcop/cmdtag.h"

extern bool relata_copy_from_dump(const CopyStmt *stmt, Oid relid, QueryCompletion *completion);

#endif
