/*-------------------------------------------------------------------------
 * login.h
 *		Tell the gateway whether a login proved an identity.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PROVENANCE_LOGIN_H
#define RELATA_PROVENANCE_LOGIN_H

extern void relata_login_init(void);

#endif
