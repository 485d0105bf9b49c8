// The backends that linking or loading this registers.

#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/kernel/thread_parallel_interface.h>

#include <atomic>
#include <cstring>
#include <string>

#include "partition.h"

namespace tosajit_executorch {
namespace {

using executorch::runtime::ArrayRef;
using executorch::runtime::BackendOption;
using executorch::runtime::FreeableBuffer;
using executorch::runtime::Result;
using executorch::runtime::Span;
using namespace executorch::ET_RUNTIME_NAMESPACE;

#ifdef TOSAJIT_RUNTIME_ONLY
constexpr bool kRuntimeOnly = true;
#else
constexpr bool kRuntimeOnly = false;
#endif

void run_on_pool(void*, tosajit_task task, void* task_context, size_t count) {
    const auto run = [&](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; index++) {
            task(task_context, static_cast<size_t>(index));
        }
    };
    executorch::extension::parallel_for(0, static_cast<int64_t>(count), 1, run);
}

// What the two share. They differ in what a partition's bytes are.
class Delegate : public BackendInterface {
public:
    bool is_available() const final { return true; }

    Result<DelegateHandle*> init(BackendInitContext& context, FreeableBuffer* blob, ArrayRef<CompileSpec>) const final {
        Owned<tosajit_options> options;
        ET_CHECK_OK_OR_RETURN_ERROR(create(options, tosajit_options_create));
        // An ExecuTorch that is built without a pool has one thread.
        const auto threads = static_cast<size_t>(executorch::extension::get_thread_count());
        if (threads > 1) {
            ET_CHECK_OK_OR_RETURN_ERROR(
                check(tosajit_options_set_thread_pool(options.get(), threads, run_on_pool, nullptr)));
        }
        Owned<tosajit_model> model;
        ET_CHECK_OK_OR_RETURN_ERROR(read(context, *blob, options.get(), model));
        blob->Free();
        auto partition = std::make_unique<Partition>();
        ET_CHECK_OK_OR_RETURN_ERROR(partition->load(std::move(model)));
        return partition.release();
    }

    Error execute(BackendExecutionContext& context, DelegateHandle* handle, Values arguments) const final {
        return static_cast<Partition*>(handle)->run(context, arguments);
    }

    void destroy(DelegateHandle* handle) const final { delete static_cast<Partition*>(handle); }

private:
    virtual Error read(const BackendInitContext& context, const FreeableBuffer& blob, const tosajit_options* options,
                       Owned<tosajit_model>& model) const = 0;
};

// Compiles the TOSA flatbuffers that Arm's partitioner stores.
class TosaBackend final : public Delegate {
#ifdef TOSAJIT_RUNTIME_ONLY
    Error read(const BackendInitContext&, const FreeableBuffer&, const tosajit_options*,
               Owned<tosajit_model>&) const override {
        return fail(Error::NotSupported,
                    "the partition is not compiled, and this is the runtime-only library: link the "
                    "whole one, or give tosajit_executorch.export the CPUs to compile for");
    }
#else
    Error read(const BackendInitContext&, const FreeableBuffer& blob, const tosajit_options* options,
               Owned<tosajit_model>& model) const override {
        return create(model, tosajit_model_create, blob.data(), blob.size(), options);
    }
#endif
};

// Loads .tjit files. Those are native code, so the app must first say that it trusts them.
class CompiledBackend final : public Delegate {
public:
    static constexpr const char* kTrust = "trust_compiled";

    Error set_option(BackendOptionContext&, const Span<BackendOption>& options) override {
        for (const BackendOption& option : options) {
            const bool* value = std::get_if<bool>(&option.value);
            if (std::strncmp(option.key, kTrust, sizeof option.key) != 0 || value == nullptr) {
                return fail(Error::InvalidArgument, std::string("the only option is the bool ") + kTrust);
            }
            trusts_all_ = *value;
        }
        return Error::Ok;
    }

private:
    Error read(const BackendInitContext& context, const FreeableBuffer& blob, const tosajit_options* options,
               Owned<tosajit_model>& model) const override {
        const Result<bool> trusts_this = context.get_runtime_spec<bool>(kTrust);
        if (!(trusts_this.ok() ? trusts_this.get() : trusts_all_.load())) {
            return fail(Error::AccessFailed,
                        "the partition is native code. If you would run the file as a program, set the option "
                        "trust_compiled of TosajitCompiledBackend (in Python, call tosajit_executorch.trust_compiled)");
        }
        Owned<tosajit_compiled> compiled;
        ET_CHECK_OK_OR_RETURN_ERROR(create(compiled, tosajit_compiled_copy_trusted, blob.data(), blob.size()));
        return create(model, tosajit_model_create_from_compiled, compiled.get(), options);
    }

    // To link the library that can run nothing else is to say so.
    std::atomic<bool> trusts_all_{kRuntimeOnly};
};

// A method may be destroyed after this file's statics are, so the backends never are.
[[maybe_unused]] const Error registered[] = {
    register_backend({"TOSABackend", new TosaBackend}),
    register_backend({"TosajitCompiledBackend", new CompiledBackend}),
};

}  // namespace
}  // namespace tosajit_executorch
