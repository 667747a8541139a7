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

server_environment=()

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
	export PATH=$sandbox/bin:$bindir:$PATH PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
	cluster_enter "$sandbox"
}

# Chooses the directory of the cluster's data, log and socket.
cluster_enter() {
	cluster=$1
	export PGHOST=$cluster
}

# Usage: relocate_conda_programs PREFIX ROOT
# conda-forge's programs alone do not follow a move: the installer writes their
# prefix into them, in strings padded with NULs.  Write the copy's there too.
relocate_conda_programs() {
	PREFIX=$1 ROOT=$2 perl -0777 -pi -e '
		my $room = length $ENV{ROOT};
		s{(\Q$ENV{PREFIX}\E/(?:lib|share|share/zoneinfo)\0)\0{$room}}{$ENV{ROOT}$1}g' "$2$1"/bin/{postgres,initdb}
}

# Copies PostgreSQL, without relata, into the given directory.
copy_postgres() {
	local root=$1 directories
	mapfile -t directories < <("$PG_CONFIG" --bindir --pkglibdir --sharedir)
	rsync -aR --exclude={bitcode,man,doc,terminfo,'*.a','relata*'} "${directories[@]}" "$root/"
	[[ $("$PG_CONFIG" --cc) != *-conda-* ]] || relocate_conda_programs "$(dirname "${directories[0]}")" "$root"
}

# Makes a sandbox that is removed on exit.
sandbox_create_empty() {
	umask 022
	sandbox_enter "$(mktemp -d -t relata.XXXXXX)"
	trap sandbox_remove EXIT
	trap 'exit 130' INT TERM HUP
	((EUID != 0)) || chown nobody "$sandbox"
}

# Compiles, and installs into a new sandbox.
sandbox_create() {
	compile
	sandbox_create_empty
	copy_postgres "$sandbox/install"
	install -D scripts/cached-initdb "$sandbox/bin/initdb"
	ln -s "$bindir/initdb" "$sandbox/bin/initdb.real"
	make_in_tree install DESTDIR="$sandbox/install"
}

sandbox_remove() {
	local lock
	for lock in "$sandbox"/{.,lane*}/data/postmaster.pid; do
		cluster_enter "${lock%/data/*}"
		[[ ! -e $lock ]] || cluster_stop || true
	done
	rm -rf "$sandbox"
}

# Starts a new cluster.  Each argument is a line for postgresql.conf.
cluster_start() {
	rm -rf "$cluster/data"
	unprivileged mkdir -p "$cluster"
	unprivileged initdb -D "$cluster/data" -U postgres -A trust -E UTF8 --locale=C --no-sync >/dev/null
	printf '%s\n' "shared_preload_libraries = 'relata'" "listen_addresses = ''" \
		"unix_socket_directories = '$cluster'" "timezone = 'UTC'" "max_prepared_transactions = 20" \
		"$@" >>"$cluster/data/postgresql.conf"
	if ! unprivileged env "${server_environment[@]}" pg_ctl -D "$cluster/data" -l "$cluster/server.log" -s -w start; then
		cat "$cluster/server.log" >&2
		return 1
	fi
}

cluster_stop() {
	unprivileged pg_ctl -D "$cluster/data" -m immediate -s -w stop
}
