# The relata tool.  It shares the translator's objects with the server library.

CLI_SOURCES = $(wildcard src/cli/*.c src/cli/*/*.c)
CLI_OBJS = $(CLI_SOURCES:.c=.o)
CLI_SHARED_OBJS = $(filter src/lib/dialect/%,$(OBJS))
CLI_LIBS = -levent_core -lssl -lcrypto -lpq -pthread
# Where GNU libiconv is installed with PostgreSQL, its header hides the C library's.
CLI_LIBS += $(if $(wildcard $(includedir)/iconv.h),$(if $(wildcard $(libdir)/libiconv.*),-liconv))

.PHONY: install-cli uninstall-cli clean-cli

all: relata
install: install-cli
uninstall: uninstall-cli
clean: clean-cli

$(CLI_OBJS): override CPPFLAGS += -I$(includedir)

relata: $(CLI_OBJS) $(CLI_SHARED_OBJS)
	$(CC) $(CFLAGS) $^ -L$(libdir) $(LDFLAGS) $(LDFLAGS_EX) $(CLI_LIBS) -o $@

install-cli: relata
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(INSTALL_PROGRAM) relata '$(DESTDIR)$(bindir)/relata'

uninstall-cli:
	rm -f '$(DESTDIR)$(bindir)/relata'

clean-cli:
	rm -f relata $(CLI_OBJS) $(CLI_OBJS:.o=.d)
