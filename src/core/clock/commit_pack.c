/*-------------------------------------------------------------------------
 * commit_pack.c
 *		Many rows of the commit log as one value.
 *
 * The commits of an application are much alike: they differ in a row id and a salt.  So each of a
 * row's two byte strings names a pattern, which is an earlier string with holes, and gives only the
 * bytes in those.  Nothing here knows what the strings mean, and every row comes back exactly.
 * One row is read without the strings of the others.  doc/formats/catalog.md has the bytes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "datatype/timestamp.h"
#include "fmgr.h"

#include "compat.h"
#include "core/clock/commit_pack.h"
#include "lib/codec/buffer.h"

#define PACK_FORMAT 1

/* The flags of a row. */
#define HAS_WATERMARK 0x01
#define HAS_PREDECESSOR 0x02
#define HAS_ROW_ID 0x04
#define HAS_PART 0x08
#define NO_PROVENANCE 0x10
#define SAME_PATTERN(string) (0x20 << (string))

/* A row's strings. */
#define CHANGES 0
#define PROVENANCE 1
#define STRINGS 2

/* How a string begins, unless it has the pattern of the last. */
#define TAG_WHOLE 0
#define TAG_NEW_HOLES 1
#define TAG_FIRST_PATTERN 2

/* The writer's limits: patterns that it tries for a string, and the holes of one. */
#define MOST_TRIES 16
#define MOST_HOLES 32

/* Equal bytes between two holes, up to this many, cost less than describing a second hole. */
#define SHORTEST_GAP 3

typedef struct Hole
{
	uint32 start;
	uint32 end;
} Hole;

typedef struct Draft
{
	const uint8 *base;
	uint32 length;
	uint32 open; /* bytes in holes */
	int nholes;
	Hole holes[MOST_HOLES];
} Draft;

typedef struct Writer
{
	CodecBuffer out;
	int npatterns;
	int last[STRINGS];
	Draft patterns[STRINGS * RELATA_PACK_ROWS];
} Writer;

/* These hold offsets into the pack's content. */
typedef struct Pattern
{
	uint32 base;
	uint32 length;
	uint32 holes; /* 0 if it has none */
	uint32 open;
} Pattern;

typedef struct Row
{
	RelataStamp clock;
	int32 part;
	int16 patterns[STRINGS]; /* -1 for NULL */
	uint32 fillings[STRINGS];
} Row;

struct RelataPack
{
	Size size;
	int count;
	int npatterns;
	Row rows[RELATA_PACK_ROWS];
	Pattern patterns[STRINGS * RELATA_PACK_ROWS];
	uint8 content[FLEXIBLE_ARRAY_MEMBER];
};

/* Does a string of the pattern's length differ from it only in its holes? */
static bool
fits(const Draft *pattern, const uint8 *bytes)
{
	uint32 start = 0;

	for (int i = 0; i < pattern->nholes; start = pattern->holes[i++].end)
		if (memcmp(pattern->base + start, bytes + start, pattern->holes[i].start - start) != 0)
			return false;
	return memcmp(pattern->base + start, bytes + start, pattern->length - start) == 0;
}

/* Give *wider the pattern's holes, and those that the string needs.  False if they are too many. */
static bool
widen(const Draft *pattern, const uint8 *bytes, uint32 most_open, Draft *wider)
{
	int old = 0;

	wider->base = pattern->base;
	wider->length = pattern->length;
	wider->open = wider->nholes = 0;
	for (uint32 at = 0; at < pattern->length && wider->open <= most_open; at++)
	{
		int last = wider->nholes - 1;

		if (old < pattern->nholes && at == pattern->holes[old].end)
			old++;
		if (pattern->base[at] == bytes[at] &&
			(old == pattern->nholes || at < pattern->holes[old].start))
			continue;
		if (last < 0 || at - wider->holes[last].end >= SHORTEST_GAP)
		{
			if (wider->nholes == MOST_HOLES)
				return false;
			wider->holes[last = wider->nholes++] = (Hole){at, at};
		}
		wider->open += at + 1 - wider->holes[last].end;
		wider->holes[last].end = at + 1;
	}
	return wider->open <= most_open;
}

/* Write a new pattern for a string: the nearest of some with more holes, or else the string. */
static int
put_pattern(Writer *writer, const uint8 *bytes, uint32 length, const int *tried, int ntried)
{
	Draft *made = &writer->patterns[writer->npatterns];
	int source = -1;
	Draft wider;

	for (int i = 0; i < ntried; i++)
	{
		if (!widen(&writer->patterns[tried[i]], bytes, source < 0 ? length / 2 : made->open - 1,
				   &wider))
			continue;
		*made = wider;
		source = tried[i];
	}
	codec_put_varint(&writer->out, source < 0 ? TAG_WHOLE : TAG_NEW_HOLES);
	if (source < 0)
	{
		*made = (Draft){.base = bytes, .length = length};
		codec_put_varint(&writer->out, length);
		codec_put_bytes(&writer->out, bytes, length);
		return writer->npatterns++;
	}
	codec_put_varint(&writer->out, source);
	codec_put_varint(&writer->out, made->nholes);
	for (int i = 0; i < made->nholes; i++)
	{
		codec_put_varint(&writer->out, made->holes[i].start - (i > 0 ? made->holes[i - 1].end : 0));
		codec_put_varint(&writer->out, made->holes[i].end - made->holes[i].start);
	}
	return writer->npatterns++;
}

/* Write one of a row's strings, and return the flag that it needs. */
static int
put_string(Writer *writer, int string, Datum value)
{
	const uint8 *bytes = (const uint8 *) VARDATA_ANY(DatumGetPointer(value));
	uint32 length = VARSIZE_ANY_EXHDR(DatumGetPointer(value));
	const Draft *patterns = writer->patterns;
	int last = writer->last[string];
	int tried[MOST_TRIES];
	int ntried = 0;
	int best = -1;

	for (int i = writer->npatterns - 1; i >= 0 && ntried < MOST_TRIES; i--)
	{
		if (patterns[i].length != length)
			continue;
		tried[ntried++] = i;

		/* To name a pattern takes a byte. */
		if ((best < 0 || patterns[i].open + (i != last) < patterns[best].open + (best != last)) &&
			fits(&patterns[i], bytes))
			best = i;
	}
	if (best < 0)
		best = put_pattern(writer, bytes, length, tried, ntried);
	else if (best != last)
		codec_put_varint(&writer->out, TAG_FIRST_PATTERN + best);
	for (int i = 0; i < patterns[best].nholes; i++)
		codec_put_bytes(&writer->out, bytes + patterns[best].holes[i].start,
						patterns[best].holes[i].end - patterns[best].holes[i].start);
	writer->last[string] = best;
	return best == last ? SAME_PATTERN(string) : 0;
}

/* Write a - b, modulo 2^64, if it is present.  Returns its flag. */
static int
put_difference(CodecBuffer *out, bool present, int flag, int64 a, int64 b)
{
	if (present)
		codec_put_varint(out, (uint64) a - (uint64) b);
	return present ? flag : 0;
}

static void
put_row(Writer *writer, const RelataCommit *row, const RelataStamp *before)
{
	const RelataStamp *clock = &row->clock;
	CodecBuffer *out = &writer->out;
	size_t start = out->size;
	int flags = 0;

	codec_extend(out, 1);
	put_difference(out, true, 0, clock->stamp, before->stamp);
	flags |= put_difference(out, clock->watermark != clock->stamp, HAS_WATERMARK, clock->stamp,
							clock->watermark);
	flags |= put_difference(out, clock->predecessor != DT_NOBEGIN, HAS_PREDECESSOR, clock->stamp,
							clock->predecessor);
	flags |= put_difference(out, clock->next_row_id != before->next_row_id, HAS_ROW_ID,
							clock->next_row_id, before->next_row_id);
	flags |= put_difference(out, row->part != 0, HAS_PART, row->part, 0);
	flags |= put_string(writer, CHANGES, row->changes);
	flags |= row->provenance == (Datum) 0 ? NO_PROVENANCE :
											put_string(writer, PROVENANCE, row->provenance);
	out->bytes[start] = (uint8) flags;
}

/* Encode rows that are in order of stamp and part.  Their strings must not be toasted. */
bytea *
relata_pack_encode(const RelataCommit *rows, int count)
{
	Writer *writer = palloc_object(Writer);
	const CodecMemory memory = {.allocate = palloc, .release = pfree};
	bytea *content;

	Assert(count > 0 && count <= RELATA_PACK_ROWS);
	writer->out = (CodecBuffer){.memory = &memory};
	writer->npatterns = 0;
	writer->last[CHANGES] = writer->last[PROVENANCE] = -1;
	codec_extend(&writer->out, VARHDRSZ);
	codec_put_varint(&writer->out, PACK_FORMAT);
	for (int i = 0; i < count; i++)
		put_row(writer, &rows[i], i > 0 ? &rows[i - 1].clock : &(RelataStamp){0});
	content = (bytea *) writer->out.bytes;
	SET_VARSIZE(content, writer->out.size);
	pfree(writer);
	return content;
}

/* Read a number, which must be below a limit. */
static uint32
take_below(CodecReader *in, uint64 limit)
{
	uint64 number = codec_get_varint(in);

	in->failed |= number >= limit;
	return in->failed ? 0 : (uint32) number;
}

/* Read how a string begins, and return the number of its pattern. */
static int
take_pattern(RelataPack *pack, CodecReader *in)
{
	uint32 tag = take_below(in, TAG_FIRST_PATTERN + pack->npatterns);
	Pattern made = {0};

	if (tag >= TAG_FIRST_PATTERN)
		return (int) tag - TAG_FIRST_PATTERN;
	if (tag == TAG_WHOLE)
	{
		made.length = take_below(in, in->left);
		made.base = (uint32) (in->next - pack->content);
		codec_get_bytes(in, made.length);
	}
	else
	{
		const Pattern *source = &pack->patterns[take_below(in, pack->npatterns)];
		uint32 end = 0;

		if (!in->failed)
			made = (Pattern){source->base, source->length, (uint32) (in->next - pack->content), 0};
		for (uint32 n = take_below(in, made.length + 1); n > 0 && !in->failed; n--)
		{
			uint32 start = end + take_below(in, made.length - end);

			end = start + take_below(in, made.length - start + 1);
			made.open += end - start;
		}
	}
	pack->patterns[pack->npatterns] = made;
	return pack->npatterns++;
}

static void
take_row(RelataPack *pack, CodecReader *in, const RelataStamp *before, int *last)
{
	Row *row = &pack->rows[pack->count++];
	uint8 flags = *codec_get_bytes(in, 1);
	uint64 stamp = (uint64) before->stamp + codec_get_varint(in);

	row->clock.stamp = (int64) stamp;
	row->clock.watermark = (int64) (stamp - (flags & HAS_WATERMARK ? codec_get_varint(in) : 0));
	row->clock.predecessor =
		flags & HAS_PREDECESSOR ? (int64) (stamp - codec_get_varint(in)) : DT_NOBEGIN;
	row->clock.next_row_id =
		(int64) ((uint64) before->next_row_id + (flags & HAS_ROW_ID ? codec_get_varint(in) : 0));
	row->part = flags & HAS_PART ? (int32) codec_get_varint(in) : 0;
	row->patterns[PROVENANCE] = -1;
	for (int string = 0; string < (flags & NO_PROVENANCE ? PROVENANCE : STRINGS); string++)
	{
		if (!(flags & SAME_PATTERN(string)) || last[string] < 0)
			last[string] = take_pattern(pack, in);
		row->patterns[string] = (int16) last[string];
		row->fillings[string] = (uint32) (in->next - pack->content);
		codec_get_bytes(in, pack->patterns[last[string]].open);
	}
}

static bool
is_before(const Row *a, const Row *b)
{
	return a->clock.stamp < b->clock.stamp ||
		   (a->clock.stamp == b->clock.stamp && a->part < b->part);
}

/*
 * Check a pack whose last row should have this key, and find its rows.  Returns NULL if it is
 * damaged, or of an unknown format.  "content" must not be toasted, and is copied.
 */
RelataPack *
relata_pack_open(const bytea *content, TimestampTz last_stamp, int32 last_part)
{
	Size length = VARSIZE_ANY_EXHDR(content);
	RelataPack *pack = palloc(offsetof(RelataPack, content) + length);
	CodecReader in = {pack->content, length, false};
	int last[STRINGS] = {-1, -1};
	const Row *row = NULL;

	pack->size = offsetof(RelataPack, content) + length;
	pack->count = pack->npatterns = 0;
	memcpy(pack->content, VARDATA_ANY(content), length);
	if (codec_get_varint(&in) != PACK_FORMAT)
		in.failed = true;
	while (in.left > 0 && !in.failed && pack->count < RELATA_PACK_ROWS)
	{
		take_row(pack, &in, row != NULL ? &row->clock : &(RelataStamp){0}, last);
		in.failed |= row != NULL && !is_before(row, row + 1);
		row = &pack->rows[pack->count - 1];
	}
	if (!in.failed && in.left == 0 && row != NULL && row->clock.stamp == last_stamp &&
		row->part == last_part)
		return pack;
	pfree(pack);
	return NULL;
}

/* The bytes of memory that an open pack takes. */
Size
relata_pack_size(const RelataPack *pack)
{
	return pack->size;
}

/* How many rows a pack has. */
int
relata_pack_count(const RelataPack *pack)
{
	return pack->count;
}

/* How many of a pack's rows have this stamp or an earlier one. */
int
relata_pack_count_until(const RelataPack *pack, TimestampTz stamp)
{
	int low = 0;
	int high = pack->count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (pack->rows[middle].clock.stamp <= stamp)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Make a bytea at "place" of a pattern and what fills its holes. */
static Datum
fill(const RelataPack *pack, const Pattern *pattern, uint32 filling, char *place)
{
	CodecReader holes = {pack->content + pattern->holes,
						 pack->size - offsetof(RelataPack, content) - pattern->holes, false};
	char *next = VARDATA(place);

	SET_VARSIZE(place, VARHDRSZ + pattern->length);
	memcpy(next, pack->content + pattern->base, pattern->length);
	for (uint64 n = pattern->holes != 0 ? codec_get_varint(&holes) : 0; n > 0; n--)
	{
		uint64 gap = codec_get_varint(&holes);
		uint64 length = codec_get_varint(&holes);

		memcpy(next + gap, pack->content + filling, length);
		next += gap + length;
		filling += length;
	}
	return PointerGetDatum(place);
}

/* Get one of a pack's rows.  Its strings are put in "room", over whatever that held. */
void
relata_pack_row(const RelataPack *pack, int index, StringInfo room, RelataCommit *commit)
{
	const Row *row = &pack->rows[index];
	const Pattern *changes = &pack->patterns[row->patterns[CHANGES]];
	const Pattern *provenance =
		row->patterns[PROVENANCE] >= 0 ? &pack->patterns[row->patterns[PROVENANCE]] : NULL;
	Size second = INTALIGN(VARHDRSZ + changes->length);

	enlargeStringInfo(room, (int) (second + VARHDRSZ + (provenance ? provenance->length : 0)));
	*commit = (RelataCommit){.clock = row->clock, .part = row->part};
	commit->changes = fill(pack, changes, row->fillings[CHANGES], room->data);
	if (provenance != NULL)
		commit->provenance = fill(pack, provenance, row->fillings[PROVENANCE], room->data + second);
}
