# Each target installs what it needs (scripts/setup). README.md and docs/architecture.md say what
# they are for.

PORT ?= 6379
PREFIX ?= /usr/local
# The architecture for `make package` on Linux: x86_64 or aarch64.
ARCH ?= $(shell uname -m)
# The sections for `make bench`, such as "bloom bulk". The default is all.
SECTIONS ?=
# The targets for `make fuzz`, such as "bulk rdb". The default is all.
TARGETS ?=
SECONDS_EACH ?= 600
# The packages for `make test-bindings` and `make bench-bindings`, such as "python". The default is all.
LANGUAGES ?=
# The servers of `make test-matrix`, as packages of conda-forge.
MATRIX ?= redis-server=6.2 redis-server=7.2 redis-server=8.8 valkey-server=9.1 valkey-server=9.1+io-threads

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
MODULE := $(TARGET)/release/libbloomline.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
TOOLS := $(TARGET)/tools
SETUP := scripts/setup

# A newer Rust brings new lints, which must not stop a user's `make test`.
RUST_VERSION := $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
DENY_WARNINGS = $(if $(filter $(RUST_VERSION).%,$(word 2,$(shell rustc --version))),-D warnings)

# Puts a server and redis-cli on the PATH of the command that follows. RedisBloom needs Redis 8.
WITH_SERVER = tools="$$($(SETUP) server $(if $(PEER),redis-server=8.8))" && PATH="$$tools:$$PATH"
with_conda = tools="$$($(SETUP) server $(1))" && PATH="$$tools:$$PATH" REDIS_SERVER="$$tools/redis-server"
IGNORED_TESTS = cargo test --locked --test '*' -- --ignored --nocapture

export PEER TOOLS

.PHONY: compiler build module run demo cluster test lint lint-fuzz lint-scripts test-clients \
	test-matrix test-peer test-arm test-alerts test-valgrind soak fuzz bench \
	bench-filter install package clean python java node lint-bindings test-bindings bench-bindings

compiler:
	@$(SETUP) compiler

build: compiler
	cargo build --locked --release --package bloomline --package bloomline-cli

module: compiler
	cargo build --locked --release --package bloomline

run: build
	@$(WITH_SERVER) scripts/run "$(MODULE)" $(PORT)

demo: build
	@$(WITH_SERVER) scripts/demo "$(MODULE)"

cluster: PORT = 7001
cluster: build
	@$(WITH_SERVER) scripts/cluster "$(MODULE)" $(PORT)

test: lint
	$(WITH_SERVER) cargo test --locked

lint: compiler
	@$(SETUP) rust-linters
	cargo fmt --all --check
	rustfmt --check --edition 2024 fuzz/src/lib.rs fuzz/src/bin/*.rs
	cargo clippy --locked --workspace --all-targets -- $(DENY_WARNINGS)

lint-fuzz: compiler
	@$(SETUP) rust-linters
	scripts/fuzz --check $(DENY_WARNINGS)

lint-scripts:
	@$(SETUP) clients
	"$(TOOLS)/python/bin/shellcheck" --external-sources scripts/* packaging/*.sh packaging/*/*.sh .ci/run
	"$(TOOLS)/python/bin/ruff" check --no-cache examples/clients
	"$(TOOLS)/python/bin/mypy" --cache-dir "$(TOOLS)/mypy" examples/clients/*.py
	PATH="$(TOOLS)/nodejs-22/bin:$$PATH" npm --prefix examples/clients run --silent lint

test-clients: compiler lint-scripts
	$(call with_conda,redis-server=8.8) PYTHON="$(TOOLS)/python/bin/python" \
		PATH="$(TOOLS)/nodejs-22/bin:$$PATH" cargo test --locked --test '*' -- --include-ignored examples::

test-matrix: module
	BLOOMLINE_MODULE="$(MODULE)" scripts/matrix $(MATRIX)

test-peer: compiler
	$(WITH_SERVER) $(IGNORED_TESTS) peer

test-arm: compiler
	$(WITH_SERVER) scripts/test-arm

test-alerts:
	promtool="$$($(SETUP) promtool)" && "$$promtool" test rules packaging/prometheus/alerts.test.yml

test-valgrind: module
	@$(SETUP) valgrind
	$(WITH_SERVER) scripts/valgrind "$(MODULE)"

# Debian's server is built without active defragmentation.
soak: compiler
	$(call with_conda,redis-server=8.8) cargo test --locked --tests -- --ignored --nocapture soak

fuzz: compiler
	@$(SETUP) fuzzer
	SECONDS_EACH=$(SECONDS_EACH) scripts/fuzz $(TARGETS)

bench: build
	$(WITH_SERVER) BLOOMLINE_MODULE="$(MODULE)" \
		cargo run --locked --release --package bloomline-bench -- $(SECTIONS)

bench-filter: compiler
	cargo bench --locked --package bloomline-bench --bench filter

install: build
	scripts/lay-out "$(TARGET)/release" "$(TARGET)/install"
	DESTDIR="$(DESTDIR)" "$(TARGET)/install/install.sh" "$(abspath $(PREFIX))"

package: compiler
	scripts/package $(ARCH)

python java node:
	@$(SETUP) rust
	scripts/package-binding $@

lint-bindings:
	@$(SETUP) rust-linters
	cd bindings && cargo fmt --check
	cargo clippy --locked --manifest-path bindings/Cargo.toml --target-dir "$(TARGET)" -- $(DENY_WARNINGS)

test-bindings: compiler lint-bindings
	$(WITH_SERVER) scripts/test-bindings $(LANGUAGES)

bench-bindings: PORT = 6390
bench-bindings: module
	$(WITH_SERVER) scripts/bench-bindings "$(MODULE)" $(PORT) $(LANGUAGES)

clean:
	cargo clean
