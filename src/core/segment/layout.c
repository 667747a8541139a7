/*-------------------------------------------------------------------------
 * layout.c
 *		Which field of a segment holds each column of a history relation.
 *
 * A user's column goes by its slot, so no rename or drop touches a segment.  The tag is
 * kept in parts, each of which repeats far more often than the whole.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/segment/layout.h"
#include "core/table/column_map.h"

/* Beside the tag's own flags. */
#define HAS_ORIGIN 0x100

#define PART(field) parts[(field) -FIELD_TAG_FLAGS]

static int
field_of(const List *map, Relation history, const char *name)
{
	int32 slot = relata_column_slot(map, name);
	RelataColumn own = relata_column_of(RelationGetDescr(history), name);

	if (own != RELATA_COLUMN_COUNT)
		return own;
	if (strcmp(name, RELATA_WAS_LIVE_NAME) == 0)
		return FIELD_WAS_LIVE;
	if (slot == 0)
		relata_history_mismatch(RelationGetRelid(history), name);
	return FIELD_SLOT_BASE + slot;
}

static CodecId
encoding_of(const RelataMappedColumn *column)
{
	return column != NULL && column->encoding != NULL ? codec_named(column->encoding) :
														CODEC_ID_COUNT;
}

static void
mark_indexed(SegmentLayout *layout, Relation history)
{
	foreach_oid(index_oid, RelationGetIndexList(history))
	{
		Relation index = index_open(index_oid, AccessShareLock);

		for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
			if (index->rd_index->indkey.values[i] > 0)
				layout->columns[index->rd_index->indkey.values[i] - 1].indexed = true;
		index_close(index, AccessShareLock);
	}
}

/*
 * Work out from the catalogs which field holds each column of a history
 * relation.  relata_cached_layout() keeps the result.
 */
SegmentLayout *
relata_segment_layout(Relation history)
{
	TupleDesc desc = RelationGetDescr(history);
	List *map = relata_column_map_read(RelationGetRelid(history));
	SegmentLayout *layout = palloc0(SEGMENT_LAYOUT_SIZE(desc->natts));

	memcpy(layout->attnums, relata_relation(RelationGetRelid(history))->attnums,
		   sizeof(layout->attnums));
	layout->natts = desc->natts;
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		SegmentColumn *column = &layout->columns[i];
		const RelataMappedColumn *mapped = relata_column_map_find(map, NameStr(attr->attname));

		column->field = attr->attisdropped ? FIELD_ABSENT :
											 field_of(map, history, NameStr(attr->attname));
		column->encoding = encoding_of(mapped);
		column->has_default = mapped != NULL && mapped->past == RELATA_PAST_DEFAULT;
		if (!attr->attisdropped)
			column->type = relata_segment_type(attr->atttypid);
	}
	mark_indexed(layout, history);
	return layout;
}

/* Fill parts[TAG_FIELD_COUNT], of which one will point to secret[TAG_SECRET_FIELD_SIZE]. */
void
relata_tag_split(Datum encoded, SegmentValue *parts, uint8 *secret)
{
	RelataTag tag = relata_tag_decode(encoded);
	int size = RELATA_SECRET_SIZE + relata_tag_put_additions(&tag, secret + RELATA_SECRET_SIZE);

	PART(FIELD_TAG_FLAGS) = (SegmentValue){.number = tag.flags | (tag.has_origin ? HAS_ORIGIN : 0)};
	PART(FIELD_TAG_SECRET) = (SegmentValue){size, memcpy(secret, tag.secret, RELATA_SECRET_SIZE)};
	PART(FIELD_TAG_RECORD) = (SegmentValue){.number = tag.record};
	PART(FIELD_TAG_ENDED_BY) = (SegmentValue){.number = tag.ended_by};
	PART(FIELD_TAG_ORIGIN_TABLE) = (SegmentValue){.number = (int64) tag.derived_from.table_id};
	PART(FIELD_TAG_ORIGIN_ROW) = (SegmentValue){.number = tag.derived_from.row_id};
	PART(FIELD_TAG_ORIGIN_FROM) = (SegmentValue){.number = tag.derived_from.system_from};
	PART(FIELD_TAG_LOADED_AT) = (SegmentValue){.number = tag.loaded_at};
}

/* Rebuild a version's tag from the fields in which a segment keeps its parts. */
Datum
relata_tag_join(const SegmentValue *parts)
{
	RelataTag tag = {
		.flags = (uint8) PART(FIELD_TAG_FLAGS).number,
		.has_origin = (PART(FIELD_TAG_FLAGS).number & HAS_ORIGIN) != 0,
		.record = (uint32) PART(FIELD_TAG_RECORD).number,
		.ended_by = (uint32) PART(FIELD_TAG_ENDED_BY).number,
		.derived_from = {(uint64) PART(FIELD_TAG_ORIGIN_TABLE).number,
						 PART(FIELD_TAG_ORIGIN_ROW).number, PART(FIELD_TAG_ORIGIN_FROM).number},
		.loaded_at = PART(FIELD_TAG_LOADED_AT).number,
	};
	const uint8 *bytes = PART(FIELD_TAG_SECRET).string;
	int size = bytes != NULL ? (int) Min(PART(FIELD_TAG_SECRET).number, TAG_SECRET_FIELD_SIZE) : 0;
	int used = Min(size, RELATA_SECRET_SIZE);

	if (used > 0)
		memcpy(tag.secret, bytes, used);
	relata_tag_take_additions(&tag, used > 0 ? bytes + used : NULL, size - used);
	return relata_tag_encode(&tag);
}
