/*-------------------------------------------------------------------------
 * random.h
 *		Random bytes for secrets and salts.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_RANDOM_H
#define RELATA_COMMON_RANDOM_H

#define RELATA_SECRET_SIZE 16

extern void relata_random(void *out, size_t size);
extern void relata_derive_secret(const uint8 *key, size_t key_size, int64 row_id, uint8 *secret);
extern void relata_import_secret(int64 row_id, uint8 *secret);
extern void relata_import_secret_reset(void);

#endif
