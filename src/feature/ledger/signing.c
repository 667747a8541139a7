/*-------------------------------------------------------------------------
 * signing.c
 *		The server's signing key, and the notes that it signs.
 *
 * Keys are in a file, which no dump includes.  It has a key on each line, and the last
 * one signs.  It is read for each use, and replaced whole, so it needs no cache, and
 * only writers need a lock.  Rotation keeps only the public half of earlier keys.
 *
 * What is signed is UTF-8.  A client that would save other bytes is sent ASCII.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "common/file_perm.h"
#include "common/string.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/base/support.h"
#include "feature/ledger/origin.h"
#include "feature/ledger/signing.h"

#define KEY_NAME "relata"

typedef struct KeyRing
{
	int count;
	MerkleKey *keys; /* with room for one more */
} KeyRing;

static char *key_file = NULL;

static void
report_file(const char *action, const char *path)
{
	ereport(ERROR,
			(errcode_for_file_access(),
			 errmsg("could not %s signing key file \"%s\": %m", action, path),
			 errhint("The setting relata.signing_key_file names it.")));
}

static void
forget_keys(KeyRing *ring)
{
	explicit_bzero(ring->keys, sizeof(MerkleKey) * ring->count);
	pfree(ring->keys);
}

/*
 * Refuse a key file that others can access, by the rule for the server's TLS
 * key.  One in the data directory is exempt, as the directory's own mode keeps
 * others out.
 */
static void
require_private(FILE *file)
{
	struct stat status;

	if (path_is_relative_and_below_cwd(key_file))
		return;
	if (fstat(fileno(file), &status) != 0)
		report_file("examine", key_file);
	if (status.st_mode & (status.st_uid == 0 ? S_IWGRP | S_IXGRP | S_IRWXO : S_IRWXG | S_IRWXO))
		ereport(ERROR,
				(errcode(ERRCODE_CONFIG_FILE_ERROR),
				 errmsg("signing key file \"%s\" has group or world access", key_file),
				 errhint(
					 "Give it the permissions u=rw (0600), or u=rw,g=r (0640) if root owns it.")));
}

/* Read the key file; a missing one has no keys.  The caller wipes them with forget_keys(). */
static KeyRing
read_keys(void)
{
	KeyRing ring = {0, palloc_object(MerkleKey)};
	char line[MERKLE_KEY_TEXT_SIZE];
	FILE *file;

	if (!merkle_crypto_init())
		elog(ERROR, "could not initialize libsodium");
	file = AllocateFile(key_file, "r");
	if (file == NULL && errno != ENOENT)
		report_file("open", key_file);
	if (file == NULL)
		return ring;
	require_private(file);
	for (int number = 1; fgets(line, sizeof(line), file) != NULL; number++)
	{
		if (pg_strip_crlf(line) == 0)
			continue;
		if (!merkle_key_parse(&ring.keys[ring.count], merkle_text(line)) || !pg_is_ascii(line))
			ereport(ERROR,
					(errcode(ERRCODE_CONFIG_FILE_ERROR),
					 errmsg("line %d of signing key file \"%s\" is not a key", number, key_file),
					 errhint("Restore the file, or move it away to have a new key made.")));
		ring.keys = repalloc(ring.keys, sizeof(MerkleKey) * (++ring.count + 1));
	}
	explicit_bzero(line, sizeof(line));
	if (ferror(file))
		report_file("read", key_file);
	FreeFile(file);
	return ring;
}

static void
write_keys(const KeyRing *ring)
{
	char *path = psprintf("%s.new", key_file);
	mode_t mode = path_is_relative_and_below_cwd(key_file) ? pg_file_create_mode :
															 PG_FILE_MODE_OWNER;
	int file = OpenTransientFilePerm(path, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY, mode);

	if (file < 0)
		report_file("create", path);
	for (int i = 0; i < ring->count; i++)
	{
		char line[MERKLE_KEY_TEXT_SIZE];
		size_t length = strlen(merkle_key_format(&ring->keys[i], i == ring->count - 1, line));

		line[length++] = '\n';
		errno = ENOSPC;
		if (write(file, line, length) != (ssize_t) length)
			report_file("write", path);
		explicit_bzero(line, sizeof(line));
	}
	if (CloseTransientFile(file) != 0)
		report_file("write", path);
	durable_rename(path, key_file, ERROR);
}

static void
append_key(KeyRing *ring)
{
	merkle_key_generate(&ring->keys[ring->count],
						ring->count > 0 ? ring->keys[ring->count - 1].name : KEY_NAME);
	ring->count++;
	write_keys(ring);
	ereport(LOG,
			(errmsg("relata made signing key %08x in \"%s\"", ring->keys[ring->count - 1].id,
					key_file)));
}

/*
 * Add a key to the file, under a lock, and return all its keys.  Unless
 * "rotate", one is added only if there is still none.
 */
static KeyRing
add_key(bool rotate)
{
	KeyRing ring;

	/* A key made here would be one that the primary's users have never seen. */
	if (RecoveryInProgress())
		ereport(ERROR,
				(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				 errmsg("cannot make a signing key during recovery"),
				 errhint("Copy the primary's file, which relata.signing_key_file names, to this "
						 "server.")));

	/* The file belongs to no one database. */
	LockSharedObject(DatabaseRelationId, InvalidOid, 1, ExclusiveLock);
	ring = read_keys();
	if (rotate || ring.count == 0)
		append_key(&ring);
	UnlockSharedObject(DatabaseRelationId, InvalidOid, 1, ExclusiveLock);
	return ring;
}

static KeyRing
read_or_make_keys(void)
{
	KeyRing ring = read_keys();

	return ring.count > 0 ? ring : add_key(false);
}

/* A server starts even if this fails.  Whoever first signs then gets the error. */
static void
make_first_key(void)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		KeyRing ring = read_keys();

		if (ring.count == 0)
			append_key(&ring);
		forget_keys(&ring);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		EmitErrorReport();
		FlushErrorState();
	}
	PG_END_TRY();
}

/*
 * As the server starts, compute its origin, and make its first signing key if
 * that is to be in the data directory.
 *
 * The key must exist before any base backup can be taken, so that every standby
 * has it.  One that lacked it would make another when promoted, and pg_rewind
 * would spread that.
 */
void
relata_signing_start_server(void)
{
	bool in_recovery = access(STANDBY_SIGNAL_FILE, F_OK) == 0 ||
					   access(RECOVERY_SIGNAL_FILE, F_OK) == 0;

	relata_origin_start(in_recovery);
	if (IsPostmasterEnvironment && !IsUnderPostmaster && !IsBinaryUpgrade && !in_recovery &&
		path_is_relative_and_below_cwd(key_file) && access(key_file, F_OK) != 0)
		make_first_key();
}

/* Define relata.signing_key_file.  Called at library load. */
void
relata_signing_init(void)
{
	DefineCustomStringVariable("relata.signing_key_file",
							   "Location of the keys that sign checkpoints and receipts.",
							   "A relative path starts at the data directory.", &key_file,
							   "relata_signing.key", PGC_SIGHUP, GUC_SUPERUSER_ONLY, NULL, NULL,
							   NULL);
}

/*
 * Convert text to null-terminated UTF-8.  ASCII is left alone, as not every
 * encoding has a conversion.
 */
static MerkleBytes
in_utf8(const char *text)
{
	if (GetDatabaseEncoding() == PG_SQL_ASCII || pg_is_ascii(text))
		return merkle_text(text);
	return merkle_text(relata_to_utf8(text));
}

/* A copy of a signed note, whose signature lines start with this dash. */
static char *
with_dash(MerkleBytes note, const char *dash)
{
	const char *signatures = note.data + note.size - 1;
	StringInfo out = makeStringInfo();
	MerkleBytes line;

	while (signatures > note.data + 1 && memcmp(signatures - 2, "\n\n", 2) != 0)
		signatures--;
	merkle_take(&note, signatures - note.data, &line);
	appendBinaryStringInfo(out, line.data, (int) line.size);
	while (merkle_take_until(&note, '\n', &line))
	{
		if (merkle_note_take_dash(&line))
			appendStringInfoString(out, dash);
		appendBinaryStringInfo(out, line.data, (int) line.size);
		appendStringInfoChar(out, '\n');
	}
	return out->data;
}

static char *
escaped(const char *text)
{
	StringInfo out = makeStringInfo();

	for (; *text != '\0'; text++)
	{
		if (*text == '%' || IS_HIGHBIT_SET(*text))
			appendStringInfo(out, "%%%02X", (unsigned char) *text);
		else
			appendStringInfoChar(out, *text);
	}
	return out->data;
}

/*
 * A signed note in UTF-8, as text that reaches this session's client whatever its encoding, and
 * that relata_note_bytes() and "relata verify" take once the client has saved it.
 */
char *
relata_note_for_client(MerkleBytes note)
{
	int client = pg_get_client_encoding();
	bool stored_as_is = GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII;
	char *text;

	if (stored_as_is &&
		(client == PG_SQL_ASCII ||
		 (client == PG_UTF8 && pg_verify_mbstr(PG_UTF8, note.data, (int) note.size, true))))
		return with_dash(note, MERKLE_DASH);

	/* Few other encodings have an em dash. */
	text = with_dash(note, MERKLE_ASCII_DASH);
	if (pg_is_ascii(text))
		return text;
	if (!stored_as_is && client == PG_UTF8)
		return pg_any_to_server(text, (int) strlen(text), PG_UTF8);
	return escaped(with_dash(note, MERKLE_DASH));
}

/* Convert a note that a user gave back to the bytes that were signed. */
MerkleBytes
relata_note_bytes(const char *note)
{
	MerkleBytes given = in_utf8(note);
	char *bytes = palloc(given.size + 1);

	return merkle_note_mend(given, bytes);
}

/*
 * Sign text, and return the note for the client.  The text ends a line, and has no other control
 * character.
 */
char *
relata_sign_note(const char *text)
{
	MerkleBytes bytes = in_utf8(text);
	char line[MERKLE_KEY_TEXT_SIZE];
	KeyRing ring;

	if (!merkle_note_text_is_valid(bytes))
		elog(ERROR, "cannot sign text that has control characters");
	ring = read_or_make_keys();
	if (!ring.keys[ring.count - 1].can_sign)
		ereport(ERROR,
				(errcode(ERRCODE_CONFIG_FILE_ERROR),
				 errmsg("signing key file \"%s\" does not end with a private key", key_file),
				 errhint("Call relata.rotate_signing_key() to add one.")));
	merkle_note_sign(&ring.keys[ring.count - 1], bytes, line);
	forget_keys(&ring);
	return relata_note_for_client(merkle_text(psprintf("%s\n%s", bytes.data, line)));
}

/* Check a note against the server's keys, past and present. */
MerkleNoteStatus
relata_open_note(MerkleBytes note, MerkleBytes *text)
{
	KeyRing ring = read_keys();
	const MerkleKey *signer;
	MerkleNoteStatus status = merkle_note_open(note, ring.keys, ring.count, text, &signer);

	forget_keys(&ring);
	return status;
}

static Datum
public_text(const MerkleKey *key)
{
	char text[MERKLE_KEY_TEXT_SIZE];

	return CStringGetTextDatum(merkle_key_format(key, false, text));
}

PG_FUNCTION_INFO_V1(relata_signing_keys);
/*
 * SQL function relata.signing_keys(): the public keys that check this server's
 * signatures, oldest first.
 */
Datum
relata_signing_keys(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	KeyRing ring = RecoveryInProgress() ? read_keys() : read_or_make_keys();

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < ring.count; i++)
	{
		Datum values[] = {public_text(&ring.keys[i]), BoolGetDatum(i == ring.count - 1)};

		relata_return_row(result, values, NULL);
	}
	forget_keys(&ring);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(relata_rotate_signing_key);
/*
 * SQL function relata.rotate_signing_key(): destroy the signing key, make
 * another, and return its public key.
 */
Datum
relata_rotate_signing_key(PG_FUNCTION_ARGS)
{
	KeyRing ring;
	Datum key;

	/* The key serves every database, so no grant in one of them can allow this. */
	if (!superuser())
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("must be superuser to rotate the signing key")));
	ring = add_key(true);
	key = public_text(&ring.keys[ring.count - 1]);
	forget_keys(&ring);
	return key;
}
