/*-------------------------------------------------------------------------
 * login.c
 *		Tell the gateway whether a login proved an identity.
 *
 * Under "trust" a login proves none.  One that does, yet asks for no secret, has gone by who made
 * the connection, as "ident" does.  The gateway must refuse that, and the protocol does not show
 * it.  So the server reports a setting.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "core/provenance/login.h"

/*
 * 16 added GetSystemUser().  This is not in compat.h because of the #undef, which spares the build
 * Kerberos's headers.  A Port is laid out the same either way.
 */
#if PG_VERSION_NUM < 160000
#undef ENABLE_GSS
#include "libpq/libpq-be.h"
#define GetSystemUser() (MyProcPort != NULL ? MyProcPort->authn_id : NULL)
#endif

static bool unused;

static const char *
show_authenticated(void)
{
	return GetSystemUser() != NULL ? "on" : "off";
}

/* Define relata.authenticated.  Called at library load. */
void
relata_login_init(void)
{
	DefineCustomBoolVariable(
		"relata.authenticated", "Tells the gateway whether the login proved an identity.", NULL,
		&unused, false, PGC_INTERNAL,
		GUC_REPORT | GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL,
		show_authenticated);
}
