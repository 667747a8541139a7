/*-------------------------------------------------------------------------
 * planner.h
 *		The planner hook: give each mention of a relata table its meaning.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_PLANNER_H
#define RELATA_QUERY_PLANNER_H

extern void relata_planner_init(void);

#endif
