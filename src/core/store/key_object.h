/*-------------------------------------------------------------------------
 * key_object.h
 *		Keys that are given as a JSON object of column values.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_KEY_OBJECT_H
#define RELATA_STORE_KEY_OBJECT_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"
#include "utils/typcache.h"

#include "core/catalog/columns.h"

typedef struct RelataKeyMember
{
	char *name;
	JsonbValue value;
} RelataKeyMember;

extern List *relata_key_members(Jsonb *key);
extern char *relata_key_member_text(RelataKeyMember *member, Oid type);
extern TypeCacheEntry *relata_key_member_equality(const RelataKeyMember *member, Oid type);
extern RelataColumn relata_key_member_own(Oid relid, const RelataKeyMember *member);
extern char *relata_key_condition(Oid relid, Jsonb *key);

#endif
