// app MODEL.pte TEMPORARY_BYTES [trust|distrust]: does what Python's runtime cannot.
// It runs the model twice on ones, and prints the temporary bytes that it was lent, and then its first output.

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>
#include <string>
#include <vector>

using namespace executorch::extension;
using namespace executorch::runtime;

static size_t lent = 0;

struct Counting : MemoryAllocator {
    using MemoryAllocator::MemoryAllocator;

    void* allocate(size_t size, size_t alignment) override {
        void* memory = MemoryAllocator::allocate(size, alignment);
        lent += memory == nullptr ? 0 : size;
        return memory;
    }
};

int main(int argc, char** argv) {
    std::vector<uint8_t> memory(std::stoul(argv[2]), 0xFF);
    Module module(argv[1], Module::LoadMode::File, nullptr, nullptr,
                  std::make_unique<Counting>(memory.size(), memory.data()));
    BackendOptions<1> options;
    LoadBackendOptionsMap map;
    if (argc > 3) {
        options.set_option("trust_compiled", argv[3] == std::string("trust"));
        map.set_options("TosajitCompiledBackend", options.view());
    }
    if (module.load(map) != Error::Ok) {
        return 1;
    }
    const auto declared = module.method_meta("forward")->input_tensor_meta(0);
    const TensorPtr input = ones({declared->sizes().begin(), declared->sizes().end()});
    if (!module.forward(input).ok()) {
        return 1;
    }
    const auto outputs = module.forward(input);
    const auto& output = outputs->at(0).toTensor();
    std::printf("%zu", lent);
    for (ssize_t index = 0; index < output.numel(); index++) {
        std::printf(" %.9g", output.const_data_ptr<float>()[index]);
    }
}
