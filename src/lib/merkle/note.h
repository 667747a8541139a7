/*-------------------------------------------------------------------------
 * note.h
 *		Signed notes and their Ed25519 keys, as c2sp.org/signed-note has them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_MERKLE_NOTE_H
#define RELATA_MERKLE_NOTE_H

#include "lib/merkle/bytes.h"

#define MERKLE_KEY_NAME_SIZE 128

/* Room for a key as text, or for a signature line. */
#define MERKLE_KEY_TEXT_SIZE (MERKLE_KEY_NAME_SIZE + 128)

/* What starts a signature line: an em dash, or what stands for it where that cannot be sent. */
#define MERKLE_DASH "\xE2\x80\x94 "
#define MERKLE_ASCII_DASH "-- "

/* In the last line, this says that "%" and all bytes beyond ASCII are written like this. */
#define MERKLE_ESCAPED_DASH "%E2%80%94 "

typedef struct MerkleKey
{
	char name[MERKLE_KEY_NAME_SIZE];
	uint32_t id;
	uint8_t public_key[32];
	bool can_sign;
	uint8_t seed[32];
} MerkleKey;

typedef enum MerkleNoteStatus
{
	MERKLE_NOTE_SIGNED,
	MERKLE_NOTE_MALFORMED,
	MERKLE_NOTE_UNKNOWN_KEY,
	MERKLE_NOTE_BAD_SIGNATURE
} MerkleNoteStatus;

extern bool merkle_crypto_init(void);
extern void merkle_key_generate(MerkleKey *key, const char *name);
extern bool merkle_key_parse(MerkleKey *key, MerkleBytes text);
extern char *merkle_key_format(const MerkleKey *key, bool with_secret, char *text);

extern bool merkle_note_text_is_valid(MerkleBytes text);
extern MerkleBytes merkle_note_mend(MerkleBytes file, char *mended);
extern const char *merkle_note_damage(MerkleBytes file);
extern bool merkle_note_take_dash(MerkleBytes *line);
extern char *merkle_note_sign(const MerkleKey *key, MerkleBytes text, char *line);
extern MerkleNoteStatus merkle_note_open(MerkleBytes note, const MerkleKey *keys, int nkeys,
										 MerkleBytes *text, const MerkleKey **signer);

#endif
