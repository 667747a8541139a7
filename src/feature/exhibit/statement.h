/*-------------------------------------------------------------------------
 * statement.h
 *		The stored form of a sealed query, and its meaning after tables have changed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_STATEMENT_H
#define RELATA_EXHIBIT_STATEMENT_H

#include "feature/exhibit/pin.h"
#include "feature/exhibit/terms.h"

extern char *relata_statement_resolve(char *sql);
extern Query *relata_statement_analyze(const RelataTerms *terms);
extern RelataBoundTable *relata_statement_bind(const RelataPinnedTable *pinned, List **basis);
extern bool relata_statement_uses_column(const RelataTerms *terms, uint64 table_id, int column_id);

#endif
