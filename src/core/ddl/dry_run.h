/*-------------------------------------------------------------------------
 * dry_run.h
 *		DDL that is run only to see what it would do, and is then rolled back.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_DRY_RUN_H
#define RELATA_DDL_DRY_RUN_H

typedef struct RelataDryRun
{
	bool copies_rows;
} RelataDryRun;

/* A mode, set for as long as the statement runs. */
extern RelataDryRun *relata_dry_run;

/* For work whose cost grows with the table.  True if it is only to be noted. */
static inline bool
relata_dry_run_spares_rows(void)
{
	if (relata_dry_run != NULL)
		relata_dry_run->copies_rows = true;
	return relata_dry_run != NULL;
}

#endif
