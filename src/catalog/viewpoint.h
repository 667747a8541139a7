/*-------------------------------------------------------------------------
 * viewpoint.h
 *		The times from which the session reads: relata.system_time and valid_time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_VIEWPOINT_H
#define RELATA_CATALOG_VIEWPOINT_H

#include "datatype/timestamp.h"

typedef enum RelataAxis
{
	RELATA_SYSTEM_AXIS,
	RELATA_VALID_AXIS
} RelataAxis;

/* The first argument of relata.viewpoint_bound(). */
typedef enum RelataBound
{
	RELATA_BOUND_SYSTEM_FROM, /* system_from <= this */
	RELATA_BOUND_SYSTEM_TO,	  /* system_to > this */
	RELATA_BOUND_VALID_FROM,
	RELATA_BOUND_VALID_TO
} RelataBound;

/* Above 0, a table with no time predicate means its live rows, come what may. */
extern int relata_present_only;

extern void relata_viewpoint_init(void);
extern bool relata_viewpoint_is_set(RelataAxis axis);
extern bool relata_viewpoint_time(RelataAxis axis, TimestampTz *time);
extern bool relata_viewpoint_is_local(void);
extern void relata_viewpoint_require_present(Oid relid);

#endif
