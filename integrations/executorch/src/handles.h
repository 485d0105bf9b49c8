// Owners of the C interface's handles.
#pragma once

#include <tosajit.h>

#include <memory>

#include "errors.h"

namespace tosajit_executorch {

struct Destroy {
    void operator()(tosajit_compiled* handle) const { tosajit_compiled_destroy(handle); }
    void operator()(tosajit_model* handle) const { tosajit_model_destroy(handle); }
    void operator()(tosajit_options* handle) const { tosajit_options_destroy(handle); }
    void operator()(tosajit_profile* handle) const { tosajit_profile_destroy(handle); }
    void operator()(tosajit_run_options* handle) const { tosajit_run_options_destroy(handle); }
    void operator()(tosajit_session* handle) const { tosajit_session_destroy(handle); }
};

template <typename Handle>
using Owned = std::unique_ptr<Handle, Destroy>;

// Calls a function whose last argument is `out`, and gives its handle to `owner`.
template <typename Handle, typename Function, typename... Arguments>
Error create(Owned<Handle>& owner, Function function, Arguments... arguments) {
    Handle* handle = nullptr;
    const tosajit_status status = function(arguments..., &handle);
    owner.reset(handle);
    return check(status);
}

}  // namespace tosajit_executorch
