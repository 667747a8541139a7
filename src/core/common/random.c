/*-------------------------------------------------------------------------
 * random.c
 *		Random bytes for secrets and salts.
 *
 * A call of pg_strong_random() costs as much as inserting a row, so it fills a
 * pool.  Only backends draw from that, so no two processes inherit the same.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hmac.h"
#include "common/sha2.h"

#include "core/common/random.h"

static uint8 pool[4096];
static size_t remaining = 0;

static uint8 import_key[PG_SHA256_DIGEST_LENGTH];
static bool have_import_key = false;

/* Fill "out" with strong random bytes.  "size" must not exceed that of the pool. */
void
relata_random(void *out, size_t size)
{
	Assert(size <= sizeof(pool));
	if (remaining < size)
	{
		if (!pg_strong_random(pool, sizeof(pool)))
			ereport(ERROR,
					(errcode(ERRCODE_INTERNAL_ERROR),
					 errmsg("could not generate random values")));
		remaining = sizeof(pool);
	}
	remaining -= size;
	memcpy(out, pool + remaining, size);
	memset(pool + remaining, 0, size);
}

/* A row's secret, for those who meet its versions in any order.  The key is random. */
void
relata_derive_secret(const uint8 *key, size_t key_size, int64 row_id, uint8 *secret)
{
	pg_hmac_ctx *hmac = pg_hmac_create(PG_SHA256);
	uint8 digest[PG_SHA256_DIGEST_LENGTH];

	if (pg_hmac_init(hmac, key, key_size) < 0 ||
		pg_hmac_update(hmac, (uint8 *) &row_id, sizeof(row_id)) < 0 ||
		pg_hmac_final(hmac, digest, sizeof(digest)) < 0)
		elog(ERROR, "could not derive a row's secret: %s", pg_hmac_error(hmac));
	pg_hmac_free(hmac);
	memcpy(secret, digest, RELATA_SECRET_SIZE);
}

/*
 * An import meets the versions of a row in any order, so it derives the row's
 * secret from a key that is lost when the transaction ends.
 */
void
relata_import_secret(int64 row_id, uint8 *secret)
{
	if (!have_import_key)
		relata_random(import_key, sizeof(import_key));
	have_import_key = true;
	relata_derive_secret(import_key, sizeof(import_key), row_id, secret);
}

/* Wipe this transaction's key for the secrets of imported rows, if it has made one. */
void
relata_import_secret_reset(void)
{
	if (have_import_key)
		explicit_bzero(import_key, sizeof(import_key));
	have_import_key = false;
}
