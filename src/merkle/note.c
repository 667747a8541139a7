/*-------------------------------------------------------------------------
 * note.c
 *		Signed notes and their Ed25519 keys, as c2sp.org/signed-note has them.
 *-------------------------------------------------------------------------
 */
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "merkle/hash.h"
#include "merkle/note.h"

#define ALGORITHM_ED25519 1
#define KEY_ID_SIZE 4
#define SECRET_PREFIX "PRIVATE+KEY+"
#define SIGNATURE_PREFIX "\xE2\x80\x94 " /* an em dash */
#define ASCII_SIGNATURE_PREFIX "-- "	 /* from a database whose encoding lacks that */

/* Cosigners may add lines, of algorithms whose signatures are larger. */
#define MAX_SIGNATURES 100
#define MAX_SIGNATURE_SIZE 8192

/* Call this before anything that uses a key. */
bool
merkle_crypto_init(void)
{
	return sodium_init() >= 0;
}

static void
complete_key(MerkleKey *key)
{
	const uint8_t between[] = {'\n', ALGORITHM_ED25519};
	uint8_t secret[crypto_sign_SECRETKEYBYTES];
	MerkleHasher hasher;
	MerkleHash hash;

	if (key->can_sign)
		crypto_sign_seed_keypair(key->public_key, secret, key->seed);
	sodium_memzero(secret, sizeof(secret));
	merkle_hash_begin(&hasher);
	merkle_hash_add(&hasher, key->name, strlen(key->name));
	merkle_hash_add(&hasher, between, sizeof(between));
	merkle_hash_add(&hasher, key->public_key, sizeof(key->public_key));
	hash = merkle_hash_end(&hasher);
	key->id = 0;
	for (int i = 0; i < KEY_ID_SIZE; i++)
		key->id = key->id << 8 | hash.bytes[i];
}

void
merkle_key_generate(MerkleKey *key, const char *name)
{
	*key = (MerkleKey){.can_sign = true};
	(void) snprintf(key->name, sizeof(key->name), "%s", name);
	randombytes_buf(key->seed, sizeof(key->seed));
	complete_key(key);
}

static bool
is_key_name(MerkleBytes name)
{
	for (size_t i = 0; i < name.size; i++)
		if ((uint8_t) name.data[i] <= ' ' || name.data[i] == '+')
			return false;
	return name.size > 0;
}

/* Takes a verifier key, "name+id+key", or a signer key, which has a prefix. */
bool
merkle_key_parse(MerkleKey *key, MerkleBytes text)
{
	uint8_t decoded[1 + sizeof(key->seed)];
	char id[2 * KEY_ID_SIZE + 1];
	MerkleBytes name;
	MerkleBytes given_id;
	size_t size;

	*key = (MerkleKey){.can_sign = merkle_take_prefix(&text, SECRET_PREFIX)};
	if (!merkle_take_until(&text, '+', &name) || !is_key_name(name) || name.size >= sizeof(key->name) ||
		!merkle_take_until(&text, '+', &given_id) ||
		!merkle_base64_decode(text, decoded, sizeof(decoded), &size) || size != sizeof(decoded) || decoded[0] != ALGORITHM_ED25519)
		return false;
	memcpy(key->name, name.data, name.size);
	memcpy(key->can_sign ? key->seed : key->public_key, decoded + 1, sizeof(decoded) - 1);
	sodium_memzero(decoded, sizeof(decoded));
	complete_key(key);
	(void) snprintf(id, sizeof(id), "%08" PRIx32, key->id);
	return merkle_bytes_equal(given_id, merkle_text(id));
}

/* Returns "text", which has room for MERKLE_KEY_TEXT_SIZE. */
char *
merkle_key_format(const MerkleKey *key, bool with_secret, char *text)
{
	uint8_t bytes[1 + sizeof(key->seed)] = {ALGORITHM_ED25519};
	int length = snprintf(text, MERKLE_KEY_TEXT_SIZE, "%s%s+%08" PRIx32 "+", with_secret ? SECRET_PREFIX : "", key->name, key->id);

	memcpy(bytes + 1, with_secret ? key->seed : key->public_key, sizeof(bytes) - 1);
	merkle_base64_encode(bytes, sizeof(bytes), text + length);
	sodium_memzero(bytes, sizeof(bytes));
	return text;
}

/* Does it end a line, and have no other control character? */
bool
merkle_note_text_is_valid(MerkleBytes text)
{
	for (size_t i = 0; i < text.size; i++)
		if ((uint8_t) text.data[i] < ' ' && text.data[i] != '\n')
			return false;
	return text.size > 0 && text.data[text.size - 1] == '\n';
}

/*
 * A note is its text, an empty line, and this line.  Returns "line", which has
 * room for MERKLE_KEY_TEXT_SIZE.
 */
char *
merkle_note_sign(const MerkleKey *key, MerkleBytes text, char *line)
{
	uint8_t public_key[crypto_sign_PUBLICKEYBYTES];
	uint8_t secret[crypto_sign_SECRETKEYBYTES];
	uint8_t signature[KEY_ID_SIZE + crypto_sign_BYTES];
	char encoded[MERKLE_BASE64_SIZE(sizeof(signature))];

	crypto_sign_seed_keypair(public_key, secret, key->seed);
	crypto_sign_detached(merkle_put_integer(signature, KEY_ID_SIZE, key->id), NULL, (const uint8_t *) text.data, text.size, secret);
	sodium_memzero(secret, sizeof(secret));
	(void) snprintf(line, MERKLE_KEY_TEXT_SIZE, SIGNATURE_PREFIX "%s %s\n", key->name, merkle_base64_encode(signature, sizeof(signature), encoded));
	return line;
}

static MerkleNoteStatus
check_line(MerkleBytes line, MerkleBytes text, const MerkleKey *keys, int nkeys, const MerkleKey **signer)
{
	char decoded[MAX_SIGNATURE_SIZE];
	MerkleBytes signature = {decoded, 0};
	MerkleBytes name;
	uint64_t id;

	if ((!merkle_take_prefix(&line, SIGNATURE_PREFIX) && !merkle_take_prefix(&line, ASCII_SIGNATURE_PREFIX)) ||
		!merkle_take_until(&line, ' ', &name) || !is_key_name(name) ||
		!merkle_base64_decode(line, decoded, sizeof(decoded), &signature.size) || !merkle_take_integer(&signature, KEY_ID_SIZE, &id))
		return MERKLE_NOTE_MALFORMED;
	for (int i = 0; i < nkeys; i++)
	{
		if (keys[i].id != id || !merkle_bytes_equal(name, merkle_text(keys[i].name)))
			continue;
		if (signature.size != crypto_sign_BYTES ||
			crypto_sign_verify_detached((const uint8_t *) signature.data, (const uint8_t *) text.data, text.size, keys[i].public_key) != 0)
			return MERKLE_NOTE_BAD_SIGNATURE;
		*signer = &keys[i];
		return MERKLE_NOTE_SIGNED;
	}
	return MERKLE_NOTE_UNKNOWN_KEY;
}

/*
 * A note is signed if one of the keys signed it, and no line that names one of them
 * is wrong.  "text" is set unless the note is malformed, and "signer" if it is signed.
 */
MerkleNoteStatus
merkle_note_open(MerkleBytes note, const MerkleKey *keys, int nkeys, MerkleBytes *text, const MerkleKey **signer)
{
	MerkleNoteStatus result = MERKLE_NOTE_UNKNOWN_KEY;
	size_t signatures = note.size;
	MerkleBytes line;

	while (signatures >= 2 && memcmp(note.data + signatures - 2, "\n\n", 2) != 0)
		signatures--;
	if (!merkle_note_text_is_valid(note) || signatures < 2 || signatures == note.size || !merkle_take(&note, signatures, text))
		return MERKLE_NOTE_MALFORMED;
	text->size--;
	for (int count = 1; merkle_take_until(&note, '\n', &line); count++)
	{
		MerkleNoteStatus status = count > MAX_SIGNATURES ? MERKLE_NOTE_MALFORMED : check_line(line, *text, keys, nkeys, signer);

		if (status == MERKLE_NOTE_SIGNED)
			result = status;
		else if (status != MERKLE_NOTE_UNKNOWN_KEY)
			return status;
	}
	return result;
}

/*
 * Undo what saving a file tends to do: carriage returns, and more or fewer newlines
 * at the end.  "mended" has room for one more byte, and may be the file itself.
 */
MerkleBytes
merkle_note_mend(MerkleBytes file, char *mended)
{
	size_t size = 0;

	for (size_t i = 0; i < file.size; i++)
		if (file.data[i] != '\r')
			mended[size++] = file.data[i];
	while (size > 0 && mended[size - 1] == '\n')
		size--;
	mended[size++] = '\n';
	return (MerkleBytes){mended, size};
}
