/*-------------------------------------------------------------------------
 * terms.h
 *		The terms of a link: its query, and all that is needed to run it again.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_TERMS_H
#define RELATA_EXHIBIT_TERMS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* A table as the statement knew it.  The two lists go in step. */
typedef struct RelataBoundTable
{
	uint64 id;
	const char *schema;
	const char *name;
	int32 revision;
	List *column_names; /* of Strings, in the table's order */
	List *column_ids;	/* 0 for those that relata added */
} RelataBoundTable;

typedef struct RelataTerms
{
	const char *query;	   /* as it was given */
	const char *statement; /* with every name and literal resolved */
	const char *purpose;   /* empty if there was none */
	bool under_policies;
	List *settings; /* of Strings: name=value */
	List *tables;	/* of RelataBoundTables */
	List *basis;	/* of Strings; see relata_basis_add() */

	/* Format 1 has none of these. */
	List *definitions;		 /* of Strings: the views and functions that it uses, as SQL */
	List *imported;			 /* of Strings: which tables were given a past, and when */
	const char *kept_digest; /* of the kept rows; NULL if there are none */
} RelataTerms;

extern char *relata_iso_time(TimestampTz time);
extern char *relata_terms_encode(const RelataTerms *terms);
extern char *relata_terms_encode_context(const RelataTerms *terms);
extern RelataTerms *relata_terms_decode(const char *json);

#endif
