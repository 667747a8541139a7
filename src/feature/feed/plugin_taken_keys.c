/*-------------------------------------------------------------------------
 * plugin_taken_keys.c
 *		The primary keys that a transaction's events have given to rows so far.
 *
 * Events are net changes, so one row can take a key before the event in which another gives it up:
 * two rows may swap keys, and erasures come last.  A sink that goes by keys has then replaced the
 * old row already, and a delete would take the new one.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "core/base/support.h"
#include "feature/feed/plugin_taken_keys.h"

typedef struct KeyHash
{
	uint64 halves[2];
} KeyHash;

static KeyHash
hash_key(const JsonbValue *key)
{
	StringInfo text = makeStringInfo();

	relata_json_append(text, key);
	return (KeyHash){{hash_bytes_extended((unsigned char *) text->data, text->len, 1),
					  hash_bytes_extended((unsigned char *) text->data, text->len, 2)}};
}

/* Note the key of "after", unless the row had it "before", which may be NULL. */
void
relata_key_take(RelataTakenKeys *taken, MemoryContext lasting, const RelataImage *before,
				const RelataImage *after)
{
	KeyHash hash = hash_key(&after->key);
	KeyHash old = before != NULL ? hash_key(&before->key) : (KeyHash){0};

	if (after->key.type == jbvNull || memcmp(&hash, &old, sizeof(hash)) == 0)
		return;
	if (taken->hashes == NULL)
		taken->hashes =
			relata_hash_create("relata taken keys", sizeof(KeyHash), sizeof(KeyHash), lasting);
	hash_search(taken->hashes, &hash, HASH_ENTER, NULL);
}

/* Has an earlier event given this key to a row? */
bool
relata_key_is_taken(const RelataTakenKeys *taken, const JsonbValue *key)
{
	KeyHash hash;

	if (taken->hashes == NULL)
		return false;
	hash = hash_key(key);
	return hash_search(taken->hashes, &hash, HASH_FIND, NULL) != NULL;
}
