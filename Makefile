# The commands that people type. CMake does the building; each variant has a folder under build/.

PREFIX ?= /usr/local
TORCH ?= 2.16.0
OLDER_TORCH ?= 2.13.0
PYTHON = TORCH_EXTENSIONS_DIR=$(CURDIR)/build/python/extensions PYTHONDONTWRITEBYTECODE= \
    build/python/bin/python
SUMMARY = python3 -B bench/summary.py --build build/bench
TEST = ctest --output-on-failure --no-tests=error --parallel 4 --test-dir

only =
options_library =
options_demo = -DPLAIT_EXAMPLES=ON
options_bench = -DPLAIT_BENCH=ON -DPLAIT_EXAMPLES=ON
# Reports need only the lines of debug information, and the rest is a quarter of the time to build.
checked = -DPLAIT_TESTS=ON -DPLAIT_EXAMPLES=ON -DPLAIT_WERROR=ON \
    -DCMAKE_C_FLAGS_RELWITHDEBINFO="-O2 -g1 -DNDEBUG"
options_release = $(checked) -DPLAIT_BENCH=ON
options_asan = $(checked) -DCMAKE_C_COMPILER=clang -DPLAIT_SANITIZE=address,undefined
options_tsan = $(checked) -DCMAKE_C_COMPILER=clang -DPLAIT_SANITIZE=thread
options_fuzz = $(options_asan) -DPLAIT_FUZZ=ON -DCMAKE_C_FLAGS_RELWITHDEBINFO="-O0 -g1 -DNDEBUG"

.PHONY: all install demo soak bench bench-host bench-cpu bench-lab bench-packets bench-wildfire \
    bench-wildfire-torch bench-pool bench-pool-core bench-pool-lab bench-pool-sim \
    bench-pool-exact bench-budgets bench-summary results results-pages \
    test test-quick test-python test-conformance test-wheel run-tests \
    lint format clean help always
.NOTPARALLEL:

all: need-build build/library

help:
	@echo "make             build the library and the plait program in build/library"
	@echo "make install     install them; PREFIX=$(PREFIX) and DESTDIR say where"
	@echo "make demo        train a model on four ranks, and show an emulated BCube"
	@echo "make bench       all of these comparisons; for one, BENCH=--help has options"
	@echo "  bench-host       with MPI and Gloo on this host"
	@echo "  bench-cpu        of CPU time for a gigabyte over TCP"
	@echo "  bench-budgets    of memory, and the time to start, train, plan and simulate"
	@echo "  bench-lab        with bounds, Open MPI and Gloo on emulated fabrics"
	@echo "  bench-packets    of ways of spraying, in the packet simulator"
	@echo "  bench-wildfire   of Wildfire with synchronous training; bench-wildfire-torch in PyTorch"
	@echo "  bench-pool       of the pool: bench-pool-core, -lab, -sim and -exact"
	@echo "make results     make bench, and then results-pages, which writes its figures into the docs"
	@echo "make soak        20 minutes of mixed collectives while links fail"
	@echo "make test        the linters, and all tests with and without sanitizers"
	@echo "make test-quick  the C tests without sanitizers"
	@echo "make test-python the tests of PyTorch and mpi4py, with TORCH=$(TORCH) in build/python"
	@echo "make test-conformance  all of PyTorch's own distributed_test, on Gloo and on plait"
	@echo "make test-wheel  pip install and the DDP example, also with OLDER_TORCH=$(OLDER_TORCH)"
	@echo "make lint        the linters alone; make format lays out the code for them"
	@echo "On Debian and Ubuntu each installs the packages that it lacks, and says so first."

install: all
	cmake --install build/library --prefix "$(PREFIX)"
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" -eq 0 ]; then PATH="$$PATH:/sbin" ldconfig; fi

demo: need-demo build/demo
	build/demo/bin/plait run -n 4 -- build/demo/bin/train --least-accuracy 86
	@scripts/show-bcube build/demo/bin/plait

# Those on real sockets come first, since they are the likeliest to miss.
bench:
	@since=$$(date +%s); $(MAKE) --keep-going --no-print-directory bench-host bench-cpu \
	    bench-pool-core bench-budgets bench-lab bench-wildfire bench-wildfire-torch \
	    bench-pool-sim bench-pool-exact bench-packets; \
	    passed=$$?; $(SUMMARY) --since $$since && test $$passed -eq 0

bench-summary:
	@$(SUMMARY)

results:
	@$(MAKE) --no-print-directory bench; passed=$$?; \
	    $(MAKE) --no-print-directory results-pages && test $$passed -eq 0

results-pages: build/python
	$(PYTHON) bench/results.py --build build/bench

bench-budgets: need-bench build/bench
	python3 -B bench/budgets.py --build build/bench $(BENCH)

bench-host: need-bench build/bench build/python
	$(PYTHON) bench/compare.py --build build/bench $(BENCH)

bench-cpu: need-bench build/bench build/python
	$(PYTHON) bench/cpu_cost.py --build build/bench $(BENCH)

soak: need-bench build/bench
	python3 -B bench/soak.py --build build/bench $(BENCH)

bench-lab: need-bench build/bench build/python
	$(PYTHON) bench/fabrics.py --build build/bench $(BENCH)

bench-packets: need-bench build/bench build/python
	$(PYTHON) bench/packets.py --build build/bench $(BENCH)

bench-wildfire: need-bench build/bench build/python
	$(PYTHON) bench/wildfire_trainer.py --build build/bench $(BENCH)

bench-wildfire-torch: need-bench build/bench build/python
	$(PYTHON) bench/torch_wildfire.py --build build/bench $(BENCH)

bench-pool: bench-pool-core bench-pool-lab bench-pool-sim bench-pool-exact

bench-pool-exact: need-test
	@$(MAKE) --no-print-directory build/release only="--target test_pool_allocate"
	python3 -B bench/pool_exact.py --build build/release

bench-pool-sim: need-bench build/bench build/python
	$(PYTHON) bench/pool_simulated.py --build build/bench $(BENCH)

bench-pool-lab: need-bench build/bench build/python
	$(PYTHON) bench/fabrics.py --build build/bench --only aggregation,sharing,pool_faults

bench-pool-core: need-bench build/bench
	python3 -B bench/pool_core.py --build build/bench

test-quick: need-test build/release
	$(TEST) build/release

test-python: need-test build/release build/python
	$(PYTHON) -m pytest

test-conformance: need-test build/python
	$(PYTHON) tests/pytorch/conformance.py

test-wheel: need-test build/python
	scripts/test-wheel build/python $(TORCH) $(OLDER_TORCH)

# Setting up Python mostly waits or takes one core, so the builds run beside it. Many tests wait too,
# so the linters take whatever time they leave.
test: need-test
	$(MAKE) build/python & python=$$!; $(MAKE) build/release build/asan build/tsan build/fuzz; \
	    built=$$?; wait $$python && test $$built -eq 0
	nice -n 19 scripts/lint build/release build/python & linters=$$!; $(MAKE) run-tests; \
	    passed=$$?; wait $$linters && test $$passed -eq 0

run-tests:
	$(TEST) build/release
	$(PYTHON) -m pytest
	scripts/test-package build/release
	scripts/test-neon build/release
	$(TEST) build/asan
	$(TEST) build/tsan
	$(TEST) build/fuzz --tests-regex '^fuzz_'

lint: need-test build/release build/python
	scripts/lint build/release build/python

format: need-test
	scripts/lint --format

clean:
	rm -rf build

need-%: always
	@scripts/install-packages $*

build/bench: need-bench
build/release: need-test

build/python: always
	scripts/setup-python $@ $(TORCH)

build/%: always
	@test -f $@/build.ninja || cmake -S . -B $@ -G Ninja --log-level=WARNING $(options_$*)
	cmake --build $@ $(only) $(if $(filter fuzz,$*),--target fuzzers)
