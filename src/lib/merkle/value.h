/*-------------------------------------------------------------------------
 * value.h
 *		Read canonical values, which doc/formats/proofs.md describes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_MERKLE_VALUE_H
#define RELATA_MERKLE_VALUE_H

#include <stdio.h>

#include "lib/merkle/bytes.h"

/* A value's first byte. */
#define MERKLE_VALUE_NULL 'N'
#define MERKLE_VALUE_TEXT 'T'
#define MERKLE_VALUE_BYTES 'B'
#define MERKLE_VALUE_ERASED 'E' /* only in a version */

extern bool merkle_value_take_text(MerkleBytes *in, MerkleBytes *text);
extern bool merkle_value_print(MerkleBytes *in, FILE *out);
extern void merkle_print_text(MerkleBytes text, FILE *out);

#endif
