/*-------------------------------------------------------------------------
 * relation.h
 *		The relation that holds the segments of a history relation.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_RELATION_H
#define RELATA_SEGMENT_RELATION_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "core/catalog/tables.h"

enum
{
	Anum_segments_segment = 1,
	Anum_segments_era,
	Anum_segments_versions,
	Anum_segments_row_count,
	Anum_segments_header,
	Anum_segments_data,
	Natts_segments = Anum_segments_data
};

extern Oid relata_segments_relation(Oid history, bool missing_ok);
extern bool relata_segments_exist_in(Oid history, Snapshot snapshot);
extern bool relata_history_is_empty(Relation history);

extern void relata_segments_lock(Oid history);
extern int relata_segments_insert_options(Relation segments);
extern bool relata_segments_have_shape(Oid relid);
extern Oid relata_segments_create(Oid history);
extern void relata_segments_follow(Oid history);
extern void relata_segments_tie(Oid history);

#endif
