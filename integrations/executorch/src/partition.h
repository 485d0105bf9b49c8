// One delegated part of a method, as it runs.
#pragma once

#include <executorch/runtime/backend/backend_execution_context.h>
#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/core/span.h>

#include <vector>

#include "handles.h"
#include "tensors.h"

namespace tosajit_executorch {

using executorch::ET_RUNTIME_NAMESPACE::BackendExecutionContext;
using Values = executorch::runtime::Span<executorch::runtime::EValue*>;

// ExecuTorch runs a method on one thread at a time, so this has one session.
class Partition {
public:
    Error load(Owned<tosajit_model> model);

    // `arguments` are the inputs, and then the outputs.
    Error run(BackendExecutionContext& context, Values arguments);

private:
    Error bind_inputs(Values inputs);
    Error bind_outputs(Values outputs);
    Error specialize();
    Error borrow_arena(executorch::runtime::MemoryAllocator* allocator);
    Error run_profiled(executorch::runtime::EventTracer& tracer);

    Owned<tosajit_model> model_;
    Owned<tosajit_session> session_;
    Owned<tosajit_run_options> run_options_;

    // The model for the shapes of the last run.
    Owned<tosajit_model> specialized_;
    std::vector<Shape> specialized_shapes_;

    std::vector<tosajit_input> inputs_;
    std::vector<Shape> shapes_;
    // For each input, which of the values it is.
    std::vector<size_t> chosen_;
    std::vector<tosajit_output> outputs_;
    // The outputs' sizes before the first run, which are those that their memory was planned for.
    std::vector<Shape> largest_;

    // An allocator logs each refusal, so it is not asked again for as much.
    size_t refused_bytes_ = SIZE_MAX;
};

}  // namespace tosajit_executorch
