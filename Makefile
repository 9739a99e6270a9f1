# The commands that people type. CMake does the building; each variant has a folder under build/.

PREFIX ?= /usr/local
TEST = ctest --output-on-failure --no-tests=error --parallel 2 --test-dir

options_library =
options_demo = -DPLAIT_EXAMPLES=ON
options_bench = -DPLAIT_BENCH=ON -DPLAIT_EXAMPLES=ON
checked = -DPLAIT_TESTS=ON -DPLAIT_EXAMPLES=ON -DPLAIT_WERROR=ON
options_release = $(checked) -DPLAIT_BENCH=ON
options_asan = $(checked) -DCMAKE_C_COMPILER=clang -DPLAIT_SANITIZE=address,undefined
options_tsan = $(checked) -DCMAKE_C_COMPILER=clang -DPLAIT_SANITIZE=thread
options_fuzz = $(options_asan) -DPLAIT_FUZZ=ON

.PHONY: all install demo bench bench-host bench-lab test test-quick lint format clean help always
.NOTPARALLEL:

all: need-build build/library

help:
	@echo "make             build the library and the plait program in build/library"
	@echo "make install     install them; PREFIX=$(PREFIX) and DESTDIR say where"
	@echo "make demo        train a model on four ranks, and show an emulated BCube"
	@echo "make bench-host  compare with Open MPI and MPICH on this host; BENCH=--help has options"
	@echo "make bench-lab   compare with bounds and Open MPI on emulated fabrics; likewise"
	@echo "make bench       both"
	@echo "make test        the linters, and all tests with and without sanitizers"
	@echo "make test-quick  the tests without sanitizers"
	@echo "make lint        the linters alone; make format lays out the code for them"
	@echo "On Debian and Ubuntu each installs the packages that it lacks, and says so first."

install: all
	cmake --install build/library --prefix "$(PREFIX)"
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" -eq 0 ]; then PATH="$$PATH:/sbin" ldconfig; fi

demo: need-demo build/demo
	build/demo/bin/plait run -n 4 -- build/demo/bin/train --least-accuracy 86
	@scripts/show-bcube build/demo/bin/plait

bench:
	@$(MAKE) --keep-going --no-print-directory bench-host bench-lab

bench-host: need-bench build/bench
	python3 bench/compare.py --build build/bench $(BENCH)

bench-lab: need-bench build/bench
	python3 bench/fabrics.py --build build/bench $(BENCH)

test-quick: need-test build/release
	$(TEST) build/release

test: lint test-quick build/asan build/tsan build/fuzz
	scripts/test-package build/release
	scripts/test-neon build/release
	$(TEST) build/asan
	$(TEST) build/tsan
	$(TEST) build/fuzz --tests-regex '^fuzz_'

lint: need-test build/release
	scripts/lint build/release

format: need-test
	scripts/lint --format

clean:
	rm -rf build

need-%: always
	@scripts/install-packages $*

build/%: always
	@test -f $@/build.ninja || cmake -S . -B $@ -G Ninja --log-level=WARNING $(options_$*)
	cmake --build $@ $(if $(filter fuzz,$*),--target fuzzers)
