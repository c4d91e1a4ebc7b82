# Each target installs what it needs (scripts/setup). README.md says what they are for.

PORT ?= 6379
PREFIX ?= /usr/local
# Of `make bench`, such as "bloom bulk"; all by default.
SECTIONS ?=
# Of `make fuzz`, such as "bulk rdb"; all by default.
TARGETS ?=
SECONDS_EACH ?= 600
MATRIX ?= redis-server=6.2 redis-server=7.2 redis-server=8.8 valkey-server=9.1

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
LIBRARY := libbloomline.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
MODULE := $(TARGET)/release/$(LIBRARY)
PACKAGE := bloomline-$(VERSION)-$(shell uname -s | tr A-Z a-z)-$(shell uname -m)
SETUP := TOOLS="$(TARGET)/tools" scripts/setup

# Puts a server and redis-cli on the PATH of the command that follows. RedisBloom needs Redis 8.
WITH_SERVER = tools="$$($(SETUP) server $(if $(PEER),redis-server=8.8))" && PATH="$$tools:$$PATH"
IGNORED_TESTS = cargo test --locked --test server -- --ignored --nocapture

export PEER

.PHONY: build run demo cluster test lint test-clients test-matrix test-peer test-valgrind soak fuzz \
	bench bench-filter package install clean compiler

compiler:
	@$(SETUP) compiler

build: compiler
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
	rustfmt --check --edition 2024 fuzz/src/*.rs fuzz/src/bin/*.rs
	cargo clippy --locked --all-targets -- -D warnings

# Also lints the scripts, whose linters come with the clients.
test-clients: compiler
	@$(SETUP) clients
	"$(TARGET)/tools/python/bin/shellcheck" --external-sources scripts/* .ci/run
	"$(TARGET)/tools/python/bin/ruff" check --no-cache examples/clients
	"$(TARGET)/tools/python/bin/mypy" --cache-dir "$(TARGET)/tools/mypy" examples/clients/redis_py.py
	$(call with_conda,redis-server=8.8) PYTHON="$(TARGET)/tools/python/bin/python" \
		PATH="$(TARGET)/tools/nodejs-22/bin:$$PATH" sh -c \
		'npm --prefix examples/clients run --silent lint && cargo test --locked -- --include-ignored client'

with_conda = tools="$$($(SETUP) server $(1))" && REDIS_SERVER="$$tools/redis-server"

test-matrix: compiler
	cargo build --locked --examples
	for server in $(MATRIX); do \
		echo "== $$server"; $(call with_conda,$$server) cargo test --locked --test server || exit; \
	done

test-peer: compiler
	$(WITH_SERVER) $(IGNORED_TESTS) peer::

test-valgrind: build
	@$(SETUP) valgrind
	$(WITH_SERVER) scripts/valgrind "$(MODULE)"

soak: compiler
	$(WITH_SERVER) $(IGNORED_TESTS) soak

fuzz: compiler
	@$(SETUP) fuzzer
	SECONDS_EACH=$(SECONDS_EACH) scripts/fuzz $(TARGETS)

bench: build
	$(WITH_SERVER) BLOOMLINE_MODULE="$(MODULE)" cargo run --locked --release --package bloomline-bench -- $(SECTIONS)

bench-filter: compiler
	cargo bench --locked --package bloomline-bench --bench filter

# Lays out the module, a configuration that loads it from $(2), and the manual, under $(1).
define lay_out
	mkdir -p "$(1)/lib" "$(1)/share/bloomline"
	install -m 755 "$(MODULE)" "$(1)/lib/"
	sed 's|^loadmodule .*|loadmodule "$(2)/lib/$(LIBRARY)"|' redis.conf > "$(1)/share/bloomline/redis.conf"
	cp -R README.md docs "$(1)/share/bloomline/"
	mkdir -p "$(1)/share/bloomline/examples/clients"
	cp examples/*.rs "$(1)/share/bloomline/examples/"
	cp examples/clients/*.rs examples/clients/*.py examples/clients/node_redis.mjs \
		"$(1)/share/bloomline/examples/clients/"
endef

install: build
	$(call lay_out,$(DESTDIR)$(PREFIX),$(abspath $(PREFIX)))
	@echo 'Start it with: redis-server $(abspath $(PREFIX))/share/bloomline/redis.conf'

package: build
	rm -rf "$(TARGET)/$(PACKAGE)"
	$(call lay_out,$(TARGET)/$(PACKAGE),.)
	tar -C "$(TARGET)" -czf "$(TARGET)/$(PACKAGE).tar.gz" $(PACKAGE)
	@echo 'Wrote $(TARGET)/$(PACKAGE).tar.gz'

clean:
	cargo clean
