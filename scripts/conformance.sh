#!/usr/bin/env bash
# Runs Arm's whole TOSA 1.0 conformance suite, in a Python environment that has tosa-tools.
#
#   scripts/conformance.sh DIR COMMAND...      (the command is, for one, target/release/tosajit refmodel)
#
# The tests are generated in DIR unless they are there already. They take about 4 GB.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 DIR COMMAND..." >&2; exit 2; }
dir=$(realpath -m "$1")
shift

tools=$(python -c 'import tosa_tools; print(*tosa_tools.__path__)')
paths=(
    --ref-model-path "$tools/bin/tosa_reference_model"
    --generate-lib-path "$tools/tosa_reference_model/libtosa_reference_generate_lib.so"
    --schema-path "$tools/bin/tosa.fbs"
    --flatc-path "$tools/bin/flatc"
)
# Otherwise the reference model starts gdb on every error.
export TOSA_MODEL_NO_BACKTRACE=1

if [ ! -e "$dir/generated" ]; then
    tosa_verif_conformance_generator --tosa-version 1.0 --profile all --extension all --output-type binary \
        "${paths[@]}" --build-directory "$dir/build" --output-directory "$dir/tests" -j "$(nproc)"
    touch "$dir/generated"
fi

PYTHONPATH=$(dirname "$(realpath "$0")") tosa_verif_run_tests --recursive --test "$dir/tests" \
    --profile all --extension all "${paths[@]}" --verify-path "$tools/bin/tosa_verify" \
    --sut-module tosajit_runner --sut-module-args "tosajit_runner:${*@Q}" \
    --xunit-file "$dir/result.xml" --no-color -j "$(nproc)" > "$dir/log"

# The runner's own status does not tell of failures.
python - "$dir/result.xml" <<'END'
import sys
from xml.etree import ElementTree

suite = ElementTree.parse(sys.argv[1]).find(".//testsuite[@name='tosajit_runner']")
missed = [test for test in suite if len(test.findall("failure") + test.findall("skipped"))]
for test in missed:
    print(test.get("name"))
print(f"{len(suite) - len(missed)} passed, {len(missed)} failed or skipped")
sys.exit(bool(missed) or len(suite) == 0)
END
