#!/usr/bin/env bash
# Prints a sysroot in which the machine's own rustc finds the standard library for another target.
#
#   scripts/standard-library.sh TARGET DIR [check]
#
# rustup fetches the library where it can. Otherwise it is built in DIR, from conda-forge's copy of its source. With `check`, that
# makes only what `cargo check` needs, and wants no linker for the target.
set -euo pipefail
target=$1 dir=$2 action=${3:-build}

# A standard library that we build must come from the source of exactly this rustc version.
version=$(rustc -vV | sed -n 's/^release: //p')
sysroot=$dir/$target-$version-$(rustc -vV | sed -n 's/^commit-hash: //p' | cut -c1-9)
if [ -e "$sysroot/.complete" ]; then
    : # built before
elif [ -d "$(rustc --print target-libdir --target "$target")" ] || timeout 120 rustup target add "$target" >&2; then
    sysroot=$(rustc --print sysroot)
else
    echo "rustup cannot add $target; building its standard library from source" >&2
    source=$dir/source-$version
    [ -d "$source" ] || micromamba create -q -y -p "$source" -c conda-forge --no-deps "rust-src=$version" >&2
    rm -rf "$sysroot"
    env -u CARGO_ENCODED_RUSTFLAGS RUSTC_BOOTSTRAP=1 __CARGO_DEFAULT_LIB_METADATA=cross-std \
        RUSTFLAGS='-Zforce-unstable-if-unmarked -Cembed-bitcode=yes --cap-lints=allow' \
        cargo "$action" -q --release --locked --target "$target" --features backtrace \
        --manifest-path "$source/lib/rustlib/src/rust/library/sysroot/Cargo.toml" --target-dir "$sysroot/build"
    mkdir -p "$sysroot/lib/rustlib/$target/lib"
    extension=$([ "$action" = check ] && echo rmeta || echo rlib)
    cp "$sysroot/build/$target/release/deps/"*."$extension" "$sysroot/lib/rustlib/$target/lib/"
    rm -rf "$sysroot/build"
    touch "$sysroot/.complete"
fi
echo "$sysroot"
