/*-------------------------------------------------------------------------
 * last_definition.h
 *		Keep what a table's revisions do not say of it, as it is retired.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_LAST_DEFINITION_H
#define RELATA_DDL_LAST_DEFINITION_H

/* The key in the label of its history.  doc/formats/catalog.md says what it has. */
#define RELATA_LAST_DEFINITION "definition"

extern void relata_definition_bequeath(Oid relid, Oid history);

#endif
