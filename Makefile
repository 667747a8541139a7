MODULE_big = relata
EXTENSION = relata
PGFILEDESC = "relata - bi-temporal tables"

# The folders of the server library.  Each depends only on those before it,
# and their SQL files make up the extension script in this order.
LIB = dialect codec merkle
CORE = base catalog value common clock worker provenance audit table segment store query ddl
FEATURE = compaction portion foreign_key periods lineage ledger exhibit feed log replication \
	apply jobs graph removal undo
LAYERS = $(LIB:%=lib/%) $(CORE:%=core/%) $(FEATURE:%=feature/%)

OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c $(LAYERS:%=src/%/*.c)))
SCRIPT_PARTS = src/relata.sql $(foreach layer,$(LAYERS),$(sort $(wildcard src/$(layer)/*.sql))) src/finish.sql
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" relata.control)
DATA_built = relata--$(EXTVERSION).sql $(patsubst releases/%/,relata--%.sql,$(wildcard releases/*--*/))
DATA = $(wildcard releases/*.sql)

PG_CPPFLAGS = -I$(srcdir)/src
PG_CFLAGS = -MMD -MP
HEADER_DEPENDENCIES = $(wildcard *.d src/*.d src/*/*.d src/*/*/*.d)
EXTRA_CLEAN = $(HEADER_DEPENDENCIES)

# For "make installcheck", against a server that already preloads relata.
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=relata
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --load-extension=relata --inputdir=test
TAP_TESTS = 1
PROVE_TESTS = test/t/*.pl
PROVE_FLAGS = -I test/perl

# JIT has nothing to gain from inlining relata, and bitcode would double the build.
override with_llvm = no

# "make test" and "make demo" install PostgreSQL, so they must start without it.
PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
ifneq ($(PGXS),)
include $(PGXS)
else
all install:
	$(error could not find PGXS through "$(PG_CONFIG)"; set PG_CONFIG, or run "scripts/install-packages build")
endif

relata--$(EXTVERSION).sql: $(SCRIPT_PARTS)
	cat $^ > $@

# An update script is the files of releases/OLD--NEW/ in the order of their names, then every
# function, view and comment of the extension script, and then the files of its folder after/.
relata--%.sql: releases/% relata--$(EXTVERSION).sql mk/definitions.awk \
		$(wildcard releases/*--*/*.sql releases/*--*/after/*.sql)
	{ cat $(sort $(wildcard $</*.sql)) && awk -f mk/definitions.awk relata--$(EXTVERSION).sql && \
		cat $(sort $(wildcard $</after/*.sql)) </dev/null; } > $@

include $(HEADER_DEPENDENCIES) $(sort $(wildcard mk/*.mk))
