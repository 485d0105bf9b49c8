#include "errors.h"

#include <executorch/runtime/platform/log.h>

namespace tosajit_executorch {
namespace {

// ExecuTorch cuts a message at 255 bytes.
constexpr size_t kLineBytes = 240;

Error nearest_error(tosajit_status status) {
    switch (status) {
    case TOSAJIT_ERROR_INVALID_MODEL:
        return Error::InvalidProgram;
    case TOSAJIT_ERROR_UNSUPPORTED:
        return Error::NotSupported;
    case TOSAJIT_ERROR_CPU:
        return Error::DelegateInvalidCompatibility;
    case TOSAJIT_ERROR_ARGUMENT:
    case TOSAJIT_ERROR_BUFFER:
    case TOSAJIT_ERROR_INDEX_OUT_OF_RANGE:
        return Error::InvalidArgument;
    case TOSAJIT_ERROR_RESOURCES:
        return Error::MemoryAllocationFailed;
    default:
        return Error::Internal;
    }
}

}  // namespace

Error fail(Error error, std::string_view message) {
    for (size_t start = 0; start < message.size(); start += kLineBytes) {
        [[maybe_unused]] const std::string_view line = message.substr(start, kLineBytes);
        ET_LOG(Error, "tosajit: %.*s", static_cast<int>(line.size()), line.data());
    }
    return error;
}

Error check(tosajit_status status) {
    return status == TOSAJIT_OK ? Error::Ok : fail(nearest_error(status), tosajit_last_error());
}

}  // namespace tosajit_executorch
