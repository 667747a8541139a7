/*-------------------------------------------------------------------------
 * job_settings.c
 *		Carry the submitter's settings to the process that runs the job.
 *
 * A query's meaning depends on them: search_path, the time zone, and whatever an
 * application sets for its policies.  They are stored as name, value, name, value.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/guc_tables.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/read_context.h"
#include "feature/jobs/job.h"

/* A worker overrides these, so even their defaults must be passed on. */
static const char *const always[] = {"search_path", "lock_timeout", "row_security",
									 "standard_conforming_strings", NULL};

/* These describe a session, or are the job's own. */
static const char *const never[] = {"application_name", "client_encoding", "exit_on_error",
									"transaction_timeout", "relata.system_time", NULL};

static bool
is_among(const char *name, const char *const *names)
{
	while (*names != NULL && strcmp(name, *names) != 0)
		names++;
	return *names != NULL;
}

/* The flag marks the role, and the state of the transaction. */
static bool
is_carried(const struct config_generic *setting)
{
	if (setting->context < PGC_SUSET || (setting->flags & GUC_NO_RESET_ALL) ||
		is_among(setting->name, never))
		return false;
	return (setting->source > PGC_S_ARGV && setting->source != PGC_S_OVERRIDE) ||
		   is_among(setting->name, always);
}

/* NULL if it is not carried.  The valid time in force need not be that of the setting. */
static const char *
carried_value(const struct config_generic *setting)
{
	TimestampTz time;

	if (strcmp(setting->name, "relata.valid_time") == 0)
		return relata_read_context_time(RELATA_VALID_AXIS, &time) ? timestamptz_to_str(time) : "";
	return is_carried(setting) ? GetConfigOption(setting->name, true, false) : NULL;
}

/* Return the settings that a job inherits from this session, as a text array. */
ArrayType *
relata_job_settings_capture(void)
{
	int count;
	struct config_generic **all = compat_guc_variables(&count);
	Datum *texts = palloc(sizeof(Datum) * 2 * count);
	int used = 0;

	for (int i = 0; i < count; i++)
	{
		const char *value = carried_value(all[i]);

		if (value == NULL)
			continue;
		texts[used++] = CStringGetTextDatum(all[i]->name);
		texts[used++] = CStringGetTextDatum(value);
	}
	return construct_array(texts, used, TEXTOID, -1, false, TYPALIGN_INT);
}

/*
 * Apply a job's settings, until the transaction ends.  Those of other
 * extensions are set as an ordinary user's: anyone can set a placeholder, which
 * must not become a superuser's setting when its library is loaded.
 */
void
relata_job_settings_apply(ArrayType *settings)
{
	Datum *texts;
	int count;

	deconstruct_array(settings, TEXTOID, -1, false, TYPALIGN_INT, &texts, NULL, &count);
	for (int i = 0; i + 1 < count; i += 2)
	{
		char *name = TextDatumGetCString(texts[i]);
		bool trusted = strchr(name, '.') == NULL ||
					   (strncmp(name, "relata.", strlen("relata.")) == 0);

		set_config_option(name, TextDatumGetCString(texts[i + 1]),
						  trusted ? PGC_SUSET : PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true,
						  trusted ? ERROR : LOG, false);
	}
}
