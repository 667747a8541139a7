/*-------------------------------------------------------------------------
 * link.h
 *		The links of exhibits, as they are stored and sealed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_LINK_H
#define RELATA_EXHIBIT_LINK_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"
#include "utils/snapshot.h"

#include "core/common/own_scan.h"
#include "lib/merkle/hash.h"

#define RELATA_EXHIBIT_EVENT "exhibit"
#define RELATA_EXHIBIT_KEPT_EVENT "exhibit kept"
#define RELATA_EXHIBIT_ERASED_EVENT "exhibit erased"

/* Format 1 counts deleted rows, and leaves it to the plan which of two equal values comes first. */
#define RELATA_LINK_FIRST_FORMAT 1
#define RELATA_LINK_FORMAT 2

/* Digests and the salt are in hex. */
typedef struct RelataLink
{
	const char *exhibit;
	int32 seq;
	int16 format;
	TimestampTz system_time; /* the pin */
	TimestampTz stable_time; /* when the link was added; its commit comes later */
	TimestampTz added_at;
	const char *role; /* the author's name when it sealed the link */
	const char *previous;
	const char *terms_digest;
	const char *result_digest;
	const char *seal;

	/* NULL once erased. */
	const char *salt;
	const char *terms;

	/* The rest is not sealed.  A role that is gone is InvalidOid. */
	Oid owner;
	Oid author;
	bool kept_versions; /* could it keep versions from retention, when it was added? */
	bool keep_result;

	/* Once its result has outlived an erasure, the seal that a replay gave then, or "". */
	const char *replayed_seal;
} RelataLink;

/* Both are lines of text, in the database's encoding. */
typedef struct RelataKeptResult
{
	const char *lines; /* as they were sealed */
	const char *rows;  /* JSON objects, in the query's order */
} RelataKeptResult;

extern char *relata_hash_text(MerkleHash hash);
extern void relata_link_append_head(StringInfo out, const RelataLink *link);
extern void relata_link_append_terms(StringInfo out, const RelataLink *link);
extern char *relata_link_seal(const RelataLink *link);
extern char *relata_link_event(const RelataLink *link);
extern bool relata_link_is_intact(const RelataLink *link, const RelataLink *before);

extern RelataLink *relata_link_fetch(const char *exhibit, int32 seq, Snapshot snapshot);
extern RelataLink *relata_link_last(const char *exhibit);
extern RelataLink *relata_link_from_row(const RelataOwnScan *row);
extern RelataKeptResult *relata_link_kept_result(const RelataLink *link);
extern void relata_link_store(RelataLink *link, const RelataKeptResult *kept);
extern void relata_link_erase(const RelataLink *link);
extern void relata_link_keep(const RelataLink *link, const char *replayed_seal);

#endif
