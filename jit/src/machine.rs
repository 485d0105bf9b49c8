//! What a back end provides: loops, pointer arithmetic, and operations on one vector register at a time.

use smallvec::SmallVec;
use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

/// The registers of one value, lowest lanes first. Bytes past the value's end hold anything.
pub type Parts<V> = SmallVec<[V; 4]>;

/// A back end has no instructions for a kernel.
#[derive(Debug)]
pub struct Declined(pub &'static str);

pub type Emitted<T> = Result<T, Declined>;

#[derive(Clone, Copy)]
pub struct Memory<I> {
    pub base: I,
    pub offset: i64,
    /// At least this many bytes may be read from here.
    pub readable: i64,
}

impl<I: Copy> Memory<I> {
    pub fn plus(self, bytes: i64) -> Memory<I> {
        Memory { base: self.base, offset: self.offset + bytes, readable: self.readable - bytes }
    }
}

/// The products that one lane accumulates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Float,
    Double,
    /// One of i16, from the low halves of the operands.
    Widening,
    Pairs,
    SignedQuads,
    /// `a` is unsigned.
    UnsignedQuads,
    Matrix,
    /// One of f16, into a lane of f16.
    Half,
    /// As `Widening` and `Pairs`, of this float of 16 bits into f32.
    WideningHalves(Elem),
    PairsOfHalves(Elem),
    /// Of bf16.
    MatrixOfHalves,
}

/// A vector that an operation may overwrite if it is `spent`, that is, has no other use.
#[derive(Clone, Copy)]
pub struct Operand<V> {
    pub vector: V,
    pub spent: bool,
}

/// Loops, pointers and constants, which do not depend on the instructions for vectors.
pub trait Control {
    /// A mutable, pointer-sized variable.
    type Int: Copy;
    type Vector: Copy;
    type Loop;

    fn vector_bytes(&self) -> usize;

    fn buffer(&mut self, index: usize) -> Self::Int;
    /// The kernel's `begin` and `end`.
    fn range(&mut self) -> (Self::Int, Self::Int);
    fn int(&mut self, value: i64) -> Emitted<Self::Int>;
    fn copy_int(&mut self, int: Self::Int) -> Self::Int;
    /// A new variable that holds `base + index * scale`.
    fn add_scaled(&mut self, base: Self::Int, index: Self::Int, scale: i64) -> Emitted<Self::Int>;
    fn advance(&mut self, int: Self::Int, by: i64) -> Emitted<()>;
    /// Advances each of `ints` if `counter` is 1.
    fn advance_if_last(&mut self, counter: Self::Int, ints: &[(Self::Int, i64)]) -> Emitted<()>;
    /// Loads a u32, and clamps it to `max`.
    fn load_index(&mut self, from: Memory<Self::Int>, max: usize) -> Emitted<Self::Int>;

    /// Starts a loop that runs at least once, and returns the vectors that it carries.
    fn start_loop(&mut self, initial: &[Operand<Self::Vector>]) -> Emitted<(Self::Loop, Vec<Self::Vector>)>;
    /// Decrements `counter` and repeats until it is `stop`, or else 0. Returns the final carried vectors.
    fn end_loop(
        &mut self,
        started: Self::Loop,
        counter: Self::Int,
        stop: Option<Self::Int>,
        next: &[Self::Vector],
    ) -> Emitted<Vec<Self::Vector>>;

    /// Four bytes, repeated.
    fn splat(&mut self, bits: i32) -> Self::Vector;
    /// A whole register's bytes.
    fn constant(&mut self, bytes: &[u8]) -> Self::Vector;
}

pub trait Machine: Control {
    /// Whether `widen` and `demote` take f16.
    const CONVERTS_F16: bool;
    /// Whether `binary` and `dot` take floats of 16 bits.
    const COMPUTES_HALVES: bool = false;

    /// Ends the kernel, with 1 as its result if a lane of `flags` is 1, and otherwise 0.
    fn finish(&mut self, flags: Option<Self::Vector>) -> Emitted<()>;

    fn load(&mut self, from: Memory<Self::Int>, bytes: usize) -> Emitted<Self::Vector>;
    /// As many registers as `bytes` take.
    fn load_all(&mut self, from: Memory<Self::Int>, bytes: usize) -> Emitted<Parts<Self::Vector>> {
        load_each(self, from, bytes)
    }
    fn load_repeated(&mut self, from: Memory<Self::Int>, bytes: usize) -> Emitted<Self::Vector>;
    fn store(&mut self, to: Memory<Self::Int>, bytes: usize, vector: Self::Vector) -> Emitted<()>;
    fn prefetch(&mut self, from: Memory<Self::Int>) -> Emitted<()>;
    fn load_strided(&mut self, from: Memory<Self::Int>, lanes: Lanes) -> Emitted<Self::Vector>;
    fn store_strided(&mut self, to: Memory<Self::Int>, lanes: Lanes, vector: Self::Vector) -> Emitted<()>;
    /// As `load_strided`, but each lane is at its own index, clamped to `max`.
    fn gather(
        &mut self,
        from: Memory<Self::Int>,
        lanes: Lanes,
        indices: &[Self::Vector],
        max: usize,
    ) -> Emitted<Self::Vector>;
    /// In the form that `lookup` takes.
    fn load_table(&mut self, from: Memory<Self::Int>, bytes: usize) -> Emitted<Parts<Self::Vector>> {
        self.load_all(from, bytes)
    }
    fn lookup(&mut self, table: &[Self::Vector], indices: Self::Vector) -> Emitted<Self::Vector>;

    /// Repeats the `bytes` bytes at `offset`.
    fn repeat(&mut self, vector: Self::Vector, offset: usize, bytes: usize) -> Emitted<Self::Vector>;
    /// Moves the bytes at `offset` to the start: as many as the largest power of two that divides `offset`.
    fn move_down(&mut self, vector: Self::Vector, offset: usize) -> Emitted<Self::Vector>;
    /// Takes `unit` bytes from each source in turn, until `bytes` of each are taken.
    fn interleave(&mut self, sources: &[Self::Vector], unit: usize, bytes: usize) -> Emitted<Parts<Self::Vector>>;
    /// Lane `i`, of `unit` bytes, is lane `picks[i]` of `a` followed by `b`. There is a pick for each lane.
    fn pick_lanes(&mut self, a: Self::Vector, b: Self::Vector, unit: usize, picks: &[usize]) -> Emitted<Self::Vector>;
    /// Extends the lanes that start `offset` bytes into `vector`.
    fn widen(&mut self, vector: Self::Vector, offset: usize, from: Elem, to: Elem) -> Emitted<Self::Vector>;
    /// Saturates as many registers of i32 as fill one of `to`, or fewer.
    fn narrow(&mut self, parts: &[Self::Vector], to: Elem, fit_i16: bool) -> Emitted<Self::Vector>;
    /// Rounds one or two registers of floats to one of `to`, which is half as wide.
    fn demote(&mut self, parts: &[Self::Vector], to: Elem) -> Emitted<Self::Vector>;

    /// `elem` is the operand's.
    fn unary(&mut self, op: Unary, elem: Elem, a: Self::Vector) -> Emitted<Self::Vector>;
    fn binary(&mut self, op: Binary, elem: Elem, a: Self::Vector, b: Self::Vector) -> Emitted<Self::Vector>;
    /// One of the shifts, by an amount that is not 0 and is below the lanes' width.
    fn shift(&mut self, op: Binary, elem: Elem, a: Self::Vector, amount: u8) -> Emitted<Self::Vector>;
    /// `compared` are of type `elem`; the first of `choices` is taken where the comparison holds.
    fn select(
        &mut self,
        compare: Compare,
        elem: Elem,
        compared: [Self::Vector; 2],
        choices: [Self::Vector; 2],
    ) -> Emitted<Self::Vector>;
    /// Of the unsigned bytes of `a` times the signed ones of `b`.
    fn pair_sums(&mut self, a: Self::Vector, b: Self::Vector) -> Emitted<Self::Vector>;
    fn dot(
        &mut self,
        product: Product,
        sum: Operand<Self::Vector>,
        a: Self::Vector,
        b: Self::Vector,
    ) -> Emitted<Self::Vector>;

    /// Zeroes a matrix whose rows have `side` lanes.
    fn clear_matrix(&mut self, _side: usize) -> Emitted<()> {
        Err(NO_MATRIX)
    }
    fn outer_product(&mut self, _product: Outer, _a: &[Self::Vector], _b: &[Self::Vector]) -> Emitted<()> {
        Err(NO_MATRIX)
    }
    /// The first `bytes` of a row. The address counts rows.
    fn matrix_row(&mut self, _row: Memory<Self::Int>, _bytes: usize) -> Emitted<Parts<Self::Vector>> {
        Err(NO_MATRIX)
    }
}

const NO_MATRIX: Declined = Declined("outer products without SME");

/// An outer product of `elem`s, for a quarter of the matrix.
#[derive(Clone, Copy)]
pub struct Outer {
    pub elem: Elem,
    pub quarter: usize,
    pub subtracts: bool,
}

pub fn load_each<M: Machine + ?Sized>(
    machine: &mut M,
    from: Memory<M::Int>,
    bytes: usize,
) -> Emitted<Parts<M::Vector>> {
    let width = machine.vector_bytes();
    (0..bytes).step_by(width).map(|first| machine.load(from.plus(first as i64), width.min(bytes - first))).collect()
}

/// `count` elements that lie `stride` bytes apart in memory.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub elem: Elem,
    pub count: usize,
    pub stride: i64,
}

/// `ShrRound` for machines without it: the shifted value plus the last bit that was shifted out.
pub fn rounding_shift<M: Machine>(
    machine: &mut M,
    a: M::Vector,
    mut shift_right: impl FnMut(&mut M, M::Vector) -> Emitted<M::Vector>,
) -> Emitted<M::Vector> {
    let doubled = machine.binary(Binary::Add, Elem::I32, a, a)?;
    let (shifted, with_last_bit) = (shift_right(machine, a)?, shift_right(machine, doubled)?);
    let one = machine.splat(1);
    let last_bit = machine.binary(Binary::And, Elem::I32, with_last_bit, one)?;
    machine.binary(Binary::Add, Elem::I32, shifted, last_bit)
}

/// `MinOrNan` or `MaxOrNan` for machines whose minimum and maximum give only a NaN that is on the right.
pub fn extreme_or_nan<M: Machine>(
    machine: &mut M,
    op: Binary,
    elem: Elem,
    a: M::Vector,
    b: M::Vector,
) -> Emitted<M::Vector> {
    let extreme = machine.binary(if op == Binary::MinOrNan { Binary::Min } else { Binary::Max }, elem, a, b)?;
    machine.select(Compare::Equal, elem, [a, a], [extreme, a])
}

/// Cuts `bytes` into powers of two, largest first, as `(offset, size)`. Each offset is a multiple of its size.
pub fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..8)
        .rev()
        .map(|bit| 1 << bit)
        .filter(move |size| bytes & size != 0)
        .map(move |size| (bytes & !(2 * size - 1), size))
}

/// The first `count` registers of an interleaving, for a machine that can `zip` units of the low or the high halves.
pub fn interleave_by_zips<V: Copy>(
    sources: &[V],
    unit: usize,
    count: usize,
    mut zip: impl FnMut(V, V, usize, usize) -> V,
) -> Parts<V> {
    let &[a, b, c, d] = sources else {
        return (0..count).map(|half| zip(sources[0], sources[1], unit, half)).collect();
    };
    let mut parts = Parts::new();
    for half in 0..count.div_ceil(2) {
        let (ab, cd) = (zip(a, b, unit, half), zip(c, d, unit, half));
        parts.extend((0..(count - 2 * half).min(2)).map(|quarter| zip(ab, cd, 2 * unit, quarter)));
    }
    parts
}
