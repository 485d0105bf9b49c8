# What .ci/run and .ci/full share. Source it from the project's root.
#
# .ci/run uses the dev profile, which optimizes dependencies: Cranelift takes minutes to build, so it is built once
# per architecture. The networks thus also run with overflow checks and debug assertions on.

cache=${XDG_CACHE_HOME:-$HOME/.cache}
venv=$cache/tosajit-ci-venv
target_dir=${CARGO_TARGET_DIR:-target}
aarch64=aarch64-unknown-linux-gnu
# QEMU's names for plain NEON, for NEON with dotprod and fp16, and for that with i8mm, bf16 and fmlal.
arm_cpus=(cortex-a53 neoverse-n1 max,sme=off)
# The bytes of a streaming register.
sme_lengths=(16 64 256)

# The networks are other people's and are kept outside the repository; without them, their checks are skipped.
models=${TOSAJIT_MODELS:-../shared/models}
int8_networks=ad_int8,kws_int8,vww_int8,resnet8_int8,mobilenetv2_int8,resnet18_int8
other_networks=deeplabv3_uint8,minilm2_fp32,minilm2_int8,mobilenetv2_fp32,resnet8_fp32

step() {
    printf '\n== [%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"
    "$@"
}

install_python_tools() {
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r .ci/requirements.txt
}

install_aarch64() {
    # RUSTFLAGS would override the flags that the setup gives that target.
    unset RUSTFLAGS
    scripts/setup-aarch64.sh "$cache/aarch64-cross"
    . "$cache/aarch64-cross/env.sh"
}

# sme_cpu BYTES: QEMU's name for a CPU with SME, on which NEON is illegal while streaming.
sme_cpu() {
    echo "max,sme_fa64=off,sme-default-vector-length=$1"
}

# Debian 12's QEMU lacks SME2, and gets a kind of smopa wrong. This makes conda-forge's the runner.
use_newer_qemu() {
    local root=$cache/tosajit-qemu-10
    [ -x "$root/bin/qemu-execve-aarch64" ] || micromamba create -q -y -p "$root" -c conda-forge 'qemu-execve-aarch64>=10.1'
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="$root/bin/qemu-execve-aarch64 -L /usr/aarch64-linux-gnu"
}

# check_networks NETWORKS FORMS [RUN FLAG...]
check_networks() {
    "$venv/bin/python" scripts/check_models.py "$models" --only "$1" --forms "$2" \
        -- "$target_dir/debug/tosajit" "${@:3}"
}

# check_networks_on_arm QEMU_CPU NETWORKS FORMS [RUN FLAG...]
check_networks_on_arm() {
    QEMU_CPU=$1 "$venv/bin/python" scripts/check_models.py "$models" --only "$2" --forms "$3" \
        --runner "$CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER" -- "$target_dir/$aarch64/debug/tosajit" "${@:4}"
}

# check_all_networks [RUN FLAG...]
check_all_networks() {
    check_networks "$int8_networks" model.tosa,model.mlir "$@"
    check_networks "$other_networks" model.tosa "$@"
}

# check_spills CPU,CPU...
check_spills() {
    "$venv/bin/python" scripts/check_spills.py "$models"/*/model.tosa --cpus "$1" -- "$target_dir/debug/tosajit"
}

# host_runs CPU: whether this machine has that CPU's instructions. Any other failure ends the script.
host_runs() {
    local error
    error=$("$target_dir/debug/tosajit" bench examples/embedding/model.mlir --runs 1 --cpu "$1" 2>&1 >/dev/null) && return
    [[ $error == *"cannot run code for"* ]] || { echo "$error" >&2; exit 1; }
    echo "skipping $1, which this machine cannot run"
    return 1
}

# check_networks_for_cpus CPU...: every network, on both back ends.
check_networks_for_cpus() {
    local cpu backend
    for cpu; do
        host_runs "$cpu" || continue
        for backend in auto cranelift; do
            step check_all_networks --cpu "$cpu" --backend "$backend"
        done
    done
}

have_networks() {
    [ -d "$models" ] && return
    echo "skipping the networks: there is no $models"
    return 1
}

install_packages() {
    local sudo
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq || true # one unreachable source must not stop the install
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends "$@"
}

# Generating Arm's tests takes minutes on one core, so it runs beside the builds. A seed's tests are kept.
# The reference model passes all those of seeds 1 and 2, so they need no vetting.
start_generating() {
    arm_tests=$cache/tosajit-judge-$(cat scripts/judge.py .ci/requirements.txt | cksum | cut -d' ' -f1)-$1
    if [ ! -e "$arm_tests/manifest.json" ]; then
        rm -rf "$arm_tests"
        "$venv/bin/python" scripts/judge.py generate "$arm_tests" --seed "$1" --unvetted &
        generating=$!
    fi
}

# judge EVERY COMMAND...: runs every EVERYth of Arm's tests.
judge() {
    [ -z "${generating:-}" ] || wait "$generating"
    generating=
    "$venv/bin/python" scripts/judge.py run "$arm_tests" --every "$1" -- "${@:2}"
}

# judge_on_arm QEMU_CPU EVERY [FLAG...]
judge_on_arm() {
    # The runner is a command and its arguments.
    QEMU_CPU=$1 judge "$2" $CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER "$target_dir/$aarch64/debug/tosajit" refmodel "${@:3}"
}
