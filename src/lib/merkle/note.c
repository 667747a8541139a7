/*-------------------------------------------------------------------------
 * note.c
 *		Signed notes and their Ed25519 keys, as c2sp.org/signed-note has them.
 *-------------------------------------------------------------------------
 */
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "lib/merkle/hash.h"
#include "lib/merkle/note.h"

#define ALGORITHM_ED25519 1
#define KEY_ID_SIZE 4
#define SECRET_PREFIX "PRIVATE+KEY+"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define BYTE_ORDER_MARK_AS_LATIN1 "\xC3\xAF\xC2\xBB\xC2\xBF"

/* Cosigners may add lines, of algorithms whose signatures are larger. */
#define MAX_SIGNATURES 100
#define MAX_SIGNATURE_SIZE 8192

/* Initialize libsodium, before anything that uses a key.  Returns false on failure. */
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

/* Make a random signing key with this name.  merkle_crypto_init() must have been called. */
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

/*
 * Parse a verifier key, "name+id+key", or a signer key, which has a prefix.
 * False if invalid.
 */
bool
merkle_key_parse(MerkleKey *key, MerkleBytes text)
{
	uint8_t decoded[1 + sizeof(key->seed)];
	char id[2 * KEY_ID_SIZE + 1];
	MerkleBytes name;
	MerkleBytes given_id;
	size_t size;

	*key = (MerkleKey){.can_sign = merkle_take_prefix(&text, SECRET_PREFIX)};
	if (!merkle_take_until(&text, '+', &name) || !is_key_name(name) ||
		name.size >= sizeof(key->name) || !merkle_take_until(&text, '+', &given_id) ||
		!merkle_base64_decode(text, decoded, sizeof(decoded), &size) || size != sizeof(decoded) ||
		decoded[0] != ALGORITHM_ED25519)
		return false;
	memcpy(key->name, name.data, name.size);
	memcpy(key->can_sign ? key->seed : key->public_key, decoded + 1, sizeof(decoded) - 1);
	sodium_memzero(decoded, sizeof(decoded));
	complete_key(key);
	(void) snprintf(id, sizeof(id), "%08" PRIx32, key->id);
	return merkle_bytes_equal(given_id, merkle_text(id));
}

/*
 * Print a key as merkle_key_parse() reads it, into "text", which has room for
 * MERKLE_KEY_TEXT_SIZE.  Returns it.
 */
char *
merkle_key_format(const MerkleKey *key, bool with_secret, char *text)
{
	uint8_t bytes[1 + sizeof(key->seed)] = {ALGORITHM_ED25519};
	int length = snprintf(text, MERKLE_KEY_TEXT_SIZE, "%s%s+%08" PRIx32 "+",
						  with_secret ? SECRET_PREFIX : "", key->name, key->id);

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
 * Write the signature line for some text.
 *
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
	crypto_sign_detached(merkle_put_integer(signature, KEY_ID_SIZE, key->id), NULL,
						 (const uint8_t *) text.data, text.size, secret);
	sodium_memzero(secret, sizeof(secret));
	(void) snprintf(line, MERKLE_KEY_TEXT_SIZE, MERKLE_DASH "%s %s\n", key->name,
					merkle_base64_encode(signature, sizeof(signature), encoded));
	return line;
}

/* Take the dash that starts a signature line.  It is not signed, so any form of it will do. */
bool
merkle_note_take_dash(MerkleBytes *line)
{
	static const char *const dashes[] = {
		MERKLE_DASH,
		MERKLE_ASCII_DASH,

		/* Converted to a client's encoding. */
		"\x97 ",	 /* the Windows code pages */
		"\xA1\xAA ", /* GBK, GB18030 */
		"\xA1\x58 ", /* BIG5 */
		"\x81\x5C ", /* SHIFT_JIS_2004 */
		"\xA1\xBD ", /* EUC_JIS_2004 */
		"\xA1\xB7 ", /* EUC_TW */

		/* Its UTF-8, taken for another encoding and converted from that. */
		"\xC3\xA2\xC2\x80\xC2\x94 ",		 /* LATIN1 */
		"\xC3\xA2\xE2\x82\xAC\xE2\x80\x9D ", /* WIN1252 */
		"\xCE\x93\xC3\x87\xC3\xB6 ",		 /* code page 437, as by PowerShell */
		"\xC3\x94\xC3\x87\xC3\xB6 ",		 /* code page 850, likewise */
	};

	for (size_t i = 0; i < sizeof(dashes) / sizeof(dashes[0]); i++)
		if (merkle_take_prefix(line, dashes[i]))
			return true;
	return false;
}

static MerkleNoteStatus
check_line(MerkleBytes line, MerkleBytes text, const MerkleKey *keys, int nkeys,
		   const MerkleKey **signer)
{
	char decoded[MAX_SIGNATURE_SIZE];
	MerkleBytes signature = {decoded, 0};
	MerkleBytes name;
	uint64_t id;

	if (!merkle_note_take_dash(&line) || !merkle_take_until(&line, ' ', &name) ||
		!is_key_name(name) ||
		!merkle_base64_decode(line, decoded, sizeof(decoded), &signature.size) ||
		!merkle_take_integer(&signature, KEY_ID_SIZE, &id))
		return MERKLE_NOTE_MALFORMED;
	for (int i = 0; i < nkeys; i++)
	{
		if (keys[i].id != id || !merkle_bytes_equal(name, merkle_text(keys[i].name)))
			continue;
		if (signature.size != crypto_sign_BYTES ||
			crypto_sign_verify_detached((const uint8_t *) signature.data,
										(const uint8_t *) text.data, text.size,
										keys[i].public_key) != 0)
			return MERKLE_NOTE_BAD_SIGNATURE;
		*signer = &keys[i];
		return MERKLE_NOTE_SIGNED;
	}
	return MERKLE_NOTE_UNKNOWN_KEY;
}

/*
 * Check a signed note against some keys.
 *
 * A note is signed if one of the keys signed it, and no line that names one of them
 * is wrong.  "text" is set unless the note is malformed, and "signer" if it is signed.
 */
MerkleNoteStatus
merkle_note_open(MerkleBytes note, const MerkleKey *keys, int nkeys, MerkleBytes *text,
				 const MerkleKey **signer)
{
	MerkleNoteStatus result = MERKLE_NOTE_UNKNOWN_KEY;
	size_t signatures = note.size;
	MerkleBytes line;

	while (signatures >= 2 && memcmp(note.data + signatures - 2, "\n\n", 2) != 0)
		signatures--;
	if (!merkle_note_text_is_valid(note) || signatures < 2 || signatures == note.size ||
		!merkle_take(&note, signatures, text))
		return MERKLE_NOTE_MALFORMED;
	text->size--;
	for (int count = 1; merkle_take_until(&note, '\n', &line); count++)
	{
		MerkleNoteStatus status = count > MAX_SIGNATURES ?
									  MERKLE_NOTE_MALFORMED :
									  check_line(line, *text, keys, nkeys, signer);

		if (status == MERKLE_NOTE_SIGNED)
			result = status;
		else if (status != MERKLE_NOTE_UNKNOWN_KEY)
			return status;
	}
	return result;
}

/* Where the last line starts, in a file that ends with a newline. */
static MerkleBytes
last_line(MerkleBytes file)
{
	size_t start = file.size - 1;

	while (start > 0 && file.data[start - 1] != '\n')
		start--;
	return (MerkleBytes){file.data + start, file.size - start};
}

/* In place.  Returns the new size. */
static size_t
unescape(char *data, size_t size)
{
	size_t kept = 0;

	for (size_t i = 0; i < size; i++)
	{
		unsigned char byte = (unsigned char) data[i];

		if (byte == '%' && size - i > 2 &&
			sodium_hex2bin(&byte, 1, data + i + 1, 2, NULL, NULL, NULL) == 0)
			i += 2;
		data[kept++] = (char) byte;
	}
	return kept;
}

static bool
is_blank(char c)
{
	return c == '\n' || c == '\r' || c == ' ' || c == '\t';
}

/*
 * Undo what saving a file tends to do: a byte order mark, carriage returns, and more or
 * less white space at its ends or those of its lines.  Undo the escapes of a note that was sent in
 * ASCII too. "mended" has room for one more byte, and may be the file itself.
 */
MerkleBytes
merkle_note_mend(MerkleBytes file, char *mended)
{
	bool has_newlines = memchr(file.data, '\n', file.size) != NULL;
	bool on_first_line = true;
	bool padded = false;
	MerkleBytes last;
	size_t size = 0;

	if (!merkle_take_prefix(&file, BYTE_ORDER_MARK))
		merkle_take_prefix(&file, BYTE_ORDER_MARK_AS_LATIN1);
	for (size_t i = 0; i < file.size; i++)
	{
		char c = file.data[i];

		if (c == '\r' && !has_newlines)
			c = '\n';
		if (c == '\r' || (size == 0 && is_blank(c)))
			continue;

		/* A signed line might end with a space, but a first line never does. */
		if (c == '\n' && on_first_line)
			padded = is_blank(mended[size - 1]);
		on_first_line &= c != '\n';
		while (c == '\n' && padded && mended[size - 1] != '\n' && is_blank(mended[size - 1]))
			size--;
		mended[size++] = c;
	}
	while (size > 0 && is_blank(mended[size - 1]))
		size--;
	mended[size++] = '\n';
	last = last_line((MerkleBytes){mended, size});
	if (merkle_take_prefix(&last, MERKLE_ESCAPED_DASH))
		size = unescape(mended, size);
	return (MerkleBytes){mended, size};
}

static bool
contains(MerkleBytes text, const char *part)
{
	for (; text.size > 0; text.data++, text.size--)
		if (merkle_take_prefix(&text, part))
			return true;
	return false;
}

/*
 * Guess how a file that cannot be read was damaged in saving.  Returns words to
 * follow "it has", or NULL.
 */
const char *
merkle_note_damage(MerkleBytes file)
{
	MerkleBytes rest = file;
	MerkleBytes line = {0};

	merkle_take_until(&rest, '\n', &line);
	if (contains(file, " +\n"))
		return "the padding of psql's aligned output, which \"psql -At\" leaves out";
	if (contains(line, "\\n"))
		return "\\n for its line breaks, as COPY and JSON write them";
	if (merkle_take_prefix(&line, "\"") || merkle_take_prefix(&rest, "\"relata"))
		return "the quotes of CSV, which \"psql -At\" leaves out";
	if (merkle_take_prefix(&rest, "relata/") || merkle_take_prefix(&rest, "relata "))
		return "a heading before its first line, which \"psql -At\" leaves out";
	return NULL;
}
