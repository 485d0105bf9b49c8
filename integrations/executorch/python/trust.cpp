// ExecuTorch's Python module cannot set a backend's options, so ctypes calls this.

#include <executorch/runtime/backend/interface.h>

extern "C" void tosajit_executorch_trust_compiled(bool trusted) {
    executorch::runtime::BackendOptions<1> options;
    // Neither can fail: there is room for the option, and this library has registered the backend.
    (void)options.set_option("trust_compiled", trusted);
    (void)executorch::runtime::set_option("TosajitCompiledBackend", options.view());
}
