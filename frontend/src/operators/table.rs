//! The operator table: each operator is declared here, once.
//!
//! An entry reads `Kind "name" VERSION (operands) -> (results) {attributes} [regions] ROWS;`, and a parameter
//! `name: element rank`. The elements `A`, `B` and `C` are type variables, whose types the rows give in that order; the
//! attribute `acc_type` is one more, the last. `CONSTANT` marks an operand that must be known at compile time, and
//! `; ...` a list of any length.

use super::Presence::{Implied, Required};
use super::Version::{V1_0, V1_1};
use super::{Element, Parameter, Presence, Rank, Signature, rows};
use crate::types::AttrName::{self, *};
use crate::types::{self, Attr, ElementType};

const A: Element = Element::Variable(0);
const B: Element = Element::Variable(1);
const C: Element = Element::Variable(2);
const BOOL: Element = Element::Fixed(ElementType::Bool);
const INT8: Element = Element::Fixed(ElementType::I8);
const INT32: Element = Element::Fixed(ElementType::I32);
const FP32: Element = Element::Fixed(ElementType::F32);
const SCALE: Element = Element::Fixed(ElementType::F8E8M0);
const SHAPE: Element = Element::Fixed(ElementType::Shape);
const TENSOR: Element = Element::Any;

const ANY: Rank = Rank::Any;
const RANKED: Rank = Rank::AtLeast(1);
const MATRICES: Rank = Rank::AtLeast(2);
const SINGLE: Rank = Rank::Single;
const R1: Rank = Rank::Exactly(1);
const R2: Rank = Rank::Exactly(2);
const R3: Rank = Rank::Exactly(3);
const R4: Rank = Rank::Exactly(4);
const R5: Rank = Rank::Exactly(5);

const CONSTANT: bool = true;

const FALSE: Presence = Presence::Default(Attr::Flag(false));
const PROPAGATE: Presence = Presence::Default(Attr::NanMode(types::NanMode::Propagate));

macro_rules! operators {
    ($(
        $kind:ident $name:literal $since:ident
            ($($operand:ident: $element:ident $rank:ident $($constant:ident)?),* $(; $variadic:tt)?)
            -> ($($result:ident: $result_element:ident $result_rank:ident),* $(; $variadic_results:tt)?)
            {$($attribute:ident: $presence:expr),*} $([$($region:ident),*])? $rows:ident;
    )*) => {
        /// A TOSA operator.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum OpKind {
            $($kind,)*
        }

        impl OpKind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            /// The name in MLIR, without `tosa.`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                #[expect(unreachable_patterns, reason = "of two forms of an operator, the name gives the first")]
                match name {
                    $($name => Some(Self::$kind),)*
                    _ => None,
                }
            }

            pub fn signature(self) -> &'static Signature {
                match self {
                    $(Self::$kind => {
                        static ATTRIBUTES: [(AttrName, Presence); <[AttrName]>::len(&[$($attribute),*])] =
                            [$(($attribute, $presence)),*];
                        static SIGNATURE: Signature = Signature {
                            since: $since,
                            operands: &[$(Parameter {
                                name: stringify!($operand),
                                element: $element,
                                rank: $rank,
                                constant: false $(|| $constant)?,
                            }),*],
                            variadic: !stringify!($($variadic)?).is_empty(),
                            results: &[$(Parameter {
                                name: stringify!($result),
                                element: $result_element,
                                rank: $result_rank,
                                constant: false,
                            }),*],
                            variadic_results: !stringify!($($variadic_results)?).is_empty(),
                            attributes: &ATTRIBUTES,
                            regions: &[$($(stringify!($region)),*)?],
                            rows: rows::$rows,
                        };
                        &SIGNATURE
                    })*
                }
            }
        }
    };
}

operators! {
    // Data nodes. The data of a constant belongs to its result.
    Const "const" V1_0 () -> (output: A ANY) {} CONST;
    ConstShape "const_shape" V1_0 () -> (output: SHAPE R1) {} UNTYPED;
    Identity "identity" V1_0 (input1: A ANY) -> (output: A ANY) {} IDENTITY;

    // Tensor operators
    Argmax "argmax" V1_0 (input: A RANKED) -> (output: B ANY) {Axis: Required, NanMode: PROPAGATE} ARGMAX;
    Argmin "argmin" V1_1 (input: A RANKED) -> (output: B ANY) {Axis: Required, NanMode: PROPAGATE} ARGMIN;
    AvgPool2d "avg_pool2d" V1_0 (input: A R4, input_zp: A SINGLE CONSTANT, output_zp: A SINGLE CONSTANT)
        -> (output: A R4) {Kernel: Required, Stride: Required, Pad: Required, AccType: Implied} AVG_POOL;
    AvgPool2dAdaptive "avg_pool2d_adaptive" V1_1
        (input: A R4, input_zp: A SINGLE CONSTANT, output_zp: A SINGLE CONSTANT, kernel: SHAPE R1, stride: SHAPE R1,
            pad: SHAPE R1) -> (output: A R4) {AccType: Implied} AVG_POOL;
    Conv2d "conv2d" V1_0
        (input: A R4, weight: B R4, bias: C R1, input_zp: A SINGLE CONSTANT, weight_zp: B SINGLE CONSTANT)
        -> (output: C R4)
        {Pad: Required, Stride: Required, Dilation: Required, LocalBound: FALSE, AccType: Implied} MIXED_CONVOLUTION;
    Conv3d "conv3d" V1_0
        (input: A R5, weight: B R5, bias: C R1, input_zp: A SINGLE CONSTANT, weight_zp: B SINGLE CONSTANT)
        -> (output: C R5)
        {Pad: Required, Stride: Required, Dilation: Required, LocalBound: FALSE, AccType: Implied} MIXED_CONVOLUTION;
    DepthwiseConv2d "depthwise_conv2d" V1_0
        (input: A R4, weight: B R4, bias: C R1, input_zp: A SINGLE CONSTANT, weight_zp: B SINGLE CONSTANT)
        -> (output: C R4)
        {Pad: Required, Stride: Required, Dilation: Required, LocalBound: FALSE,
            AccType: Implied} DEPTHWISE_CONVOLUTION;
    Fft2d "fft2d" V1_0 (input_real: A R3, input_imag: A R3) -> (output_real: A R3, output_imag: A R3)
        {Inverse: Required, LocalBound: FALSE} FFT;
    Matmul "matmul" V1_0 (A: A MATRICES, B: B MATRICES, A_zp: A SINGLE CONSTANT, B_zp: B SINGLE CONSTANT)
        -> (output: C MATRICES) {} MATMUL;
    MatmulT "matmul_t" V1_1 (A: A MATRICES, B: B MATRICES, A_zp: A SINGLE CONSTANT, B_zp: B SINGLE CONSTANT)
        -> (output: C MATRICES) {} MATMUL_T;
    MaxPool2d "max_pool2d" V1_0 (input: A R4) -> (output: A R4)
        {Kernel: Required, Stride: Required, Pad: Required, NanMode: PROPAGATE} MAX_POOL;
    MaxPool2dAdaptive "max_pool2d_adaptive" V1_1 (input: A R4, kernel: SHAPE R1, stride: SHAPE R1, pad: SHAPE R1)
        -> (output: A R4) {NanMode: PROPAGATE} MAX_POOL;
    Rfft2d "rfft2d" V1_0 (input_real: A R3) -> (output_real: A R3, output_imag: A R3) {LocalBound: FALSE} FFT;
    TransposeConv2d "transpose_conv2d" V1_0
        (input: A R4, weight: B R4, bias: C R1, input_zp: A SINGLE CONSTANT, weight_zp: B SINGLE CONSTANT)
        -> (output: C R4) {OutPad: Required, Stride: Required, LocalBound: FALSE, AccType: Implied} MIXED_CONVOLUTION;

    // Activations
    Clamp "clamp" V1_0 (input: A ANY) -> (output: A ANY) {MinVal: Required, MaxVal: Required, NanMode: PROPAGATE} CLAMP;
    Erf "erf" V1_0 (input: A ANY) -> (output: A ANY) {} FLOAT_ONLY;
    Sigmoid "sigmoid" V1_0 (input: A ANY) -> (output: A ANY) {} FLOAT_ONLY;
    Tanh "tanh" V1_0 (input: A ANY) -> (output: A ANY) {} FLOAT_ONLY;

    // Elementwise, binary
    Add "add" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} ADD;
    ArithmeticRightShift "arithmetic_right_shift" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY)
        {Round: Required} BITWISE;
    BitwiseAnd "bitwise_and" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} BITWISE;
    BitwiseOr "bitwise_or" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} BITWISE;
    BitwiseXor "bitwise_xor" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} BITWISE;
    Intdiv "intdiv" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} INTDIV;
    LogicalAnd "logical_and" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} LOGICAL;
    LogicalLeftShift "logical_left_shift" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} LOGICAL_SHIFT;
    LogicalRightShift "logical_right_shift" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} LOGICAL_SHIFT;
    LogicalOr "logical_or" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} LOGICAL;
    LogicalXor "logical_xor" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} LOGICAL;
    Maximum "maximum" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {NanMode: PROPAGATE} ORDERED;
    Minimum "minimum" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {NanMode: PROPAGATE} ORDERED;
    Mul "mul" V1_0 (input1: A ANY, input2: A ANY, shift: INT8 SINGLE CONSTANT) -> (output: B ANY) {} MUL;
    Pow "pow" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} FLOAT_ONLY;
    Sub "sub" V1_0 (input1: A ANY, input2: A ANY) -> (output: A ANY) {} ADD;
    Table "table" V1_0 (input1: A ANY, table: A R1 CONSTANT) -> (output: B ANY) {} TABLE;

    // Elementwise, unary
    Abs "abs" V1_0 (input1: A ANY) -> (output: A ANY) {} WIDE_NUMBER;
    BitwiseNot "bitwise_not" V1_0 (input1: A ANY) -> (output: A ANY) {} BITWISE;
    Ceil "ceil" V1_0 (input1: A ANY) -> (output: A ANY) {} FLOAT_ONLY;
    Clz "clz" V1_0 (input1: A ANY) -> (output: A ANY) {} CLZ;
    Cos "cos" V1_0 (input1: A ANY) -> (output: A ANY) {} FLOAT_ONLY;
    Exp "exp" V1_0 (input1: A ANY) -> (output: A ANY) {} FLOAT_ONLY;
    Floor "floor" V1_0 (input1: A ANY) -> (output: A ANY) {} FLOAT_ONLY;
    Log "log" V1_0 (input1: A ANY) -> (output: A ANY) {} FLOAT_ONLY;
    LogicalNot "logical_not" V1_0 (input1: A ANY) -> (output: A ANY) {} LOGICAL;
    Negate "negate" V1_0 (input1: A ANY, input1_zp: A SINGLE CONSTANT, output_zp: A SINGLE CONSTANT) -> (output: A ANY)
        {} NUMBER;
    Reciprocal "reciprocal" V1_0 (input1: A ANY) -> (output: A ANY) {} FLOAT_ONLY;
    Rsqrt "rsqrt" V1_0 (input1: A ANY) -> (output: A ANY) {} FLOAT_ONLY;
    Sin "sin" V1_0 (input1: A ANY) -> (output: A ANY) {} FLOAT_ONLY;

    // Selection and comparison
    Select "select" V1_0 (input1: BOOL ANY, input2: A ANY, input3: A ANY) -> (output: A ANY) {} SELECT;
    Equal "equal" V1_0 (input1: A ANY, input2: A ANY) -> (output: BOOL ANY) {} ORDERED;
    Greater "greater" V1_0 (input1: A ANY, input2: A ANY) -> (output: BOOL ANY) {} ORDERED;
    GreaterEqual "greater_equal" V1_0 (input1: A ANY, input2: A ANY) -> (output: BOOL ANY) {} ORDERED;

    // Reductions
    ReduceAll "reduce_all" V1_0 (input: A RANKED) -> (output: A RANKED) {Axis: Required} LOGICAL;
    ReduceAny "reduce_any" V1_0 (input: A RANKED) -> (output: A RANKED) {Axis: Required} LOGICAL;
    ReduceMax "reduce_max" V1_0 (input: A RANKED) -> (output: A RANKED) {Axis: Required, NanMode: PROPAGATE} NUMBER;
    ReduceMin "reduce_min" V1_0 (input: A RANKED) -> (output: A RANKED) {Axis: Required, NanMode: PROPAGATE} NUMBER;
    ReduceProduct "reduce_product" V1_0 (input: A RANKED) -> (output: A RANKED) {Axis: Required} FLOAT_ONLY;
    ReduceSum "reduce_sum" V1_0 (input: A RANKED) -> (output: A RANKED) {Axis: Required} WIDE_NUMBER;

    // Data layout
    Concat "concat" V1_0 (input1: A RANKED; ...) -> (output: A RANKED) {Axis: Required} CONCAT;
    Pad "pad" V1_0 (input1: A RANKED, padding: SHAPE R1, pad_const: A SINGLE CONSTANT) -> (output: A RANKED) {} UNSCALED_LAYOUT;
    Reshape "reshape" V1_0 (input1: A ANY, shape: SHAPE R1) -> (output: A ANY) {} LAYOUT;
    Reverse "reverse" V1_0 (input1: A RANKED) -> (output: A RANKED) {Axis: Required} LAYOUT;
    Slice "slice" V1_0 (input1: A RANKED, start: SHAPE R1, size: SHAPE R1) -> (output: A RANKED) {} LAYOUT;
    Tile "tile" V1_0 (input1: A RANKED, multiples: SHAPE R1) -> (output: A RANKED) {} LAYOUT;
    Transpose "transpose" V1_0 (input1: A RANKED) -> (output: A RANKED) {Perms: Required} LAYOUT;

    // Gather and scatter
    Gather "gather" V1_0 (values: A R3, indices: B R2) -> (output: A R3) {} GATHER;
    RowGather "row_gather" V1_1 (values: A R3, indices: B R2, row_count: INT32 SINGLE CONSTANT) -> (output: A R3)
        {} ROW_GATHER;
    Scatter "scatter" V1_0 (values_in: A R3, indices: B R2, input: A R3) -> (values_out: A R3) {} GATHER;

    // Images
    Resize "resize" V1_0 (input: A R4, scale: SHAPE R1, offset: SHAPE R1, border: SHAPE R1) -> (output: B R4)
        {Mode: Required} RESIZE;

    // Type conversion
    Cast "cast" V1_0 (input: A ANY) -> (output: B ANY) {InputUnsigned: FALSE} CAST;
    Rescale "rescale" V1_0
        (input: A ANY, multiplier: C R1 CONSTANT, shift: INT8 R1 CONSTANT, input_zp: A SINGLE CONSTANT,
            output_zp: B SINGLE CONSTANT) -> (output: B ANY)
        {Scale32: Required, RoundingMode: Required, PerChannel: FALSE, InputUnsigned: FALSE,
            OutputUnsigned: FALSE} RESCALE;

    // Block scaling with the scales in a tensor of their own. The last two also have a form without scales, which
    // `with_operands` chooses.
    CastFromBlockScaled "cast_from_block_scaled" V1_1 (input_data: A RANKED, input_scale: SCALE RANKED)
        -> (output_data: B RANKED) {BlockSize: Required} CAST_FROM_BLOCKS;
    CastToBlockScaled "cast_to_block_scaled" V1_1 (input_data: A RANKED)
        -> (output_data: B RANKED, output_scale: SCALE RANKED) {BlockSize: Required} CAST_TO_BLOCKS;
    // What `specialize` makes of a `cast` to blocks. No file has it.
    CastToParts "cast" V1_1 (input: A RANKED)
        -> (output_data: B RANKED, output_scale: SCALE RANKED) {BlockSize: Required} CAST_TO_BLOCKS;
    Conv2dBlockScaled "conv2d_block_scaled" V1_1
        (input_data: A R4, input_scale: SCALE R4, weight_data: A R4, weight_scale: SCALE R4, bias: FP32 R1,
            pad: SHAPE R1, stride: SHAPE R1, dilation: SHAPE R1) -> (output: FP32 R4)
        {BlockSize: Required} CONVOLUTION_OF_BLOCKS;
    MatmulTBlockScaled "matmul_t_block_scaled" V1_1 (A_data: A R3, A_scale: SCALE R3, B_data: A R3, B_scale: SCALE R3)
        -> (output_data: FP32 R3) {BlockSize: Required} BLOCKS;
    ReshapeBlockScaled "reshape_block_scaled" V1_1
        (input_data: A RANKED, input_scale: SCALE RANKED, new_value_shape: SHAPE R1)
        -> (output_data: A RANKED, output_scale: SCALE RANKED) {BlockSize: Required} BLOCKS;
    ReshapeUnscaled "reshape_block_scaled" V1_1 (input: A ANY, new_value_shape: SHAPE R1) -> (output: A ANY)
        {BlockSize: Required} UNSCALED_LAYOUT;
    RowGatherBlockScaled "row_gather_block_scaled" V1_1
        (values: A R3, scales: SCALE R3, indices: B R2, row_count: INT32 SINGLE CONSTANT)
        -> (output_data: A R3, output_scale: SCALE R3) {BlockSize: Required} ROWS_OF_BLOCKS;
    RowGatherUnscaled "row_gather_block_scaled" V1_1 (values: A R3, indices: B R2, row_count: INT32 SINGLE CONSTANT)
        -> (output: A R3) {BlockSize: Required} UNSCALED_ROWS;

    // Custom operators and control flow. In a flatbuffer, the attributes of the last two are the names of their regions.
    Custom "custom" V1_0 (input_list: TENSOR ANY; ...) -> (output_list: TENSOR ANY; ...)
        {OperatorName: Required, DomainName: Required, ImplementationAttrs: Required} UNTYPED;
    CondIf "cond_if" V1_0 (condition: BOOL ANY, input_list: TENSOR ANY; ...) -> (output_list: TENSOR ANY; ...)
        {} [then_graph, else_graph] CONTROL_FLOW;
    WhileLoop "while_loop" V1_0 (input_list: TENSOR ANY; ...) -> (output_list: TENSOR ANY; ...)
        {} [cond_graph, body_graph] CONTROL_FLOW;

    // Variables. A graph lists its variables, so `variable` is never one of its operators. A flatbuffer has no attribute
    // `name`: it marks the variable's tensor.
    Variable "variable" V1_0 () -> (initial_value: A ANY) {Name: Required} VARIABLE;
    VariableWrite "variable_write" V1_0 (input1: A ANY) -> () {Name: Required} VARIABLE;
    VariableRead "variable_read" V1_0 () -> (output1: A ANY) {Name: Required} VARIABLE;

    // Shapes
    AddShape "add_shape" V1_1 (input1: SHAPE R1, input2: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    DivCeilShape "div_ceil_shape" V1_1 (input1: SHAPE R1, input2: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    DivFloorShape "div_floor_shape" V1_1 (input1: SHAPE R1, input2: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    MaxShape "max_shape" V1_1 (input1: SHAPE R1, input2: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    MinShape "min_shape" V1_1 (input1: SHAPE R1, input2: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    ModShape "mod_shape" V1_1 (input1: SHAPE R1, input2: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    MulShape "mul_shape" V1_1 (input1: SHAPE R1, input2: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    SubShape "sub_shape" V1_1 (input1: SHAPE R1, input2: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    Exp2Shape "exp2_shape" V1_1 (input: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    Log2CeilShape "log2_ceil_shape" V1_1 (input: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    Log2FloorShape "log2_floor_shape" V1_1 (input: SHAPE R1) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    AssertEqualShape "assert_equal_shape" V1_1 (input1: SHAPE R1, input2: SHAPE R1) -> ()
        {AllowBroadcast: Required} SHAPE_ARITHMETIC;
    ConcatShape "concat_shape" V1_1 (input: SHAPE R1; ...) -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
    Dim "dim" V1_1 (input1: A RANKED) -> (output: SHAPE R1) {Axis: Required} DIM;
    SliceShape "slice_shape" V1_1 (input: SHAPE R1, start: INT32 SINGLE CONSTANT, size: INT32 SINGLE CONSTANT)
        -> (output: SHAPE R1) {} SHAPE_ARITHMETIC;
}
