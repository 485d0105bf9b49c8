#!/usr/bin/env bash
# Lets the machine's own rustc build for aarch64 and runs the result under qemu-user.
#
#   scripts/setup-aarch64.sh [DIR] && . DIR/env.sh      (DIR defaults to ~/.cache/aarch64-cross)
#   QEMU_CPU=neoverse-n1 cargo test --target aarch64-unknown-linux-gnu
#
# Installs three Debian packages, and the aarch64 standard library.
set -euo pipefail

target=aarch64-unknown-linux-gnu
dir=${1:-${XDG_CACHE_HOME:-$HOME/.cache}/aarch64-cross}
mkdir -p "$dir"
dir=$(cd "$dir" && pwd)

packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
if [ "$(dpkg-query -W -f='${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -cx installed)" != ${#packages[@]} ]; then
    sudo=; [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq || true # one unreachable source must not stop the install
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 \
        install -y -qq --no-install-recommends "${packages[@]}"
fi

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
sysroot=$("$(dirname "$0")/standard-library.sh" $target "$dir")

# These apply to the aarch64 target only. A plain RUSTFLAGS in the environment overrides them.
cat > "$dir/env.sh" <<ENV
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS='--sysroot=$sysroot'
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTDOCFLAGS='--sysroot=$sysroot'
ENV
echo "ready: . $dir/env.sh"
