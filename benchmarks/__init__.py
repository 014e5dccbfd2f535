"""Speed, memory and the results tables. `make bench` runs `python -m benchmarks`."""
