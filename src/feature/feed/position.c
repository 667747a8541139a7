/*-------------------------------------------------------------------------
 * position.c
 *		A place in one table's stream of changes, and its text.
 *
 * A cursor grants nothing, so its checksum guards against damage alone.  The
 * format is described in doc/formats/streams.md.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "port/pg_bswap.h"
#include "port/pg_crc32c.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "feature/feed/position.h"

#define PREFIX "r1"
#define PREFIX_LENGTH 2
#define POSITION_WORDS 2
#define CURSOR_WORDS 6
#define TEXT_LENGTH(words) (PREFIX_LENGTH + 2 * ((words) * sizeof(uint64) + sizeof(pg_crc32c)))

/* With this bit flipped, times sort as unsigned numbers do. */
#define SIGN_BIT (UINT64CONST(1) << 63)

/* Encode a cursor as the text that clients hold, with a checksum. */
text *
relata_cursor_text(const RelataCursor *cursor)
{
	uint64 words[CURSOR_WORDS] = {pg_hton64(cursor->table_id),
								  pg_hton64((uint64) cursor->position ^ SIGN_BIT),
								  pg_hton64(cursor->phase),
								  pg_hton64(cursor->row_id),
								  pg_hton64(cursor->time),
								  pg_hton64(cursor->versions)};
	size_t count = cursor->phase == RELATA_PHASE_BETWEEN ? POSITION_WORDS : CURSOR_WORDS;
	text *result = palloc(VARHDRSZ + TEXT_LENGTH(count));
	char *out = VARDATA(result);
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, words, count * sizeof(uint64));
	FIN_CRC32C(crc);
	crc = pg_hton32(crc);

	SET_VARSIZE(result, VARHDRSZ + TEXT_LENGTH(count));
	*out++ = PREFIX[0];
	*out++ = PREFIX[1];
	out += hex_encode((const char *) words, count * sizeof(uint64), out);
	hex_encode((const char *) &crc, sizeof(crc), out);
	return result;
}

/* The cursor that follows a whole commit. */
char *
relata_position_text(uint64 table_id, TimestampTz stamp)
{
	return text_to_cstring(
		relata_cursor_text(&(RelataCursor){.table_id = table_id, .position = stamp}));
}

static bool
try_parse(const char *string, RelataCursor *cursor)
{
	size_t length = strlen(string);
	size_t count = length == TEXT_LENGTH(POSITION_WORDS) ? POSITION_WORDS : CURSOR_WORDS;
	uint64 words[CURSOR_WORDS] = {0};

	if (length != TEXT_LENGTH(count) ||
		strspn(string + PREFIX_LENGTH, "0123456789abcdef") != length - PREFIX_LENGTH)
		return false;
	hex_decode(string + PREFIX_LENGTH, 2 * count * sizeof(uint64), (char *) words);
	if (pg_ntoh64(words[2]) >= RELATA_PHASES)
		return false;
	*cursor = (RelataCursor){pg_ntoh64(words[0]), (TimestampTz) (pg_ntoh64(words[1]) ^ SIGN_BIT),
							 (RelataPhase) pg_ntoh64(words[2]), (int64) pg_ntoh64(words[3]),
							 (TimestampTz) pg_ntoh64(words[4]), (int64) pg_ntoh64(words[5])};
	return cursor->row_id >= 0 && cursor->row_id < PG_INT64_MAX &&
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
	PG_RETURN_TEXT_P(relata_cursor_text(&(RelataCursor){.table_id = (uint64) PG_GETARG_INT64(0),
														.position = PG_GETARG_TIMESTAMPTZ(1)}));
}
