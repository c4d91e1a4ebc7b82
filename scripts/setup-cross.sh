# shellcheck shell=bash
# The part of scripts/setup that builds for other machines, and emulates one.

# Prints a folder that has cargo-zigbuild, and a python3 that has Zig.
zig() {
  python_packages "$TOOLS/zig" packaging/requirements.txt
  echo "$TOOLS/zig/bin"
}

# Makes the standard library of a target available. Where rustup cannot, builds it from its source
# and prints the sysroot that has it.
rust_target() {
  local target=$1 version source
  version=$(rustc --version | cut -d' ' -f2)
  local sysroot=$TOOLS/sysroot-$version
  local libraries=$sysroot/lib/rustlib/$target/lib
  if [ -d "$(rustc --print target-libdir --target "$target")" ]; then return; fi
  if [ ! -d "$libraries" ]; then
    if rustup target add "$target" >&2; then return; fi
    source=$(conda_package "rust-src=$version" --no-deps)/../lib/rustlib/src/rust/library
    RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zforce-unstable-if-unmarked -Cembed-bitcode=yes" \
      cargo build --locked --release --manifest-path "$source/sysroot/Cargo.toml" \
      --features backtrace,panic-unwind --target "$target" --target-dir "$sysroot/build" >&2
    mkdir -p "$libraries"
    cp "$sysroot/build/$target"/release/deps/*.{rlib,rmeta} "$libraries"
  fi
  echo "$sysroot"
}

# Prints a folder with Debian's arm64 libraries, and a `redis-server` that runs under qemu.
arm_server() {
  local root=$TOOLS/arm64
  has qemu-aarch64 || system_packages qemu qemu-user qemu-user qemu
  if [ ! -x "$root/redis-server" ]; then
    unpack_debs "$root" arm64 install --download-only --no-install-recommends redis-tools
    [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
    # The server's test for a fault of some ARM kernels misfires under qemu.
    cat >"$root/redis-server" <<TEXT
#!/bin/sh
exec qemu-aarch64 -L "$root" -0 redis-server "$root/usr/bin/redis-check-rdb" "\$@" --ignore-warnings ARM64-COW-BUG
TEXT
    chmod +x "$root/redis-server"
  fi
  echo "$root"
}
