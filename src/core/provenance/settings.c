/*-------------------------------------------------------------------------
 * settings.c
 *		What the session says about its writes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/guc.h"

#include "core/provenance/actor.h"
#include "core/provenance/login.h"
#include "core/provenance/settings.h"

RelataSettings relata_settings = {.confidence = 1};
const char *relata_statement_purpose = NULL;

static char *derived_from_text;

/* The check hook of a setting whose text goes into provenance records. */
bool
relata_check_provenance_text(char **value, void **extra, GucSource source)
{
	if (strlen(*value) <= RELATA_MAX_PROVENANCE_TEXT)
		return true;
	GUC_check_errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED);
	GUC_check_errmsg("a source, method, reason, purpose, actor or context cannot be longer than "
					 "%d bytes",
					 RELATA_MAX_PROVENANCE_TEXT);
	return false;
}

static bool
check_derived_from(char **value, void **extra, GucSource source)
{
	RelataRef ref;

	GUC_check_errhint("A ref is 48 hexadecimal digits, as in relata.provenance() -> 0 ->> 'ref'.");
	return **value == '\0' || relata_ref_try_parse(*value, &ref);
}

static void
assign_derived_from(const char *value, void *extra)
{
	if (!relata_ref_try_parse(value, &relata_settings.derived_from))
		relata_settings.derived_from = (RelataRef){0};
}

static void
define_text(const char *name, const char *description, char **variable)
{
	DefineCustomStringVariable(name, description, NULL, variable, "", PGC_USERSET, 0,
							   relata_check_provenance_text, NULL, NULL);
}

/* Define the settings that go into provenance records.  Called at library load. */
void
relata_settings_init(void)
{
	define_text("relata.source", "Where the values of the following writes come from.",
				&relata_settings.source);
	define_text("relata.method", "How the values of the following writes were obtained.",
				&relata_settings.method);
	define_text("relata.reason", "Why the following writes are made.", &relata_settings.reason);
	define_text("relata.purpose", "The purpose of the following reads and writes.",
				&relata_settings.purpose);
	DefineCustomRealVariable("relata.confidence",
							 "How sure the values of the following writes are.", NULL,
							 &relata_settings.confidence, 1, 0, 1, PGC_USERSET, 0, NULL, NULL,
							 NULL);
	DefineCustomStringVariable("relata.derived_from",
							   "The ref of the version that the following writes derive from.",
							   NULL, &derived_from_text, "", PGC_USERSET, 0, check_derived_from,
							   assign_derived_from, NULL);
	relata_actor_init();
	relata_login_init();
}

/*
 * Return the purpose in force, the statement's or else the setting's.  NULL if
 * there is none.
 */
const char *
relata_purpose(void)
{
	const char *purpose = relata_statement_purpose ? relata_statement_purpose :
													 relata_settings.purpose;

	return *purpose != '\0' ? purpose : NULL;
}

PG_FUNCTION_INFO_V1(relata_current_purpose);
/*
 * SQL function relata.purpose(): the purpose of the running statement, from its
 * comment or the setting.
 */
Datum
relata_current_purpose(PG_FUNCTION_ARGS)
{
	if (relata_purpose() == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(relata_purpose()));
}
