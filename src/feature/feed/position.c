/*-------------------------------------------------------------------------
 * position.c
 *		A place in the changes of some tables, and its text.
 *
 * A cursor grants nothing, so its checksum guards against damage alone.  The
 * format is described in doc/formats/streams.md.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "feature/feed/position.h"

#define PREFIX_LENGTH 2
#define WORD_LENGTH (2 * (int) sizeof(uint64))
#define CRC_LENGTH (2 * (int) sizeof(pg_crc32c))

/* The words that follow the tables.  A position has the first, and format 1 those up to TURN. */
enum
{
	WORD_POSITION,
	WORD_PHASE,
	WORD_ROW_ID,
	WORD_TIME,
	WORD_VERSIONS,
	WORD_TURN,
	WORD_RUN,
	WORD_CHECK,
	WORDS
};

/* With this bit flipped, times sort as unsigned numbers do. */
#define SIGN_BIT (UINT64CONST(1) << 63)

static char *
put_words(char *out, pg_crc32c *crc, const uint64 *words, int count)
{
	for (int i = 0; i < count; i++)
	{
		uint64 word = pg_hton64(words[i]);

		COMP_CRC32C(*crc, &word, sizeof(word));
		out += hex_encode((const char *) &word, sizeof(word), out);
	}
	return out;
}

/* Format 1 has one table, and format 2 says how many. */
static RelataCursorHead
make_head(int format, const uint64 *ids, int count)
{
	char *start = palloc(PREFIX_LENGTH + (Size) WORD_LENGTH * (count + 1));
	RelataCursorHead head = {.text = start};
	char *out = start;

	INIT_CRC32C(head.crc);
	*out++ = 'r';
	*out++ = (char) ('0' + format);
	if (format == 2)
		out = put_words(out, &head.crc, &(uint64){count}, 1);
	head.length = (int) (put_words(out, &head.crc, ids, count) - start);
	return head;
}

static text *
make_text(RelataCursorHead head, const uint64 *words, int count)
{
	int size = VARHDRSZ + head.length + WORD_LENGTH * count + CRC_LENGTH;
	text *result = palloc(size);
	char *out;

	SET_VARSIZE(result, size);
	memcpy(VARDATA(result), head.text, head.length);
	out = put_words(VARDATA(result) + head.length, &head.crc, words, count);
	FIN_CRC32C(head.crc);
	head.crc = pg_hton32(head.crc);
	hex_encode((const char *) &head.crc, sizeof(head.crc), out);
	return result;
}

static text *
make_position(RelataCursorHead head, TimestampTz stamp)
{
	return make_text(head, &(uint64){(uint64) stamp ^ SIGN_BIT}, 1);
}

/* For qsort() and bsearch(), of table ids or of structures that begin with one. */
int
relata_compare_table_ids(const void *a, const void *b)
{
	uint64 left = *(const uint64 *) a;
	uint64 right = *(const uint64 *) b;

	return (left > right) - (left < right);
}

/* Describe the tables of a cursor.  Returns NULL if one is there twice. */
const RelataCursorTables *
relata_cursor_tables(const uint64 *ids, int count)
{
	RelataCursorTables tables = {.count = count, .ids = relata_copy_array(ids, count)};
	uint64 *sorted = relata_copy_array(ids, count);

	qsort(sorted, count, sizeof(uint64), relata_compare_table_ids);
	for (int i = 1; i < count; i++)
		if (sorted[i] == sorted[i - 1])
			return NULL;
	tables.sorted = make_head(count == 1 ? 1 : 2, sorted, count);
	tables.ordered = make_head(2, ids, count);
	return relata_copy(tables);
}

/* Encode a cursor as the text that clients hold, in the first format that can say it. */
text *
relata_cursor_text(const RelataCursor *cursor)
{
	uint64 words[WORDS] = {(uint64) cursor->position ^ SIGN_BIT,
						   cursor->phase,
						   cursor->row_id,
						   cursor->time,
						   cursor->versions,
						   cursor->turn,
						   cursor->run,
						   cursor->check};

	if (cursor->phase == RELATA_PHASE_BETWEEN)
		return make_position(cursor->tables->sorted, cursor->position);
	if (cursor->tables->count == 1 && cursor->run == 0)
		return make_text(cursor->tables->sorted, words, WORD_TURN);
	return make_text(cursor->tables->ordered, words, WORDS);
}

/* The cursor that follows a whole commit, for the tables of another. */
char *
relata_cursor_position(const RelataCursor *cursor, TimestampTz stamp)
{
	return text_to_cstring(make_position(cursor->tables->sorted, stamp));
}

/* The cursor that follows a whole commit, for one table. */
char *
relata_position_text(uint64 table_id, TimestampTz stamp)
{
	return text_to_cstring(make_position(make_head(1, &table_id, 1), stamp));
}

/* What is read here is right if it is written back the same. */
static bool
try_parse(const char *string, RelataCursor *cursor)
{
	int length = (int) strlen(string);
	int total = (length - PREFIX_LENGTH - CRC_LENGTH) / WORD_LENGTH;
	uint64 *ids;
	uint64 *words;
	uint64 count = 1;

	if (total < 2 ||
		strspn(string + PREFIX_LENGTH, "0123456789abcdef") != (size_t) length - PREFIX_LENGTH)
		return false;
	ids = palloc0_array(uint64, total + WORDS);
	hex_decode(string + PREFIX_LENGTH, (size_t) WORD_LENGTH * total, (char *) ids);
	for (int i = 0; i < total; i++)
		ids[i] = pg_ntoh64(ids[i]);
	if (string[1] == '2')
		count = *ids++;
	if (count < 1 || count >= (uint64) total)
		return false;
	words = ids + count;
	if (words[WORD_PHASE] >= RELATA_PHASES || words[WORD_TURN] >= count)
		return false;
	*cursor = (RelataCursor){.tables = relata_cursor_tables(ids, (int) count),
							 .position = (TimestampTz) (words[WORD_POSITION] ^ SIGN_BIT),
							 .phase = (RelataPhase) words[WORD_PHASE],
							 .turn = (int) words[WORD_TURN],
							 .row_id = (int64) words[WORD_ROW_ID],
							 .time = (TimestampTz) words[WORD_TIME],
							 .versions = (int64) words[WORD_VERSIONS],
							 .run = (int64) words[WORD_RUN],
							 .check = words[WORD_CHECK]};
	return cursor->tables != NULL && cursor->row_id >= 0 && cursor->row_id < PG_INT64_MAX &&
		   cursor->run >= 0 &&
		   (TIMESTAMP_IS_NOBEGIN(cursor->position) || IS_VALID_TIMESTAMP(cursor->position)) &&
		   strcmp(text_to_cstring(relata_cursor_text(cursor)), string) == 0;
}

/* Decode the text of a cursor.  Raises an error if it is damaged. */
RelataCursor
relata_cursor_parse(const char *string)
{
	RelataCursor cursor;

	if (!try_parse(string, &cursor))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_CURSOR_NAME),
				 errmsg("cursor is damaged, or is not one of relata's"),
				 errhint("Pass it exactly as relata.open_snapshot(), relata.open_tail() or "
						 "relata.changes() returned it.")));
	return cursor;
}

PG_FUNCTION_INFO_V1(relata_position);
/*
 * SQL function relata.position(): the cursor that follows a commit in the
 * changes of a table.
 */
Datum
relata_position(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(
		relata_position_text((uint64) PG_GETARG_INT64(0), PG_GETARG_TIMESTAMPTZ(1))));
}

PG_FUNCTION_INFO_V1(relata_position_beside);
/*
 * SQL function relata_internal.position_beside(): the cursor that follows a
 * commit, for the tables of another cursor.
 */
Datum
relata_position_beside(PG_FUNCTION_ARGS)
{
	RelataCursor cursor = relata_cursor_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	PG_RETURN_TEXT_P(make_position(cursor.tables->sorted, PG_GETARG_TIMESTAMPTZ(1)));
}
