/*-------------------------------------------------------------------------
 * ended_write.h
 *		Update or delete a portion of a row that a DELETE has ended.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PORTION_ENDED_WRITE_H
#define RELATA_PORTION_ENDED_WRITE_H

#include "feature/portion/pieces.h"

typedef struct RelataEndedWriter RelataEndedWriter;

extern RelataEndedWriter *relata_ended_begin(RelataPieces *pieces, List *assigned);
extern bool relata_ended_fetch(RelataEndedWriter *writer, ResultRelInfo *leaf, ItemPointer tid);
extern bool relata_ended_prepare(RelataEndedWriter *writer, TupleTableSlot *match);
extern void relata_ended_close(RelataEndedWriter *writer);
extern TupleTableSlot *relata_ended_write(RelataEndedWriter *writer, TupleTableSlot *match,
										  bool first);
extern void relata_ended_end(RelataEndedWriter *writer);

#endif
