/*-------------------------------------------------------------------------
 * jobs.h
 *		What this layer offers the others.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_JOBS_JOBS_H
#define RELATA_JOBS_JOBS_H

extern void relata_jobs_init(void);

#endif
