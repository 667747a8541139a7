# src/lib/codec, and the collations of src/feature/compaction.

SHLIB_LINK += -lm $(ICU_LIBS)

CHECKS += fuzz-codec
.PHONY: fuzz-codec

fuzz-codec: FUZZ_RUNS = 6000
fuzz-codec:
	FUZZ_FLAGS=-lm $(FUZZ) $(wildcard src/lib/codec/*.c)
