/*-------------------------------------------------------------------------
 * plan_provenance.h
 *		Plan relata.provenance(), and the origins of the rows of INSERT ... SELECT.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LINEAGE_PLAN_PROVENANCE_H
#define RELATA_LINEAGE_PLAN_PROVENANCE_H

extern void relata_rewrite_init(void);

#endif
