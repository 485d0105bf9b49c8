//! The operator table: each operator is declared here, once.
//!
//! An entry reads `Kind "name" (operand: element rank, ...) -> element rank {attributes} [rows];`. The elements `A`,
//! `B` and `C` are type variables, and a row gives the set of types that each may take, in that order.

use super::Presence::{Implied, Required};
use super::{Element, Parameter, Presence, Rank, Signature};
use crate::graph::AttrName::{self, *};
use crate::graph::ElementType::{self, Bool, F32, I8, I16, I32, I48, I64, Shape};
use crate::graph::{self, Attr};

const A: Element = Element::Variable(0);
const B: Element = Element::Variable(1);
const C: Element = Element::Variable(2);
const BOOL: Element = Element::Fixed(Bool);
const INT8: Element = Element::Fixed(I8);
const INT32: Element = Element::Fixed(I32);
const SHAPE: Element = Element::Fixed(Shape);

const ANY: Rank = Rank::Any;
const RANKED: Rank = Rank::AtLeastOne;
const SINGLE: Rank = Rank::Single;
const R1: Rank = Rank::Exactly(1);
const R2: Rank = Rank::Exactly(2);
const R3: Rank = Rank::Exactly(3);
const R4: Rank = Rank::Exactly(4);

const FALSE: Presence = Presence::Default(Attr::Flag(false));
const PROPAGATE: Presence = Presence::Default(Attr::NanMode(graph::NanMode::Propagate));

type Set = &'static [ElementType];
const EVERY: Set = ElementType::SUPPORTED;
const NUMBER: Set = &[I8, I16, I32, I64, F32];
const INTEGER: Set = &[I8, I16, I32, I64];
const UP_TO_32: Set = &[I8, I16, I32];
const ARITHMETIC: Set = &[I32, I64, F32];
const ACTIVATION: Set = &[I8, I16, F32];
const INDEX: Set = &[I32, I64];
const FLOAT: Set = &[F32];
const LOGICAL: Set = &[Bool];

impl ElementType {
    /// The element types that the tensors of a verified graph have.
    pub const SUPPORTED: &[Self] = &[Bool, I8, I16, I32, I64, F32];
}

macro_rules! operators {
    ($(
        $kind:ident $name:literal ($($operand:ident: $element:ident $rank:ident),* $(; $variadic:tt)?)
            -> $result_element:ident $result_rank:ident
            {$($attribute:ident: $presence:expr),*}
            [$([$($set:expr),*]),*];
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
                match name {
                    $($name => Some(Self::$kind),)*
                    _ => None,
                }
            }

            pub(crate) fn signature(self) -> &'static Signature {
                match self {
                    $(Self::$kind => {
                        static ATTRIBUTES: [(AttrName, Presence); <[AttrName]>::len(&[$($attribute),*])] =
                            [$(($attribute, $presence)),*];
                        static SIGNATURE: Signature = Signature {
                            operands: &[$(Parameter { name: stringify!($operand), element: $element, rank: $rank }),*],
                            variadic: !stringify!($($variadic)?).is_empty(),
                            result: Parameter { name: "output", element: $result_element, rank: $result_rank },
                            attributes: &ATTRIBUTES,
                            rows: &[$(&[$($set),*]),*],
                        };
                        &SIGNATURE
                    })*
                }
            }
        }
    };
}

operators! {
    // Data nodes. The data of a constant belongs to its result. i48 is declared here and for RESCALE so that a graph
    // that breaks a rule of RESCALE about i48 is told so.
    Const "const" () -> A ANY {} [[EVERY], [&[I48]]];
    ConstShape "const_shape" () -> SHAPE R1 {} [[]];
    Identity "identity" (input1: A ANY) -> A ANY {} [[EVERY]];

    // Tensor operators
    Argmax "argmax" (input: A RANKED) -> B ANY {Axis: Required, NanMode: PROPAGATE}
        [[ACTIVATION, &[I32]], [NUMBER, &[I64]]];
    AvgPool2d "avg_pool2d" (input: A R4, input_zp: A SINGLE, output_zp: A SINGLE) -> A R4
        {Kernel: Required, Stride: Required, Pad: Required, AccType: Implied} [[ACTIVATION]];
    Conv2d "conv2d" (input: A R4, weight: B R4, bias: C R1, input_zp: A SINGLE, weight_zp: B SINGLE) -> C R4
        {Pad: Required, Stride: Required, Dilation: Required, LocalBound: FALSE, AccType: Implied}
        [[&[I8], &[I8], &[I32]], [FLOAT, FLOAT, FLOAT]];
    DepthwiseConv2d "depthwise_conv2d"
        (input: A R4, weight: B R4, bias: C R1, input_zp: A SINGLE, weight_zp: B SINGLE) -> C R4
        {Pad: Required, Stride: Required, Dilation: Required, LocalBound: FALSE, AccType: Implied}
        [[&[I8], &[I8], &[I32]], [FLOAT, FLOAT, FLOAT]];
    Matmul "matmul" (A: A R3, B: B R3, A_zp: A SINGLE, B_zp: B SINGLE) -> C R3 {}
        [[&[I8], &[I8], &[I32]], [FLOAT, FLOAT, FLOAT]];
    MaxPool2d "max_pool2d" (input: A R4) -> A R4
        {Kernel: Required, Stride: Required, Pad: Required, NanMode: PROPAGATE} [[ACTIVATION]];

    // Activations
    Clamp "clamp" (input: A ANY) -> A ANY {MinVal: Required, MaxVal: Required, NanMode: PROPAGATE} [[ACTIVATION]];
    Erf "erf" (input: A ANY) -> A ANY {} [[FLOAT]];
    Sigmoid "sigmoid" (input: A ANY) -> A ANY {} [[FLOAT]];
    Tanh "tanh" (input: A ANY) -> A ANY {} [[FLOAT]];

    // Elementwise, binary
    Add "add" (input1: A ANY, input2: A ANY) -> A ANY {} [[ARITHMETIC]];
    ArithmeticRightShift "arithmetic_right_shift" (input1: A ANY, input2: A ANY) -> A ANY {Round: Required} [[INTEGER]];
    BitwiseAnd "bitwise_and" (input1: A ANY, input2: A ANY) -> A ANY {} [[INTEGER]];
    BitwiseOr "bitwise_or" (input1: A ANY, input2: A ANY) -> A ANY {} [[INTEGER]];
    BitwiseXor "bitwise_xor" (input1: A ANY, input2: A ANY) -> A ANY {} [[INTEGER]];
    LogicalAnd "logical_and" (input1: A ANY, input2: A ANY) -> A ANY {} [[LOGICAL]];
    LogicalLeftShift "logical_left_shift" (input1: A ANY, input2: A ANY) -> A ANY {} [[INTEGER]];
    LogicalRightShift "logical_right_shift" (input1: A ANY, input2: A ANY) -> A ANY {} [[INTEGER]];
    LogicalOr "logical_or" (input1: A ANY, input2: A ANY) -> A ANY {} [[LOGICAL]];
    LogicalXor "logical_xor" (input1: A ANY, input2: A ANY) -> A ANY {} [[LOGICAL]];
    Maximum "maximum" (input1: A ANY, input2: A ANY) -> A ANY {NanMode: PROPAGATE} [[ARITHMETIC]];
    Minimum "minimum" (input1: A ANY, input2: A ANY) -> A ANY {NanMode: PROPAGATE} [[ARITHMETIC]];
    Mul "mul" (input1: A ANY, input2: A ANY, shift: INT8 SINGLE) -> B ANY {}
        [[UP_TO_32, &[I32]], [&[I64], &[I64]], [FLOAT, FLOAT]];
    Sub "sub" (input1: A ANY, input2: A ANY) -> A ANY {} [[ARITHMETIC]];
    Table "table" (input1: A ANY, table: A R1) -> B ANY {} [[&[I8], &[I8]], [&[I16], &[I32]]];

    // Elementwise, unary
    Abs "abs" (input1: A ANY) -> A ANY {} [[ARITHMETIC]];
    BitwiseNot "bitwise_not" (input1: A ANY) -> A ANY {} [[INTEGER]];
    Ceil "ceil" (input1: A ANY) -> A ANY {} [[FLOAT]];
    Clz "clz" (input1: A ANY) -> A ANY {} [[&[I32, I64]]];
    Exp "exp" (input1: A ANY) -> A ANY {} [[FLOAT]];
    Floor "floor" (input1: A ANY) -> A ANY {} [[FLOAT]];
    LogicalNot "logical_not" (input1: A ANY) -> A ANY {} [[LOGICAL]];
    Negate "negate" (input1: A ANY, input1_zp: A SINGLE, output_zp: A SINGLE) -> A ANY {} [[NUMBER]];
    Reciprocal "reciprocal" (input1: A ANY) -> A ANY {} [[FLOAT]];
    Rsqrt "rsqrt" (input1: A ANY) -> A ANY {} [[FLOAT]];

    // Selection and comparison
    Select "select" (input1: BOOL ANY, input2: A ANY, input3: A ANY) -> A ANY {} [[EVERY]];
    Equal "equal" (input1: A ANY, input2: A ANY) -> BOOL ANY {} [[ARITHMETIC]];
    Greater "greater" (input1: A ANY, input2: A ANY) -> BOOL ANY {} [[ARITHMETIC]];
    GreaterEqual "greater_equal" (input1: A ANY, input2: A ANY) -> BOOL ANY {} [[ARITHMETIC]];

    // Reductions
    ReduceAll "reduce_all" (input: A RANKED) -> A RANKED {Axis: Required} [[LOGICAL]];
    ReduceAny "reduce_any" (input: A RANKED) -> A RANKED {Axis: Required} [[LOGICAL]];
    ReduceMax "reduce_max" (input: A RANKED) -> A RANKED {Axis: Required, NanMode: PROPAGATE} [[NUMBER]];
    ReduceMin "reduce_min" (input: A RANKED) -> A RANKED {Axis: Required, NanMode: PROPAGATE} [[NUMBER]];
    ReduceProduct "reduce_product" (input: A RANKED) -> A RANKED {Axis: Required} [[FLOAT]];
    ReduceSum "reduce_sum" (input: A RANKED) -> A RANKED {Axis: Required} [[ARITHMETIC]];

    // Data layout
    Concat "concat" (input1: A RANKED; ...) -> A RANKED {Axis: Required} [[EVERY]];
    Pad "pad" (input1: A RANKED, padding: SHAPE R1, pad_const: A SINGLE) -> A RANKED {} [[EVERY]];
    Reshape "reshape" (input1: A ANY, shape: SHAPE R1) -> A ANY {} [[EVERY]];
    Reverse "reverse" (input1: A RANKED) -> A RANKED {Axis: Required} [[EVERY]];
    Slice "slice" (input1: A RANKED, start: SHAPE R1, size: SHAPE R1) -> A RANKED {} [[EVERY]];
    Tile "tile" (input1: A RANKED, multiples: SHAPE R1) -> A RANKED {} [[EVERY]];
    Transpose "transpose" (input1: A RANKED) -> A RANKED {Perms: Required} [[EVERY]];

    // Gather and scatter
    Gather "gather" (values: A R3, indices: B R2) -> A R3 {} [[&[Bool, I8, I16, I32, F32], INDEX], [&[I64], &[I64]]];
    RowGather "row_gather" (values: A R3, indices: B R2, row_count: INT32 SINGLE) -> A R3 {} [[EVERY, INDEX]];
    Scatter "scatter" (values_in: A R3, indices: B R2, input: A R3) -> A R3 {}
        [[&[Bool, I8, I16, I32, F32], INDEX], [&[I64], &[I64]]];

    // Images
    Resize "resize" (input: A R4, scale: SHAPE R1, offset: SHAPE R1, border: SHAPE R1) -> B R4 {Mode: Required}
        [[&[I8], &[I8, I32]], [&[I16], &[I16]], [FLOAT, FLOAT]];

    // Type conversion. Exporters cast between types that the specification gives no row, such as i64 and f32; its
    // pseudocode defines them all.
    Cast "cast" (input: A ANY) -> B ANY {InputUnsigned: FALSE} [[EVERY, EVERY]];
    Rescale "rescale" (input: A ANY, multiplier: C R1, shift: INT8 R1, input_zp: A SINGLE, output_zp: B SINGLE) -> B ANY
        {Scale32: Required, RoundingMode: Required, PerChannel: FALSE, InputUnsigned: FALSE, OutputUnsigned: FALSE}
        [[&[I8, I16, I32, I48], UP_TO_32, &[I16, I32]]];
}
