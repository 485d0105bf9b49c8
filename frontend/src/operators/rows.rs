//! The rows of types that operators take.
//!
//! A row names only what its types do not imply: i4, i48, i64, bf16, the FP8 types and the block-scaled ones each
//! bring their extensions, and an extension brings its version.

use super::profiles::{Extension, Profile, Requirement, Version};
use crate::types::ElementType::{self, *};

pub(super) type Set = &'static [ElementType];

/// A set of types for each type variable of an operator. It allows every combination of them.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub types: &'static [Set],
    since: Version,
    /// None for a row that exporters write and tosajit runs, but the specification lacks.
    profiles: &'static [Profile],
    extensions: [Option<Extension>; 2],
}

impl Row {
    /// Whether the specification has this row.
    pub fn is_standard(&self) -> bool {
        !self.profiles.is_empty()
    }

    /// What an implementation needs for one combination of this row's types; none if the row is not standard.
    pub fn requirement(&self, types: &[ElementType]) -> Option<Requirement> {
        // Values that come with a tensor of scales need what the block-scaled type of the two would.
        let has_scales = self.extensions.contains(&Some(Extension::MxCommon));
        let types = types.iter().map(|&element| element.scaled().filter(|_| has_scales).unwrap_or(element));
        let mut extensions: Vec<_> = types.flat_map(Extension::of_type).collect();
        extensions.extend(self.extensions.into_iter().flatten());
        extensions.sort();
        extensions.dedup();
        let since = extensions.iter().map(|extension| extension.since()).fold(self.since, Version::max);
        self.is_standard().then_some(Requirement { since, profiles: self.profiles, extensions })
    }

    /// Every combination of its types.
    pub fn combinations(&self) -> Vec<Vec<ElementType>> {
        self.types.iter().fold(vec![Vec::new()], |prefixes, set| {
            prefixes.iter().flat_map(|prefix| set.iter().map(|&next| [prefix, &[next][..]].concat())).collect()
        })
    }

    pub(super) const fn v1_1(self) -> Self {
        Self { since: Version::V1_1, ..self }
    }

    pub(super) const fn with(self, extension: Extension) -> Self {
        Self { extensions: [Some(extension), self.extensions[0]], ..self }
    }
}

const fn row(profiles: &'static [Profile], types: &'static [Set]) -> Row {
    Row { types, since: Version::V1_0, profiles, extensions: [None; 2] }
}

const fn int(types: &'static [Set]) -> Row {
    row(&[Profile::Int], types)
}

const fn int16(types: &'static [Set]) -> Row {
    int(types).with(Extension::Int16)
}

const fn fp(types: &'static [Set]) -> Row {
    row(&[Profile::Fp], types)
}

const fn with_scales(types: &'static [Set]) -> Row {
    fp(types).with(Extension::MxCommon)
}

const fn either(types: &'static [Set]) -> Row {
    row(&[Profile::Int, Profile::Fp], types)
}

const fn beyond(types: &'static [Set]) -> Row {
    row(&[], types)
}

/// These types, and the block-scaled ones.
macro_rules! or_scaled {
    ($($element:ident),*) => {
        &[$($element,)* ScaledF8E4M3, ScaledF8E5M2, ScaledF6E2M3, ScaledF6E3M2, ScaledF4E2M1, ScaledInt8]
    };
}

/// The element types that tensors may have.
pub const TENSOR_TYPES: Set = or_scaled![
    Bool, I4, I8, I16, I32, I48, I64, F8E4M3, F8E5M2, F16, BF16, F32, F64, F8E8M0, F6E2M3, F6E3M2, F4E2M1, MxInt8
];
const SCALED: Set = or_scaled![];
const UNSCALED: Set = TENSOR_TYPES.split_at(TENSOR_TYPES.len() - SCALED.len()).0;
/// What blocks are made of, and the types that exist only for blocks.
const BLOCK_VALUES: Set = &[F8E4M3, F8E5M2, F6E2M3, F6E3M2, F4E2M1, MxInt8];
const BLOCK_PARTS: Set = &[F8E8M0, F6E2M3, F6E3M2, F4E2M1, MxInt8];
const SCALAR: Set = &[Bool, I8, I16, I32, I48, I64, F8E4M3, F8E5M2, F16, BF16, F32, F64];
const UP_TO_32: Set = &[I8, I16, I32];
const INTEGER: Set = &[I8, I16, I32, I64];
const INDEX: Set = &[I32, I64];
const FLOAT: Set = &[F16, BF16, F32];
const FP8: Set = &[F8E4M3, F8E5M2];
const ANY_FLOAT: Set = &[F8E4M3, F8E5M2, F16, BF16, F32];

const FACTOR_UP_TO_F16: Set = or_scaled![F8E4M3, F8E5M2, F16, BF16];
const FACTOR_OF_F16: Set = or_scaled![F8E4M3, F8E5M2, F16];
const FACTOR_OF_BF16: Set = or_scaled![F8E4M3, F8E5M2, BF16];
const ANY_FACTOR: Set = or_scaled![F8E4M3, F8E5M2, F16, BF16, F32];

/// Rows are listed in groups, so that operators can share some.
pub(super) type Rows = &'static [&'static [Row]];

pub(super) const UNTYPED: Rows = &[&[either(&[])]];
pub(super) const CONTROL_FLOW: Rows = &[&[either(&[]).with(Extension::ControlFlow)]];
pub(super) const SHAPE_ARITHMETIC: Rows = &[&[either(&[]).with(Extension::Shape)]];
pub(super) const DIM: Rows = &[&[
    either(&[&[Bool, I64]]).with(Extension::Shape),
    int(&[UP_TO_32]).with(Extension::Shape),
    fp(&[ANY_FLOAT]).with(Extension::Shape),
    fp(&[BLOCK_PARTS]).with(Extension::Shape),
    fp(&[SCALED]).with(Extension::Shape),
    beyond(&[TENSOR_TYPES]),
]];
pub(super) const VARIABLE: Rows = &[&[
    int(&[&[I8]]).with(Extension::Variable),
    fp(&[&[F16, F32]]).with(Extension::Variable),
    beyond(&[TENSOR_TYPES]),
]];
const DATA: &[Row] = &[
    either(&[&[Bool, I8, I16, I32, I64]]),
    int(&[&[I4, I48]]),
    fp(&[ANY_FLOAT]),
    fp(&[SCALED]),
    beyond(&[TENSOR_TYPES]),
];
pub(super) const IDENTITY: Rows = &[DATA];
pub(super) const CONST: Rows = &[&[fp(&[BLOCK_PARTS])], DATA];

const ARG_BEYOND: Row = beyond(&[&[I8, I16, I32, I64, F64], INDEX]);
pub(super) const ARGMAX: Rows = &[&[
    int(&[&[I8], &[I32]]),
    int16(&[&[I16], &[I32]]),
    either(&[INTEGER, &[I64]]),
    fp(&[ANY_FLOAT, INDEX]),
    ARG_BEYOND,
]];
pub(super) const ARGMIN: Rows = &[&[
    int(&[&[I8], &[I32]]).with(Extension::Argmin),
    int16(&[&[I16], INDEX]).with(Extension::Argmin),
    either(&[&[I8, I32, I64], &[I64]]).with(Extension::Argmin),
    fp(&[ANY_FLOAT, INDEX]).with(Extension::Argmin),
    ARG_BEYOND,
]];

/// The input and the accumulator.
pub(super) const AVG_POOL: Rows = &[&[
    int(&[&[I8], &[I32]]),
    int16(&[&[I16], &[I32]]),
    fp(&[&[F8E4M3, F8E5M2, F16], &[F16]]),
    fp(&[FLOAT, &[F32]]),
    beyond(&[&[F64], &[F32, F64]]),
]];
pub(super) const MAX_POOL: Rows = &[&[int(&[&[I8]]), int16(&[&[I16]]), fp(&[ANY_FLOAT]), beyond(&[&[I32, F64]])]];

/// The input, the weight, the output and the accumulator.
const CONVOLUTION: &[Row] = &[
    int(&[&[I8], &[I8, I4], &[I32], &[I32]]),
    int(&[&[I16], &[I8], &[I48], &[I48]]),
    fp(&[&[F8E4M3], &[F8E4M3], &[F16], &[F16]]),
    fp(&[&[F8E5M2], &[F8E5M2], &[F16], &[F16]]),
    fp(&[&[F16], &[F16], &[F16], &[F16, F32]]),
    fp(&[&[BF16], &[BF16], &[BF16], &[F32]]),
    fp(&[&[F32], &[F32], &[F32], &[F32]]),
    beyond(&[&[F64], &[F64], &[F64], &[F32, F64]]),
];
pub(super) const MIXED_CONVOLUTION: Rows = &[
    CONVOLUTION,
    &[
        fp(&[FACTOR_UP_TO_F16, FACTOR_UP_TO_F16, &[F16], &[BF16, F32]]).v1_1(),
        fp(&[ANY_FACTOR, ANY_FACTOR, &[F32], &[F32]]).v1_1(),
        // Arm's conformance tests have these, from a later draft than the published one.
        fp(&[FACTOR_OF_F16, FACTOR_OF_F16, &[F16], &[F16]]).v1_1(),
        fp(&[FACTOR_OF_BF16, FACTOR_OF_BF16, &[BF16], &[BF16, F32]]).v1_1(),
    ],
];
pub(super) const DEPTHWISE_CONVOLUTION: Rows = &[
    CONVOLUTION,
    &[fp(&[&[F8E4M3], &[F8E4M3], &[F32], &[F32]]).v1_1(), fp(&[&[F8E5M2], &[F8E5M2], &[F32], &[F32]]).v1_1()],
];

const PRODUCT: &[Row] = &[
    int(&[&[I8], &[I8], &[I32]]),
    int(&[&[I16], &[I16], &[I48]]),
    fp(&[&[F16], &[F16], &[F16, F32]]),
    fp(&[&[BF16], &[BF16], &[F32]]),
    fp(&[&[F32], &[F32], &[F32]]),
    beyond(&[&[BF16], &[BF16], &[BF16]]),
    beyond(&[&[F64], &[F64], &[F64]]),
];
pub(super) const MATMUL: Rows = &[
    PRODUCT,
    &[beyond(&[&[I32], &[I32], INDEX]), beyond(&[&[I64], &[I64], &[I64]])],
    &[fp(&[&[F8E4M3], &[F8E4M3], &[F16]]), fp(&[&[F8E5M2], &[F8E5M2], &[F16]]), fp(&[FP8, FP8, &[F16, F32]]).v1_1()],
];
pub(super) const MATMUL_T: Rows = &[
    PRODUCT,
    &[
        fp(&[FACTOR_OF_BF16, FACTOR_UP_TO_F16, &[BF16]]),
        fp(&[&[F16], FACTOR_OF_BF16, &[BF16]]),
        fp(&[ANY_FACTOR, ANY_FACTOR, &[F32]]),
    ],
];
pub(super) const FFT: Rows = &[&[fp(&[&[F32]]).with(Extension::Fft)]];

const FLOATS: &[Row] = &[fp(&[FLOAT]), beyond(&[&[F64]])];
const INTEGERS: &[Row] = &[int(&[UP_TO_32]), either(&[&[I64]])];
const WIDE_INTEGERS: &[Row] = &[int(&[&[I32]]), either(&[&[I64]])];
const NARROW_INTEGERS: &[Row] = &[beyond(&[&[I8, I16]])];
pub(super) const FLOAT_ONLY: Rows = &[FLOATS];
pub(super) const NUMBER: Rows = &[INTEGERS, FLOATS];
pub(super) const CLAMP: Rows = &[&[int(&[&[I8]]), int16(&[&[I16]]), beyond(&[INDEX])], FLOATS];
pub(super) const ADD: Rows = &[&[either(&[INDEX])], FLOATS];
pub(super) const INTDIV: Rows = &[&[either(&[INDEX])]];
pub(super) const WIDE_NUMBER: Rows = &[WIDE_INTEGERS, FLOATS];
pub(super) const ORDERED: Rows = &[WIDE_INTEGERS, FLOATS, NARROW_INTEGERS];
pub(super) const CLZ: Rows = &[WIDE_INTEGERS];
pub(super) const BITWISE: Rows = &[INTEGERS];
pub(super) const LOGICAL_SHIFT: Rows = &[&[either(&[INTEGER])]];
pub(super) const LOGICAL: Rows = &[&[either(&[&[Bool]])]];
pub(super) const MUL: Rows = &[&[
    int(&[&[I8, I16], &[I32]]),
    either(&[&[I32], &[I32]]),
    either(&[&[I64], &[I64]]),
    fp(&[&[F16], &[F16]]),
    fp(&[&[BF16], &[BF16]]),
    fp(&[&[F32], &[F32]]),
    beyond(&[&[F64], &[F64]]),
]];
pub(super) const TABLE: Rows = &[&[int(&[&[I8], &[I8]]), int16(&[&[I16], &[I32]])]];
pub(super) const SELECT: Rows = &[&[either(&[&[Bool]])], INTEGERS, FLOATS];

const MOVEMENT: &[Row] = &[either(&[&[Bool, I64]]), int(&[&[I8, I32]]), fp(&[ANY_FLOAT]), beyond(&[UNSCALED])];
pub(super) const UNSCALED_LAYOUT: Rows = &[MOVEMENT, &[int(&[&[I16]])]];
pub(super) const LAYOUT: Rows = &[MOVEMENT, &[int(&[&[I16]]), fp(&[SCALED])]];
pub(super) const CONCAT: Rows = &[MOVEMENT, &[int16(&[&[I16]]), fp(&[SCALED])]];

/// The values and the indices.
pub(super) const GATHER: Rows = &[&[
    int(&[UP_TO_32, &[I32]]),
    either(&[&[Bool, I8, I16, I32], INDEX]).v1_1(),
    either(&[&[I64], &[I64]]),
    fp(&[ANY_FLOAT, INDEX]),
    // Arm's conformance tests have this, from a later draft than the published one.
    fp(&[SCALED, INDEX]),
    beyond(&[UNSCALED, INDEX]),
]];
const ROWS: &[Row] =
    &[either(&[&[Bool, I8, I16, I32, I64], INDEX]), fp(&[ANY_FLOAT, INDEX]), beyond(&[UNSCALED, INDEX])];
pub(super) const ROW_GATHER: Rows = &[ROWS, &[fp(&[SCALED, INDEX])]];

pub(super) const RESIZE: Rows = &[&[
    int(&[&[I8], &[I8, I32]]),
    int16(&[&[I16], &[I16, I48]]),
    fp(&[&[F16], &[F16]]),
    fp(&[&[BF16], &[BF16]]),
    fp(&[&[F32], &[F32]]),
    fp(&[&[F8E4M3], &[F8E4M3]]).v1_1(),
    fp(&[&[F8E5M2], &[F8E5M2]]).v1_1(),
    fp(&[SCALED, SCALED]),
    beyond(&[&[F64], &[F64]]),
    beyond(&[BLOCK_PARTS, BLOCK_PARTS]),
]];

/// Exporters cast between types that the specification gives no row, such as i64 and f32; its pseudocode defines all.
pub(super) const CAST: Rows = &[&[
    int(&[&[Bool], UP_TO_32]),
    int(&[&[I8], &[Bool, I16, I32]]),
    int(&[&[I16], &[Bool, I8, I32]]),
    int(&[&[I32], &[Bool, I8, I16]]),
    either(&[&[Bool, I32], &[I64]]),
    either(&[&[I64], &[Bool, I32]]),
    fp(&[UP_TO_32, FLOAT]),
    fp(&[FLOAT, UP_TO_32]),
    fp(&[&[F16, BF16], &[F32]]),
    fp(&[&[F32], &[F16, BF16]]),
    fp(&[FLOAT, FP8]),
    fp(&[FP8, FLOAT]),
    fp(&[&[Bool], &[F32]]).v1_1(),
    fp(&[&[F32], &[Bool]]).v1_1(),
    fp(&[ANY_FLOAT, SCALED]),
    fp(&[SCALED, ANY_FLOAT]),
    beyond(&[SCALAR, SCALAR]),
]];

/// The input, the output and the multiplier.
pub(super) const RESCALE: Rows = &[&[int(&[&[I8, I16, I32, I48], UP_TO_32, &[I16, I32]])]];

pub(super) const CAST_FROM_BLOCKS: Rows = &[&[with_scales(&[BLOCK_VALUES, &[BF16, F32]])]];
pub(super) const CAST_TO_BLOCKS: Rows = &[&[with_scales(&[&[BF16, F32], BLOCK_VALUES])]];
pub(super) const CONVOLUTION_OF_BLOCKS: Rows =
    &[&[with_scales(&[&[F8E4M3, F8E5M2, F6E2M3, F6E3M2, F4E2M1]]).with(Extension::MxfpConv), beyond(&[&[MxInt8]])]];
pub(super) const BLOCKS: Rows = &[&[with_scales(&[BLOCK_VALUES])]];
pub(super) const ROWS_OF_BLOCKS: Rows = &[&[with_scales(&[BLOCK_VALUES, INDEX])]];
pub(super) const UNSCALED_ROWS: Rows = &[ROWS];
