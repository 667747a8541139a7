/*-------------------------------------------------------------------------
 * json_money.h
 *		A money value as JSON, and back.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_JSON_MONEY_H
#define RELATA_VALUE_JSON_MONEY_H

#include "core/value/json_tree.h"

extern JsonbValue relata_json_money(Datum value);
extern JsonbValue relata_json_text(Datum value, Oid type);
extern JsonbValue *relata_json_member(const JsonbValue *object, const char *name);

#endif
