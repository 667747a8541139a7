/*-------------------------------------------------------------------------
 * ended_version.h
 *		Close the successor that a DELETE has left in history.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_ENDED_VERSION_H
#define RELATA_TABLE_ENDED_VERSION_H

#include "core/table/rewrite.h"

extern void relata_ended_version_close(RelataRewriter *rewriter, TupleTableSlot *stored);

#endif
