#!/usr/bin/env bash
# Installs the header, the libraries, the pkg-config file and the CMake package, on Linux.
#
#   capi/install.sh PREFIX          builds for release first
#   capi/install.sh PREFIX FOLDER   takes the libraries that cargo has built in FOLDER, such as target/debug
#
# With --runtime-only first, the libraries are those without the compiler. DESTDIR is put before PREFIX, for packagers.
set -euo pipefail
features=() definition= profile=release
if [ "${1:-}" = --runtime-only ]; then
    features=(--no-default-features --features runtime-only) definition=TOSAJIT_RUNTIME_ONLY profile=device
    shift
fi
[ $# = 1 ] || [ $# = 2 ] || { echo "usage: $0 [--runtime-only] PREFIX [FOLDER]" >&2; exit 2; }
capi=$(cd "$(dirname "$0")" && pwd)
prefix=$(realpath -ms "$1")
target_dir=${CARGO_TARGET_DIR:-$capi/../target}
built=${2:-$target_dir/$profile}
[ $# = 2 ] || cargo build --locked --profile $profile --manifest-path "$capi/Cargo.toml" --target-dir "$target_dir" "${features[@]}"

root=${DESTDIR:-}$prefix
install -D -m 644 "$capi/include/tosajit.h" "$root/include/tosajit.h"
install -D -m 644 "$built/libtosajit_capi.a" "$root/lib/libtosajit.a"
install -D -m 755 "$built/libtosajit_capi.so" "$root/lib/libtosajit.so.0"
ln -sf libtosajit.so.0 "$root/lib/libtosajit.so"

version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$capi/../Cargo.toml")
fill() {
    sed "s/@VERSION@/$version/; s/@DEFINITION@/$definition/; s/ @FLAG@/${definition:+ -D$definition}/" "$capi/package/$1.in"
}
mkdir -p "$root/lib/pkgconfig" "$root/lib/cmake/tosajit"
{
    echo "prefix=${prefix// /\\ }"
    fill tosajit.pc
} > "$root/lib/pkgconfig/tosajit.pc"
for file in tosajitConfig.cmake tosajitConfigVersion.cmake; do
    fill $file > "$root/lib/cmake/tosajit/$file"
done
