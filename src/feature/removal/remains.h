/*-------------------------------------------------------------------------
 * remains.h
 *		What an erasure leaves, though it has to do with the erased rows.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_REMAINS_H
#define RELATA_REMOVAL_REMAINS_H

#include "core/store/loss.h"
#include "feature/removal/scope.h"

extern List *relata_node_ids(RelataVersionScan *scan);

/* Each adds lines to the loss's findings. */
extern void relata_remains_in_scope(RelataLoss *loss, const RelataScope *scope);
extern void relata_remains_sources(RelataLoss *loss, const RelataIdSet *sources);
extern void relata_remains_derived(RelataLoss *loss);
extern void relata_remains_edges(RelataLoss *loss, const List *node_ids);
extern void relata_remains_materialized(RelataLoss *loss);

#endif
