/*-------------------------------------------------------------------------
 * run.h
 *		Run the statement of a link at its system time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_RUN_H
#define RELATA_EXHIBIT_RUN_H

#include "feature/exhibit/link.h"
#include "feature/exhibit/result.h"
#include "feature/exhibit/terms.h"

typedef struct RelataRun
{
	const RelataLink *link; /* gives the times and the salt */
	const RelataTerms *terms;
	Oid role;
	const char *purpose; /* NULL for the one in force */
	bool adds;			 /* is this the first run, of a link that is being added? */
	bool only_prepare;
	int time_limit_ms; /* set for a removal's replay, and only for that */
	RelataResultCopies copies;

	/* What was found; as in RelataTerms and RelataPinning. */
	List *tables;
	List *basis;
	List *definitions;
	bool reads_earlier;
	bool under_policies;
	const char *result_digest;
} RelataRun;

extern const char *const relata_value_settings[]; /* ends with NULL */

extern List *relata_run_settings(void);
extern void relata_run(RelataRun *run);

#endif
