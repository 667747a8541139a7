/*-------------------------------------------------------------------------
 * calls.h
 *		Which functions a sealed query may call.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_CALLS_H
#define RELATA_EXHIBIT_CALLS_H

#include "nodes/primnodes.h"

/* An entry of a basis is this many hex digits, a space, and what they are a digest of. */
#define RELATA_BASIS_DIGITS 16

extern List *relata_call_check(Oid function, Node *call, List **basis);
extern void relata_call_expand_arguments(FuncExpr *call);
extern void relata_call_require_trusted_type(Oid type);
extern void relata_basis_add(List **basis, const char *subject, const char *definition);

#endif
