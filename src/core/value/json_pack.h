/*-------------------------------------------------------------------------
 * json_pack.h
 *		Turn a tree of JSON into jsonb.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_JSON_PACK_H
#define RELATA_VALUE_JSON_PACK_H

#include "utils/jsonb.h"

extern Jsonb *relata_json_pack(const JsonbValue *object);

#endif
