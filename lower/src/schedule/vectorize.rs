//! Emits a body's expression as vector operations at a site.

use rustc_hash::FxHashMap;
use tosajit_frontend::{ElementType, NanMode, float_to_bits};

use super::Call;
use super::body::Body;
use super::frame::Frame;
use super::site::Site;
use crate::cost::Epilogue;
use crate::expr::{Expr, Node, Range, Reducer};
use crate::fuse::{Reference, Storage};
use crate::ir::{Address, Binary, Builder, Compare, Elem, Op, Type, Value};
use crate::plan::Summary;
use crate::target::Target;

/// More steps than this on one piece take longer than a CPU overlaps with those on the next. One on floats takes about
/// as long as this many on integers.
const LONG_CHAIN: usize = 32;
const FLOAT_LATENCY: usize = 3;

/// The pieces that advance together through a long chain.
const IN_STEP: usize = 4;

pub struct Vectorizer<'a> {
    pub body: Body,
    pub builder: Builder,
    pub frame: Frame<'a>,
    pub target: &'a Target,
    /// The dimension that lanes run along.
    pub axis: usize,
    /// The result of each reduction at the current site, or for all lanes if it ran along them.
    pub reduced: FxHashMap<Expr, Value>,
    /// Whether lanes that lie close together are picked out of whole registers.
    pub shuffles: bool,
    /// If the kernel may check indices, the buffer and the maximum of those that it does.
    pub checked: Option<Vec<(usize, usize)>>,
    pub(super) buffers: &'a [Storage],
    tables: FxHashMap<(Expr, Elem), Address>,
    short: FxHashMap<Expr, bool>,
}

impl<'a> Vectorizer<'a> {
    pub fn new(body: Body, frame: Frame<'a>, buffers: &'a [Storage], target: &'a Target) -> Vectorizer<'a> {
        let (reduced, tables, short) = Default::default();
        Vectorizer {
            body,
            builder: Builder::default(),
            frame,
            target,
            axis: 0,
            reduced,
            shuffles: false,
            checked: None,
            buffers,
            tables,
            short,
        }
    }

    pub fn finish(self, summary: Summary) -> Call {
        self.frame.finish(self.builder, summary)
    }

    pub fn stored_elem(&self, reference: &Reference) -> Elem {
        self.buffer_elem(reference.buffer)
    }

    pub fn buffer_elem(&self, buffer: usize) -> Elem {
        self.buffers[buffer].elem
    }

    /// The body, as what follows the sums of an anchor.
    pub fn epilogue(&self) -> Epilogue {
        Epilogue { operations: self.body.exprs.cost(self.body.root), stored: self.stored_elem(&self.body.store) }
    }

    /// For each piece of a run of `lanes`, its index and its lanes.
    pub fn pieces(&self, lanes: usize) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
        let full = self.target.lanes();
        (0..lanes.div_ceil(full)).map(move |piece| (piece, full.min(lanes - piece * full)))
    }

    /// Stores the body's value at each of `sites`.
    pub fn store(&mut self, sites: &mut [Site]) {
        self.compute(sites, Self::store_value);
    }

    /// Hands the body's value at each of `sites` to `take`.
    pub fn compute(&mut self, sites: &mut [Site], mut take: impl FnMut(&mut Self, Value, &Site)) {
        let (root, elem) = (self.body.root, self.stored_elem(&self.body.store));
        if let Some(wide) = self.wide_part(root, elem) {
            self.compute_pieces(wide, sites);
        }
        for site in sites {
            let value = self.whole(root, elem, site);
            take(self, value, site);
        }
    }

    /// Computes `expr` for all pieces of `sites`. A piece is done for all sites before the next, so that they share its
    /// per-channel constants. A few advance in step, so that one's long chain of operations does not stall the CPU.
    pub fn compute_pieces(&mut self, expr: Expr, sites: &mut [Site]) {
        let steps = self.body.exprs.live_above(expr, |node| matches!(node, Node::Reduce { .. } | Node::Lookup { .. }));
        let e = &self.body.exprs;
        let latency = |&step: &Expr| if e.elem(step).is_float() { FLOAT_LATENCY } else { 1 };
        let chain: usize = steps.iter().filter(|&&step| !e.node(step).operands().is_empty()).map(latency).sum();
        let in_step = if chain > LONG_CHAIN { IN_STEP } else { 2 };
        let pieces: Vec<(usize, usize)> = self
            .pieces(sites[0].lanes)
            .flat_map(|(piece, _)| (0..sites.len()).map(move |site| (site, piece)))
            .collect();
        for batch in pieces.chunks(in_step) {
            // Constants are loaded when they are first needed.
            for &step in steps.iter() {
                if self.body.exprs.values(step).is_none() && *self.body.exprs.node(step) != Node::Accumulator {
                    batch.iter().for_each(|&(site, piece)| _ = self.piece(step, &mut sites[site], piece));
                }
            }
        }
    }

    /// `expr` for all of a site's lanes, saturated to `elem`.
    pub fn whole(&mut self, expr: Expr, elem: Elem, site: &mut Site) -> Value {
        if let Some(&value) = site.whole.get(&(expr, elem)) {
            return value;
        }
        let ty = elem.times(site.lanes);
        let value = match self.narrow_form(expr, elem) {
            Narrow::Splat(bits) => self.builder.splat(ty, bits),
            Narrow::Read(read) => self.elements(read, ty, site, 0),
            Narrow::Reduced(value) => value,
            Narrow::Lookup(index) => {
                let (address, indices) = (self.table(expr, elem), self.whole(index, Elem::U8, site));
                let table = self.builder.op(Elem::U8.times(256), Op::LoadTable(address));
                self.builder.op(ty, Op::Lookup { table, indices })
            }
            Narrow::Flipped(inner, from) => {
                let value = self.whole(inner, from, site);
                let (value, sign) = (self.builder.op(ty, Op::Bitcast(value)), self.builder.splat(ty, 0x80));
                self.builder.binary(Binary::Xor, value, sign)
            }
            Narrow::Native(inner) => {
                let halves = self.halves(inner, site);
                self.builder.op(ty, Op::Bitcast(halves))
            }
            Narrow::Halves(half, inner) => {
                let wide = self.wide(inner, site);
                self.half_bits(half, wide)
            }
            Narrow::Same(inner) => self.whole(inner, elem, site),
            Narrow::Lanewise(op, a, b) => {
                let (a, b) = (self.whole(a, elem, site), self.whole(b, elem, site));
                self.builder.binary(op, a, b)
            }
            Narrow::Wide => {
                let (value, fit_i16) = (self.wide(expr, site), self.fits_i16(expr));
                self.builder.op(ty, Op::Narrow { value, fit_i16 })
            }
        };
        site.whole.insert((expr, elem), value);
        value
    }

    /// All the pieces of `expr`.
    pub fn wide(&mut self, expr: Expr, site: &mut Site) -> Value {
        let pieces: Vec<Value> = self.pieces(site.lanes).map(|(piece, _)| self.piece(expr, site, piece)).collect();
        self.builder.concat(&pieces)
    }

    /// Only Arm gains enough by that to pay for a closer look.
    fn fits_i16(&mut self, expr: Expr) -> bool {
        let (e, fits) = (&self.body.exprs, |range| Range::of(Elem::I16).contains(range));
        let is_short = || fits(e.range(expr)) || e.arithmetic.doubling_multiply && fits(e.range_by_position(expr));
        *self.short.entry(expr).or_insert_with(is_short)
    }

    /// How to get `expr` as an `elem`. Saturation keeps order, so it can be done before a minimum or a maximum.
    fn narrow_form(&self, expr: Expr, elem: Elem) -> Narrow {
        let (e, bounds) = (&self.body.exprs, Range::of(elem));
        match *e.node(expr) {
            Node::Read(read) if self.stored_elem(&self.body.reads[read]) == elem => Narrow::Read(read),
            _ if elem.bytes() >= 4 => Narrow::Wide,
            Node::Constant(value) => Narrow::Splat(i64::from(value).clamp(bounds.min, bounds.max)),
            Node::Lookup { ref table, index } if table.len() == 256 && elem.bytes() == 1 => Narrow::Lookup(index),
            Node::ToHalf(Elem::F16, inner) if elem == Elem::I16 && self.rounds_natively(inner) => Narrow::Native(inner),
            Node::ToHalf(half, inner) if elem == Elem::I16 => Narrow::Halves(half, inner),
            Node::Reduce { .. } => match self.reduced.get(&expr) {
                Some(&value) if self.builder.type_of(value).elem == elem => Narrow::Reduced(value),
                _ => Narrow::Wide,
            },
            Node::Binary(Binary::Add, a, b) if e.never_wraps(Binary::Add, a, b) => match (elem, e.as_constant(b)) {
                (Elem::I8, Some(-128)) => Narrow::Flipped(a, Elem::U8),
                (Elem::U8, Some(128)) => Narrow::Flipped(a, Elem::I8),
                _ => Narrow::Wide,
            },
            Node::Binary(op @ (Binary::Min | Binary::Max), a, b) => match e.as_constant(b).map(i64::from) {
                Some(bound) if op == Binary::Min && bound >= bounds.max || op == Binary::Max && bound <= bounds.min => {
                    Narrow::Same(a)
                }
                Some(_) => Narrow::Lanewise(op, a, b),
                None => Narrow::Wide,
            },
            Node::Binary(op @ (Binary::And | Binary::Or | Binary::Xor), a, b) => {
                let is_at_hand = |&operand: &Expr| match *e.node(operand) {
                    Node::Read(read) => self.stored_elem(&self.body.reads[read]) == elem,
                    Node::Constant(_) => bounds.contains(e.range(operand)),
                    _ => false,
                };
                if [a, b].iter().all(is_at_hand) { Narrow::Lanewise(op, a, b) } else { Narrow::Wide }
            }
            _ => Narrow::Wide,
        }
    }

    /// What `whole` has to compute in 32-bit lanes, if anything.
    pub fn wide_part(&self, expr: Expr, elem: Elem) -> Option<Expr> {
        match self.narrow_form(expr, elem) {
            Narrow::Splat(_) | Narrow::Read(_) | Narrow::Reduced(_) => None,
            Narrow::Lookup(index) => self.wide_part(index, Elem::U8),
            Narrow::Flipped(inner, from) => self.wide_part(inner, from),
            Narrow::Same(inner) | Narrow::Lanewise(_, inner, _) => self.wide_part(inner, elem),
            Narrow::Native(inner) => self.wide_part_of_halves(inner),
            Narrow::Halves(_, inner) => Some(inner),
            Narrow::Wide => Some(expr),
        }
    }

    /// One register of `expr` in 32-bit lanes, or two in 64-bit ones.
    pub fn piece(&mut self, expr: Expr, site: &mut Site, piece: usize) -> Value {
        if let Some(&value) = site.pieces.get(&(expr, piece)) {
            return value;
        }
        let first = piece * self.target.lanes();
        let elem = self.body.exprs.elem(expr);
        let ty = elem.times(self.target.lanes().min(site.lanes - first));
        let node = self.body.exprs.node(expr).clone();
        let value = match node {
            Node::Constant(bits) => self.builder.splat(ty, bits.into()),
            Node::WideConstant(bits) => self.builder.splat(ty, bits),
            Node::Parameter { access, .. } => {
                let table = self.table(expr, elem);
                let (address, stride) = self.locate(table, access, 4, site);
                self.load(ty, address.plus(first as i64 * stride), stride)
            }
            Node::Read(read) => {
                let value = self.elements(read, self.stored_elem(&self.body.reads[read]).times(ty.lanes), site, first);
                self.builder.op(ty, Op::Widen(value))
            }
            Node::FromHalf(half, bits) => {
                let bits = match self.narrow_form(bits, Elem::I16) {
                    Narrow::Read(read) => self.elements(read, Elem::I16.times(ty.lanes), site, first),
                    _ => {
                        let (value, fit_i16) = (self.piece(bits, site, piece), self.fits_i16(bits));
                        self.builder.op(Elem::I16.times(ty.lanes), Op::Narrow { value, fit_i16 })
                    }
                };
                let halves = self.builder.op(half.times(ty.lanes), Op::Bitcast(bits));
                self.builder.op(ty, Op::Widen(halves))
            }
            Node::Rounded(Elem::F16, exact) if self.rounds_natively(exact) => {
                let halves = self.halves(exact, site);
                self.widened_piece(halves, first, ty)
            }
            Node::Accumulator => unreachable!("the schedule gives each site its accumulators"),
            Node::Reduce { .. } => {
                let along_lanes = self.body.domain.dims[self.axis].reduced;
                self.widened_piece(self.reduced[&expr], if along_lanes { 0 } else { first }, ty)
            }
            Node::Lookup { ref table, index } => {
                let range = self.body.exprs.range(expr);
                match [Elem::I8, Elem::U8]
                    .into_iter()
                    .find(|&byte| table.len() == 256 && Range::of(byte).contains(range))
                {
                    Some(byte) => {
                        let bytes = self.whole(expr, byte, site);
                        self.widened_piece(bytes, first, ty)
                    }
                    None => {
                        let (address, indices) = (self.table(expr, elem), self.piece(index, site, piece));
                        self.builder.op(ty, Op::Gather { address, indices, stride: 4, max: table.len() - 1 })
                    }
                }
            }
            _ => {
                let x: Vec<Value> =
                    node.operands().into_iter().map(|operand| self.piece(operand, site, piece)).collect();
                match node {
                    Node::Unary(op, _) => self.builder.op(ty, Op::Unary(op, x[0])),
                    Node::Binary(op, ..) => self.builder.binary(op, x[0], x[1]),
                    Node::MultiplyAdd(..) => self.builder.dot(x[2], x[0], x[1]),
                    Node::Select { compare, .. } => self.select(compare, [x[0], x[1]], [x[2], x[3]]),
                    Node::Combine(reducer, ..) => self.combine(reducer, x[0], x[1]),
                    Node::Rounded(half, _) => self.builder.op(ty, Op::Round(half, x[0])),
                    Node::ToHalf(half, _) => {
                        let bits = self.half_bits(half, x[0]);
                        self.builder.op(ty, Op::Widen(bits))
                    }
                    Node::Resized(_) => {
                        self.builder.op(ty, if elem.bytes() == 8 { Op::Widen(x[0]) } else { Op::Demote(x[0]) })
                    }
                    _ => self.builder.op(ty, Op::Bitcast(x[0])),
                }
            }
        };
        site.pieces.insert((expr, piece), value);
        value
    }

    fn half_bits(&mut self, half: Elem, floats: Value) -> Value {
        let lanes = self.builder.type_of(floats).lanes;
        let halves = self.builder.op(half.times(lanes), Op::Demote(floats));
        self.builder.op(Elem::I16.times(lanes), Op::Bitcast(halves))
    }

    fn widened_piece(&mut self, whole: Value, first: usize, ty: Type) -> Value {
        let lanes = self.builder.extract(whole, first, ty.lanes);
        self.builder.op(ty, Op::Widen(lanes))
    }

    fn select(&mut self, compare: Compare, [left, right]: [Value; 2], [then, otherwise]: [Value; 2]) -> Value {
        self.builder.op(self.builder.type_of(then), Op::Select { compare, left, right, then, otherwise })
    }

    /// One step of a reduction.
    pub fn combine(&mut self, reducer: Reducer, so_far: Value, next: Value) -> Value {
        match reducer {
            _ if !self.builder.type_of(next).elem.is_float() => self.builder.binary(reducer.operation(), so_far, next),
            Reducer::Sum | Reducer::Product => self.builder.binary(reducer.operation(), so_far, next),
            Reducer::Min(NanMode::Propagate) => self.builder.binary(Binary::MinOrNan, so_far, next),
            Reducer::Max(NanMode::Propagate) => self.builder.binary(Binary::MaxOrNan, so_far, next),
            Reducer::Min(NanMode::Ignore) | Reducer::Max(NanMode::Ignore) => {
                let combined = self.builder.binary(reducer.operation(), so_far, next);
                let unless_next = self.select(Compare::Equal, [next; 2], [combined, so_far]);
                self.select(Compare::Equal, [so_far; 2], [unless_next, next])
            }
        }
    }

    /// The values of a parameter or the table of a lookup, in memory as `elem`s.
    pub fn table(&mut self, expr: Expr, elem: Elem) -> Address {
        let (Node::Parameter { values, .. } | Node::Lookup { table: values, .. }) = self.body.exprs.node(expr) else {
            unreachable!("only these have tables")
        };
        let table = || {
            self.frame.table(&match elem {
                Elem::F16 => values.iter().flat_map(|&bits| (f16_bits(bits) as u16).to_le_bytes()).collect(),
                _ => Range::of(elem).saturated_bytes(values, elem.bytes()),
            })
        };
        self.tables.entry((expr, elem)).or_insert_with(table).clone()
    }

    /// The expression that an anchor's sums stand for, and the constant that they must then start from, if any.
    pub fn accumulated(&self) -> Option<(Expr, Option<Expr>)> {
        let (e, live) = (&self.body.exprs, self.body.exprs.live(self.body.root));
        let accumulator = *live.iter().find(|&&expr| *e.node(expr) == Node::Accumulator)?;
        let users: Vec<Expr> =
            live.into_iter().filter(|&expr| e.node(expr).operands().contains(&accumulator)).collect();
        let bias_of = |user: Expr| match *e.node(user) {
            Node::Binary(Binary::Add, _, bias) if e.values(bias).is_some() && self.varies_only_by_lane(bias) => {
                let is_term = self.body.biased == Some(user) && !self.target.has_sums_in_halves();
                (e.elem(user) == Elem::I32 || is_term).then_some(bias)
            }
            _ => None,
        };
        Some(match users[..] {
            [user] if let Some(bias) = bias_of(user) => (user, Some(bias)),
            _ => (accumulator, None),
        })
    }

    fn varies_only_by_lane(&self, constant: Expr) -> bool {
        let Node::Parameter { access, .. } = self.body.exprs.node(constant) else { return true };
        self.body.domain.walk(*access).strides.iter().enumerate().all(|(dim, &stride)| dim == self.axis || stride == 0)
    }

    /// The values that an anchor's sums start from at `site`.
    pub fn initial_sums(&mut self, (sum, bias): (Expr, Option<Expr>), site: &mut Site) -> Vec<Value> {
        if let Some(bias) = bias {
            return self.pieces(site.lanes).map(|(piece, _)| self.piece(bias, site, piece)).collect();
        }
        let elem = if self.target.has_sums_in_halves() { Elem::F16 } else { self.body.exprs.elem(sum) };
        // Where sums are started by loads, that goes for zeros too.
        let pieces = self.pieces(site.lanes);
        let zeros = self.target.loads_sums().then(|| self.frame.table(&vec![0; elem.times(site.lanes).bytes()]));
        let piece = |(piece, lanes): (usize, usize)| match &zeros {
            Some(zeros) => self
                .builder
                .load_dense(elem.times(lanes), zeros.plus(elem.times(piece * self.target.lanes()).bytes() as i64)),
            None => self.builder.splat(elem.times(lanes), 0),
        };
        pieces.map(piece).collect()
    }
}

enum Narrow {
    Splat(i64),
    Read(usize),
    Reduced(Value),
    Lookup(Expr),
    /// The expression as the byte type of the other signedness, with its top bit flipped.
    Flipped(Expr, Elem),
    /// The bits of an f32 that is rounded to a float of 16 bits.
    Halves(Elem, Expr),
    /// The same for f16, by arithmetic on f16.
    Native(Expr),
    /// A bound that saturation applies anyway.
    Same(Expr),
    /// Done on narrow lanes, of which the second operand needs nothing wider.
    Lanewise(Binary, Expr, Expr),
    /// Computed in 32 bits.
    Wide,
}

/// The bits of the f16 that is nearest to the f32 of these.
pub fn f16_bits(f32_bits: i32) -> i64 {
    float_to_bits(ElementType::F16, f32::from_bits(f32_bits as u32).into()).expect("f16 is a float")
}
