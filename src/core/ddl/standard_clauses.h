/*-------------------------------------------------------------------------
 * standard_clauses.h
 *		SQL:2011's clauses of CREATE TABLE and ALTER TABLE.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_STANDARD_CLAUSES_H
#define RELATA_DDL_STANDARD_CLAUSES_H

#include "hooks.h"

extern void relata_standard_clauses_utility(RelataUtility *utility);

#endif
