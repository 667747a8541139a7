/*-------------------------------------------------------------------------
 * functions.c
 *		Recognize the extension's own functions.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/primnodes.h"
#include "utils/syscache.h"

#include "core/catalog/extension.h"
#include "core/catalog/functions.h"

/*
 * Is this a function of the extension, with one of the names in an array that ends with NULL?
 * One probe of the syscache by OID decides, and none for a function that is built in.
 */
bool
relata_function_among(Oid function, const char *const *names)
{
	HeapTuple tuple;
	Form_pg_proc form;
	bool found = false;

	if (function < FirstUnpinnedObjectId)
		return false;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (tuple == NULL)
		return false;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	if (relata_is_extension_schema(form->pronamespace))
		while (!found && *names != NULL)
			found = strcmp(NameStr(form->proname), *names++) == 0;
	ReleaseSysCache(tuple);
	return found;
}

/* The function that a node calls, or InvalidOid if it is NULL or no FuncExpr. */
Oid
relata_function_called(const void *node)
{
	return node != NULL && IsA(node, FuncExpr) ? ((const FuncExpr *) node)->funcid : InvalidOid;
}
