/*-------------------------------------------------------------------------
 * command.c
 *		"relata verify": check what a server signed, with no server.
 *-------------------------------------------------------------------------
 */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/verify/verify.h"

#define EXIT_UNANCHORED 3

static const char help[] = "relata verify checks proofs, checkpoints, erasure receipts and exported exhibits.\n\n"
						   "Usage:\n  relata verify [OPTION]... FILE...\n\n"
						   "Options, which may be repeated:\n"
						   "  -k, --key=KEY          trust a key from relata.signing_keys(), or a file of them\n"
						   "  -c, --checkpoint=FILE  require that proofs lead to, or start from, this checkpoint\n\n"
						   "It prints what each FILE shows, and needs no database.  \"-\" is standard input.\n"
						   "The exit status is 0 if all are verified, 1 if one is not, and 3 if they are\n"
						   "intact but no key or checkpoint was given that tells who made them.";

/* The caller frees its data. */
static MerkleBytes
read_file(const char *name)
{
	FILE *file = strcmp(name, "-") == 0 ? stdin : fopen(name, "r");
	size_t room = BUFSIZ;
	size_t size = 0;
	char *data = NULL;

	if (file == NULL)
		cli_fail("could not open %s: %s", name, strerror(errno));
	do
	{
		data = cli_allocated(realloc(data, room *= 2));
		size += fread(data + size, 1, room - size, file);
	} while (size == room);
	if (ferror(file) || (file != stdin && fclose(file) != 0))
		cli_fail("could not read %s: %s", name, strerror(errno));
	return merkle_note_mend((MerkleBytes){data, size}, data);
}

static bool
add_key(Verifier *verifier, MerkleBytes text)
{
	verifier->keys = cli_allocated(realloc(verifier->keys, sizeof(MerkleKey) * (verifier->nkeys + 1)));
	if (!merkle_key_parse(&verifier->keys[verifier->nkeys], text))
		return false;
	verifier->nkeys++;
	return true;
}

static void
add_keys(Verifier *verifier, const char *argument)
{
	MerkleBytes file;
	MerkleBytes rest;
	MerkleBytes line;

	if (add_key(verifier, merkle_text(argument)))
		return;
	rest = file = read_file(argument);
	for (int number = 1; merkle_take_until(&rest, '\n', &line); number++)
		if (!add_key(verifier, line))
			cli_usage_error("line %d of %s is not a key", number, argument);
	free((char *) file.data);
}

/* The checkpoint points into the file's text, which is therefore kept. */
static void
add_checkpoint(Verifier *verifier, const char *name)
{
	const MerkleKey *signer;
	MerkleBytes text;

	verifier->trusted = cli_allocated(realloc(verifier->trusted, sizeof(MerkleCheckpoint) * (verifier->ntrusted + 1)));
	if (merkle_note_open(read_file(name), NULL, 0, &text, &signer) == MERKLE_NOTE_MALFORMED ||
		!merkle_checkpoint_parse(&verifier->trusted[verifier->ntrusted++], text))
		cli_usage_error("%s is not a checkpoint", name);
}

static int
check(Verifier *verifier, const char *name)
{
	MerkleBytes file = read_file(name);
	int status = EXIT_SUCCESS;

	if (!verify_file(verifier, file))
	{
		printf("%s: FAILED: %s\n", name, verifier->failure);
		status = EXIT_FAILURE;
	}
	else if (verifier->unanchored)
	{
		printf("%s: well formed, but anyone could have made it; give --key to check its signature\n", name);
		status = EXIT_UNANCHORED;
	}
	else
		printf("%s: verified\n", name);
	verify_reset(verifier);
	free((char *) file.data);
	return status;
}

int
verify_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"key", required_argument, NULL, 'k'},
		{"checkpoint", required_argument, NULL, 'c'},
		{"help", no_argument, NULL, 'h'},
		{NULL, 0, NULL, 0}};
	static Verifier verifier;
	int result = EXIT_SUCCESS;
	int option;

	if (!merkle_crypto_init())
		cli_fail("could not initialize libsodium");
	while ((option = getopt_long(argc, argv, ":k:c:h", options, NULL)) != -1)
	{
		if (option == 'k')
			add_keys(&verifier, optarg);
		else if (option == 'c')
			add_checkpoint(&verifier, optarg);
		else if (option == 'h')
			return puts(help) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
		else
			cli_option_error(option, argv);
	}
	if (optind == argc)
		cli_usage_error("no file given");
	for (int i = optind; i < argc; i++)
	{
		int status = check(&verifier, argv[i]);

		if (result != EXIT_FAILURE && status != EXIT_SUCCESS)
			result = status;
	}
	if (fflush(stdout) != 0)
		cli_fail("could not write the report: %s", strerror(errno));
	return result;
}
