/*-------------------------------------------------------------------------
 * entries.h
 *		Sort the hashes of entries by commit, and make each commit's leaf.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_ENTRIES_H
#define RELATA_LEDGER_ENTRIES_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "lib/merkle/entry.h"
#include "lib/merkle/tree.h"

/* Where an entry goes: this is their order in the ledger. */
typedef struct RelataEntryKey
{
	TimestampTz stamp;
	uint64 table_id;
	MerkleEntryKind kind;
	int64 number; /* of a row, an event, a revision, a record or a part */
	TimestampTz system_from;
} RelataEntryKey;

/* A commit, as the ledger holds it. */
typedef struct RelataLeaf
{
	TimestampTz stamp;
	MerkleHash hash;
	MerkleBytes groups;
	bool thin; /* it has only the start of its hash, and no sums; see thin.c */
} RelataLeaf;

/* A checksum of a commit's entries of one kind and table.  It only says where a fault lies. */
typedef struct RelataGroup
{
	uint64 table_id;
	MerkleEntryKind kind; /* closings and conversions count as openings */
	uint32 sum;
} RelataGroup;

/* The path of an entry within its commit. */
typedef struct RelataWitness
{
	MerkleHash hash; /* the caller sets this, and zeroes the rest */
	bool found;
	MerkleTree tree;
	MerklePath path;
} RelataWitness;

typedef struct RelataEntries RelataEntries;

extern RelataEntries *relata_entries_begin(TimestampTz after, TimestampTz until);
extern void relata_entries_stop_at(RelataEntries *entries, TimestampTz until);
extern void relata_entries_only(RelataEntries *entries, const TimestampTz *stamps, Size count);
extern bool relata_entries_want(const RelataEntries *entries, TimestampTz stamp);
extern void relata_entries_add(RelataEntries *entries, RelataEntryKey key, MerkleHash hash);
extern bool relata_entries_next_leaf(RelataEntries *entries, RelataLeaf *leaf,
									 const List *witnesses);
extern void relata_entries_end(RelataEntries *entries);

extern int relata_compare_stamps(const void *a, const void *b);
extern uint32 relata_share_of_sum(const MerkleHash *hash);
extern void relata_group_put(StringInfo out, const RelataGroup *group);
extern bool relata_group_take(MerkleBytes *groups, RelataGroup *group);

#endif
