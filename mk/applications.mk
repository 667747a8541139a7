# Installs what test/t/applications.pl runs, and lints its applications.

CHECKS += frameworks
.PHONY: frameworks

frameworks: test/node_modules
	scripts/install-packages applications pgbouncer
	black --quiet --check --diff test/applications
	flake8 --max-line-length 88 test/applications
	cd test/applications/rails && rubocop --cache false --format quiet
	cd test && npx prettier --log-level warn --check applications/typeorm applications/node-postgres
	cd test && npx eslint applications/typeorm applications/node-postgres
