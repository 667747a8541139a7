/*-------------------------------------------------------------------------
 * loading.h
 *		The loading state, in which a restore may write system columns.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_LOADING_H
#define RELATA_CATALOG_LOADING_H

extern void relata_loading_begin(Oid relid);
extern bool relata_loading_active(Oid relid);
extern bool relata_loading_end(Oid relid);
extern void relata_loading_close_database(void);
extern bool relata_owner_may_restore(void);
extern bool relata_may_restore(void);
extern bool relata_session_has_dump_settings(void);

#endif
