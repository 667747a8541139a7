/*-------------------------------------------------------------------------
 * mode.h
 *		The way to set a variable that changes what lower code means.
 *
 * An argument is better.  A mode is for a value that must pass through the server, as from a
 * DDL handler through ALTER TABLE to the access method.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_BASE_MODE_H
#define RELATA_BASE_MODE_H

/*
 * Run a statement, which must not jump out, with "variable" set to "value".  The old value is put
 * back afterwards, and on an error too, before any subtransaction around it is aborted.  So modes
 * nest, and may point into the stack.  This is a PG_TRY block, with its rules about volatile.
 */
#define RELATA_WITH(variable, value, ...) \
	do \
	{ \
		char outer_value[sizeof(variable)]; \
\
		memcpy(outer_value, &(variable), sizeof(outer_value)); \
		(variable) = (value); \
		PG_TRY(); \
		{ \
			__VA_ARGS__; \
		} \
		PG_FINALLY(); \
		{ \
			memcpy(&(variable), outer_value, sizeof(outer_value)); \
		} \
		PG_END_TRY(); \
	} while (false)

#endif
