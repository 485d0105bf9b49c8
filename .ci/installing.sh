# What a new user does, in new environments and with release builds. Source it after common.sh.

installed=$(realpath -m "$target_dir/installed")

# They share a target folder, and so one release build of the dependencies.
check_installing() (
    export CARGO_TARGET_DIR=$installed/target
    step check_install_from_git
    step check_executorch
)

# The commit that is checked out, as a clone of it has it.
check_install_from_git() (
    local url="file://$PWD" model=$PWD/examples/digits/model.tflite input=$PWD/examples/digits/input.npy
    rm -rf "$installed/bin" "$installed/venv"
    cargo install --locked --force --git "$url" --rev "$(git rev-parse HEAD)" --root "$installed" tosajit
    python3 -m venv "$installed/venv"
    "$installed/venv/bin/pip" install --quiet "git+$url@$(git rev-parse HEAD)#subdirectory=python"
    cd /
    "$installed/bin/tosajit" run "$model" --input "$input" | grep -F "0 1 2 3 4 5 6 7 8 9"
    "$installed/venv/bin/python" -c "import numpy, sys, tosajit; print(*tosajit.load(sys.argv[1])(numpy.load(sys.argv[2]))[0])" \
        "$model" "$input" | grep -Fx "0 1 2 3 4 5 6 7 8 9"
    cd "$OLDPWD"
    "$installed/venv/bin/pip" install --quiet -r .ci/requirements.txt
    "$installed/venv/bin/pytest" -q
)

# The docs' own commands install all else. PyTorch is conda-forge's, since PyPI's brings gigabytes of CUDA.
check_executorch() (
    local environment=$installed/torch
    rm -rf "$environment"
    micromamba create -q -y -p "$environment" -c conda-forge python=3.13 pytorch-cpu=2.14 pip pytest
    export PATH=$environment/bin:$installed/bin:$PATH
    python scripts/check_docs.py docs/executorch.md docs/exporting.md
    pytest -q integrations/executorch/tests
)
