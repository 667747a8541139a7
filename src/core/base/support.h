/*-------------------------------------------------------------------------
 * support.h
 *		Short forms of calls to the server that are always made alike.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_BASE_SUPPORT_H
#define RELATA_BASE_SUPPORT_H

#include "access/stratnum.h"
#include "utils/guc.h"
#include "utils/hsearch.h"

/* Copies of a variable and of an array, in the current memory context. */
#define relata_copy(variable) relata_copy_bytes(&(variable), sizeof(variable))
#define relata_copy_array(array, count) relata_copy_bytes(array, sizeof(*(array)) * (count))

extern void *relata_copy_bytes(const void *bytes, Size size);
extern HTAB *relata_hash_create(const char *name, Size key_size, Size entry_size,
								MemoryContext context);
extern void relata_set_config(const char *name, const char *value, GucAction action);
extern char *relata_to_utf8(const char *string);
extern Oid relata_relation_owner(Oid relid);
extern Oid relata_time_family(void);
extern Oid relata_time_operator(StrategyNumber strategy);

#endif
