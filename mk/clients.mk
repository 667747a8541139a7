# Checks run before the TAP tests, and with the rights to install the drivers that those need.

CHECKS += drivers
.PHONY: drivers

drivers:
	test/clients/prepare
