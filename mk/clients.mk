# Checks run before the TAP tests, and with the rights to install the drivers that those need.

CHECKS += drivers
.PHONY: drivers

drivers: test/node_modules
	test/clients/prepare

test/node_modules: test/package-lock.json
	command -v npm >/dev/null || scripts/install-packages npm
	cd test && npm ci --silent --no-audit --no-fund --ignore-scripts
