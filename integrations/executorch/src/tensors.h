// ExecuTorch's tensors as a TOSA graph sees them.
//
// A graph's shapes are in the order of memory: a channels_last tensor of NCHW is NHWC there. A tensor of rank 0 may
// have the shape [1].
#pragma once

#include <executorch/runtime/core/exec_aten/exec_aten.h>
#include <tosajit.h>

#include <array>
#include <optional>
#include <string>

namespace tosajit_executorch {

using executorch::aten::Tensor;

// Kept in place, so that a run allocates nothing.
struct Shape {
    // ExecuTorch's limit.
    static constexpr size_t kMaxRank = 16;
    std::array<size_t, kMaxRank> sizes{};
    size_t rank = 0;

    bool operator==(const Shape& other) const { return rank == other.rank && sizes == other.sizes; }
};

// The tensor's sizes, in their logical order.
Shape sizes_of(const Tensor& tensor);

// The shape that `tensor` has as this input of a graph, if it suits it.
std::optional<Shape> shape_as_input(const Tensor& tensor, const tosajit_tensor* input);

// Gives `tensor` the sizes of this static output of a graph, if it suits it. `largest` are the sizes that it was
// planned for.
bool resize_as_output(Tensor& tensor, const Shape& largest, const tosajit_tensor* output);

// Such as "Float[1, 3, 8, 8] in the order [0, 2, 3, 1]".
std::string describe(const Tensor& tensor);

// Such as "Float[?, 8, 8, 3]".
std::string describe(const tosajit_tensor* tensor);

// What `describe_one` says of each index below `count`, with commas between.
template <typename Describe>
std::string join(size_t count, Describe describe_one) {
    std::string text;
    for (size_t index = 0; index < count; index++) {
        text += (index == 0 ? "" : ", ") + describe_one(index);
    }
    return text;
}

}  // namespace tosajit_executorch
