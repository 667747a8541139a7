/*-------------------------------------------------------------------------
 * schema_object.h
 *		A schema revision as the streams show it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_SCHEMA_OBJECT_H
#define RELATA_FEED_SCHEMA_OBJECT_H

#include "utils/jsonb.h"

#include "core/table/revision.h"

extern JsonbValue relata_schema_object(const RelataRevision *revision, const List *revisions,
									   Oid relid, Oid history);

#endif
