/*-------------------------------------------------------------------------
 * privileges.h
 *		Who may see provenance.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LINEAGE_PRIVILEGES_H
#define RELATA_LINEAGE_PRIVILEGES_H

extern bool relata_may_see_provenance(Oid relid, Oid role);
extern void relata_refuse_provenance(Oid relid);

#endif
