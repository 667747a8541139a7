/*-------------------------------------------------------------------------
 * configure.h
 *		relata.configure(): change a table's options.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_CONFIGURE_H
#define RELATA_DDL_CONFIGURE_H

/* Called when a table's retention is set. */
extern void (*relata_retention_hook)(void);

#endif
