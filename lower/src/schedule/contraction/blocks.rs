//! Block-scaled weights, which stay as small as they are stored and become f32 in registers.
//!
//! The 32 values of a channel's block are a stream of bits in 4, 6 or 8 words of 32, and each channel has its words in
//! a lane of its own. So one value of every lane is at the same bits, and shifts by constants take it out.

use tosajit_frontend::{BLOCK, ElementType, Tensor, float_from_bits, pack_bits};

use crate::expr::{Node, Range};
use crate::formula::SmallFloat;
use crate::formula::blocks::{INT8_UNIT, decode_scale};
use crate::ir::{Address, Binary, Builder, Elem, Op, Type, Unary, Value};
use crate::pack::{Plane, Source, Strides};
use crate::schedule::site::Site;
use crate::schedule::vectorize::Vectorizer;

const WORD_BITS: usize = 32;
/// From this scale on, 2^-30 of it is still an f32.
const LEAST_RAISED_SCALE: u8 = 8;

/// The blocks of a tile of channels, one after another. Each is `[word][channel]`, and then a scale for each channel.
pub struct BlockPanel {
    element: ElementType,
    /// For FP4, a register of tables of how many halves each value is.
    halves: Option<Address>,
    /// For each byte of a word, a register of picks that leave it alone at the top. That is one instruction where sign
    /// extension takes two, but makes the numbers 2^24 times too large, which the least scales cannot make up for.
    raising: Option<Address>,
    /// Room for a tile's channels, in whole registers.
    channels: usize,
}

impl BlockPanel {
    pub fn new(v: &mut Vectorizer, values: &Tensor, scales: &Tensor, channels: usize) -> BlockPanel {
        let (element, width) = (values.element(), v.target.isa.vector_bytes);
        let halves = |lane: usize| (2.0 * float_from_bits(element, lane as i64 % 16).expect("a float")) as i8 as u8;
        let halves =
            (element == ElementType::F4E2M1).then(|| v.frame.table(&(0..width).map(halves).collect::<Vec<_>>()));
        let (values, scales) = (values.bytes(), scales.bytes());
        let is_tiny = |(&scale, block): (&u8, &[u8])| scale < LEAST_RAISED_SCALE && !is_empty(block);
        let raises = matches!(element, ElementType::F4E2M1 | ElementType::MxInt8)
            && !scales.iter().zip(values.chunks(BLOCK)).any(is_tiny);
        let pick = |at: usize| if at % 4 == 3 { (at % 16 - 3 + at / width) as u8 } else { 128 };
        let raising = raises.then(|| v.frame.table(&(0..4 * width).map(pick).collect::<Vec<_>>()));
        BlockPanel { element, halves, raising, channels }
    }

    fn bits(&self) -> usize {
        self.element.bits() as usize
    }

    fn block_bytes(&self) -> usize {
        self.channels * (self.bits() * BLOCK / 8 + 1)
    }

    /// The least number of steps that fill whole words, and the bytes that they take.
    pub fn group(&self) -> (usize, usize) {
        let steps = WORD_BITS >> self.bits().trailing_zeros();
        (steps, self.channels * steps * self.bits() / 8)
    }

    /// The words and the scales. `strides` are those of the values.
    pub fn planes(&self, values: &Tensor, scales: &Tensor, strides: Strides) -> Vec<Plane> {
        let of_bytes = |bytes: Vec<u8>| Tensor::from_bytes(ElementType::I8, &[bytes.len()], bytes);
        let words = if self.bits() < 8 { of_bytes(pack_bits(&values.bytes(), self.bits())) } else { values.clone() };
        // A block of zeros has the least scale, a subnormal, which some CPUs multiply by slowly. It gets the scale 1.
        let usable = |(&scale, block)| if scale < LEAST_RAISED_SCALE && is_empty(block) { 127 } else { scale };
        let scales = of_bytes(scales.bytes().iter().zip(values.bytes().chunks(BLOCK)).map(usable).collect());
        let plane = |(tensor, size, rows): (Tensor, usize, usize)| {
            let [batch, channel] = [strides.batch, strides.channel].map(|values| values / BLOCK * rows);
            let strides = Strides { batch, position: 1, channel };
            Plane { source: Source(tensor), sizes: [size; 2], zero_point: 0, strides, rows, per_lane: 1 }
        };
        [(words, WORD_BITS / 8, self.bits()), (scales, 1, 1)].map(plane).into()
    }

    /// What the decoded values of the `piece`th register of channels are multiplied by, in the block at `block`.
    pub fn factor(&self, v: &mut Vectorizer, block: &Address, piece: usize) -> Value {
        let lanes = v.target.lanes();
        let address = block.plus((self.block_bytes() - self.channels + piece * lanes) as i64);
        let bytes = v.builder.load_dense(Elem::U8.times(lanes), address);
        let scales = v.builder.op(Elem::I32.times(lanes), Op::Widen(bytes));
        let unit = match self.element {
            ElementType::MxInt8 => INT8_UNIT,
            ElementType::F4E2M1 => 0.5,
            _ => 1.0,
        };
        let unit = if self.raising.is_some() { unit / f64::from(1 << 24) } else { unit };
        // The scales stand in for a read that the body does not have.
        let e = &mut v.body.exprs;
        let scale = e.leaf(Node::Read(usize::MAX), Elem::I32, Range::of(Elem::U8));
        let factor = decode_scale(e, scale);
        let factor = if unit == 1.0 { factor } else { e.with_float(Binary::Mul, factor, unit) };
        let mut site = Site::new(Vec::new(), lanes);
        site.accumulate(scale, &[scales]);
        v.piece(factor, &mut site, 0)
    }

    /// The weights of the `piece`th register of channels at a `step` of the group at `group`.
    pub fn weights(&self, v: &mut Vectorizer, group: &Address, piece: usize, step: usize, factor: Value) -> Value {
        let (lanes, bits) = (v.target.lanes(), self.bits());
        let (word, offset) = (step * bits / WORD_BITS, step * bits % WORD_BITS);
        let table = self.halves.clone().map(|halves| v.builder.load_dense(Elem::U8.times(4 * lanes), halves));
        let picks = self.raising.as_ref().map(|raising| raising.plus((offset / 8 * 4 * lanes) as i64));
        let picks = picks.map(|picks| v.builder.load_dense(Elem::U8.times(4 * lanes), picks));
        let mut lanes = Lanes { builder: &mut v.builder, int: Elem::I32.times(lanes) };
        let mut load = |word: usize| {
            let address = group.plus((4 * (word * self.channels + piece * lanes.int.lanes)) as i64);
            lanes.builder.load_dense(lanes.int, address)
        };
        let (low, high) = (load(word), (offset + bits > WORD_BITS).then(|| load(word + 1)));
        let value = match (table, SmallFloat::of(self.element)) {
            (Some(table), _) => {
                let nibbles = lanes.with(Binary::ShrLogical, low, (offset % 8) as i32);
                let nibbles = lanes.with(Binary::And, nibbles, 0x0f0f_0f0f);
                let bytes = lanes.pick(table, nibbles);
                lanes.signed_byte(bytes, offset / 8, picks)
            }
            (_, Some(format)) => {
                let top = lanes.at_top(low, high, offset + bits);
                lanes.finite_float(format, top)
            }
            _ => lanes.signed_byte(low, offset / 8, picks),
        };
        v.builder.binary(Binary::Mul, value, factor)
    }
}

fn is_empty(block: &[u8]) -> bool {
    block.iter().all(|&byte| byte == 0)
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

    /// One byte of each lane as a float, which is 2^24 times too large if `picks` raise it.
    fn signed_byte(&mut self, word: Value, byte: usize, picks: Option<Value>) -> Value {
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
