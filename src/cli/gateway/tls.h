/*-------------------------------------------------------------------------
 * tls.h
 *		TLS settings for both sides of the gateway.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GATEWAY_TLS_H
#define RELATA_GATEWAY_TLS_H

#include <openssl/ssl.h>
#include <stdbool.h>

/* These two exit if a file is unusable.  "authorities" may be NULL. */
extern SSL_CTX *tls_listening_context(const char *certificate, const char *key);
extern SSL_CTX *tls_upstream_context(const char *host, bool verify, const char *authorities);

extern SSL *tls_for_client(SSL_CTX *context);
extern SSL *tls_for_upstream(SSL_CTX *context, const char *host);
extern bool tls_same_certificate(const SSL *client, const SSL *upstream);

/* Why the last call to OpenSSL failed.  "tls" may be NULL. */
extern const char *tls_problem(const SSL *tls);

#endif /* RELATA_GATEWAY_TLS_H */
