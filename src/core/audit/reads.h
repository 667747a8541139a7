/*-------------------------------------------------------------------------
 * reads.h
 *		Reads made under a purpose.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_AUDIT_READS_H
#define RELATA_AUDIT_READS_H

#include "core/provenance/statement_text.h"

/* What a read is logged as: the statement that brought the purpose into force. */
extern RelataStatementText relata_reading_statement;

extern void relata_note_read(uint64 table_id, Oid relid);
extern void relata_note_search(uint64 table_id, Oid relid);
extern void relata_forget_reads(void);

#endif
