# Archives and packages, which are left in build/.

VERSION_NUMBER = $(shell sed -n 's/^   "version": "\(.*\)",/\1/p' META.json)

.PHONY: dist deb test-packages

dist:
	mkdir -p build
	git archive --format=zip --prefix=relata-$(VERSION_NUMBER)/ -o build/relata-$(VERSION_NUMBER).zip HEAD

deb:
	@scripts/make-deb $(VERSION_NUMBER)

test-packages: dist deb
	@test/packages $(VERSION_NUMBER)
