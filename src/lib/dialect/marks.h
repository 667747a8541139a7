/*-------------------------------------------------------------------------
 * marks.h
 *		What SQL:2011's clauses of CREATE TABLE and ALTER TABLE become, for the server to act on.
 *
 * Scripts that were translated hold these names, so they do not change.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DIALECT_MARKS_H
#define RELATA_DIALECT_MARKS_H

/* A CHECK constraint that only calls one of these functions, none of which exists. */
#define DIALECT_MARK_SCHEMA "relata_internal"
#define DIALECT_MARK_PERIOD "period"
#define DIALECT_MARK_DROP_PERIOD "drop_period"
#define DIALECT_MARK_ROW_START "row_start"
#define DIALECT_MARK_ROW_END "row_end"
#define DIALECT_MARK_ADD_VERSIONING "add_system_versioning"
#define DIALECT_MARK_DROP_VERSIONING "drop_system_versioning"

/* In the columns of a key, this says that the name after it is a period's. */
#define DIALECT_MARK_KEY "relata.period"

#endif /* RELATA_DIALECT_MARKS_H */
