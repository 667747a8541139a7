/*-------------------------------------------------------------------------
 * converted_ends.h
 *		Give a deleted row a new version when a change of type changes its values.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_CONVERTED_ENDS_H
#define RELATA_DDL_CONVERTED_ENDS_H

#include "nodes/pg_list.h"

extern void relata_renew_converted_ends(Oid history, const List *conversions);

#endif
