/*-------------------------------------------------------------------------
 * tls.c
 *		TLS settings for both sides of the gateway.
 *-------------------------------------------------------------------------
 */
#include "cli/gateway/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "cli/cli.h"

/* Describe why the last OpenSSL call failed.  "tls" is NULL if no connection was involved. */
const char *
tls_problem(const SSL *tls)
{
	unsigned long error = ERR_peek_error();
	const char *reason = ERR_GET_LIB(error) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(error)) :
															 ERR_reason_error_string(error);

	if (tls != NULL && SSL_get_verify_mode(tls) != SSL_VERIFY_NONE &&
		SSL_get_verify_result(tls) != X509_V_OK)
		return X509_verify_cert_error_string(SSL_get_verify_result(tls));
	return reason != NULL ? reason : "the connection was closed";
}

/* As in the server: no old versions, no resumption and no renegotiation. */
static SSL_CTX *
new_context(const SSL_METHOD *method)
{
	SSL_CTX *context = cli_allocated(SSL_CTX_new(method));

	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_options(context,
						SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_NO_COMPRESSION);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
								  SSL_MODE_RELEASE_BUFFERS);
	return context;
}

/* Make the TLS context for clients, from a certificate and a key file.  Exits on failure. */
SSL_CTX *
tls_listening_context(const char *certificate, const char *key)
{
	SSL_CTX *context = new_context(TLS_server_method());

	if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
		cli_fail("could not load certificate \"%s\": %s", certificate, tls_problem(NULL));
	if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
		SSL_CTX_check_private_key(context) != 1)
		cli_fail("could not load key \"%s\": %s", key, tls_problem(NULL));
	return context;
}

/*
 * Make the TLS context for connections to the server.  With "verify", the
 * server's certificate must be for "host", and be signed by an authority in the
 * file "authorities", or by one of the system's if that is NULL.  Exits on
 * failure.
 */
SSL_CTX *
tls_upstream_context(const char *host, bool verify, const char *authorities)
{
	SSL_CTX *context = new_context(TLS_client_method());
	X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(context);

	if (!verify)
		return context;
	if ((authorities != NULL ? SSL_CTX_load_verify_locations(context, authorities, NULL) :
							   SSL_CTX_set_default_verify_paths(context)) != 1)
		cli_fail("could not load certificate authorities from \"%s\": %s",
				 authorities != NULL ? authorities : X509_get_default_cert_dir(),
				 tls_problem(NULL));
	if (X509_VERIFY_PARAM_set1_ip_asc(checks, host) != 1 &&
		X509_VERIFY_PARAM_set1_host(checks, host, 0) != 1)
		cli_fail("could not use \"%s\" as a name to verify: %s", host, tls_problem(NULL));
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	return context;
}

/* Make the TLS state for a connection that was accepted from a client. */
SSL *
tls_for_client(SSL_CTX *context)
{
	SSL *tls = cli_allocated(SSL_new(context));

	SSL_set_accept_state(tls);
	return tls;
}

/* Make the TLS state for a connection to the server at "host". */
SSL *
tls_for_upstream(SSL_CTX *context, const char *host)
{
	SSL *tls = cli_allocated(SSL_new(context));

	/* Hosted servers route by name.  An address is not allowed here. */
	if (host[strspn(host, "0123456789.")] != '\0' && strchr(host, ':') == NULL)
		(void) SSL_set_tlsext_host_name(tls, host);
	SSL_set_connect_state(tls);
	return tls;
}

/*
 * Does the gateway show clients the same certificate as the server shows it?
 * SCRAM's channel binding hashes the certificate, so it works only if so.
 */
bool
tls_same_certificate(const SSL *client, const SSL *upstream)
{
	const X509 *ours = client != NULL ? SSL_get_certificate(client) : NULL;
	X509 *theirs = upstream != NULL ? SSL_get_peer_certificate(upstream) : NULL;
	bool same = ours != NULL && theirs != NULL && X509_cmp(ours, theirs) == 0;

	X509_free(theirs);
	return same;
}
