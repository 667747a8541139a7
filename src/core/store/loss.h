/*-------------------------------------------------------------------------
 * loss.h
 *		What a removal took, told to everything that may hold a copy of it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_LOSS_H
#define RELATA_STORE_LOSS_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "core/base/id_set.h"
#include "core/store/mentions.h"

/* These are bits, so that feature/removal/holders.c can list the kinds that concern a holder. */
typedef enum RelataLossKind
{
	RELATA_LOSS_ROWS = 0x01,	/* forget: every version of some rows */
	RELATA_LOSS_COLUMNS = 0x02, /* forget_columns: some values, of versions that stay */
	RELATA_LOSS_TABLE = 0x04,	/* purge, or a DROP that takes history: every version */
	RELATA_LOSS_EXPIRED = 0x08, /* retention: old versions that no hold or pin keeps */
	RELATA_LOSS_MIRRORED = 0x10 /* any of those, as it arrives on a mirror */
} RelataLossKind;

/* The kinds that know their values, and that give a receipt. */
#define RELATA_LOSS_ERASURE (RELATA_LOSS_ROWS | RELATA_LOSS_COLUMNS)

/* One table's share of a loss. */
typedef struct RelataTableLoss
{
	const RelataStoredTable *table;
	int64 versions;
	TimestampTz earliest; /* nothing that was lost was known before this */
	TimestampTz latest;	  /* nor, unless it is infinity, after this: the versions have expired */

	/* The rest is for an erasure only. */
	RelataIdSet rows;
	RelataMentions *mentions;
	struct RelataRecordUses *records;

	/* For an erasure of columns. */
	const char *columns;  /* their names, for the audit log */
	int64 unlisted_rows;  /* how many rows lost values, beside those in "rows" */
	bool has_new_secrets; /* even if no stored version lost any */
} RelataTableLoss;

/* A plain table from which an erasure deleted rows that referred to others. */
typedef struct RelataPlainLoss
{
	Oid relid;
	RelataMentions *mentions;
} RelataPlainLoss;

typedef struct RelataLoss
{
	RelataLossKind kind;
	MemoryContext context;
	List *tables;		  /* RelataTableLosses; the first is the table that was named */
	List *plain_tables;	  /* RelataPlainLosses */
	bool dry_run;		  /* all will be rolled back */
	List *keep_exhibits;  /* C strings: the exhibits whose kept results are to stay */
	List *actors;		  /* C strings: what the application calls the people who are erased */
	RelataMentions *keys; /* the values that identify the named table's rows, or NULL */

	/* Filled in by the holders. */
	StringInfoData findings; /* lines for the receipt */
	List *record_sharers;	 /* pointers to the ids of tables that lost a provenance record */
	List *to_vacuum;		 /* OIDs of the relations in which dead tuples hold the values */
} RelataLoss;

extern RelataLoss *relata_loss_begin(RelataLossKind kind);
extern RelataTableLoss *relata_loss_add_table(RelataLoss *loss, const RelataStoredTable *table);
extern RelataTableLoss *relata_loss_of_table(const RelataLoss *loss, uint64 table_id);
extern bool relata_loss_spares(const RelataLoss *loss, const RelataTableLoss *lost);
extern bool relata_loss_is_empty(const RelataLoss *loss);
extern bool relata_may_erase_from(Oid relid);

extern bool relata_loss_is_mentioned(const RelataLoss *loss, const char *text);
extern bool relata_loss_is_named(const RelataLoss *loss, const char *text);
extern bool relata_loss_concerns(const RelataLoss *loss, uint64 table_id, const char *text);
extern bool relata_loss_reaches(const RelataLoss *loss, uint64 table_id);
extern bool relata_loss_names_actor(const RelataLoss *loss, const char *actor);
extern char *relata_loss_blank(const RelataLoss *loss, const char *text);
extern void relata_loss_needs_vacuum(RelataLoss *loss, Oid relid);
extern void relata_receipt_line(StringInfo out, const char *label, const char *text,
								const char *rest);

#endif
