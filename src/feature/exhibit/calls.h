/*-------------------------------------------------------------------------
 * calls.h
 *		Which functions a sealed query may call.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_CALLS_H
#define RELATA_EXHIBIT_CALLS_H

#include "feature/exhibit/pin.h"

/* An entry of a basis is this many hex digits, a space, and what they are a digest of. */
#define RELATA_BASIS_DIGITS 16

extern List *relata_call_check(Oid function, Node *call, RelataPinning *pinning);
extern void relata_call_expand_arguments(FuncExpr *call);
extern void relata_call_require_trusted_type(Oid type);
extern void relata_basis_add(List **basis, const char *subject, const char *definition);
extern void relata_definition_add(RelataPinning *pinning, const char *subject,
								  const char *definition, const char *sql);
extern bool relata_basis_is_within(const List *basis, const List *sealed);

#endif
