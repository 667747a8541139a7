/*-------------------------------------------------------------------------
 * plan_provenance.h
 *		Plan relata.provenance(), and the origins of the rows of INSERT ... SELECT.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LINEAGE_PLAN_PROVENANCE_H
#define RELATA_LINEAGE_PLAN_PROVENANCE_H

#include "nodes/pathnodes.h"

extern void relata_plan_provenance(Query *statement, PlannerInfo *root);

#endif
