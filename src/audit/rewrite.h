/*-------------------------------------------------------------------------
 * rewrite.h
 *		Plan relata.provenance(), and the origins of the rows of INSERT ... SELECT.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_AUDIT_REWRITE_H
#define RELATA_AUDIT_REWRITE_H

extern void relata_rewrite_init(void);

#endif
