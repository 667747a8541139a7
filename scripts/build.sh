# shellcheck shell=bash
# The strict, out-of-tree build.  Sourcing this enters the top of the project.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
unset MAKEFLAGS MAKELEVEL MFLAGS
: "${PG_CONFIG:=pg_config}"

# Sets major, and build to the directory that belongs to it.
find_postgres() {
	# A sandbox puts its own pg_config first on PATH.
	PG_CONFIG=$(command -v "$PG_CONFIG" || echo "$PG_CONFIG")
	major=$("$PG_CONFIG" --version | grep -oP '^PostgreSQL \K\d+')
	build=$PWD/build/$major${SANITIZE:+-sanitize}${NO_ASSERTIONS:+-plain}
	[[ $("$PG_CONFIG" --configure) != *--enable-cassert* ]] || build+=-cassert
	mkdir -p "$build"
}

# Sets cflags and make_options for the server of PG_CONFIG.
choose_compiler() {
	local cc
	find_postgres
	cflags="$("$PG_CONFIG" --cflags) -g -Wall -Wextra -Werror -Wno-unused-parameter"
	cflags+=" -isystem $("$PG_CONFIG" --includedir-server)"
	# relata's assertions, and those in the server's headers, also link against an ordinary server.
	[[ -n ${NO_ASSERTIONS-} ]] || cflags+=" -DUSE_ASSERT_CHECKING"
	[[ -z ${SANITIZE-} ]] || cflags+=" -O1 -fsanitize=address,undefined -fno-sanitize-recover=all"

	# conda-forge's builds name a compiler that they do not bring, and 18
	# expects that compiler's warnings and its xlocale.h.
	cc=$("$PG_CONFIG" --cc)
	if [[ $cc == *-conda-* ]]; then
		cc=gcc
		mkdir -p "$build/include"
		echo '#include <locale.h>' >"$build/include/xlocale.h"
		cflags="${cflags/-Wmissing-variable-declarations/} -isystem ../include"
	fi
	make_options=(PG_CONFIG="$PG_CONFIG" CC="$cc" CFLAGS="$cflags")
}

# Brings build/<major>/tree up to date with the sources and compiles there.  A
# copy is used because VPATH would pick up the objects of a plain "make".
compile() {
	choose_compiler

	# make does not notice a change of flags.
	if [[ ! -e $build/cflags || $(<"$build/cflags") != "$cflags" ]]; then
		flock "$build" rm -rf "$build/tree"
		echo "$cflags" >"$build/cflags"
	fi
	flock "$build" rsync -a --delete --exclude=/.git --filter=':- .gitignore' ./ "$build/tree/"
	make_in_tree -k -j2 all
}

make_in_tree() {
	flock "$build" make -s -C "$build/tree" "${make_options[@]}" "$@"
}
