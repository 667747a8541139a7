# shellcheck shell=bash
# A private PostgreSQL installation with the current build, and a cluster in it.
#
# PostgreSQL finds its files relative to its programs, so a copy works as it
# is.  The copy is in a temporary directory because the server will not run as
# root, and another user may be unable to read the project.  The server listens
# only on a socket in that directory, so no two sandboxes collide.

# shellcheck source=scripts/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

# The caller's connection settings must not lead to some other server.
for variable in "${!PG@}"; do
	[[ $variable == PG_* ]] || unset "$variable"
done

unprivileged() {
	if ((EUID == 0)); then
		(cd "$sandbox" && HOME=$sandbox setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
	else
		(cd "$sandbox" && "$@")
	fi
}

# Points PATH and libpq at the sandbox in the given directory.
sandbox_enter() {
	sandbox=$1
	bindir=$sandbox/install$("$PG_CONFIG" --bindir)
	export PATH=$bindir:$PATH PGHOST=$sandbox PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
}

# conda-forge's programs alone do not follow a move: the installer writes their
# prefix into them, in strings padded with NULs.  Write the copy's there too.
relocate_conda_programs() {
	PREFIX=$1 ROOT=$sandbox/install perl -0777 -pi -e '
		my $room = length $ENV{ROOT};
		s{(\Q$ENV{PREFIX}\E/(?:lib|share|share/zoneinfo)\0)\0{$room}}{$ENV{ROOT}$1}g' "$bindir"/{postgres,initdb}
}

# Compiles, and installs into a new sandbox that is removed on exit.
sandbox_create() {
	local directories
	compile
	umask 022
	sandbox_enter "$(mktemp -d -t relata.XXXXXX)"
	trap sandbox_remove EXIT
	trap 'exit 130' INT TERM HUP
	mapfile -t directories < <("$PG_CONFIG" --bindir --pkglibdir --sharedir)
	rsync -aR --exclude={bitcode,man,doc,terminfo,'*.a','relata*'} "${directories[@]}" "$sandbox/install/"
	[[ $("$PG_CONFIG" --cc) != *-conda-* ]] || relocate_conda_programs "$(dirname "${directories[0]}")"
	make_in_tree install DESTDIR="$sandbox/install"
	((EUID != 0)) || chown nobody "$sandbox"
}

sandbox_remove() {
	[[ ! -e $sandbox/data/postmaster.pid ]] || cluster_stop || true
	rm -rf "$sandbox"
}

# Starts a new cluster.  Each argument is a line for postgresql.conf.
cluster_start() {
	rm -rf "$sandbox/data"
	unprivileged initdb -D data -U postgres -A trust -E UTF8 --locale=C --no-sync >/dev/null
	printf '%s\n' "shared_preload_libraries = 'relata'" "listen_addresses = ''" \
		"unix_socket_directories = '$sandbox'" "timezone = 'UTC'" "max_prepared_transactions = 20" \
		"$@" >>"$sandbox/data/postgresql.conf"
	if ! unprivileged pg_ctl -D data -l server.log -s -w start; then
		cat "$sandbox/server.log" >&2
		return 1
	fi
}

cluster_stop() {
	unprivileged pg_ctl -D data -m immediate -s -w stop
}
