/*-------------------------------------------------------------------------
 * object_names.h
 *		What the objects that stored values point to were called.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PROVENANCE_OBJECT_NAMES_H
#define RELATA_PROVENANCE_OBJECT_NAMES_H

#include "datatype/timestamp.h"
#include "executor/tuptable.h"

#include "core/value/object_ref.h"

extern void relata_names_note_value(Datum value, Oid type, bool loaded);
extern void relata_names_note_row(TupleTableSlot *row, bool loaded);
extern void relata_names_note_relation(Oid relid, bool loaded);
extern char *relata_object_name_at(RelataObjectRef ref, TimestampTz time);

#endif
