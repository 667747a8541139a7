/*-------------------------------------------------------------------------
 * value_repair.h
 *		Read the text that a built-in type prints and its own input function refuses.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_VALUE_REPAIR_H
#define RELATA_VALUE_VALUE_REPAIR_H

extern bool relata_value_repair(const char *text, Oid type, Datum *value);
extern Datum relata_money_read(const char *text);

#endif
