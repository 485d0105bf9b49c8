// Runs a program's method `forward` on the floats of standard input, and prints its scores.
// Nothing here names tosajit: to link tosajit::executorch is enough.

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>

using namespace executorch::extension;

int main(int argc, char** argv) {
    if (argc != 2) {
        std::fputs("usage: classify MODEL.pte < FLOATS\n", stderr);
        return 2;
    }
    // ExecuTorch logs the cause of each failure.
    Module module(argv[1]);
    const auto method = module.method_meta("forward");
    if (!method.ok()) {
        return 1;
    }
    const auto declared = method->input_tensor_meta(0);
    if (!declared.ok()) {
        return 1;
    }

    const TensorPtr input = empty({declared->sizes().begin(), declared->sizes().end()});
    if (std::fread(input->mutable_data_ptr(), 1, input->nbytes(), stdin) != input->nbytes()) {
        std::fprintf(stderr, "the input must have %zu bytes\n", input->nbytes());
        return 1;
    }
    const auto outputs = module.forward(input);
    if (!outputs.ok()) {
        return 1;
    }

    const auto& scores = outputs->at(0).toTensor();
    for (ssize_t index = 0; index < scores.numel(); index++) {
        std::printf("%.3f%c", scores.const_data_ptr<float>()[index], index + 1 < scores.numel() ? ' ' : '\n');
    }
}
