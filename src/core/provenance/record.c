/*-------------------------------------------------------------------------
 * record.c
 *		The bytes of provenance records, which doc/formats/versions.md describes.
 *
 * A record has a salt, so the digest that outlives its erasure confirms no guess.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"

#include "compat.h"
#include "core/common/random.h"
#include "core/provenance/actor.h"
#include "core/provenance/record.h"
#include "lib/merkle/hash.h"

#define RECORDS_FORMAT 1
#define RECORDS_HEADER_SIZE 5
#define RECORD_ERASED 0
#define RECORD_WHOLE 1
#define RECORD_WITH_ACTOR 2 /* whole, and with two more texts */
#define PLAIN_TEXTS 7
#define ALL_TEXTS 9
#define FIRST_FREE_TEXT 3 /* after the role, the login and the application */
#define ACTOR_TEXT 7
#define SALT_SIZE (RELATA_RECORD_SALT_END - 1)

/*
 * Return the encoding in which records keep text.  Bytes of SQL_ASCII have no
 * known meaning, and are kept as they are.
 */
static int
stored_encoding(void)
{
	return GetDatabaseEncoding() == PG_SQL_ASCII ? PG_SQL_ASCII : PG_UTF8;
}

static void
put_text(StringInfo out, const char *text)
{
	const char *stored = pg_server_to_any(text, (int) strlen(text), stored_encoding());
	int length = (int) strlen(stored);

	/* Nothing has checked a setting that came with the connection, and every reader would fail. */
	if (length > 0)
		pg_verify_mbstr(stored_encoding(), stored, length, false);
	pq_sendint16(out, length);
	appendBinaryStringInfo(out, stored, length);
	if (stored != text)
		pfree(unconstify(char *, stored));
}

static const char *
get_text(StringInfo in)
{
	int length = (int) pq_getmsgint(in, 2);

	if (length == 0)
		return "";
	return pg_any_to_server(pnstrdup(pq_getmsgbytes(in, length), length), length,
							stored_encoding());
}

/* Return a record's source: the one stated, or else the application's name, or else "sql". */
const char *
relata_record_source(const RelataRecord *record)
{
	if (*record->source != '\0' || record->erased)
		return record->source;
	return *record->application != '\0' ? record->application : "sql";
}

/*
 * Join what a record's writer was free to say into one string, to search for values in.  NULL if
 * there is nothing, as when it is erased.
 */
char *
relata_record_free_text(const RelataRecord *record)
{
	if (!*record->source && !*record->method && !*record->reason && !*record->purpose &&
		!*record->actor && !*record->context)
		return NULL;
	return psprintf("%s\n%s\n%s\n%s\n%s\n%s", record->source, record->method, record->reason,
					record->purpose, record->actor, relata_context_words(record->context));
}

/* How many texts has a record that begins with this byte? */
static int
texts_in(int state)
{
	if (state == RECORD_ERASED)
		return 0;
	return state == RECORD_WITH_ACTOR ? ALL_TEXTS : PLAIN_TEXTS;
}

/* Append the stored form of a provenance record, with a new random salt. */
void
relata_record_encode(StringInfo out, const RelataRecord *record)
{
	const char *texts[ALL_TEXTS] = {record->role, record->login, record->application,
									record->source, record->method, record->reason,
									record->purpose, record->actor, record->context};
	int state = *record->actor || *record->context ? RECORD_WITH_ACTOR : RECORD_WHOLE;
	char salt[SALT_SIZE];

	relata_random(salt, sizeof(salt));
	pq_sendbyte(out, state);
	appendBinaryStringInfo(out, salt, sizeof(salt));
	pq_sendfloat8(out, record->confidence);
	for (int i = 0; i < texts_in(state); i++)
		put_text(out, texts[i]);
}

/* Append the erased form of a record: only its digest, which the ledger still needs. */
void
relata_record_encode_erased(StringInfo out, const RelataRecord *record)
{
	uint8 digest[RELATA_RECORD_DIGEST_SIZE];

	relata_record_digest(record, digest);
	pq_sendbyte(out, RECORD_ERASED);
	appendBinaryStringInfo(out, (const char *) digest, sizeof(digest));
}

/* Compute a record's digest, which is the same before and after erasure. */
void
relata_record_digest(const RelataRecord *record, uint8 *digest)
{
	if (record->erased)
		memcpy(digest, record->bytes + 1, RELATA_RECORD_DIGEST_SIZE);
	else
		memcpy(digest, merkle_sha256(record->bytes, record->length).bytes,
			   RELATA_RECORD_DIGEST_SIZE);
}

/* Start a value of the commit log's column.  pq_endtypsend() finishes it. */
void
relata_records_begin(StringInfo out, uint32 first_number)
{
	resetStringInfo(out);
	appendStringInfoSpaces(out, VARHDRSZ);
	pq_sendbyte(out, RECORDS_FORMAT);
	pq_sendint32(out, first_number);
}

static void
require_known(bool known)
{
	if (!known)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("relata commit log has provenance of unknown format"),
				 errhint("Install the release of relata that wrote it, or a later one.")));
}

static uint32
read_header(StringInfo in, const bytea *bytes)
{
	*in = (StringInfoData){.data = VARDATA_ANY(bytes), .len = (int) VARSIZE_ANY_EXHDR(bytes)};
	require_known(in->len >= RECORDS_HEADER_SIZE && pq_getmsgbyte(in) == RECORDS_FORMAT);
	return pq_getmsgint(in, 4);
}

/* Return the number of the first record in a stored batch, detoasting only its header. */
uint32
relata_records_first_number(Datum provenance)
{
	StringInfoData in;

	return read_header(&in, DatumGetByteaPSlice(provenance, 0, RECORDS_HEADER_SIZE));
}

static RelataRecord *
decode_record(StringInfo in, uint32 number)
{
	RelataRecord *record = palloc0_object(RelataRecord);
	const char **texts[ALL_TEXTS] = {&record->role, &record->login, &record->application,
									 &record->source, &record->method, &record->reason,
									 &record->purpose, &record->actor, &record->context};
	int start = in->cursor;
	int state = pq_getmsgbyte(in);

	require_known(state <= RECORD_WITH_ACTOR);
	record->number = number;
	record->erased = state == RECORD_ERASED;
	pq_getmsgbytes(in, record->erased ? RELATA_RECORD_DIGEST_SIZE : SALT_SIZE);
	if (!record->erased)
		record->confidence = pq_getmsgfloat8(in);
	for (int i = 0; i < ALL_TEXTS; i++)
		*texts[i] = i < texts_in(state) ? get_text(in) : "";
	record->bytes = in->data + start;
	record->length = in->cursor - start;
	return record;
}

/*
 * Has any record in a row of the commit log a text from number "first" to "last" that has the bytes
 * "wanted", or any bytes if that is NULL?  This decodes nothing.
 */
static bool
has_text(Datum provenance, int first, int last, const char *wanted)
{
	StringInfoData in;

	if (provenance == (Datum) 0)
		return false;
	for (read_header(&in, DatumGetByteaPP(provenance)); in.cursor < in.len;)
	{
		int texts = texts_in(pq_getmsgbyte(&in));

		pq_getmsgbytes(&in, texts == 0 ? RELATA_RECORD_DIGEST_SIZE : SALT_SIZE + sizeof(float8));
		for (int i = 0; i < texts; i++)
		{
			int length = (int) pq_getmsgint(&in, 2);
			const char *bytes = pq_getmsgbytes(&in, length);

			if (i >= first && i <= last && length > 0 &&
				(wanted == NULL ||
				 (length == (int) strlen(wanted) && memcmp(bytes, wanted, length) == 0)))
				return true;
		}
	}
	return false;
}

/* Has any record in a row of the commit log free text?  "provenance" may be 0. */
bool
relata_records_have_free_text(Datum provenance)
{
	return has_text(provenance, FIRST_FREE_TEXT, ALL_TEXTS - 1, NULL);
}

/* Has any of them this actor? */
bool
relata_records_have_actor(Datum provenance, const char *actor)
{
	return has_text(provenance, ACTOR_TEXT, ACTOR_TEXT,
					pg_server_to_any(actor, (int) strlen(actor), stored_encoding()));
}

/* The RelataRecords of one row of the commit log, which they outlive. */
List *
relata_records_decode(Datum provenance)
{
	List *records = NIL;
	StringInfoData in;

	if (provenance == (Datum) 0)
		return NIL;
	for (uint32 number = read_header(&in, DatumGetByteaPCopy(provenance)); in.cursor < in.len;
		 number++)
		records = lappend(records, decode_record(&in, number));
	return records;
}
