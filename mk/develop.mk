# Targets that work on a private build and cluster; see CONTRIBUTING.md.

export PG_CONFIG

.PHONY: test test-majors test-sanitizers soak differential regress isolation tap checks accept compile start stop psql lint format

test:
	@scripts/test checks regress isolation tap

regress isolation tap checks:
	@scripts/test $@

test-majors: test
	@for major in 16 17 18; do \
		other=$$(scripts/other-postgres $$major) && OLD_PG_CONFIG=$$(command -v $(PG_CONFIG)) $(MAKE) -s test PG_CONFIG=$$other || exit; \
	done

# Debian's server deadlocks as it starts if ASan is preloaded.
test-sanitizers:
	@newest=$$(scripts/other-postgres 18) && PG_CONFIG=$$newest SANITIZE=1 scripts/test regress isolation

soak:
	@RELATA_CRASHES=100 T=soak scripts/test tap

differential:
	@RELATA_ROUNDS=50 T=differential scripts/test tap

accept:
	@scripts/accept $(T)

compile:
	@scripts/compile

start stop psql:
	@scripts/scratch $@

lint:
	@scripts/lint $(FILES)

format:
	@scripts/format $(FILES)

# Lets the scripts read a variable, such as CHECKS.
print-%:
	@echo $($*)
