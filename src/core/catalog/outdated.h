/*-------------------------------------------------------------------------
 * outdated.h
 *		What a database may do between a restart with this library and ALTER EXTENSION UPDATE.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_OUTDATED_H
#define RELATA_CATALOG_OUTDATED_H

extern const char *const relata_version;

extern bool relata_extension_is_outdated(void);
extern void relata_outdated_check_call(Oid function);

#endif
