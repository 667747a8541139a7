# Installs what test/t/applications.pl runs, and lints its applications.

CHECKS += frameworks
.PHONY: frameworks

frameworks:
	scripts/install-packages applications pgbouncer
	black --quiet --check --diff test/applications
	flake8 --max-line-length 88 test/applications
