# shellcheck shell=bash disable=SC2034
# The levels at which every isolation spec runs, and where each one's output is.

isolation_levels=(read-committed repeatable-read serializable)

# Usage: expected_file SPEC LEVEL
expected_file() {
	if [[ $2 == read-committed ]]; then
		echo "test/expected/$1.out"
	else
		echo "test/expected/$1.$2.out"
	fi
}
