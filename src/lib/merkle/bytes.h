/*-------------------------------------------------------------------------
 * bytes.h
 *		Read untrusted bytes and lines, never past their end.
 *
 * Nothing in this folder includes a server header or allocates memory, so the
 * server, the command-line tool and the fuzzer share it as it is.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_MERKLE_BYTES_H
#define RELATA_MERKLE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct MerkleBytes
{
	const char *data;
	size_t size;
} MerkleBytes;

/* Room for the base64 of so many bytes, and a terminator. */
#define MERKLE_BASE64_SIZE(size) (((size_t) (size) + 2) / 3 * 4 + 1)

extern MerkleBytes merkle_text(const char *text);
extern bool merkle_bytes_equal(MerkleBytes a, MerkleBytes b);

/* Each takes from the front of "in", and returns false if that is not there. */
extern bool merkle_take(MerkleBytes *in, size_t size, MerkleBytes *taken);
extern bool merkle_take_copy(MerkleBytes *in, size_t size, void *copy);
extern bool merkle_take_integer(MerkleBytes *in, size_t size, uint64_t *value);
extern bool merkle_take_prefix(MerkleBytes *in, const char *prefix);
extern bool merkle_take_until(MerkleBytes *in, char separator, MerkleBytes *taken);
extern bool merkle_take_decimal(MerkleBytes *in, char separator, uint64_t *value);

extern uint8_t *merkle_put_integer(uint8_t *place, size_t size, uint64_t value);
extern char *merkle_base64_encode(const void *data, size_t size, char *text);
extern bool merkle_base64_decode(MerkleBytes text, void *data, size_t room, size_t *size);

#endif
