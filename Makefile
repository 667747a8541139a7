MODULE_big = relata
EXTENSION = relata
PGFILEDESC = "relata - bi-temporal tables"

# The folders of the server library.  Each depends only on those before it,
# and their SQL files make up the extension script in this order.
LAYERS = catalog clock table query ddl dialect graph

OBJS = src/relata.o $(patsubst %.c,%.o,$(wildcard $(LAYERS:%=src/%/*.c)))
SCRIPT_PARTS = src/relata.sql $(foreach layer,$(LAYERS),$(sort $(wildcard src/$(layer)/*.sql)))
DATA_built = relata--1.0.sql

PG_CPPFLAGS = -I$(srcdir)/src

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

relata--1.0.sql: $(SCRIPT_PARTS)
	cat $^ > $@
