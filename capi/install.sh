#!/usr/bin/env bash
# Installs the header, the libraries and the pkg-config file, on Linux.
#
#   capi/install.sh PREFIX          builds for release first
#   capi/install.sh PREFIX FOLDER   takes the libraries that cargo has built in FOLDER, such as target/debug
#
# DESTDIR is put before PREFIX, for packagers.
set -euo pipefail
[ $# = 1 ] || [ $# = 2 ] || { echo "usage: $0 PREFIX [FOLDER]" >&2; exit 2; }
capi=$(cd "$(dirname "$0")" && pwd)
prefix=$(realpath -ms "$1")
built=${2:-${CARGO_TARGET_DIR:-$capi/../target}/release}
[ $# = 2 ] || cargo build --locked --release --manifest-path "$capi/Cargo.toml" --target-dir "$built/.."

root=${DESTDIR:-}$prefix
install -D -m 644 "$capi/include/tosajit.h" "$root/include/tosajit.h"
install -D -m 644 "$built/libtosajit_capi.a" "$root/lib/libtosajit.a"
install -D -m 755 "$built/libtosajit_capi.so" "$root/lib/libtosajit.so.0"
ln -sf libtosajit.so.0 "$root/lib/libtosajit.so"

version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$capi/../Cargo.toml")
mkdir -p "$root/lib/pkgconfig"
{
    echo "prefix=${prefix// /\\ }"
    sed "s/@VERSION@/$version/" "$capi/tosajit.pc.in"
} > "$root/lib/pkgconfig/tosajit.pc"
