/*-------------------------------------------------------------------------
 * supersede.h
 *		Take from deleted rows the valid time that new rows of their key now claim.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PORTION_SUPERSEDE_H
#define RELATA_PORTION_SUPERSEDE_H

#include "nodes/execnodes.h"
#include "nodes/parsenodes.h"

#include "core/catalog/keys.h"

extern void relata_supersede(Relation rel, const RelataKey *key, Tuplestorestate *rows);
extern bool relata_supersedes(const EState *estate);
extern bool relata_plans_superseding(const Query *query);

#endif
