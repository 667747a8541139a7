/*-------------------------------------------------------------------------
 * link.c
 *		The links of exhibits, as they are stored and sealed.
 *
 * A seal covers only salted digests of a link's terms and result.  Erasure removes
 * the terms and the salt, after which the chain still holds but no guess at what it
 * sealed can be checked.  Nothing here checks the caller's privileges.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "mb/pg_wchar.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/clock/event_log.h"
#include "core/common/role_ref.h"
#include "feature/exhibit/link.h"
#include "feature/exhibit/terms.h"

#define NO_PREVIOUS "none"

enum
{
	LINK_EXHIBIT,
	LINK_SEQ,
	LINK_FORMAT_NUMBER,
	LINK_SYSTEM_TIME,
	LINK_STABLE_TIME,
	LINK_ADDED_AT,
	LINK_ROLE,
	LINK_PREVIOUS,
	LINK_TERMS_DIGEST,
	LINK_RESULT_DIGEST,
	LINK_SEAL,
	LINK_SALT,
	LINK_TERMS,
	LINK_OWNER, /* the first that release 1.0 lacks */
	LINK_AUTHOR,
	LINK_KEPT_VERSIONS,
	LINK_KEEP_RESULT,
	LINK_KEPT_LINES,
	LINK_KEPT_ROWS,
	LINK_REPLAYED_SEAL,
	LINK_COLUMNS
};

/* Return a hash as a palloc'd string of hexadecimal digits. */
char *
relata_hash_text(MerkleHash hash)
{
	char *text = palloc0(2 * sizeof(hash.bytes) + 1);

	hex_encode((const char *) hash.bytes, sizeof(hash.bytes), text);
	return text;
}

static char *
digest_lines(void (*append)(StringInfo out, const RelataLink *link), const RelataLink *link)
{
	StringInfo lines = makeStringInfo();
	const char *utf8;

	append(lines, link);
	utf8 = pg_server_to_any(lines->data, lines->len, PG_UTF8);
	return relata_hash_text(merkle_sha256(utf8, strlen(utf8)));
}

/* The lines of which the seal is the digest. */
void
relata_link_append_head(StringInfo out, const RelataLink *link)
{
	appendStringInfo(out, "link %d\nexhibit ", link->format);
	escape_json(out, link->exhibit);
	appendStringInfo(out, "\nseq %d\nsystem_time %s\nstable_time %s\nadded_at %s\nrole ", link->seq,
					 relata_iso_time(link->system_time), relata_iso_time(link->stable_time),
					 relata_iso_time(link->added_at));
	escape_json(out, link->role);
	appendStringInfo(out, "\nprevious %s\nterms_digest %s\nresult_digest %s\n",
					 link->previous != NULL ? link->previous : NO_PREVIOUS, link->terms_digest,
					 link->result_digest);
}

/* Append the lines that a link's digest of terms covers.  It must not have been erased. */
void
relata_link_append_terms(StringInfo out, const RelataLink *link)
{
	appendStringInfo(out, "salt %s\nterms %s\n", link->salt, link->terms);
}

/* Compute a link's seal, which is the digest of its head, as text. */
char *
relata_link_seal(const RelataLink *link)
{
	return digest_lines(relata_link_append_head, link);
}

/* Compute the digest of a link's salt and terms, as text.  It must not have been erased. */
static char *
terms_digest_of(const RelataLink *link)
{
	return digest_lines(relata_link_append_terms, link);
}

/* The detail of the event that puts the link into the ledger. */
char *
relata_link_event(const RelataLink *link)
{
	return psprintf("%d %s %s", link->seq, link->seal, link->exhibit);
}

/* Do its fields give its seal, and follow "before", the link stored under the number before? */
bool
relata_link_is_intact(const RelataLink *link, const RelataLink *before)
{
	if (link->seq > 1 ?
			before == NULL || link->previous == NULL || strcmp(link->previous, before->seal) != 0 :
			link->previous != NULL)
		return false;
	return strcmp(relata_link_seal(link), link->seal) == 0 &&
		   (link->terms == NULL || strcmp(terms_digest_of(link), link->terms_digest) == 0);
}

/* The link at which a scan of relata.exhibit_links stands. */
RelataLink *
relata_link_from_row(const RelataOwnScan *row)
{
	const Datum *values = row->values;
	const bool *nulls = row->nulls;
	RelataLink *link = palloc0_object(RelataLink);

	link->format = DatumGetInt16(values[LINK_FORMAT_NUMBER]);
	if (link->format < RELATA_LINK_FIRST_FORMAT || link->format > RELATA_LINK_FORMAT)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("link of an exhibit has unknown format %d", link->format),
				 errhint("Install a newer version of relata.")));
	link->exhibit = TextDatumGetCString(values[LINK_EXHIBIT]);
	link->seq = DatumGetInt32(values[LINK_SEQ]);
	link->system_time = DatumGetTimestampTz(values[LINK_SYSTEM_TIME]);
	link->stable_time = DatumGetTimestampTz(values[LINK_STABLE_TIME]);
	link->added_at = DatumGetTimestampTz(values[LINK_ADDED_AT]);
	link->role = TextDatumGetCString(values[LINK_ROLE]);
	link->previous = nulls[LINK_PREVIOUS] ? NULL : TextDatumGetCString(values[LINK_PREVIOUS]);
	link->terms_digest = TextDatumGetCString(values[LINK_TERMS_DIGEST]);
	link->result_digest = TextDatumGetCString(values[LINK_RESULT_DIGEST]);
	link->seal = TextDatumGetCString(values[LINK_SEAL]);
	if (!nulls[LINK_SALT] && !nulls[LINK_TERMS])
	{
		link->salt = TextDatumGetCString(values[LINK_SALT]);
		link->terms = TextDatumGetCString(values[LINK_TERMS]);
	}

	/* The library runs for a while before ALTER EXTENSION UPDATE. */
	if (RelationGetNumberOfAttributes(row->rel) <= LINK_OWNER)
	{
		link->owner = link->author = get_role_oid(link->role, true);
		link->kept_versions = true;
		return link;
	}
	link->owner = nulls[LINK_OWNER] ? InvalidOid : DatumGetObjectId(values[LINK_OWNER]);
	link->author = nulls[LINK_AUTHOR] ? InvalidOid : DatumGetObjectId(values[LINK_AUTHOR]);
	link->kept_versions = DatumGetBool(values[LINK_KEPT_VERSIONS]);
	link->keep_result = DatumGetBool(values[LINK_KEEP_RESULT]);
	if (!nulls[LINK_REPLAYED_SEAL])
		link->replayed_seal = TextDatumGetCString(values[LINK_REPLAYED_SEAL]);
	return link;
}

/* Scan one link of an exhibit, or all of them if "seq" is 0. */
static RelataOwnScan *
begin_scan(const char *exhibit, int32 seq, LOCKMODE lockmode, Snapshot snapshot)
{
	ScanKeyData keys[2];

	keys[0] = KEY_TEXT(LINK_EXHIBIT + 1, exhibit);
	keys[1] = KEY_INT4(LINK_SEQ + 1, seq);
	return relata_own_scan_begin("exhibit_links", lockmode, snapshot, seq != 0 ? 2 : 1, keys);
}

static RelataLink *
fetch_last(RelataOwnScan *scan)
{
	RelataLink *link = relata_own_scan_next(scan, BackwardScanDirection) ?
						   relata_link_from_row(scan) :
						   NULL;

	relata_own_scan_end(scan);
	return link;
}

/* Fetch one link of an exhibit, or NULL if there is none.  A NULL snapshot means the latest. */
RelataLink *
relata_link_fetch(const char *exhibit, int32 seq, Snapshot snapshot)
{
	return seq > 0 ? fetch_last(begin_scan(exhibit, seq, AccessShareLock, snapshot)) : NULL;
}

/* Fetch the newest link of an exhibit, or NULL if it has none. */
RelataLink *
relata_link_last(const char *exhibit)
{
	return fetch_last(begin_scan(exhibit, 0, AccessShareLock, NULL));
}

/* The result that is stored with a link, or NULL.  This checks no privileges. */
RelataKeptResult *
relata_link_kept_result(const RelataLink *link)
{
	RelataKeptResult *kept = NULL;
	RelataOwnScan *scan;

	if (!link->keep_result)
		return NULL;
	scan = begin_scan(link->exhibit, link->seq, AccessShareLock, NULL);
	if (relata_own_scan_next(scan, ForwardScanDirection) && !scan->nulls[LINK_KEPT_LINES] &&
		!scan->nulls[LINK_KEPT_ROWS])
	{
		kept = palloc_object(RelataKeptResult);
		kept->lines = TextDatumGetCString(scan->values[LINK_KEPT_LINES]);
		kept->rows = TextDatumGetCString(scan->values[LINK_KEPT_ROWS]);
	}
	relata_own_scan_end(scan);
	return kept;
}

/* Seal and store the link, whose other fields are filled in.  "kept" may be NULL. */
void
relata_link_store(RelataLink *link, const RelataKeptResult *kept)
{
	Datum values[LINK_COLUMNS] = {0};
	bool nulls[LINK_COLUMNS] = {[LINK_PREVIOUS] = link->previous == NULL,
								[LINK_KEPT_LINES] = kept == NULL,
								[LINK_KEPT_ROWS] = kept == NULL,
								[LINK_REPLAYED_SEAL] = true};

	link->terms_digest = terms_digest_of(link);
	link->seal = relata_link_seal(link);
	values[LINK_EXHIBIT] = CStringGetTextDatum(link->exhibit);
	values[LINK_SEQ] = Int32GetDatum(link->seq);
	values[LINK_FORMAT_NUMBER] = Int16GetDatum(link->format);
	values[LINK_SYSTEM_TIME] = TimestampTzGetDatum(link->system_time);
	values[LINK_STABLE_TIME] = TimestampTzGetDatum(link->stable_time);
	values[LINK_ADDED_AT] = TimestampTzGetDatum(link->added_at);
	values[LINK_ROLE] = CStringGetTextDatum(link->role);
	values[LINK_PREVIOUS] = link->previous != NULL ? CStringGetTextDatum(link->previous) :
													 (Datum) 0;
	values[LINK_TERMS_DIGEST] = CStringGetTextDatum(link->terms_digest);
	values[LINK_RESULT_DIGEST] = CStringGetTextDatum(link->result_digest);
	values[LINK_SEAL] = CStringGetTextDatum(link->seal);
	values[LINK_SALT] = CStringGetTextDatum(link->salt);
	values[LINK_TERMS] = CStringGetTextDatum(link->terms);
	values[LINK_OWNER] = OidIsValid(link->owner) ? relata_role_ref(link->owner) : (Datum) 0;
	values[LINK_AUTHOR] = relata_role_ref(link->author);
	values[LINK_KEPT_VERSIONS] = BoolGetDatum(link->kept_versions);
	values[LINK_KEEP_RESULT] = BoolGetDatum(kept != NULL);
	if (kept != NULL)
	{
		values[LINK_KEPT_LINES] = CStringGetTextDatum(kept->lines);
		values[LINK_KEPT_ROWS] = CStringGetTextDatum(kept->rows);
	}
	relata_extension_insert("exhibit_links", values, nulls);
	relata_event(0, relata_extension_relid("exhibits"), RELATA_EXHIBIT_EVENT,
				 relata_link_event(link));
}

/* Write back the scan's row, and log that. */
static void
update_link(RelataOwnScan *scan, const RelataLink *link, const char *event)
{
	CatalogTupleUpdate(scan->rel, &scan->tuple->t_self,
					   heap_form_tuple(RelationGetDescr(scan->rel), scan->values, scan->nulls));
	relata_event(0, relata_extension_relid("exhibits"), event, relata_link_event(link));
}

/* Remove all that can hold a row's values, or test a guess at them.  The seal stays. */
void
relata_link_erase(const RelataLink *link)
{
	RelataOwnScan *scan = begin_scan(link->exhibit, link->seq, RowExclusiveLock, NULL);

	if (relata_own_scan_next(scan, ForwardScanDirection))
	{
		scan->nulls[LINK_SALT] = scan->nulls[LINK_TERMS] = scan->nulls[LINK_REPLAYED_SEAL] = true;
		scan->nulls[LINK_KEPT_LINES] = scan->nulls[LINK_KEPT_ROWS] = true;
		update_link(scan, link, RELATA_EXHIBIT_ERASED_EVENT);
	}
	relata_own_scan_end(scan);
}

/* Record that the link's stored result outlives an erasure, after which it replays to this seal. */
void
relata_link_keep(const RelataLink *link, const char *replayed_seal)
{
	RelataOwnScan *scan = begin_scan(link->exhibit, link->seq, RowExclusiveLock, NULL);

	Assert(link->keep_result);
	if (relata_own_scan_next(scan, ForwardScanDirection))
	{
		scan->values[LINK_REPLAYED_SEAL] = CStringGetTextDatum(replayed_seal);
		scan->nulls[LINK_REPLAYED_SEAL] = false;
		update_link(scan, link, RELATA_EXHIBIT_KEPT_EVENT);
	}
	relata_own_scan_end(scan);
}
