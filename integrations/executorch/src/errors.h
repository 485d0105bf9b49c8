// How a failure reaches ExecuTorch: as one of its errors, with the message in its log.
#pragma once

#include <executorch/runtime/core/error.h>
#include <tosajit.h>

#include <string_view>

namespace tosajit_executorch {

using executorch::runtime::Error;

// Logs the message, and returns the error.
Error fail(Error error, std::string_view message);

// Ok, or the nearest error to the status, with tosajit's message logged.
Error check(tosajit_status status);

}  // namespace tosajit_executorch
