/*-------------------------------------------------------------------------
 * watches.h
 *		Send one notification for however many commits have changed a table.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_WATCHES_H
#define RELATA_FEED_WATCHES_H

extern void relata_watches_init(void);

#endif
