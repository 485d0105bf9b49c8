# The checks of compiled models, the runtime-only library and other systems. Source it after bindings.sh.

runtime_only=(-p tosajit-capi --no-default-features --features runtime-only)
deployed=$target_dir/deployed
# Stripped, for aarch64.
max_runtime_bytes=600000

# There is no linker for these here, let alone a device.
check_other_systems() {
    local target sysroot
    for target in aarch64-linux-android aarch64-apple-darwin; do
        sysroot=$(scripts/standard-library.sh "$target" "$cache/aarch64-cross" check)
        cargo clippy --locked -p tosajit-capi --target "$target" \
            --config "target.$target.rustflags = ['--sysroot=$sysroot']" -- -D warnings
    done
}

# examples/linked, as docs/deploying.md builds it. QEMU needs executable memory itself, so this is for the host.
check_linked() {
    local prefix
    prefix=$(realpath -m "$deployed/host")
    command -v cmake > /dev/null || install_packages cmake make
    capi/install.sh --runtime-only "$prefix"
    cmake --log-level=WARNING -S examples/linked -B "$prefix/linked" -DCMAKE_C_FLAGS="-Wall -Wextra -Werror" \
        -DCMAKE_PREFIX_PATH="$prefix" -DTOSAJIT_COMMAND="$(realpath "$target_dir/debug/tosajit")"
    cmake --build "$prefix/linked" --clean-first
    tail -c 640 examples/digits/input.npy | "$prefix/linked/linked" | diff - <(echo 0 1 2 3 4 5 6 7 8 9)
}

check_mach_o() {
    local object=$deployed/model.o listing wanted
    command -v llvm-objdump-22 > /dev/null || install_packages llvm-22
    "$target_dir/debug/tosajit" compile examples/digits/model.tflite --cpu apple-m1,apple-m4 --system ios -o "$object"
    listing=$(llvm-objdump-22 --syms --reloc "$object" && llvm-objdump-22 --disassemble "$object")
    for wanted in "file format mach-o arm64" _model_tjit ARM64_RELOC_UNSIGNED sdot; do
        [[ $listing == *"$wanted"* ]] || { echo "llvm-objdump does not show '$wanted'" >&2; return 1; }
    done
}

# The library as it is shipped, and a program on it that stands in for `tosajit run`.
install_runtime_on_arm() {
    local prefix bytes
    prefix=$(realpath -m "$deployed/arm")
    cargo build --locked --profile device "${runtime_only[@]}" --target "$aarch64"
    capi/install.sh --runtime-only "$prefix" "$target_dir/$aarch64/device"
    bytes=$(stat -c %s "$prefix/lib/libtosajit.so.0")
    echo "the runtime-only library has $bytes bytes, and may have $max_runtime_bytes"
    [ "$bytes" -le "$max_runtime_bytes" ]
    aarch64-linux-gnu-gcc -std=gnu11 -Wall -Wextra -Werror -DTOSAJIT_RUNTIME_ONLY capi/tests/run_compiled.c -I "$prefix/include" \
        -L "$prefix/lib" -Wl,-rpath,"$prefix/lib" -ltosajit -o "$prefix/run_compiled"
}

# check_compiled_networks NETWORKS: compiles each here into one file, and runs that on three Arm CPUs.
check_compiled_networks() {
    local copies=$deployed/models network cpu
    rm -rf "$copies"
    cp -rs "$(realpath "$models")" "$copies"
    for network in ${1//,/ }; do
        "$target_dir/debug/tosajit" compile "$copies/$network/model.tosa" --cpu cortex-a53,neoverse-n1,armv9-sme \
            -o "$copies/$network/model.tjit"
    done
    # With the name, a CPU that cannot run the code for it fails, and does not take another's.
    for cpu in cortex-a53:cortex-a53 neoverse-n1:neoverse-n1 "armv9-sme:$(sme_cpu 64)"; do
        QEMU_CPU=${cpu#*:} "$venv/bin/python" scripts/check_models.py "$copies" --only "$1" --forms model.tjit \
            --runner "$CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER" -- "$deployed/arm/run_compiled" --cpu "${cpu%%:*}"
    done
}
