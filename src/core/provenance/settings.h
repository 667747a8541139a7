/*-------------------------------------------------------------------------
 * settings.h
 *		What the session says about its writes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PROVENANCE_SETTINGS_H
#define RELATA_PROVENANCE_SETTINGS_H

#include "utils/guc.h"

#include "core/provenance/ref.h"

/* In bytes, of a source, method, reason, purpose, actor or context. */
#define RELATA_MAX_PROVENANCE_TEXT 2000

/* A text that is not set is empty. */
typedef struct RelataSettings
{
	char *source;
	char *method;
	char *reason;
	char *purpose;
	double confidence;
	RelataRef derived_from;
} RelataSettings;

extern RelataSettings relata_settings;

/* From the comment that leads the running statement, or NULL. */
extern const char *relata_statement_purpose;

extern bool relata_check_provenance_text(char **value, void **extra, GucSource source);
extern void relata_settings_init(void);
extern const char *relata_purpose(void);

#endif
