/*-------------------------------------------------------------------------
 * companion_reshape.h
 *		Have a companion follow an ALTER TABLE.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_COMPANION_RESHAPE_H
#define RELATA_DDL_COMPANION_RESHAPE_H

#include "core/ddl/saved_versions.h"

extern void relata_companion_reshape(Oid relid, RelataSavedVersions *saved, bool rows_differ);
extern void relata_companion_refill(Oid relid, RelataSavedVersions *saved);

#endif
