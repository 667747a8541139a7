/*-------------------------------------------------------------------------
 * erase.h
 *		Erase the links of exhibits that hold traces of erased rows.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_ERASE_H
#define RELATA_EXHIBIT_ERASE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef bool (*RelataMentionTest)(const char *text, void *argument);

extern List *relata_exhibits_erase_used(uint64 table_id, TimestampTz since, RelataMentionTest mentions, void *argument);
extern void relata_exhibits_erase_all(uint64 table_id);

#endif
