/*-------------------------------------------------------------------------
 * version_entry.c
 *		The entries that open and close a version, and the commits that they belong to.
 *
 * An opening holds the version's own shape, and its values in that shape.  It is salted, so
 * its hash confirms no guess once the row's secret is gone.  It changes only if values are
 * erased, and is then sealed again: see redaction.c.  A closing holds no value, and needs
 * no salt.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/clock/clock.h"
#include "core/clock/event_log.h"
#include "core/value/value_input.h"
#include "feature/ledger/canonical.h"
#include "feature/ledger/converted.h"
#include "feature/ledger/lasting_text.h"
#include "feature/ledger/version_entry.h"
#include "lib/merkle/value.h"

/* A wide row is hashed in pieces, as its values together may exceed any buffer. */
#define PIECE_SIZE 65536

struct RelataEncoder
{
	MemoryContext context;
	MemoryContext row_context;
	uint64 table_id;
	const List *revisions;
	RelataDating dating;
	StringInfoData piece;
	int nslots;
	RelataCanonical **slots; /* NULL until first needed */
	int nshapes;
	MerkleHash **shapes; /* by revision; likewise */
	List *converted;
	RelataConversionEntry *conversions; /* room for one of each */
};

/*
 * Set up the state for finding which commits a table's versions belong to.
 *
 * A table "arrives" in the ledger with its first revision.  That is its
 * creation, unless it was restored without the logs; then it brings versions
 * whose commits were in another database, and they count as of its arrival.
 */
RelataDating
relata_dating(uint64 table_id, const List *revisions)
{
	return (RelataDating){.table_id = table_id,
						  .arrival = revisions != NIL ?
										 ((const RelataRevision *) linitial(revisions))->stamp :
										 RELATA_PROVISIONAL};
}

/* The commit of the import that began at this time, but no earlier than the table's arrival. */
static TimestampTz
import_commit(RelataDating *dating, TimestampTz began)
{
	if (began < dating->arrival)
		return dating->arrival;
	if (began < dating->import_from || began >= dating->import_commit)
	{
		dating->import_from = began;
		dating->import_commit = relata_event_next(dating->table_id, began);
	}
	return dating->import_commit;
}

/*
 * Return the stamp of the commit that has a version's opening entry.  That is
 * its system_from, or the stamp of the import that loaded it, but no earlier
 * than the table's arrival.
 */
TimestampTz
relata_opening_commit(RelataDating *dating, const RelataTrace *trace)
{
	return trace->imported ? import_commit(dating, trace->loaded_at) :
							 Max(trace->system_from, dating->arrival);
}

/*
 * Return the stamp of the commit that has a version's closing entry, or
 * infinity if it is not closed.  A version that was closed already when it was
 * loaded has both entries in one commit, and one that a later import closed has
 * the closing in that one's.
 */
TimestampTz
relata_closing_commit(RelataDating *dating, const RelataTrace *trace)
{
	if (trace->closed_at != 0)
		return import_commit(dating, trace->closed_at);
	return Max(trace->system_to, relata_opening_commit(dating, trace));
}

/* Make the trace of a version, with all but its hashes filled in. */
RelataTrace
relata_trace(const RelataVersion *version)
{
	return (RelataTrace){
		.row_id = version->row_id,
		.system_from = version->system_from,
		.system_to = version->system_to,
		.ended_by = version->tag.ended_by,
		.imported = (version->tag.flags & RELATA_TAG_IMPORTED) != 0,
		.loaded_at = version->tag.loaded_at,
		.closed_at = version->tag.closed_at,
		.redacted = (version->tag.flags & RELATA_TAG_REDACTED) != 0,
		.redacted_after = version->tag.redacted_after,
	};
}

/*
 * When the table got a slot, by ADD COLUMN or a change of type.  Provisional if that is not in
 * the log.
 */
static TimestampTz
slot_stamp(const List *revisions, int32 slot)
{
	foreach_ptr(const RelataRevision, revision, revisions)
		for (int i = 0; i < revision->ncolumns; i++)
			if (revision->columns[i].slot == slot)
				return revision->stamp;
	return RELATA_PROVISIONAL;
}

/* How a version's value in a slot is sealed, if it is of this type. */
RelataSealing
relata_sealing(RelataDating *dating, const List *revisions, const RelataVersion *version,
			   int32 slot, Oid type)
{
	RelataSealing sealing = {.format = (version->tag.flags & RELATA_TAG_FORMAT_2) != 0 ? 2 : 1};
	RelataTrace trace = relata_trace(version);

	/* Only names depend on the commit, which can take a search to find. */
	if ((relata_type_traits(type) & RELATA_TYPE_NAMES) != 0)
		sealing.commit = Max(relata_opening_commit(dating, &trace), slot_stamp(revisions, slot));
	return sealing;
}

/*
 * Prepare to compute the entries of a table's versions.  The caller must have
 * called relata_text_settings_pin() before it encodes any.
 */
RelataEncoder *
relata_encoder_begin(const RelataStoredTable *table)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata encoder",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	RelataEncoder *encoder = palloc0_object(RelataEncoder);

	encoder->context = context;
	encoder->row_context = AllocSetContextCreate(context, "relata encoder row",
												 ALLOCSET_DEFAULT_SIZES);
	encoder->table_id = table->id;
	encoder->revisions = table->revisions;
	encoder->dating = relata_dating(table->id, table->revisions);
	encoder->converted = relata_converted_slots(table->revisions);
	encoder->conversions = palloc_array(RelataConversionEntry, list_length(encoder->converted));
	initStringInfo(&encoder->piece);
	MemoryContextSwitchTo(caller);
	return encoder;
}

/* Free an encoder. */
void
relata_encoder_end(RelataEncoder *encoder)
{
	MemoryContextDelete(encoder->context);
}

/* Grow an array of pointers, with NULLs, until it has this index. */
static void *
make_room(RelataEncoder *encoder, void *array, int *count, int index)
{
	void *larger;

	if (index >= 0 && index < *count)
		return array;
	if (index < 0 || index >= (int) (MaxAllocSize / sizeof(void *)))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("relata schema log has a number that is out of range")));
	larger = MemoryContextAllocZero(encoder->context, sizeof(void *) * (index + 1));
	if (array != NULL)
	{
		memcpy(larger, array, sizeof(void *) * *count);
		pfree(array);
	}
	*count = index + 1;
	return larger;
}

/* Append a revision's table name, and its columns' names and types, as a proof shows them. */
void
relata_encode_shape(const RelataRevision *revision, StringInfo out)
{
	relata_canonical_append_text(out, revision->schema_name);
	relata_canonical_append_text(out, revision->table_name);
	for (int i = 0; i < revision->ncolumns; i++)
	{
		relata_canonical_append_text(out, revision->columns[i].name);
		relata_canonical_append_text(out, revision->columns[i].type_name);
	}
}

static const MerkleHash *
shape_hash(RelataEncoder *encoder, const RelataRevision *revision)
{
	encoder->shapes = make_room(encoder, encoder->shapes, &encoder->nshapes, revision->number);
	if (encoder->shapes[revision->number] == NULL)
	{
		StringInfo shape = makeStringInfo();

		relata_encode_shape(revision, shape);
		encoder->shapes[revision->number] = MemoryContextAlloc(encoder->context,
															   sizeof(MerkleHash));
		*encoder->shapes[revision->number] = merkle_sha256(shape->data, shape->len);
	}
	return encoder->shapes[revision->number];
}

static Oid
append_value(RelataEncoder *encoder, RelataVersionScan *scan, int32 slot)
{
	Oid type;
	bool isnull;
	int encoding;
	const char *unread = relata_version_scan_unread(scan, slot, &encoding);
	Datum value = relata_version_scan_value(scan, slot, &type, &isnull);

	/* What a segment has is the text that was sealed. */
	if (unread != NULL)
	{
		relata_canonical_append_encoded(&encoder->piece, unread, (int) strlen(unread), encoding);
		return TEXTOID;
	}
	if (!isnull && (relata_type_traits(type) & RELATA_TYPE_UNSTEADY) != 0)
	{
		RelataSealing sealing = relata_sealing(&encoder->dating, encoder->revisions,
											   relata_version_scan_current(scan), slot, type);

		relata_canonical_append_text(&encoder->piece, relata_lasting_text(value, type, sealing));
		return type;
	}
	encoder->slots = make_room(encoder, encoder->slots, &encoder->nslots, slot);
	if (encoder->slots[slot] == NULL)
	{
		MemoryContextSwitchTo(encoder->context);
		encoder->slots[slot] = relata_canonical_for(type);
		MemoryContextSwitchTo(encoder->row_context);
	}
	relata_canonical_append(&encoder->piece, encoder->slots[slot], value, isnull);
	return type;
}

/* The salt of a version's entries.  It has MERKLE_SALT_SIZE bytes. */
void
relata_version_salt(const RelataVersion *version, uint8 *salt)
{
	StaticAssertStmt(RELATA_TAG_SALT_SIZE == MERKLE_SALT_SIZE, "a tag must hold a salt");
	if (version->tag.flags & RELATA_TAG_SALTED)
		memmove(salt, version->tag.salt, MERKLE_SALT_SIZE);
	else
		merkle_version_salt(version->tag.secret, version->system_from, salt);
}

static void
append_salted_ref(RelataEncoder *encoder, MerkleEntryKind kind, const RelataVersion *version)
{
	StringInfo out = &encoder->piece;
	uint8 salt[MERKLE_SALT_SIZE];

	relata_version_salt(version, salt);
	pq_sendbyte(out, kind);
	pq_sendint64(out, encoder->table_id);
	pq_sendint64(out, version->row_id);
	pq_sendint64(out, version->system_from);
	pq_sendbytes(out, (char *) salt, sizeof(salt));
}

static void
append_header(RelataEncoder *encoder, const RelataVersion *version, const RelataRevision *revision)
{
	StringInfo out = &encoder->piece;
	RelataRef origin = relata_version_origin(version, encoder->table_id);

	append_salted_ref(encoder, MERKLE_ENTRY_OPENING, version);
	pq_sendint64(out, version->valid_from);
	pq_sendint64(out, version->valid_to);
	pq_sendbyte(out, version->tag.flags & ~RELATA_TAG_SALTED);
	pq_sendint32(out, version->tag.record);
	pq_sendint64(out, origin.table_id);
	pq_sendint64(out, origin.row_id);
	pq_sendint64(out, origin.system_from);
	pq_sendint64(out, version->tag.loaded_at);
	pq_sendbytes(out, (const char *) shape_hash(encoder, revision)->bytes, MERKLE_HASH_SIZE);
	if (version->tag.flags & RELATA_TAG_REDACTED)
	{
		pq_sendbyte(out, version->tag.erased->size);
		pq_sendbytes(out, (const char *) version->tag.erased->bits, version->tag.erased->size);
	}
}

/* A value that is there is hashed whatever the tag says, so none can be put back unseen. */
static void
append_column(RelataEncoder *encoder, RelataVersionScan *scan, const RelataRevisionColumn *column)
{
	char *first;
	int start = encoder->piece.len;

	append_value(encoder, scan, column->slot);
	first = &encoder->piece.data[start];
	if (*first == MERKLE_VALUE_NULL &&
		relata_tag_is_erased(&relata_version_scan_current(scan)->tag, column->id))
		*first = MERKLE_VALUE_ERASED;
}

static void
hash_piece(RelataEncoder *encoder, MerkleHasher *hasher, StringInfo copy)
{
	merkle_hash_add(hasher, encoder->piece.data, encoder->piece.len);
	if (copy != NULL)
		appendBinaryStringInfo(copy, encoder->piece.data, encoder->piece.len);
	resetStringInfo(&encoder->piece);
	MemoryContextReset(encoder->row_context);
}

/*
 * Return the hash of the opening entry of the scan's current version, and
 * append the entry's bytes to "copy" unless that is NULL.
 */
MerkleHash
relata_encode_opening(RelataEncoder *encoder, RelataVersionScan *scan, StringInfo copy)
{
	const RelataRevision *revision = relata_version_scan_revision(scan);
	MemoryContext caller = MemoryContextSwitchTo(encoder->row_context);
	MerkleHasher hasher;

	merkle_hash_begin_leaf(&hasher);
	append_header(encoder, relata_version_scan_current(scan), revision);
	for (int i = 0; i < revision->ncolumns; i++)
	{
		if (encoder->piece.len > PIECE_SIZE)
			hash_piece(encoder, &hasher, copy);
		append_column(encoder, scan, &revision->columns[i]);
	}
	hash_piece(encoder, &hasher, copy);
	MemoryContextSwitchTo(caller);
	return merkle_hash_end(&hasher);
}

/*
 * Hash the converted copies that changes of type gave the scan's current
 * version, and list them in its trace.  The list is valid until the next call.
 */
void
relata_encode_conversions(RelataEncoder *encoder, RelataVersionScan *scan, RelataTrace *trace)
{
	trace->conversions = encoder->conversions;
	foreach_ptr(const RelataConvertedSlot, converted, encoder->converted)
	{
		MemoryContext caller;
		MerkleHasher hasher;

		if (relata_version_scan_revision(scan)->number >= converted->revision->number)
			continue;
		caller = MemoryContextSwitchTo(encoder->row_context);
		merkle_hash_begin_leaf(&hasher);
		append_salted_ref(encoder, MERKLE_ENTRY_CONVERSION, relata_version_scan_current(scan));
		pq_sendint32(&encoder->piece, converted->slot);
		append_value(encoder, scan, converted->slot);
		hash_piece(encoder, &hasher, NULL);
		MemoryContextSwitchTo(caller);
		encoder->conversions[trace->nconversions++] =
			(RelataConversionEntry){converted->revision->stamp, merkle_hash_end(&hasher)};
	}
}

/* The text that a revision records is the output function's, in the encoding of its day. */
static bool
reads_as_same(RelataVersionScan *scan, int32 slot, const char *text)
{
	const RelataSealing sealing = {.format = 2};
	Oid type;
	bool isnull;
	Datum value = relata_version_scan_value(scan, slot, &type, &isnull);
	Datum recorded;

	return !isnull && (relata_type_traits(type) & (RELATA_TYPE_XML | RELATA_TYPE_SORTED)) != 0 &&
		   relata_value_read(text, type, -1, &recorded) == RELATA_READ_WHOLE &&
		   strcmp(relata_lasting_text(recorded, type, sealing),
				  relata_lasting_text(value, type, sealing)) == 0;
}

/* Does a slot hold the value with this text, or NULL for a null? */
bool
relata_encoder_value_is(RelataEncoder *encoder, RelataVersionScan *scan, int32 slot,
						const char *text)
{
	MemoryContext caller = MemoryContextSwitchTo(encoder->row_context);
	StringInfo both = &encoder->piece;
	Oid type = append_value(encoder, scan, slot);
	int size = both->len;
	bool same;

	if (type == BYTEAOID && text != NULL)
		relata_canonical_append(both, encoder->slots[slot],
								DirectFunctionCall1(byteain, CStringGetDatum(text)), false);
	else
		relata_canonical_append_text(both, text);
	same = both->len - size == size && memcmp(both->data, both->data + size, size) == 0;
	same = same || (text != NULL && reads_as_same(scan, slot, text));
	resetStringInfo(both);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(encoder->row_context);
	return same;
}

/*
 * Return the hash of a closed version's closing entry, and append the entry's
 * bytes to "copy" unless that is NULL.
 */
MerkleHash
relata_encode_closing(uint64 table_id, const RelataTrace *trace, StringInfo copy)
{
	uint8 bytes[1 + 4 * 8 + 4] = {MERKLE_ENTRY_CLOSING};
	uint8 *place = bytes + 1;

	place = merkle_put_integer(place, 8, table_id);
	place = merkle_put_integer(place, 8, trace->row_id);
	place = merkle_put_integer(place, 8, trace->system_from);
	place = merkle_put_integer(place, 8, trace->system_to);
	merkle_put_integer(place, 4, trace->ended_by);
	if (copy != NULL)
		appendBinaryStringInfo(copy, (char *) bytes, sizeof(bytes));
	return merkle_leaf_hash(bytes, sizeof(bytes));
}
