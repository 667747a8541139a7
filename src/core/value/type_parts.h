/*-------------------------------------------------------------------------
 * type_parts.h
 *		What a type is made of, and the text of a value part by part.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_TYPE_PARTS_H
#define RELATA_VALUE_TYPE_PARTS_H

/* A type has the traits of all its parts. */
#define RELATA_TYPE_NAMES 0x01		/* it holds OIDs, and its text has the objects' names */
#define RELATA_TYPE_DOMAIN 0x02		/* reading it runs a domain's checks */
#define RELATA_TYPE_ADDED 0x04		/* its input function is not built in */
#define RELATA_TYPE_XML 0x08		/* its text loses a first newline each time it is printed */
#define RELATA_TYPE_SORTED 0x10		/* it sorts keys by their bytes in the database's encoding */
#define RELATA_TYPE_MONEY 0x20		/* its text depends on a locale, which a dump does not fix */
#define RELATA_TYPE_NO_INPUT 0x40	/* its input function refuses everything */
#define RELATA_TYPE_SENDS_TEXT 0x80 /* its binary form may be no more than its text */

/* Gives the text of a value that is no array, composite, range or domain. */
typedef char *(*RelataPartPrinter)(Datum value, Oid type, void *argument);

extern int relata_type_traits(Oid type);
extern char *relata_value_output(Datum value, Oid type);
extern char *relata_value_print(Datum value, Oid type, int traits, RelataPartPrinter print,
								void *argument);

#endif
