/*-------------------------------------------------------------------------
 * move_columns.h
 *		Move relata's columns from a table to a companion, or back.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_MOVE_COLUMNS_H
#define RELATA_DDL_MOVE_COLUMNS_H

extern void relata_move_columns(Oid relid, bool into_table);

#endif
