//! The value of one element, as a graph of scalar operations with known ranges.
//!
//! Every integer up to 32 bits wide is an `i32` here, whatever its tensor's type: narrow types exist only in memory and
//! in the choices of the vectorizer, which follow from the ranges. So a chain of operators simplifies as a whole.

mod fold;
mod range;
mod simplify;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tosajit_frontend::NanMode;

use crate::ir::{Binary, Compare, Elem, Unary};
use crate::target::Arithmetic;
pub use range::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Expr(usize);

/// How a kernel walks over a tensor: an index into the accesses of its domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access(pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// An i32, or the bits of an f32.
    Constant(i32),
    /// An i64, or the bits of an f64. Nothing is folded or bounded in 64 bits.
    WideConstant(i64),
    /// Constants that vary along the domain, such as per-channel multipliers. They fold like single ones.
    Parameter {
        access: Access,
        values: Rc<[i32]>,
    },
    /// An element in memory: an index into the kernel's reads.
    Read(usize),
    /// The sum of products in a contraction or a depthwise convolution.
    Accumulator,
    Unary(Unary, Expr),
    Binary(Binary, Expr, Expr),
    /// `a * b + c` in floats, with one rounding or two.
    MultiplyAdd(Expr, Expr, Expr),
    Select {
        compare: Compare,
        left: Expr,
        right: Expr,
        then: Expr,
        otherwise: Expr,
    },
    /// The same bits as the other of integer and float.
    Bits(Expr),
    /// The same number in the other of 32 and 64 bits. An integer wraps, and a float is rounded.
    Resized(Expr),
    /// The f32 of a 16-bit float's bits, the bits of the one nearest to an f32, and the first of the second.
    FromHalf(Elem, Expr),
    ToHalf(Elem, Expr),
    Rounded(Elem, Expr),
    /// `table[index]`, for an index within the table.
    Lookup {
        table: Rc<[i32]>,
        index: Expr,
    },
    /// One step of a reduction.
    Combine(Reducer, Expr, Expr),
    /// The reduction of `body` over the reduced dimensions of the domain.
    Reduce {
        reducer: Reducer,
        body: Expr,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    Sum,
    Product,
    Min(NanMode),
    Max(NanMode),
}

/// Expressions without duplicates. An operand always precedes its users.
pub struct Exprs {
    /// What the expressions will run on.
    pub arithmetic: Arithmetic,
    entries: Vec<Entry>,
    known: FxHashMap<(Node, Elem), Expr>,
}

struct Entry {
    node: Node,
    /// A type of 32 or 64 bits.
    elem: Elem,
    range: Range,
}

impl Reducer {
    pub fn operation(self) -> Binary {
        match self {
            Reducer::Sum => Binary::Add,
            Reducer::Product => Binary::Mul,
            Reducer::Min(_) => Binary::Min,
            Reducer::Max(_) => Binary::Max,
        }
    }

    /// The bits of the `elem` that leaves a reduction as it is.
    pub fn identity(self, elem: Elem) -> i64 {
        let Range { min, max } = if elem == Elem::I64 { Range::new(i64::MIN, i64::MAX) } else { Range::of(elem) };
        let (float, integer) = match self {
            Reducer::Sum => (0.0, 0),
            Reducer::Product => (1.0, 1),
            Reducer::Min(NanMode::Ignore) => (f64::NAN, max),
            Reducer::Max(NanMode::Ignore) => (f64::NAN, min),
            Reducer::Min(NanMode::Propagate) => (f64::INFINITY, max),
            Reducer::Max(NanMode::Propagate) => (f64::NEG_INFINITY, min),
        };
        if elem.is_float() { elem.float_bits(float) } else { integer }
    }
}

impl Node {
    pub fn operands(&self) -> SmallVec<[Expr; 4]> {
        match *self {
            Node::Constant(_) | Node::WideConstant(_) | Node::Parameter { .. } | Node::Read(_) | Node::Accumulator => {
                smallvec![]
            }
            Node::Unary(_, a)
            | Node::Bits(a)
            | Node::Resized(a)
            | Node::FromHalf(_, a)
            | Node::ToHalf(_, a)
            | Node::Rounded(_, a)
            | Node::Lookup { index: a, .. }
            | Node::Reduce { body: a, .. } => {
                smallvec![a]
            }
            Node::Binary(_, a, b) | Node::Combine(_, a, b) => smallvec![a, b],
            Node::MultiplyAdd(a, b, c) => smallvec![a, b, c],
            Node::Select { left, right, then, otherwise, .. } => smallvec![left, right, then, otherwise],
        }
    }
}

impl Exprs {
    pub fn new(arithmetic: Arithmetic) -> Exprs {
        Exprs { arithmetic, entries: Vec::new(), known: FxHashMap::default() }
    }

    pub fn node(&self, expr: Expr) -> &Node {
        &self.entries[expr.0].node
    }

    pub fn elem(&self, expr: Expr) -> Elem {
        self.entries[expr.0].elem
    }

    /// Bounds on an integer.
    pub fn range(&self, expr: Expr) -> Range {
        self.entries[expr.0].range
    }

    /// The values that a constant or a parameter takes.
    pub fn values(&self, expr: Expr) -> Option<&[i32]> {
        match self.node(expr) {
            Node::Constant(value) => Some(std::slice::from_ref(value)),
            Node::Parameter { values, .. } => Some(values),
            _ => None,
        }
    }

    pub fn as_constant(&self, expr: Expr) -> Option<i32> {
        if let Node::Constant(value) = self.node(expr) { Some(*value) } else { None }
    }

    /// All that `root` depends on, and `root`, operands first.
    pub fn live(&self, root: Expr) -> Vec<Expr> {
        self.live_above(root, |_| false)
    }

    /// As `live`, without looking into the nodes that are `opaque`.
    pub fn live_above(&self, root: Expr, opaque: impl Fn(&Node) -> bool) -> Vec<Expr> {
        let mut needed = vec![false; root.0 + 1];
        needed[root.0] = true;
        for index in (0..=root.0).rev() {
            if needed[index] && !opaque(&self.entries[index].node) {
                self.entries[index].node.operands().into_iter().for_each(|operand| needed[operand.0] = true);
            }
        }
        (0..=root.0).filter(|&index| needed[index]).map(Expr).collect()
    }

    /// How many operations `root` takes.
    pub fn cost(&self, root: Expr) -> usize {
        let cost = |expr: Expr| match self.node(expr) {
            Node::Binary(Binary::MulHigh, ..) => 4,
            Node::Binary(Binary::MulQ31, ..) if !self.arithmetic.doubling_multiply => 8,
            node => usize::from(!node.operands().is_empty()),
        };
        self.live(root).into_iter().map(cost).sum()
    }

    /// The low bits of `bits`, as an `elem`.
    pub fn constant(&mut self, elem: Elem, bits: i64) -> Expr {
        match (elem.bytes(), bits as i32) {
            (8, _) => self.intern(Node::WideConstant(bits), elem, Range::ALL),
            (_, low) => self.intern(Node::Constant(low), elem, Range::around(&[low])),
        }
    }

    pub fn int(&mut self, value: i32) -> Expr {
        self.constant(Elem::I32, value.into())
    }

    /// An integer as wide as `other`.
    pub fn int_like(&mut self, other: Expr, value: i64) -> Expr {
        self.constant(self.elem(other).as_integer(), value)
    }

    /// A float as wide as `other`.
    pub fn float_like(&mut self, other: Expr, value: f64) -> Expr {
        let elem = self.elem(other).as_float();
        self.constant(elem, elem.float_bits(value))
    }

    pub fn parameter(&mut self, elem: Elem, access: Access, values: Rc<[i32]>) -> Expr {
        match Range::around(&values) {
            range if range.min == range.max => self.constant(elem, values[0].into()),
            range => self.intern(Node::Parameter { access, values }, elem, range),
        }
    }

    /// A `Read` or the `Accumulator`, of a tensor whose elements are `elem`s within `range`.
    pub fn leaf(&mut self, node: Node, elem: Elem, range: Range) -> Expr {
        self.intern(node, elem.computed(), range)
    }

    fn intern(&mut self, node: Node, elem: Elem, range: Range) -> Expr {
        let range = if elem == Elem::I32 { range } else { Range::ALL };
        *self.known.entry((node, elem)).or_insert_with_key(|(node, _)| {
            self.entries.push(Entry { node: node.clone(), elem, range });
            Expr(self.entries.len() - 1)
        })
    }
}

impl Elem {
    /// The type in which expressions hold elements of this type.
    pub(crate) fn computed(self) -> Elem {
        match self {
            Elem::F16 | Elem::BF16 => Elem::F32,
            _ if self.bytes() < 4 => Elem::I32,
            _ => self,
        }
    }

    /// The integer type of the same computed width.
    pub(crate) fn as_integer(self) -> Elem {
        if self.bytes() == 8 { Elem::I64 } else { Elem::I32 }
    }

    pub(crate) fn as_float(self) -> Elem {
        if self.bytes() == 8 { Elem::F64 } else { Elem::F32 }
    }

    /// The bits of `value` in this float type, sign-extended.
    pub(crate) fn float_bits(self, value: f64) -> i64 {
        if self == Elem::F64 { value.to_bits() as i64 } else { ((value as f32).to_bits() as i32).into() }
    }
}
