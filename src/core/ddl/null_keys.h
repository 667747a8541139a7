/*-------------------------------------------------------------------------
 * null_keys.h
 *		Refuse to take over a column whose NULLs a key depends on.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_NULL_KEYS_H
#define RELATA_DDL_NULL_KEYS_H

extern void relata_refuse_keys_on_null(Oid relid);

#endif
