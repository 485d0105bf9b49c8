//! Weights in blocks that share a scale, which stay as small as they are stored and become f32 in registers.
//!
//! The values of a channel's block are packed in words of 32 bits, and each channel has its words in a lane of its own.
//! So one value of every lane is at the same bits, and shifts or picks by constants take it out.

use tosajit_frontend::{BLOCK, ElementType, Tensor, float_from_bits, pack_bits};

use crate::cost::Decoding;
use crate::expr::{Node, Range};
use crate::formula::SmallFloat;
use crate::formula::blocks::{INT8_UNIT, decode_scale};
use crate::ir::{Address, Binary, Builder, Elem, Op, Type, Unary, Value};
use crate::memo::Memo;
use crate::pack::{Conversion, Panels, Plane, PlaneForm, Strides};
use crate::schedule::site::Site;
use crate::schedule::vectorize::Vectorizer;
use crate::tensors::{Blocks, Matrix, PerBlock, fit_nibbles};

const WORD_BITS: usize = 32;
/// A byte at the top of a word is this many times too large.
const RAISED: f64 = (1 << 24) as f64;
/// Between this and its inverse, a number can be raised or lowered without loss.
const LEAST_ADJUSTABLE: f32 = 1.0 / (1u128 << 96) as f32;
/// The byte of that as a power of two.
const LEAST_ADJUSTABLE_POWER: u8 = 127 - 96;

/// How a value becomes a float.
#[derive(Clone, Copy)]
enum Code {
    /// A nibble is an index into a table of signed bytes. It is stored less `base`.
    Nibble {
        base: i32,
    },
    Byte {
        is_unsigned: bool,
    },
    Float(SmallFloat),
}

/// The blocks of a tile of channels, one after another. Each has its zero points, its scales, and `[word][channel]`.
pub struct BlockPanel {
    values: Tensor,
    blocks: Blocks,
    code: Code,
    /// Whether a pick leaves a byte alone in its word, which is one instruction where shifts take two. A signed byte goes
    /// to the top, and the zero points and the scales make up for that.
    picks_bytes: bool,
    /// Room for a tile's channels, in whole registers.
    room: usize,
    table: Option<Address>,
    picks: Option<Address>,
}

/// What a block has for one register of channels.
pub struct Terms([Option<Value>; 2]);

impl BlockPanel {
    /// A block that spans all positions is cut at each `run`.
    pub fn new(values: &Tensor, blocks: &Blocks, matrix: &Matrix, run: usize, memo: &Memo) -> BlockPanel {
        let (element, is_unsigned) = (values.element(), blocks.is_unsigned);
        let code = match SmallFloat::of(element) {
            _ if element == ElementType::F4E2M1 => Code::Nibble { base: 0 },
            Some(format) => Code::Float(format),
            None => match memo.extremes(values, is_unsigned) {
                extremes @ (base, ..=127) if fit_nibbles(extremes) => Code::Nibble { base },
                _ => Code::Byte { is_unsigned },
            },
        };
        let scales = blocks
            .scales
            .as_ref()
            .map(|scales| PerBlock { data: usable(values, scales, matrix, memo), ..scales.clone() });
        let blocks = Blocks { positions: blocks.positions.min(run), scales, ..blocks.clone() };
        let is_adjustable = |term: &Option<PerBlock>| term.as_ref().is_none_or(|term| is_adjustable(&term.data, memo));
        let picks_bytes = match code {
            Code::Float(_) => false,
            Code::Byte { is_unsigned: true } => true,
            _ => {
                let is_exact = blocks.zero_points.as_ref().is_none_or(|term| term.rounding.is_none());
                blocks.scales.is_some()
                    && is_exact
                    && is_adjustable(&blocks.scales)
                    && is_adjustable(&blocks.zero_points)
            }
        };
        BlockPanel { values: values.clone(), blocks, code, picks_bytes, room: 0, table: None, picks: None }
    }

    pub fn positions(&self) -> usize {
        self.blocks.positions
    }

    pub fn bits(&self) -> usize {
        if let Code::Nibble { .. } = self.code { 4 } else { self.values.element().bits() as usize }
    }

    pub fn decoding(&self) -> Decoding {
        Decoding::of_blocks(self.values.element(), self.bits(), &self.blocks)
    }

    /// Makes the tables for a tile, and gives the planes for its `panels`.
    pub fn lay_out(&mut self, v: &mut Vectorizer, panels: &Panels, matrix: &Matrix) -> Vec<Plane> {
        let (element, width) = (self.values.element(), v.target.isa.vector_bytes);
        self.room = panels.room;
        if let Code::Nibble { base } = self.code {
            let halves =
                |nibble: i32| float_from_bits(element, nibble.into()).filter(|_| element == ElementType::F4E2M1);
            let entry = |nibble: i32| halves(nibble).map_or(base + nibble, |value| (2.0 * value) as i32) as u8;
            self.table = Some(v.frame.table(&(0..width).map(|lane| entry(lane as i32 % 16)).collect::<Vec<_>>()));
        }
        let place = if self.is_raised() { 3 } else { 0 };
        let pick = |at: usize| if at % 4 == place { (at % 16 - place + at / width) as u8 } else { 128 };
        self.picks = self.picks_bytes.then(|| v.frame.table(&(0..4 * width).map(pick).collect::<Vec<_>>()));

        let plane =
            |conversion| panels.plane(self.values.clone(), conversion, matrix.strides).starting_at(matrix.offset);
        let words = match (self.code, self.bits()) {
            (Code::Nibble { base }, _) => plane(Conversion::NibblesLess(base)).in_lanes_of(8),
            (_, 8) => plane(Conversion::Copy(1)).in_lanes_of(4),
            (_, bits) => {
                let stream = v.frame.memo.recall(&[&self.values], "stream", &[], || {
                    let bytes = pack_bits(self.values.stored_bytes(), bits);
                    Tensor::from_bytes(ElementType::I32, &[bytes.len() / 4], bytes)
                });
                let [batch, channel, per_step] = [matrix.strides.batch, matrix.strides.channel, panels.depth]
                    .map(|values| values * bits / WORD_BITS);
                let Plane { source, form } =
                    panels.plane(stream, Conversion::Copy(4), Strides { batch, position: 1, channel });
                Plane { source, form: PlaneForm { per_step, per_lane: 1, ..form } }
            }
        };
        self.terms().flatten().map(|term| plane_of(term, panels)).chain([words]).collect()
    }

    fn terms(&self) -> impl Iterator<Item = Option<&PerBlock>> {
        [&self.blocks.zero_points, &self.blocks.scales].into_iter().map(Option::as_ref)
    }

    fn is_raised(&self) -> bool {
        self.picks_bytes && !matches!(self.code, Code::Byte { is_unsigned: true })
    }

    /// Where the words of a block start in it.
    pub fn words_offset(&self) -> i64 {
        self.terms().flatten().map(|term| self.room * term.data.element().bytes()).sum::<usize>() as i64
    }

    /// The least number of steps that fill whole words, and the bytes that they take.
    pub fn group(&self) -> (usize, usize) {
        let steps = WORD_BITS >> self.bits().trailing_zeros();
        (steps, self.room * steps * self.bits() / 8)
    }

    /// Those of the `piece`th register of channels, in the block at `block`.
    pub fn load_terms(&self, v: &mut Vectorizer, block: &Address, piece: usize) -> Terms {
        let unit = match self.values.element() {
            ElementType::MxInt8 => INT8_UNIT,
            ElementType::F4E2M1 => 0.5,
            _ => 1.0,
        };
        let (raised, lanes, mut start) = (if self.is_raised() { RAISED } else { 1.0 }, v.target.lanes(), 0);
        let mut load = |term: &Option<PerBlock>, factor: f64| {
            let size = term.as_ref()?.data.element().bytes();
            let address = block.plus((start + piece * lanes * size) as i64);
            start += self.room * size;
            let numbers = if size == 1 {
                powers_of_two(v, address)
            } else {
                v.builder.load_dense(Elem::F32.times(lanes), address)
            };
            let factor = (factor != 1.0).then(|| v.builder.splat(Elem::F32.times(lanes), Elem::F32.float_bits(factor)));
            Some(factor.map_or(numbers, |factor| v.builder.binary(Binary::Mul, numbers, factor)))
        };
        Terms([load(&self.blocks.zero_points, raised), load(&self.blocks.scales, unit / raised)])
    }

    /// The weights of the `piece`th register of channels at a `step` of the group at `group`.
    pub fn weights(&self, v: &mut Vectorizer, group: &Address, piece: usize, step: usize, terms: &Terms) -> Value {
        let (lanes, bits) = (v.target.lanes(), self.bits());
        let (word, offset, byte) = (step * bits / WORD_BITS, step * bits % WORD_BITS, step % 4);
        let table = self.table.clone().map(|table| v.builder.load_dense(Elem::U8.times(4 * lanes), table));
        let picks = self.picks.as_ref().map(|picks| picks.plus((byte * 4 * lanes) as i64));
        let picks = picks.map(|picks| v.builder.load_dense(Elem::U8.times(4 * lanes), picks));
        let mut lanes = Lanes { builder: &mut v.builder, int: Elem::I32.times(lanes) };
        let mut load = |word: usize| {
            let address = group.plus((4 * (word * self.room + piece * lanes.int.lanes)) as i64);
            lanes.builder.load_dense(lanes.int, address)
        };
        let (low, high) = (load(word), (offset + bits > WORD_BITS).then(|| load(word + 1)));
        let mut value = match (table, self.code) {
            (Some(table), _) => {
                let nibbles = nibbles_of(lanes.builder, low, step >= 4);
                let bytes = lanes.pick(table, nibbles);
                lanes.byte_as_float(bytes, byte, picks)
            }
            (_, Code::Float(format)) => {
                let top = lanes.at_top(low, high, offset + bits);
                lanes.finite_float(format, top)
            }
            _ => lanes.byte_as_float(low, byte, picks),
        };
        for ((term, numbers), op) in self.terms().zip(terms.0).zip([Binary::Sub, Binary::Mul]) {
            let (Some(term), Some(numbers)) = (term, numbers) else { continue };
            value = v.builder.binary(op, value, numbers);
            value = term.rounding.map_or(value, |half| v.builder.op(v.builder.type_of(value), Op::Round(half, value)));
        }
        value
    }
}

/// A plane with one number for each step.
pub fn plane_of(PerBlock { data, offset, strides, .. }: &PerBlock, panels: &Panels) -> Plane {
    let Plane { source, form } =
        panels.plane(data.clone(), Conversion::Copy(data.element().bytes()), *strides).starting_at(*offset);
    Plane { source, form: PlaneForm { per_step: 1, per_lane: 1, ..form } }
}

/// The low or the high nibble of each byte of some i32.
pub fn nibbles_of(builder: &mut Builder, words: Value, high: bool) -> Value {
    let mut lanes = Lanes { int: builder.type_of(words), builder };
    let shifted = lanes.with(Binary::ShrLogical, words, if high { 4 } else { 0 });
    lanes.with(Binary::And, shifted, 0x0f0f_0f0f)
}

/// A register of f32, from the bytes of the powers at `address`.
fn powers_of_two(v: &mut Vectorizer, address: Address) -> Value {
    let lanes = v.target.lanes();
    let bytes = v.builder.load_dense(Elem::U8.times(lanes), address);
    let powers = v.builder.op(Elem::I32.times(lanes), Op::Widen(bytes));
    // The powers stand in for a read that the body does not have.
    let power = v.body.exprs.leaf(Node::Read(usize::MAX), Elem::I32, Range::of(Elem::U8));
    let (scale, mut site) = (decode_scale(&mut v.body.exprs, power), Site::new(Vec::new(), lanes));
    site.pieces.insert((power, 0), powers);
    v.piece(scale, &mut site, 0)
}

/// A block of zeros has the least power of two, a subnormal, which some CPUs multiply by slowly. It gets the scale 1.
fn usable(values: &Tensor, scales: &PerBlock, matrix: &Matrix, memo: &Memo) -> Tensor {
    let PerBlock { data, offset, strides, .. } = scales;
    let of_values = [matrix.offset, matrix.strides.batch, matrix.strides.channel, matrix.strides.position * BLOCK];
    let of_scales =
        [*offset, strides.batch, strides.channel, if matrix.positions == BLOCK { 1 } else { strides.position }];
    let are_in_step = of_values == of_scales.map(|at| at * BLOCK) && matrix.strides.position == 1;
    if data.element() != ElementType::F8E8M0 || data.is_splat() || values.len() != BLOCK * data.len() || !are_in_step {
        return data.clone();
    }
    memo.recall(&[values, data], "usable scales", &[], || {
        let is_idle = |scale: u8, block: &[u8]| scale < LEAST_ADJUSTABLE_POWER && block.iter().all(|&byte| byte == 0);
        let blocks = data.stored_bytes().iter().zip(values.stored_bytes().chunks(BLOCK));
        let scales = blocks.map(|(&scale, block)| if is_idle(scale, block) { 127 } else { scale });
        Tensor::from_bytes(data.element(), data.shape(), scales.collect())
    })
}

/// Whether multiplying by [`RAISED`] or dividing by it changes nothing but the exponent.
fn is_adjustable(numbers: &Tensor, memo: &Memo) -> bool {
    let (bytes, magnitudes) = (numbers.stored_bytes(), LEAST_ADJUSTABLE..=1.0 / LEAST_ADJUSTABLE);
    let is_moderate = |number: f32| (number == 0.0) | magnitudes.contains(&number.abs());
    memo.recall(&[numbers], "is adjustable", &[], || match numbers.element() {
        ElementType::F8E8M0 => bytes.iter().all(|&power| power >= LEAST_ADJUSTABLE_POWER),
        _ => bytes.as_chunks().0.iter().fold(true, |all, &number| all & is_moderate(f32::from_le_bytes(number))),
    })
}

/// Operations on one register of 32-bit lanes.
struct Lanes<'a> {
    builder: &'a mut Builder,
    int: Type,
}

impl Lanes<'_> {
    /// With a constant. None of the operations here changes a value with 0.
    fn with(&mut self, op: Binary, value: Value, constant: i32) -> Value {
        if constant == 0 {
            return value;
        }
        let constant = self.builder.splat(self.builder.type_of(value), constant.into());
        self.builder.binary(op, value, constant)
    }

    fn pick(&mut self, table: Value, indices: Value) -> Value {
        let [table, indices] =
            [table, indices].map(|value| self.builder.op(Elem::U8.times(4 * self.int.lanes), Op::Bitcast(value)));
        let bytes = self.builder.binary(Binary::Pick, table, indices);
        self.builder.op(self.int, Op::Bitcast(bytes))
    }

    /// One byte of each lane, wherever `picks` put it, or else with its sign.
    fn byte_as_float(&mut self, word: Value, byte: usize, picks: Option<Value>) -> Value {
        let extended = picks.map(|picks| self.pick(word, picks)).unwrap_or_else(|| {
            let top = self.at_top(word, None, 8 * byte + 8);
            self.with(Binary::Shr, top, 24)
        });
        self.builder.op(Elem::F32.times(self.int.lanes), Op::Unary(Unary::ToFloat, extended))
    }

    /// The bits below `end` of the words `low` and `high`, moved to the top of one.
    fn at_top(&mut self, low: Value, high: Option<Value>, end: usize) -> Value {
        let up = WORD_BITS as i32 - end as i32;
        let Some(high) = high else { return self.with(Binary::Shl, low, up) };
        let (low, high) =
            (self.with(Binary::ShrLogical, low, -up), self.with(Binary::Shl, high, WORD_BITS as i32 + up));
        self.builder.binary(Binary::Or, low, high)
    }

    /// The float that is in the top bits of `top`. Read as normal, a subnormal `x` becomes `(x + least normal) / 2`,
    /// and undoing that gives less than before only for those.
    fn finite_float(&mut self, format: SmallFloat, top: Value) -> Value {
        let aligned = self.with(Binary::ShrLogical, top, 8 - format.exponent_bits);
        let magnitude = self.with(Binary::And, aligned, format.all_ones() << format.dropped());
        let rebiased = self.with(Binary::Add, magnitude, format.rebias());
        let float = Elem::F32.times(self.int.lanes);
        let normal = self.builder.op(float, Op::Bitcast(rebiased));
        let doubled = self.builder.binary(Binary::Add, normal, normal);
        let subnormal = self.with(Binary::Sub, doubled, format.rebias() + (1 << 23));
        let unsigned = self.builder.binary(Binary::Min, normal, subnormal);
        let (unsigned, sign) =
            (self.builder.op(self.int, Op::Bitcast(unsigned)), self.with(Binary::And, top, i32::MIN));
        let signed = self.builder.binary(Binary::Or, unsigned, sign);
        self.builder.op(float, Op::Bitcast(signed))
    }
}
