/*-------------------------------------------------------------------------
 * kept.h
 *		Results that are stored with their links.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_KEPT_H
#define RELATA_EXHIBIT_KEPT_H

#include "nodes/execnodes.h"

#include "feature/exhibit/link.h"
#include "feature/exhibit/result.h"
#include "feature/exhibit/terms.h"

/* Collects the result of a link that is being added. */
typedef struct RelataKeeping
{
	RelataResultCopies copies; /* to give to the run */
	ReturnSetInfo rows;
} RelataKeeping;

extern RelataKeeping *relata_keeping_begin(void);
extern RelataKeptResult *relata_keeping_end(RelataKeeping *keeping);
extern char *relata_kept_digest(const RelataLink *link, const char *text);
extern bool relata_kept_is_intact(const RelataLink *link, const RelataKeptResult *kept);
extern void relata_kept_require_privileges(const RelataTerms *terms);
extern void relata_kept_return_rows(const RelataKeptResult *kept, const ReturnSetInfo *result);

#endif
