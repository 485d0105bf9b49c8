#include "tensors.h"

#include <executorch/runtime/core/exec_aten/util/dim_order_util.h>
#include <executorch/runtime/core/exec_aten/util/tensor_util.h>

#include <algorithm>
#include <numeric>

namespace tosajit_executorch {
namespace {

using executorch::aten::ScalarType;

static_assert(Shape::kMaxRank >= executorch::runtime::kTensorDimensionLimit);

// TOSA's integers are signless. The first row of a type names it in messages.
constexpr std::pair<tosajit_type, ScalarType> kTypes[] = {
    {TOSAJIT_TYPE_BOOL, ScalarType::Bool},
    {TOSAJIT_TYPE_I8, ScalarType::Char},
    {TOSAJIT_TYPE_I8, ScalarType::Byte},
    {TOSAJIT_TYPE_I16, ScalarType::Short},
    {TOSAJIT_TYPE_I16, ScalarType::UInt16},
    {TOSAJIT_TYPE_I32, ScalarType::Int},
    {TOSAJIT_TYPE_I64, ScalarType::Long},
    {TOSAJIT_TYPE_F8E4M3, ScalarType::Float8_e4m3fn},
    {TOSAJIT_TYPE_F8E5M2, ScalarType::Float8_e5m2},
    {TOSAJIT_TYPE_F16, ScalarType::Half},
    {TOSAJIT_TYPE_BF16, ScalarType::BFloat16},
    {TOSAJIT_TYPE_F32, ScalarType::Float},
    {TOSAJIT_TYPE_F64, ScalarType::Double},
};

bool has_type_of(const Tensor& tensor, const tosajit_tensor* port) {
    const std::pair wanted{tosajit_tensor_type(port), tensor.scalar_type()};
    return std::find(std::begin(kTypes), std::end(kTypes), wanted) != std::end(kTypes);
}

bool is_scalar(const tosajit_tensor* port) {
    return tosajit_tensor_rank(port) == 0 || (tosajit_tensor_rank(port) == 1 && tosajit_tensor_shape(port)[0] == 1);
}

// The logical dimensions, from the outermost in memory.
using Order = std::array<size_t, Shape::kMaxRank>;

Order order_of(const Tensor& tensor, size_t rank) {
    Order order{};
    std::copy_n(tensor.dim_order().begin(), rank, order.begin());
    return order;
}

Order contiguous(size_t rank) {
    Order order{};
    std::iota(order.begin(), order.begin() + rank, 0);
    return order;
}

Order channels_last(size_t rank) {
    Order order = contiguous(rank);
    if (rank > 2) {
        std::rotate(order.begin() + 1, order.begin() + 2, order.begin() + rank);
    }
    return order;
}

// The order of a tensor that was planned for these sizes.
//
// ExecuTorch's exporter sorts dimensions by stride, and ties by index, so it puts the only channel of a channels_last
// tensor ahead of the width. A dynamic size of 1 would fit that order too, and be misplaced.
Order planned_order(const Tensor& tensor, const Shape& planned) {
    const size_t rank = planned.rank;
    const Order own = order_of(tensor, rank);
    Order sorted = channels_last(rank);
    std::array<size_t, Shape::kMaxRank> strides{};
    executorch::runtime::dim_order_to_stride_nocheck(planned.sizes.data(), sorted.data(), rank, strides.data());
    std::sort(sorted.begin(), sorted.begin() + rank,
              [&](size_t a, size_t b) { return strides[a] != strides[b] ? strides[a] > strides[b] : a < b; });
    return own == sorted && own != contiguous(rank) ? channels_last(rank) : own;
}

// Whether `visit` takes one of the orders that lay `sizes` out as `own` does.
//
// They differ in where dimensions of size 1 go. The graph has PyTorch's choice, and the tensor ExecuTorch's.
template <typename Visit>
bool any_order(const Order& own, const Shape& sizes, Visit visit) {
    const size_t rank = sizes.rank;
    const auto without_ones = [&](const Order& order) {
        Order kept{};
        std::copy_if(order.begin(), order.begin() + rank, kept.begin(), [&](size_t d) { return sizes.sizes[d] != 1; });
        return kept;
    };
    for (const Order& order : {own, contiguous(rank), channels_last(rank)}) {
        if (without_ones(order) == without_ones(own) && visit(order)) {
            return true;
        }
    }
    return false;
}

template <typename Size>
std::string list(const Size* sizes, size_t count) {
    const auto describe_size = [&](size_t index) {
        const auto size = static_cast<size_t>(sizes[index]);
        return size == TOSAJIT_DYNAMIC ? "?" : std::to_string(size);
    };
    return "[" + join(count, describe_size) + "]";
}

}  // namespace

Shape sizes_of(const Tensor& tensor) {
    Shape shape;
    shape.rank = std::min<size_t>(tensor.dim(), Shape::kMaxRank);
    std::copy_n(tensor.sizes().begin(), shape.rank, shape.sizes.begin());
    return shape;
}

std::optional<Shape> shape_as_input(const Tensor& tensor, const tosajit_tensor* input) {
    const Shape sizes = sizes_of(tensor);
    const size_t* declared = tosajit_tensor_shape(input);
    Shape shape;
    shape.rank = tosajit_tensor_rank(input);
    if (!has_type_of(tensor, input)) {
        return std::nullopt;
    }
    if (is_scalar(input) && tensor.numel() == 1) {
        std::fill_n(shape.sizes.begin(), shape.rank, 1);
        return shape;
    }
    const auto fits = [&](const Order& order) {
        for (size_t axis = 0; axis < shape.rank; axis++) {
            shape.sizes[axis] = sizes.sizes[order[axis]];
            if (declared[axis] != TOSAJIT_DYNAMIC && declared[axis] != shape.sizes[axis]) {
                return false;
            }
        }
        return true;
    };
    const bool suits = shape.rank == sizes.rank && any_order(order_of(tensor, sizes.rank), sizes, fits);
    return suits ? std::optional(shape) : std::nullopt;
}

bool resize_as_output(Tensor& tensor, const Shape& largest, const tosajit_tensor* output) {
    if (!has_type_of(tensor, output)) {
        return false;
    }
    if (tosajit_tensor_rank(output) != largest.rank) {
        return is_scalar(output) && tensor.numel() == 1;
    }
    std::array<Tensor::SizesType, Shape::kMaxRank> sizes{};
    const auto fits = [&](const Order& order) {
        for (size_t axis = 0; axis < largest.rank; axis++) {
            const size_t size = tosajit_tensor_shape(output)[axis];
            if (size > largest.sizes[order[axis]]) {
                return false;
            }
            sizes[order[axis]] = static_cast<Tensor::SizesType>(size);
        }
        return true;
    };
    const executorch::aten::ArrayRef<Tensor::SizesType> wanted(sizes.data(), largest.rank);
    return any_order(planned_order(tensor, largest), largest, fits) &&
           executorch::runtime::resize_tensor(tensor, wanted) == executorch::runtime::Error::Ok;
}

std::string describe(const Tensor& tensor) {
    const auto order = tensor.dim_order();
    const std::string text =
        executorch::runtime::toString(tensor.scalar_type()) + list(tensor.sizes().data(), tensor.dim());
    return std::is_sorted(order.begin(), order.end()) ? text
                                                      : text + " in the order " + list(order.data(), order.size());
}

std::string describe(const tosajit_tensor* tensor) {
    const auto is_its = [&](const auto& row) { return row.first == tosajit_tensor_type(tensor); };
    const auto row = std::find_if(std::begin(kTypes), std::end(kTypes), is_its);
    const std::string type =
        row == std::end(kTypes) ? "(no type of ExecuTorch's)" : executorch::runtime::toString(row->second);
    const size_t rank = tosajit_tensor_rank(tensor);
    return type + (rank == TOSAJIT_DYNAMIC ? " of unknown rank" : list(tosajit_tensor_shape(tensor), rank));
}

}  // namespace tosajit_executorch
