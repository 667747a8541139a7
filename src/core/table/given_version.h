/*-------------------------------------------------------------------------
 * given_version.h
 *		What a statement says about a version, where the row has no columns to say it in.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_GIVEN_VERSION_H
#define RELATA_TABLE_GIVEN_VERSION_H

#include "core/table/version.h"

/* A mode: what is given for the row that C code is storing. */
extern const RelataVersion *relata_given_version;

/* Sees each new row's first version, and may give it an earlier id: see core/store/returning.c. */
typedef struct RelataIdGiver
{
	void (*give)(struct RelataIdGiver *giver, Relation rel, RelataVersion *version);
} RelataIdGiver;

/* A mode. */
extern RelataIdGiver *relata_id_giver;

extern const RelataVersion *relata_given_version_take(uint64 table_id, CmdType write);

#endif
