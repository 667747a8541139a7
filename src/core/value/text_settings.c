/*-------------------------------------------------------------------------
 * text_settings.c
 *		Settings under which a value's text depends on nothing but the value.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/guc.h"

#include "core/base/support.h"
#include "core/value/text_settings.h"

static const char *const settings[][2] = {
	{"TimeZone", "UTC"},
	{"DateStyle", "ISO, YMD"},
	{"IntervalStyle", "postgres"},
	{"extra_float_digits", "1"},
	{"bytea_output", "hex"},
	{"lc_monetary", "C"},
	{"xmlbinary", "base64"},
	{"standard_conforming_strings", "on"},
	{"quote_all_identifiers", "off"},
	{"search_path", "pg_catalog, pg_temp"},
};

/* Undo with AtEOXact_GUC(true, level); an error undoes it too. */
int
relata_text_settings_pin(void)
{
	int level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(settings); i++)
		relata_set_config(settings[i][0], settings[i][1], GUC_ACTION_SAVE);
	return level;
}
