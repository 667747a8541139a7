# Targets that work on a private build and cluster; see CONTRIBUTING.md.

export PG_CONFIG

.PHONY: test regress isolation tap checks accept compile start stop psql lint format

test:
	@scripts/test checks regress isolation tap

regress isolation tap checks:
	@scripts/test $@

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
