/*-------------------------------------------------------------------------
 * time_limit.h
 *		Cancel a replay that takes too long, and nothing else.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_TIME_LIMIT_H
#define RELATA_EXHIBIT_TIME_LIMIT_H

extern void relata_time_limit_begin(int milliseconds);
extern bool relata_time_limit_end(void);

#endif
