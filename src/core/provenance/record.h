/*-------------------------------------------------------------------------
 * record.h
 *		A provenance record: who made some writes, from what and why.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PROVENANCE_RECORD_H
#define RELATA_PROVENANCE_RECORD_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#define RELATA_RECORD_SALT_END 17 /* in the bytes of one that is not erased */
#define RELATA_RECORD_DIGEST_SIZE 32

/* A text that was not given is empty; so are all of an erased record. */
typedef struct RelataRecord
{
	uint32 number; /* in its transaction, from 1 */
	bool erased;
	const char *bytes; /* as stored */
	int length;
	double confidence;
	const char *role;
	const char *login; /* the session's user, if that is not the role */
	const char *application;
	const char *source;
	const char *method;
	const char *reason;
	const char *purpose;
	const char *actor;
	const char *context; /* a JSON object */
} RelataRecord;

extern const char *relata_record_source(const RelataRecord *record);
extern char *relata_record_free_text(const RelataRecord *record);
extern void relata_record_encode(StringInfo out, const RelataRecord *record);
extern void relata_record_encode_erased(StringInfo out, const RelataRecord *record);
extern void relata_record_digest(const RelataRecord *record, uint8 *digest);
extern void relata_records_begin(StringInfo out, uint32 first_number);
extern uint32 relata_records_first_number(Datum provenance);
extern bool relata_records_have_free_text(Datum provenance);
extern bool relata_records_have_actor(Datum provenance, const char *actor);
extern List *relata_records_decode(Datum provenance);

#endif
