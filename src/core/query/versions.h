/*-------------------------------------------------------------------------
 * versions.h
 *		Turn a relata table into the union of its live rows and its history.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_VERSIONS_H
#define RELATA_QUERY_VERSIONS_H

#include "core/query/reading.h"

extern Node *relata_versions_var(RelataReading *reading, Var *var);
extern Node *relata_versions_is_live(const RelataReading *reading, const Var *row);
extern void relata_versions_expand(Query *query, const RelataReading *reading);

#endif
