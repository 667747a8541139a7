/*-------------------------------------------------------------------------
 * paths.h
 *		Tell the planner what it cannot know about relata tables.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_PATHS_H
#define RELATA_QUERY_PATHS_H

extern void relata_paths_init(void);

#endif
