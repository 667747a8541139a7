/*-------------------------------------------------------------------------
 * run_as.h
 *		Run code as another role.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_RUN_AS_H
#define RELATA_COMMON_RUN_AS_H

#include "utils/relcache.h"

typedef enum RelataRunKind
{
	/* As PostgreSQL's maintenance commands run: restricted, and with a safe search_path. */
	RELATA_RUN_MAINTENANCE,

	/* The same, and FORCE ROW LEVEL SECURITY does not bind a table's owner. */
	RELATA_RUN_ON_ALL_ROWS,

	/*
	 * Restricted, for a table's expressions, which plain SQL runs on the writer's search_path.
	 * That keeps only the schemas in which nobody could have put something for the role to find.
	 */
	RELATA_RUN_TABLE_CODE,

	/* Restricted.  The search_path must be the role's own choice, now or before its SQL is read. */
	RELATA_RUN_OWN_QUERY,

	/* As PostgreSQL runs a foreign key's queries, whose triggers may do all that a user can. */
	RELATA_RUN_FOREIGN_KEY
} RelataRunKind;

/* Who was running before. */
typedef struct RelataSavedRole
{
	Oid user;
	int context;
	int guc_level; /* 0 if settings are not put back */
} RelataSavedRole;

extern RelataSavedRole relata_run_as(Oid role, RelataRunKind kind);
extern RelataSavedRole relata_run_as_owner(Relation rel);
extern void relata_run_as_end(RelataSavedRole saved);

#endif
