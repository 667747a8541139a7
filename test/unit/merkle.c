/*-------------------------------------------------------------------------
 * merkle.c
 *		src/lib/merkle against published vectors, and its proofs against each other.
 *
 * The trees are those of the tests of Certificate Transparency (RFC 6962), and the
 * note is the example of c2sp.org/signed-note.
 *-------------------------------------------------------------------------
 */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/merkle/note.h"
#include "lib/merkle/tree.h"

#define LARGEST 70
#define CHECK(condition) check(condition, #condition, __LINE__)

static const char *const inputs[] = {"",
									 "00",
									 "10",
									 "2021",
									 "3031",
									 "40414243",
									 "5051525354555657",
									 "606162636465666768696a6b6c6d6e6f"};

static const char *const roots[] = {
	"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
	"6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
	"fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
	"aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
	"d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
	"4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
	"76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
	"ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
	"5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328"};

static MerkleHash leaves[LARGEST];

static void
check(bool holds, const char *condition, int line)
{
	if (holds)
		return;
	printf("line %d: %s\n", line, condition);
	exit(EXIT_FAILURE);
}

static bool
is_hex(const void *data, size_t size, const char *expected)
{
	char text[2 * sizeof(MerklePath)];

	return strcmp(sodium_bin2hex(text, sizeof(text), data, size), expected) == 0;
}

static bool
is_path(const MerklePath *path, const char *expected)
{
	return is_hex(path->hashes, sizeof(MerkleHash) * path->count, expected);
}

static MerkleHash
subtree(void *source, int level, uint64_t index)
{
	MerkleHash left;
	MerkleHash right;

	if (level == 0)
		return leaves[index];
	left = subtree(source, level - 1, 2 * index);
	right = subtree(source, level - 1, 2 * index + 1);
	return merkle_node_hash(&left, &right);
}

static MerkleHash
root_of(uint64_t size, uint64_t watched, MerklePath *path)
{
	MerkleTree tree = {.path = path, .watched = watched};

	for (uint64_t i = 0; i < size; i++)
		merkle_tree_append(&tree, leaves[i], NULL);
	return merkle_tree_root(&tree);
}

static void
test_vectors(void)
{
	MerklePath path;

	for (int i = 0; i < 8; i++)
	{
		uint8_t input[16];
		size_t size;

		CHECK(sodium_hex2bin(input, sizeof(input), inputs[i], strlen(inputs[i]), NULL, &size,
							 NULL) == 0);
		leaves[i] = merkle_leaf_hash(input, size);
	}
	for (int size = 0; size <= 8; size++)
	{
		MerkleHash root = root_of(size, 0, NULL);

		CHECK(is_hex(&root, sizeof(root), roots[size]));
	}
	merkle_prove_inclusion(&path, 0, 8, subtree, NULL);
	CHECK(is_path(&path, "96a296d224f285c67bee93c30f8a309157f0daa35dc5b87e410b78630a09cfc7"
						 "5f083f0a1a33ca076a95279832580db3e0ef4584bdff1f54c8a360f50de3031e"
						 "6b47aaf29ee3c2af9af889bc1fb9254dabd31177f16232dd6aab035ca39bf6e4"));
	merkle_prove_inclusion(&path, 5, 8, subtree, NULL);
	CHECK(is_path(&path, "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b"
						 "ca854ea128ed050b41b35ffc1b87b8eb2bde461e9e3b5596ece6b9d5975a0ae0"
						 "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7"));
	merkle_prove_consistency(&path, 6, 8, subtree, NULL);
	CHECK(is_path(&path, "0ebc5d3437fbe2db158b9f126a1d118e308181031d0a949f8dededebc558ef6a"
						 "ca854ea128ed050b41b35ffc1b87b8eb2bde461e9e3b5596ece6b9d5975a0ae0"
						 "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7"));
	merkle_prove_consistency(&path, 2, 5, subtree, NULL);
	CHECK(is_path(&path, "5f083f0a1a33ca076a95279832580db3e0ef4584bdff1f54c8a360f50de3031e"
						 "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b"));
}

static bool
includes(const MerklePath *path, uint64_t index, uint64_t size, MerkleHash leaf, MerkleHash root)
{
	MerkleHash found;

	return merkle_root_from_path(path, index, size, leaf, &found) &&
		   merkle_hash_equal(&found, &root);
}

static void
test_inclusion(uint64_t index, uint64_t size)
{
	MerklePath gathered = {0};
	MerklePath path = {0};
	MerkleHash root = root_of(size, index, &gathered);

	merkle_prove_inclusion(&path, index, size, subtree, NULL);
	CHECK(memcmp(&path, &gathered, sizeof(path)) == 0);
	CHECK(includes(&path, index, size, leaves[index], root));
	CHECK(!includes(&path, index, size, leaves[(index + 1) % LARGEST], root));
	CHECK(!includes(&path, index + 1, size, leaves[index], root));
	CHECK(!includes(&path, index, 2 * size, leaves[index], root));
	path.count++;
	CHECK(!includes(&path, index, size, leaves[index], root));
}

static void
test_consistency(uint64_t old_size, uint64_t size)
{
	MerkleHash old_root = root_of(old_size, 0, NULL);
	MerkleHash root = root_of(size, 0, NULL);
	MerkleHash other = {{1}};
	MerklePath path = {0};

	merkle_prove_consistency(&path, old_size, size, subtree, NULL);
	CHECK(merkle_check_consistency(&path, old_size, &old_root, size, &root));
	CHECK(!merkle_check_consistency(&path, old_size, &other, size, &root));
	CHECK(old_size == 0 || !merkle_check_consistency(&path, old_size, &old_root, size, &other));
	for (int i = 0; i < path.count; i++)
	{
		path.hashes[i].bytes[0] ^= 1;
		CHECK(!merkle_check_consistency(&path, old_size, &old_root, size, &root));
		path.hashes[i].bytes[0] ^= 1;
	}
	path.count++;
	CHECK(!merkle_check_consistency(&path, old_size, &old_root, size, &root));
}

static void
test_notes(void)
{
	char note[512] = "This is an example message.\n\n\xE2\x80\x94 example.com/foo "
					 "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwH"
					 "jG1Yu72IneyaQM=\n";
	char line[MERKLE_KEY_TEXT_SIZE];
	const MerkleKey *signer = NULL;
	MerkleKey keys[2];
	MerkleKey copy;
	MerkleBytes text;

	CHECK(
		merkle_key_parse(&keys[0],
						 merkle_text("example.com/"
									 "foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k")));
	CHECK(
		!merkle_key_parse(&copy, merkle_text(
									 "example.com/"
									 "bar+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k")));
	CHECK(merkle_note_open(merkle_text(note), keys, 1, &text, &signer) == MERKLE_NOTE_SIGNED &&
		  signer == &keys[0]);
	CHECK(merkle_bytes_equal(text, merkle_text("This is an example message.\n")));

	merkle_key_generate(&keys[1], "second");
	CHECK(merkle_note_open(merkle_text(note), keys + 1, 1, &text, &signer) ==
		  MERKLE_NOTE_UNKNOWN_KEY);
	CHECK(merkle_key_parse(&copy, merkle_text(merkle_key_format(&keys[1], true, line))));
	merkle_note_sign(&copy, text, note + strlen(note));
	CHECK(merkle_note_open(merkle_text(note), keys + 1, 1, &text, &signer) == MERKLE_NOTE_SIGNED);

	note[0] = 't';
	CHECK(merkle_note_open(merkle_text(note), keys, 2, &text, &signer) ==
		  MERKLE_NOTE_BAD_SIGNATURE);
	CHECK(merkle_note_open(text, keys, 2, &text, &signer) == MERKLE_NOTE_MALFORMED);
}

int
main(void)
{
	CHECK(merkle_crypto_init());
	test_vectors();
	test_notes();
	for (int i = 0; i < LARGEST; i++)
		leaves[i] = merkle_leaf_hash(&i, sizeof(i));
	for (uint64_t size = 1; size <= LARGEST; size++)
	{
		for (uint64_t index = 0; index < size; index++)
			test_inclusion(index, size);
		for (uint64_t old_size = 0; old_size <= size; old_size++)
			test_consistency(old_size, size);
	}
	return EXIT_SUCCESS;
}
