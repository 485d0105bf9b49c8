# The checks of the C interface and the Python module. Source it after common.sh.

cbindgen_version=0.29.4
bindings=$target_dir/bindings

# Selecting a test too keeps the features, and so the built dependencies, that `cargo test --workspace` has.
build_bindings() {
    PYO3_BUILD_EXTENSION_MODULE=1 cargo build --locked --workspace --lib --test kernels "$@"
}

check_header() {
    local root=$cache/tosajit-cbindgen-$cbindgen_version
    [ -x "$root/bin/cbindgen" ] ||
        CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --locked --debug --root "$root" "cbindgen@$cbindgen_version"
    "$root/bin/cbindgen" --config capi/cbindgen.toml capi/functions/src/lib.rs | diff -u capi/include/tosajit.h -
}

# check_c FOLDER COMPILER [RUNNER...]: installs the libraries in FOLDER, and uses them as a C programmer would.
check_c() {
    local prefix=$bindings/$2 cc=("$2" -std=gnu11 -Wall -Wextra -Wpedantic -Werror) runner=("${@:3}") program
    command -v pkg-config > /dev/null || install_packages pkgconf
    capi/install.sh "$prefix" "$1"
    local -x PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    local shared static
    read -ra shared <<< "$(pkg-config --cflags --libs tosajit) -Wl,-rpath,$(pkg-config --variable=libdir tosajit)"
    read -ra static <<< "$(pkg-config --cflags --libs --static tosajit)"

    "${cc[@]}" examples/digits.c "${shared[@]}" -o "$prefix/digits"
    "${cc[@]}" examples/digits.c "${static[@]/#-ltosajit/-l:libtosajit.a}" -Wl,--gc-sections,-S -o "$prefix/digits-static"
    for program in digits digits-static; do
        "${runner[@]}" "$prefix/$program" examples/digits/{model.mlir,input.npy} | diff - <(echo 0 1 2 3 4 5 6 7 8 9)
    done
    "${cc[@]}" -fsyntax-only benches/overhead/run.c -I "$prefix/include"
    "${cc[@]}" capi/tests/interface.c "${shared[@]}" -pthread -o "$prefix/interface"
    "${runner[@]}" "$prefix/interface"
}

# The package as a wheel lays it out. maturin chooses other features, so it would build much of the workspace again.
check_python() {
    rm -rf "$bindings/python"
    mkdir -p "$bindings/python"
    cp -r python/tosajit "$bindings/python"
    cp "$target_dir/debug/libtosajit_python.so" "$bindings/python/tosajit/_native.abi3.so"
    PYTHONPATH=$bindings/python "$venv/bin/pytest" -q
}

check_bindings() {
    step check_header
    step build_bindings
    step check_c "$target_dir/debug" gcc
    step check_python
}

check_bindings_on_arm() {
    step build_bindings --target "$aarch64"
    # The runner is a command and its arguments.
    step check_c "$target_dir/$aarch64/debug" aarch64-linux-gnu-gcc $CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER
    step check_streaming_from_c
}

# On the libraries that check_c has installed.
check_streaming_from_c() {
    local prefix bytes
    prefix=$(realpath "$bindings/aarch64-linux-gnu-gcc")
    aarch64-linux-gnu-gcc -std=gnu11 -Wall -Wextra -Werror capi/tests/streaming.c -I "$prefix/include" \
        -L "$prefix/lib" -Wl,-rpath,"$prefix/lib" -ltosajit -o "$prefix/streaming"
    for bytes in "${sme_lengths[@]}"; do
        QEMU_CPU=$(sme_cpu "$bytes") $CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER "$prefix/streaming"
    done
}
