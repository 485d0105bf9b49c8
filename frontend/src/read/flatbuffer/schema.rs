//! What the reader and the writer need of Arm's `tosa.fbs`: the numbers of fields and of enum values.
//!
//! The schema only ever appends, so these hold for every file from TOSA 1.0 on. The fields of attribute tables are in
//! the operator table.

use crate::graph::ElementType;

/// A field of a table: its position among the table's fields, and names for messages.
#[derive(Clone, Copy)]
pub struct Field {
    pub table: &'static str,
    pub name: &'static str,
    pub slot: usize,
}

impl Field {
    pub(crate) fn attribute(name: &'static str, slot: usize) -> Self {
        Self { table: "attribute table", name, slot }
    }
}

macro_rules! tables {
    ($($module:ident $table:literal { $($field:ident $slot:literal),* })*) => {$(
        pub(crate) mod $module {
            use super::Field;
            $(pub const $field: Field = Field { table: $table, name: stringify!($field), slot: $slot };)*
        }
    )*};
}
pub(crate) use tables;

tables! {
    root "TosaGraph" { VERSION 0, REGIONS 1, COMPATIBILITY 3 }
    compatibility "SerializationCompatibility" { FEATURES 1 }
    version "Version" { MAJOR 0, MINOR 1, PATCH 2, DRAFT 3 }
    region "TosaRegion" { NAME 0, BLOCKS 1 }
    block "TosaBasicBlock" { NAME 0, OPERATORS 1, TENSORS 2, INPUTS 3, OUTPUTS 4, SHAPES 5 }
    // A union takes two slots: its tag, then its value.
    operator "TosaOperator" { OP 0, ATTRIBUTE_TYPE 1, ATTRIBUTE 2, INPUTS 3, OUTPUTS 4 }
    tensor "TosaTensor" {
        NAME 0, SHAPE 1, TYPE 2, DATA 3, VARIABLE 4, IS_UNRANKED 5, VARIABLE_NAME 6, OFFSET 7, SIZE 8, SCALE_TYPE 9,
        SCALE_DATA 10, BLOCK_SHAPE 11, SCALE_OFFSET 12, SCALE_SIZE 13
    }
    shape "TosaShape" { NAME 0, RANK 1, DATA 2 }
}

/// The fields that hold a tensor's data, or else its offset in the file and its size. Then the same for its scales.
pub(crate) const DATA_FIELDS: [Field; 3] = [tensor::DATA, tensor::OFFSET, tensor::SIZE];
pub(crate) const SCALE_FIELDS: [Field; 3] = [tensor::SCALE_DATA, tensor::SCALE_OFFSET, tensor::SCALE_SIZE];

/// The bits of `enum CompatibilityFeature`, whose first is `NONE`.
pub(crate) const MXFP: u64 = 1 << 1;
pub(crate) const CAST_INPUT_UNSIGNED: u64 = 1 << 2;
pub(crate) const KNOWN_FEATURES: u64 = 1 | MXFP | CAST_INPUT_UNSIGNED;

/// The bits that an element takes in a tensor's data.
pub(crate) fn stored_bits(element: ElementType) -> usize {
    match element.bits() {
        packed @ (4 | 6 | 48) => packed as usize,
        _ => 8 * element.bytes(),
    }
}

/// The entry of `values` for an enum whose value 0 is `UNKNOWN`.
pub(crate) fn enum_value<T: Copy>(values: &[T], number: u32) -> Option<T> {
    values.get((number as usize).checked_sub(1)?).copied()
}

/// The inverse of [`enum_value`].
pub(crate) fn enum_number<T: PartialEq>(values: &[T], value: &T) -> Option<i32> {
    values.iter().position(|found| found == value).map(|index| index as i32 + 1)
}

/// `enum DType`.
pub(crate) const ELEMENT_TYPES: &[ElementType] = {
    use ElementType::*;
    &[Bool, I4, I8, I16, I32, I48, F32, F16, BF16, Shape, F8E4M3, F8E5M2, F6E2M3, F6E3M2, F4E2M1, F8E8M0, I64, MxInt8]
};

/// `enum Op`, by the names in MLIR. `union Attribute` has the same order.
#[rustfmt::skip]
pub(crate) const OPERATORS: &[&str] = &[
    "argmax", "avg_pool2d", "conv2d", "conv3d", "depthwise_conv2d", "fft2d", "matmul", "max_pool2d", "rfft2d",
    "transpose_conv2d", "clamp", "erf", "sigmoid", "tanh", "add", "arithmetic_right_shift", "bitwise_and", "bitwise_or",
    "bitwise_xor", "intdiv", "logical_and", "logical_left_shift", "logical_right_shift", "logical_or", "logical_xor",
    "maximum", "minimum", "mul", "pow", "sub", "table", "abs", "bitwise_not", "ceil", "clz", "cos", "exp", "floor",
    "log", "logical_not", "negate", "reciprocal", "rsqrt", "sin", "select", "equal", "greater", "greater_equal",
    "reduce_all", "reduce_any", "reduce_max", "reduce_min", "reduce_product", "reduce_sum", "concat", "pad", "reshape",
    "reverse", "slice", "tile", "transpose", "gather", "scatter", "resize", "cast", "rescale", "const", "identity",
    "custom", "cond_if", "while_loop", "variable", "variable_write", "variable_read", "const_shape",
    "matmul_t_block_scaled", "cast_from_block_scaled", "cast_to_block_scaled", "dim", "concat_shape", "add_shape",
    "sub_shape", "mul_shape", "slice_shape", "exp2_shape", "log2_ceil_shape", "log2_floor_shape", "max_shape",
    "min_shape", "mod_shape", "div_ceil_shape", "div_floor_shape", "assert_equal_shape", "conv2d_block_scaled",
    "max_pool2d_adaptive", "avg_pool2d_adaptive", "reshape_block_scaled", "row_gather_block_scaled", "row_gather",
    "matmul_t", "argmin",
];
