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

#include "merkle/hash.h"

#define RELATA_EXHIBIT_EVENT "exhibit"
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
	const char *role;
	const char *previous;
	const char *terms_digest;
	const char *result_digest;
	const char *seal;

	/* NULL once erased. */
	const char *salt;
	const char *terms;
} RelataLink;

extern char *relata_hash_text(MerkleHash hash);
extern void relata_link_append_head(StringInfo out, const RelataLink *link);
extern void relata_link_append_terms(StringInfo out, const RelataLink *link);
extern char *relata_link_seal(const RelataLink *link);
extern char *relata_link_terms_digest(const RelataLink *link);
extern char *relata_link_event(const RelataLink *link);
extern bool relata_link_is_intact(const RelataLink *link, const RelataLink *before);

extern RelataLink *relata_link_fetch(const char *exhibit, int32 seq, Snapshot snapshot);
extern RelataLink *relata_link_last(const char *exhibit);
extern void relata_link_store(RelataLink *link);
extern void relata_link_erase(const RelataLink *link);
extern RelataLink *relata_link_from_row(const Datum *values, const bool *nulls);

#endif
