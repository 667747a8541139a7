/*-------------------------------------------------------------------------
 * guards.h
 *		Refuse, as a query is sealed, the values for which it would not replay.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_GUARDS_H
#define RELATA_EXHIBIT_GUARDS_H

#include "nodes/parsenodes.h"

extern void relata_add_guards(Query *query);

#endif
