/*-------------------------------------------------------------------------
 * primary_key.h
 *		A table's whole primary key, now and in its schema revisions.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_PRIMARY_KEY_H
#define RELATA_TABLE_PRIMARY_KEY_H

#include "lib/stringinfo.h"

#include "core/table/revision.h"

/* A key is a list of column names, as C strings.  NIL stands for no key. */
extern List *relata_primary_key(Oid relid);
extern void relata_primary_key_print(StringInfo out, Oid relid);
extern void relata_primary_key_keep(Oid relid);
extern List *relata_revision_key(const RelataRevision *revision);
extern List *relata_revision_key_in(const RelataRevision *revision, const List *revisions,
									Oid relid, Oid history);

#endif
