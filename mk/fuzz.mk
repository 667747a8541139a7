# Short seeded runs of the fuzzers.  For a long one: make fuzz-translator FUZZ_RUNS=10000000 FUZZ_SEED=2

FUZZ_RUNS = 20000
FUZZ_SEED = 1
FUZZ = test/fuzz/run $(@:fuzz-%=%) $(FUZZ_RUNS) $(FUZZ_SEED) $(wildcard src/lib/dialect/*.c)

CHECKS += fuzz-translator fuzz-protocol
.PHONY: fuzz-translator fuzz-protocol

fuzz-translator:
	$(FUZZ)

fuzz-protocol:
	FUZZ_FLAGS='-I$(includedir) -levent_core -lpq' $(FUZZ) src/cli/report.c \
		$(patsubst %,src/cli/gateway/%.c,from_client from_server message relay requests startup)
