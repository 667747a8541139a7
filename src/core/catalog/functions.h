/*-------------------------------------------------------------------------
 * functions.h
 *		Recognize the extension's own functions.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_FUNCTIONS_H
#define RELATA_CATALOG_FUNCTIONS_H

/* Is it the extension's function of one of these names, or a call of that? */
#define relata_function_is(function, ...) \
	relata_function_among(function, (const char *const[]){__VA_ARGS__, NULL})
#define relata_is_call_of(node, ...) relata_function_is(relata_function_called(node), __VA_ARGS__)

extern bool relata_function_among(Oid function, const char *const *names);
extern Oid relata_function_called(const void *node);

#endif
