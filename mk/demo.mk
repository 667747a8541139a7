# The tour and the benchmarks, each in a throwaway cluster.

.PHONY: demo demo-psql bench bench-peers

demo:
	@demo/run

demo-psql:
	@demo/run --psql

bench:
	@bench/run $(T)

bench-peers:
	@scripts/install-packages mariadb
	@WAL_LEVEL=replica bench/run peers/run
