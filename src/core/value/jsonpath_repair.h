/*-------------------------------------------------------------------------
 * jsonpath_repair.h
 *		Put back the parentheses that the text of a jsonpath lacks.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_JSONPATH_REPAIR_H
#define RELATA_VALUE_JSONPATH_REPAIR_H

#include "core/value/value_input.h"

extern RelataReadback relata_jsonpath_repair(const char *text, Datum *value);

#endif
