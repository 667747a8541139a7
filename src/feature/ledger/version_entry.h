/*-------------------------------------------------------------------------
 * version_entry.h
 *		The entries that open and close a version, and the commits that they belong to.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_VERSION_ENTRY_H
#define RELATA_LEDGER_VERSION_ENTRY_H

#include "lib/stringinfo.h"

#include "core/store/version_scan.h"
#include "feature/ledger/entries.h"
#include "feature/ledger/lasting_text.h"

/* The entry of a value that a change of type converted. */
typedef struct RelataConversionEntry
{
	TimestampTz commit;
	MerkleHash hash;
} RelataConversionEntry;

/* All that the ledger needs of a version, and all that it keeps of a removed one. */
typedef struct RelataTrace
{
	int64 row_id;
	TimestampTz system_from;
	TimestampTz system_to;
	uint32 ended_by;
	bool imported;
	TimestampTz loaded_at;
	TimestampTz closed_at; /* 0 unless a later import closed it */
	bool redacted;		   /* its hashes are then those of a later commit; see redaction.c */
	TimestampTz redacted_after;
	bool superseded; /* the version is still stored, and has been sealed again */
	MerkleHash opening;
	int nconversions;
	const RelataConversionEntry *conversions;
} RelataTrace;

/* Tells which of a table's entries belong to which commit. */
typedef struct RelataDating
{
	uint64 table_id;
	TimestampTz arrival; /* provisional if the ledger does not cover the table */

	/* What was imported in [import_from, import_commit) belongs to the latter. */
	TimestampTz import_from;
	TimestampTz import_commit;

	/* Likewise for what was redacted. */
	TimestampTz redaction_from;
	TimestampTz redaction_commit;
} RelataDating;

typedef struct RelataEncoder RelataEncoder;

extern RelataDating relata_dating(uint64 table_id, const List *revisions);
extern TimestampTz relata_opening_commit(RelataDating *dating, const RelataTrace *trace);
extern TimestampTz relata_closing_commit(RelataDating *dating, const RelataTrace *trace);
extern RelataSealing relata_sealing(RelataDating *dating, const List *revisions,
									const RelataVersion *version, int32 slot, Oid type);

/* The encoder needs relata_text_settings_pin(), and reads a scan's current version. */
extern RelataEncoder *relata_encoder_begin(const RelataStoredTable *table);
extern MerkleHash relata_encode_opening(RelataEncoder *encoder, RelataVersionScan *scan,
										StringInfo copy);
extern void relata_encode_conversions(RelataEncoder *encoder, RelataVersionScan *scan,
									  RelataTrace *trace);
extern bool relata_encoder_value_is(RelataEncoder *encoder, RelataVersionScan *scan, int32 slot,
									const char *text);
extern void relata_encoder_end(RelataEncoder *encoder);

extern void relata_version_salt(const RelataVersion *version, uint8 *salt);
extern RelataTrace relata_trace(const RelataVersion *version);
extern MerkleHash relata_encode_closing(uint64 table_id, const RelataTrace *trace, StringInfo copy);
extern void relata_encode_shape(const RelataRevision *revision, StringInfo out);

#endif
