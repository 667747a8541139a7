# shellcheck shell=bash disable=SC2034
# Sorts source files by language, for the formatters and linters.

# Usage: classify [FILE...]  With no files, takes all that git does not ignore.
classify() {
	local file files=("$@")
	(($#)) || mapfile -t files < <(git -c safe.directory="$PWD" ls-files --cached --others --exclude-standard)
	c_files=() sql_files=() perl_files=() shell_files=()
	for file in "${files[@]}"; do
		[[ -f $file ]] || continue
		case $file in
		*.[ch]) c_files+=("$file") ;;
		src/*.sql | releases/*/*.sql) sql_files+=("$file") ;;
		*.p[lm]) perl_files+=("$file") ;;
		*.sh) shell_files+=("$file") ;;
		*) case $(head -n 1 "$file" | tr -d '\0') in
		'#!'*[/\ ]sh | '#!'*[/\ ]bash) shell_files+=("$file") ;;
		'#!'*/perl) perl_files+=("$file") ;;
		esac ;;
		esac
	done
}

# Usage: on FILE... -- COMMAND...  Runs the command on the files, if there are any.
on() {
	local files=()
	while [[ $1 != -- ]]; do
		files+=("$1")
		shift
	done
	((${#files[@]} == 0)) || "${@:2}" "${files[@]}"
}
