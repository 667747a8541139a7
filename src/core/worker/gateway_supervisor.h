/*-------------------------------------------------------------------------
 * gateway_supervisor.h
 *		The server's own gateway.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_WORKER_GATEWAY_SUPERVISOR_H
#define RELATA_WORKER_GATEWAY_SUPERVISOR_H

extern void relata_gateway_supervisor_init(void);

#endif
