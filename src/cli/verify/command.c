/*-------------------------------------------------------------------------
 * command.c
 *		"relata verify": check what a server signed, with no server.
 *-------------------------------------------------------------------------
 */
#include <errno.h>
#include <getopt.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/verify/verify.h"

#define EXIT_UNANCHORED 3
#define EXIT_INCOMPLETE 4

static const char help[] =
	"relata verify checks proofs, checkpoints, erasure receipts and exported exhibits.\n\n"
	"Usage:\n  relata verify [OPTION]... FILE...\n\n"
	"Options, which may be repeated:\n"
	"  -k, --key=KEY          trust a key from relata.signing_keys(), or a file of them\n"
	"  -c, --checkpoint=FILE  require that all agree with this checkpoint; a consistency\n"
	"                         proof among the files can tie others to it\n\n"
	"It prints what each FILE shows, and needs no database.  \"-\" is standard input.\n"
	"The exit status is 0 if all are verified, and 1 if one has failed.  Otherwise it is\n"
	"3 if no key or checkpoint was given that tells who made one, or 4 if a receipt is\n"
	"pending or an exhibit has links withheld.";

/* A copy in UTF-8 with room for one more byte, for the caller to free; no data if it is invalid. */
static MerkleBytes
convert(const char *encoding, MerkleBytes text)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	size_t room = 2 * text.size;
	char *data = cli_allocated(malloc(room + 1));
	char *in = (char *) text.data;
	char *out = data;

	if ((intptr_t) converter == -1)
		cli_fail("could not convert from %s: %s", encoding, strerror(errno));
	if (iconv(converter, &in, &text.size, &out, &room) == (size_t) -1)
	{
		free(data);
		out = data = NULL;
	}
	iconv_close(converter);
	return (MerkleBytes){data, data != NULL ? (size_t) (out - data) : 0};
}

/* Words to add when a file cannot be read, if the way in which it was saved may be why. */
static const char *
likely_cause(MerkleBytes file)
{
	static char words[200];
	const char *damage = merkle_note_damage(file);
	MerkleBytes converted = convert("UTF-8", file);

	if (memchr(file.data, '\0', file.size) != NULL)
		damage = "zero bytes, as in UTF-16 that lacks a byte order mark";
	else if (damage == NULL && converted.data == NULL)
		damage = "text that is not UTF-8; convert it from the encoding of the client that saved it";
	free((char *) converted.data);
	if (damage == NULL)
		return "";
	(void) snprintf(words, sizeof(words), "; it has %s", damage);
	return words;
}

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

	/* Windows PowerShell saves UTF-16. */
	if (size >= 2 && (memcmp(data, "\xFF\xFE", 2) == 0 || memcmp(data, "\xFE\xFF", 2) == 0))
	{
		MerkleBytes converted = convert("UTF-16", (MerkleBytes){data, size});

		if (converted.data == NULL)
			cli_fail("could not read %s: it starts as UTF-16, but is not", name);
		free(data);
		data = (char *) converted.data;
		size = converted.size;
	}
	return merkle_note_mend((MerkleBytes){data, size}, data);
}

static bool
add_key(Verifier *verifier, MerkleBytes text)
{
	verifier->keys =
		cli_allocated(realloc(verifier->keys, sizeof(MerkleKey) * (verifier->nkeys + 1)));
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
		if ((line.size > 0 || number == 1) && !add_key(verifier, line))
			cli_usage_error("line %d of %s is not a key%s", number, argument, likely_cause(file));
	free((char *) file.data);
}

/* The checkpoint points into the file's text, which is therefore kept. */
static void
add_checkpoint(Verifier *verifier, const char *name)
{
	MerkleBytes file = read_file(name);

	verifier->trusted = cli_allocated(
		realloc(verifier->trusted, sizeof(MerkleCheckpoint) * (verifier->ntrusted + 1)));
	if (!verify_read_checkpoint(file, &verifier->trusted[verifier->ntrusted++]))
		cli_usage_error("%s is not a checkpoint%s", name, likely_cause(file));
}

static int
check(Verifier *verifier, const char *name, MerkleBytes file)
{
	int status = EXIT_SUCCESS;

	if (!verify_file(verifier, file))
	{
		printf("%s: FAILED: %s%s\n", name, verifier->failure, likely_cause(file));
		status = EXIT_FAILURE;
	}
	else if (verifier->unanchored)
	{
		printf("%s: well formed, but anyone could have made it; give --key to check its "
			   "signature\n",
			   name);
		status = EXIT_UNANCHORED;
	}
	else if (verifier->incomplete != NULL)
	{
		printf("%s: INCOMPLETE: %s\n", name, verifier->incomplete);
		status = EXIT_INCOMPLETE;
	}
	else
		printf("%s: verified\n", name);
	verify_reset(verifier);
	return status;
}

/* Any file may rest on a consistency proof that comes after it, so all are read first. */
static int
check_all(Verifier *verifier, char **names, int count)
{
	MerkleBytes *files = cli_allocated(calloc(count, sizeof(MerkleBytes)));
	Verifier reader = {0};
	int result = EXIT_SUCCESS;
	Growth growth;

	for (int i = 0; i < count; i++)
	{
		files[i] = read_file(names[i]);
		if (verify_read_growth(&reader, files[i], &growth))
			verify_add_growth(verifier, &growth);
	}
	for (int i = 0; i < count; i++)
	{
		int status = check(verifier, names[i], files[i]);

		/* The lower the status, the worse. */
		if (status != EXIT_SUCCESS && (result == EXIT_SUCCESS || status < result))
			result = status;
	}
	for (int i = 0; i < count; i++)
		free((char *) files[i].data);
	free(files);
	verify_reset(&reader);
	return result;
}

/* Run "relata verify".  Returns the exit status. */
int
verify_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"key", required_argument, NULL, 'k'},
		{"checkpoint", required_argument, NULL, 'c'},
		{"help", no_argument, NULL, 'h'},
		{NULL, 0, NULL, 0}};
	static Verifier verifier;
	int result;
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
	result = check_all(&verifier, argv + optind, argc - optind);
	if (fflush(stdout) != 0)
		cli_fail("could not write the report: %s", strerror(errno));
	return result;
}
