/*-------------------------------------------------------------------------
 * stamp_limit.h
 *		Limit how long a role's code can keep a stamp from finishing.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_STAMP_LIMIT_H
#define RELATA_COMMON_STAMP_LIMIT_H

extern void relata_stamp_limit_init(void);
extern void relata_stamp_limit_open(uint64 writes);
extern void relata_stamp_limit_start(Oid role);
extern void relata_stamp_limit_close(void);

#endif
