# src/lib/merkle, which the server library and the relata tool share.

MERKLE_SOURCES = $(wildcard src/lib/merkle/*.c)
MERKLE_LIBS = -lsodium -lcrypto
SHLIB_LINK += $(MERKLE_LIBS)
CLI_LIBS += $(MERKLE_LIBS)

relata: $(MERKLE_SOURCES:.c=.o)

CHECKS += merkle-vectors
.PHONY: merkle-vectors

merkle-vectors: $(MERKLE_SOURCES:.c=.o)
	mkdir -p build
	$(CC) $(CFLAGS) -Isrc test/unit/merkle.c $^ $(MERKLE_LIBS) -o build/$@
	build/$@

CHECKS += fuzz-verify
.PHONY: fuzz-verify

fuzz-verify:
	FUZZ_FLAGS='$(MERKLE_LIBS)' $(FUZZ) $(MERKLE_SOURCES) src/cli/report.c $(filter-out %/command.c,$(wildcard src/cli/verify/*.c))
