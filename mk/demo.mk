# The tour and the benchmarks, each in a throwaway cluster.

.PHONY: demo demo-psql bench

demo:
	@demo/run

demo-psql:
	@demo/run --psql

bench:
	@bench/run $(T)
