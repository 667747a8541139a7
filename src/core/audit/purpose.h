/*-------------------------------------------------------------------------
 * purpose.h
 *		Give each statement its purpose, and report the tables that it reads.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_AUDIT_PURPOSE_H
#define RELATA_AUDIT_PURPOSE_H

extern void relata_purpose_init(void);

#endif
