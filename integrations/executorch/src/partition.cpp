#include "partition.h"

#include <executorch/runtime/core/event_tracer_hooks_delegate.h>
#include <executorch/runtime/platform/platform.h>

#include <string>

namespace tosajit_executorch {
namespace {

using executorch::runtime::EValue;

// An allocator of size 0 calls malloc and free in each run. From here on glibc then maps new pages, which all fault.
constexpr size_t kMappedAfresh = 32 << 20;

std::string describe_value(const EValue* value) {
    return value->isTensor() ? describe(value->toTensor()) : "not a tensor";
}

}  // namespace

Error Partition::load(Owned<tosajit_model> model) {
    model_ = std::move(model);
    inputs_.resize(tosajit_model_input_count(model_.get()));
    shapes_.resize(inputs_.size());
    outputs_.resize(tosajit_model_output_count(model_.get()));
    // The session's own arena takes no memory until a run uses it.
    ET_CHECK_OK_OR_RETURN_ERROR(create(session_, tosajit_session_create, model_.get()));
    return create(run_options_, tosajit_run_options_create);
}

Error Partition::run(BackendExecutionContext& context, Values arguments) {
    if (arguments.size() < inputs_.size() + outputs_.size()) {
        return fail(Error::InvalidProgram, "the partition has " + std::to_string(inputs_.size()) + " inputs and " +
                                               std::to_string(outputs_.size()) + " outputs, but is called with " +
                                               std::to_string(arguments.size()) + " values");
    }
    const size_t first_output = arguments.size() - outputs_.size();
    ET_CHECK_OK_OR_RETURN_ERROR(bind_inputs({arguments.data(), first_output}));
    ET_CHECK_OK_OR_RETURN_ERROR(specialize());
    ET_CHECK_OK_OR_RETURN_ERROR(bind_outputs({arguments.data() + first_output, outputs_.size()}));
    ET_CHECK_OK_OR_RETURN_ERROR(borrow_arena(context.get_temp_allocator()));
    if (context.event_tracer() != nullptr) {
        return run_profiled(*context.event_tracer());
    }
    return check(tosajit_session_run(session_.get(), inputs_.data(), inputs_.size(), outputs_.data(), outputs_.size(),
                                     run_options_.get()));
}

// Arm's lowering leaves out of the graph an input whose values it does not need, but ExecuTorch still passes it. So the
// graph's inputs are some of the values, in order. These are the earliest that fit, and are certain if none could be
// later.
Error Partition::bind_inputs(Values values) {
    const auto input = [&](size_t index) { return tosajit_model_input(model_.get(), index); };
    const auto shape_as = [&](size_t value, size_t index) {
        return values[value]->isTensor() ? shape_as_input(values[value]->toTensor(), input(index)) : std::nullopt;
    };
    const auto refuse = [&](Error error, const std::string& why) {
        const std::string taken = join(inputs_.size(), [&](size_t index) { return describe(input(index)); });
        const std::string given = join(values.size(), [&](size_t index) { return describe_value(values[index]); });
        return fail(error,
                    "the partition takes (" + taken + ") in the order of memory, but is given (" + given + ")" + why);
    };

    chosen_.clear();
    for (size_t value = 0; value < values.size() && chosen_.size() < inputs_.size(); value++) {
        const size_t index = chosen_.size();
        if (const std::optional<Shape> shape = shape_as(value, index)) {
            const Tensor& tensor = values[value]->toTensor();
            shapes_[index] = *shape;
            inputs_[index] = {tensor.const_data_ptr(), tensor.nbytes(), shapes_[index].sizes.data(), shape->rank};
            chosen_.push_back(value);
        }
    }
    if (chosen_.size() < inputs_.size()) {
        return refuse(Error::InvalidArgument, "");
    }
    for (size_t index = 0; index < inputs_.size(); index++) {
        const size_t next = index + 1 < inputs_.size() ? chosen_[index + 1] : values.size();
        for (size_t later = chosen_[index] + 1; later < next; later++) {
            if (values[later] != values[chosen_[index]] && shape_as(later, index)) {
                return refuse(Error::InvalidProgram,
                              ". The file does not say which of those it has dropped: export it "
                              "with tosajit_executorch.export, which keeps them all");
            }
        }
    }
    return Error::Ok;
}

Error Partition::specialize() {
    if (specialized_ != nullptr && shapes_ == specialized_shapes_) {
        return Error::Ok;
    }
    specialized_shapes_ = shapes_;
    return create(specialized_, tosajit_model_specialize, model_.get(), inputs_.data(), inputs_.size());
}

Error Partition::bind_outputs(Values values) {
    for (size_t index = 0; index < values.size(); index++) {
        const tosajit_tensor* output = tosajit_model_output(specialized_.get(), index);
        if (values[index]->isTensor() && largest_.size() == index) {
            largest_.push_back(sizes_of(values[index]->toTensor()));
        }
        if (!values[index]->isTensor() || !resize_as_output(values[index]->toTensor(), largest_[index], output)) {
            return fail(Error::InvalidArgument, "output " + std::to_string(index) + " of the partition is " +
                                                    describe(output) + " in the order of memory, but the method's is " +
                                                    describe_value(values[index]));
        }
        const Tensor& tensor = values[index]->toTensor();
        outputs_[index] = {tensor.mutable_data_ptr(), tensor.nbytes()};
    }
    return Error::Ok;
}

// The partitions and the operators of a method then share one scratch memory.
Error Partition::borrow_arena(executorch::runtime::MemoryAllocator* allocator) {
    const size_t bytes = tosajit_model_arena_bytes(specialized_.get());
    void* arena = nullptr;
    if (allocator != nullptr && bytes > 0 && bytes < refused_bytes_ &&
        (allocator->size() > 0 || bytes < kMappedAfresh)) {
        arena = allocator->allocate(bytes, TOSAJIT_ARENA_ALIGNMENT);
        refused_bytes_ = arena == nullptr ? bytes : refused_bytes_;
    }
    return check(tosajit_run_options_set_arena(run_options_.get(), arena, bytes));
}

// Kernels may overlap, or take turns tile by tile. The profiler wants the same events in every run, so each is one
// event with its whole time, and they are laid end to end.
Error Partition::run_profiled(executorch::runtime::EventTracer& tracer) {
    const et_tick_ratio_t tick = executorch::runtime::pal_ticks_to_ns_multiplier();
    et_timestamp_t start = executorch::runtime::pal_current_ticks();
    Owned<tosajit_profile> profile;
    ET_CHECK_OK_OR_RETURN_ERROR(create(profile, tosajit_session_profile, session_.get(), inputs_.data(), inputs_.size(),
                                       outputs_.data(), outputs_.size(), run_options_.get()));
    for (size_t index = 0; const tosajit_step* step = tosajit_profile_step(profile.get(), index); index++) {
        const std::string name = std::to_string(index) + ": " + step->operators + " " + step->shapes;
        const et_timestamp_t end = start + step->nanoseconds * tick.denominator / tick.numerator;
        executorch::runtime::event_tracer_log_profiling_delegate(
            &tracer, name.c_str(), executorch::runtime::kUnsetDelegateDebugIntId, start, end);
        start = end;
    }
    return Error::Ok;
}

}  // namespace tosajit_executorch
