//! The loop IR: buffers, counted loops, affine addresses, and vectors of any lane count.
//!
//! It says what is meant, and each back end picks the instructions. Values are in SSA form and are visible in the rest
//! of the block that defines them. A kernel never reads a buffer that it writes, so loads are pure.

mod builder;
mod print;
mod reach;
mod verify;

use std::sync::Arc;

use smallvec::SmallVec;

pub use builder::Builder;
pub use reach::{Reach, hull};
pub use verify::{Malformed, verify};

/// A function `(buffers, begin, end)` that runs the tasks `begin..end` of its parallel loop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub buffers: Vec<Buffer>,
    /// The type of each value.
    pub types: Vec<Type>,
    /// The largest value of each variable. The smallest is 0.
    pub var_max: Vec<usize>,
    pub body: Vec<Stmt>,
    /// If it has a matrix, the 32-bit lanes of a row. There are four times as many rows.
    pub matrix_side: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    /// How much may be accessed. A back end may read more than a load asks for, as long as it stays within this.
    pub bytes: usize,
    pub written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub usize);

/// An integer that addresses depend on: a loop's counter or a loaded index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elem {
    I8,
    U8,
    I16,
    U16,
    I32,
    I64,
    /// The floats of 16 bits are moved, converted and multiplied. Only f16 has other arithmetic.
    F16,
    BF16,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub elem: Elem,
    pub lanes: usize,
}

/// A byte address: `buffer + offset + Σ terms`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub buffer: usize,
    pub offset: i64,
    /// Sorted by variable. Most addresses differ from others only in their offset, and share these.
    pub terms: Arc<[Term]>,
}

/// `var * stride`, less `pullback` when `var` is at its largest.
///
/// The pullback slides the last tile of a loop back over its neighbour, so that one body covers any extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub var: Var,
    pub stride: i64,
    pub pullback: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stmt {
    Let(Value, Op),
    /// Stores the lanes `stride` bytes apart.
    Store {
        address: Address,
        stride: i64,
        value: Value,
    },
    /// A hint that the line at an address will be read later. It need not lie in the buffer.
    Prefetch(Address),
    /// Loads an i32 into `var`, and clamps it, as an unsigned number, to the variable's maximum.
    Index {
        var: Var,
        address: Address,
    },
    /// Has the kernel report [a fault](tosajit_image::abi::BAD_INDEX) if one of these i32, as an unsigned number, is above `max`.
    Check {
        indices: Value,
        max: usize,
    },
    ClearMatrix,
    /// Adds to lane `j` of the matrix's row `4 * i + quarter` the products of the `i`th four bytes of `a` and the `j`th
    /// four of `b`, which are i8 or floats.
    OuterProduct {
        quarter: usize,
        a: Value,
        b: Value,
        subtracts: bool,
    },
    /// Reads the first lanes of a row of the matrix. The address is in [`Address::MATRIX`], and counts rows.
    MatrixRow {
        value: Value,
        row: Address,
    },
    Loop(Loop),
}

/// Runs `body` for each value of `var`, or for those in `begin..end` if it is the kernel's parallel loop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    pub var: Var,
    pub parallel: bool,
    pub carried: Vec<Carried>,
    pub body: Vec<Stmt>,
}

/// `value` is `initial` in the first iteration and the previous `next` in later ones, and the last `next` after them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carried {
    pub value: Value,
    pub initial: Value,
    pub next: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Every lane is the low bits of this.
    Splat(i64),
    /// Loads the lanes `stride` bytes apart.
    Load {
        address: Address,
        stride: i64,
    },
    /// Loads `period` lanes, of 1, 2, 4 or 8 bytes in all, and repeats them.
    LoadRepeated {
        address: Address,
        period: usize,
    },
    /// Loads each lane from `address + min(index, max) * stride`, with the i32 indices taken as unsigned.
    Gather {
        address: Address,
        indices: Value,
        stride: i64,
        max: usize,
    },
    /// Up to 256 adjacent u8, in whatever form suits a back end. Only a `Lookup` may use them.
    LoadTable(Address),
    /// Replaces each u8 by its entry in a table. One past its end gives any result.
    Lookup {
        table: Value,
        indices: Value,
    },
    /// Repeats `period` lanes, of 1, 2, 4 or 8 bytes in all, from `first` on, which is a multiple of `period`.
    Repeat {
        value: Value,
        first: usize,
        period: usize,
    },
    /// The lanes from `first` on. They start at a multiple of their size, rounded up to a power of two.
    Extract {
        value: Value,
        first: usize,
    },
    /// All but the last must fill whole registers.
    Concat(SmallVec<[Value; 4]>),
    /// The 32-bit or 64-bit lanes of `value`, and then the remaining ones of the longer `filler`.
    Fill {
        value: Value,
        filler: Value,
    },
    /// Takes `unit` lanes from each of 2 or 4 sources in turn.
    Interleave {
        sources: SmallVec<[Value; 4]>,
        unit: usize,
    },
    /// Each lane is the one that `picks` names, as a source and a lane of it.
    Shuffle {
        sources: SmallVec<[Value; 4]>,
        picks: Vec<(usize, usize)>,
    },
    /// The same bytes as another type.
    Bitcast(Value),
    /// Extends integers, by their own signedness, or floats to twice their width.
    Widen(Value),
    /// Narrows i32 lanes, with saturation. It helps to know that they `fit_i16`.
    Narrow {
        value: Value,
        fit_i16: bool,
    },
    /// The low half of each i64, or each float rounded to half its width.
    Demote(Value),
    /// Each f32 rounded to one that this type of 16 bits holds.
    Round(Elem, Value),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// `if left compare right { then } else { otherwise }`, all on 32-bit lanes or all on 64-bit ones.
    Select {
        compare: Compare,
        left: Value,
        right: Value,
        then: Value,
        otherwise: Value,
    },
    /// Adds to each lane of `sum` the products of as many adjacent lanes of `a` and `b` as fall to it: four of bytes
    /// (`b` signed), one or two of i16 or of bf16, or one of other floats, fused where the CPU can. Integers wrap only in
    /// the sum. Wherever two bf16 fall to a lane, subnormals may be flushed, and sums rounded either way.
    Dot {
        sum: Value,
        a: Value,
        b: Value,
    },
    /// The sums of adjacent products of u8 and i8, as i16. One that does not fit gives any result.
    PairSums(Value, Value),
    /// Adds to 2×2 sums the products of the two rows in `a` with those in `b`. A row is eight i8, or four bf16.
    MatrixDot {
        sum: Value,
        a: Value,
        b: Value,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Sqrt,
    Floor,
    Ceil,
    /// Rounds a float to an integral one, ties to even.
    Nearest,
    Truncate,
    /// From i32 to f32.
    ToFloat,
    /// Truncates an f32 to i32. A value that does not fit gives any result.
    ToInt,
}

/// Lane-wise operations. Integers wrap. Integers narrower than 32 bits have only `Min`, `Max`, `Pick` and the bitwise
/// ones, and i16 also `Add` and `Sub`. f16 has all that f32 has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Of floats or of i64, for which dividing by 0 gives 0.
    Div,
    /// For floats, a NaN on the right is the result. With a NaN on the left alone, either operand is.
    Min,
    Max,
    /// Of floats, for which a NaN on either side gives a NaN.
    MinOrNan,
    MaxOrNan,
    And,
    Or,
    Xor,
    /// Of u8 in groups of 16: a `b` below 16 is replaced by that lane of its group of `a`, and one of 128 by 0.
    Pick,
    /// Shifts take amounts below the lanes' width; others give any result.
    Shl,
    Shr,
    ShrLogical,
    /// `(a + 2^(b-1)) >> b` without overflow, and `a` for `b = 0`. It and those below are for i32 alone.
    ShrRound,
    /// `ShrRound` by `-b`, which is how Arm has it.
    ShrRoundByNegated,
    /// `(a * b) >> 32`.
    MulHigh,
    /// `(a * b + 2^30) >> 31`, for `b >= 0`.
    MulQ31,
    /// `(a * b) >> 31`, for `b >= 0`.
    MulQ31Floor,
    MaxUnsigned,
}

/// Signed or floating-point comparisons; all are false for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Equal,
    Greater,
    GreaterEqual,
}

impl Elem {
    pub fn bytes(self) -> usize {
        match self {
            Elem::I8 | Elem::U8 => 1,
            Elem::I16 | Elem::U16 | Elem::F16 | Elem::BF16 => 2,
            Elem::I32 | Elem::F32 => 4,
            Elem::I64 | Elem::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Elem::F32 | Elem::F64) || self.is_half()
    }

    pub fn is_half(self) -> bool {
        matches!(self, Elem::F16 | Elem::BF16)
    }

    /// In a tensor, a float of 16 bits is an integer that holds its bits.
    pub(crate) fn stored(self) -> Elem {
        if self.is_half() { Elem::I16 } else { self }
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Elem::U8 | Elem::U16)
    }

    pub fn times(self, lanes: usize) -> Type {
        Type { elem: self, lanes }
    }
}

impl Type {
    pub fn bytes(self) -> usize {
        self.elem.bytes() * self.lanes
    }
}

impl Address {
    pub const MATRIX: usize = usize::MAX;

    pub fn new(buffer: usize, offset: i64) -> Address {
        Address { buffer, offset, terms: Arc::default() }
    }

    pub fn plus(&self, bytes: i64) -> Address {
        Address { offset: self.offset + bytes, ..self.clone() }
    }

    pub fn add_term(&mut self, term: Term) {
        if term.stride == 0 && term.pullback == 0 {
            return;
        }
        let mut terms = SmallVec::<[Term; 8]>::from_slice(&self.terms);
        match terms.binary_search_by_key(&term.var, |known| known.var) {
            Ok(at) => {
                terms[at].stride += term.stride;
                terms[at].pullback += term.pullback;
            }
            Err(at) => terms.insert(at, term),
        }
        self.terms = terms[..].into();
    }
}

impl Op {
    pub fn operands(&self) -> SmallVec<[Value; 4]> {
        match *self {
            Op::Splat(_) | Op::Load { .. } | Op::LoadRepeated { .. } | Op::LoadTable(_) => SmallVec::new(),
            Op::Gather { indices: value, .. }
            | Op::Repeat { value, .. }
            | Op::Extract { value, .. }
            | Op::Bitcast(value)
            | Op::Widen(value)
            | Op::Narrow { value, .. }
            | Op::Demote(value)
            | Op::Round(_, value)
            | Op::Unary(_, value) => SmallVec::from_slice(&[value]),
            Op::Concat(ref sources) | Op::Interleave { ref sources, .. } | Op::Shuffle { ref sources, .. } => {
                sources.clone()
            }
            Op::Fill { value: a, filler: b }
            | Op::Lookup { table: a, indices: b }
            | Op::Binary(_, a, b)
            | Op::PairSums(a, b) => SmallVec::from_slice(&[a, b]),
            Op::Select { left, right, then, otherwise, .. } => SmallVec::from_slice(&[left, right, then, otherwise]),
            Op::Dot { sum, a, b } | Op::MatrixDot { sum, a, b } => SmallVec::from_slice(&[sum, a, b]),
        }
    }

    pub fn address(&self) -> Option<&Address> {
        match self {
            Op::Load { address, .. }
            | Op::LoadRepeated { address, .. }
            | Op::Gather { address, .. }
            | Op::LoadTable(address) => Some(address),
            _ => None,
        }
    }
}

impl Stmt {
    pub fn address_mut(&mut self) -> Option<&mut Address> {
        match self {
            Stmt::Let(_, Op::Load { address, .. } | Op::LoadRepeated { address, .. } | Op::Gather { address, .. })
            | Stmt::Let(_, Op::LoadTable(address))
            | Stmt::Store { address, .. }
            | Stmt::Prefetch(address)
            | Stmt::Index { address, .. } => Some(address),
            _ => None,
        }
    }

    pub fn address(&self) -> Option<&Address> {
        match self {
            Stmt::Let(_, op) => op.address(),
            Stmt::Store { address, .. } | Stmt::Prefetch(address) | Stmt::Index { address, .. } => Some(address),
            _ => None,
        }
    }

    /// The values that it reads, unless it is a loop.
    pub fn operands(&self) -> SmallVec<[Value; 4]> {
        match *self {
            Stmt::Let(_, ref op) => op.operands(),
            Stmt::Store { value, .. } | Stmt::Check { indices: value, .. } => SmallVec::from_slice(&[value]),
            Stmt::OuterProduct { a, b, .. } => SmallVec::from_slice(&[a, b]),
            _ => SmallVec::new(),
        }
    }
}

impl Kernel {
    pub fn type_of(&self, value: Value) -> Type {
        self.types[value.0]
    }

    /// Calls `visit` on every statement, in order, with how often it runs.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt, u64)) {
        fn block<'a>(kernel: &Kernel, body: &'a [Stmt], runs: u64, visit: &mut impl FnMut(&'a Stmt, u64)) {
            for stmt in body {
                visit(stmt, runs);
                if let Stmt::Loop(inner) = stmt {
                    block(kernel, &inner.body, runs.saturating_mul(kernel.var_max[inner.var.0] as u64 + 1), visit);
                }
            }
        }
        block(self, &self.body, 1, visit);
    }

    pub fn parallel_var(&self) -> Option<Var> {
        let mut found = None;
        self.walk(&mut |stmt, _| {
            if let Stmt::Loop(Loop { var, parallel: true, .. }) = stmt {
                found = Some(*var);
            }
        });
        found
    }

    /// The extent of the parallel loop, or 1 if there is none.
    pub fn tasks(&self) -> usize {
        self.parallel_var().map_or(1, |var| self.var_max[var.0] + 1)
    }

    /// The least and the greatest offset that `address` takes in its buffer.
    pub fn offsets(&self, address: &Address) -> (i64, i64) {
        address.terms.iter().fold((address.offset, address.offset), |(least, greatest), term| {
            let max = self.var_max[term.var.0] as i64;
            let last = max * term.stride - term.pullback;
            let (first, before_last) = if max == 0 { (last, last) } else { (0, (max - 1) * term.stride) };
            (least + first.min(before_last).min(last), greatest + first.max(before_last).max(last))
        })
    }
}
