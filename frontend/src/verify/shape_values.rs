//! The shape operators. Shapes are known before a graph runs, so inference is what computes them.

use super::size::{Shape, Size, combine, unknown};
use super::{Broken, Checker, Rule};
use crate::graph::AttrName;
use crate::operators::OpKind::{self, *};

impl Checker<'_> {
    /// The entries of a shape operand.
    pub(super) fn entries(&self, operand: usize) -> Shape {
        let value = self.op.operands[operand];
        match (self.graph.constant(value), self.partial.get(&value)) {
            (Some(tensor), _) => tensor.ints().into_iter().map(Size::from).collect(),
            (None, Some(entries)) => entries.clone(),
            (None, None) => unknown(self.graph.shape(value)[0]),
        }
    }

    pub(super) fn counted_entries(&self, operand: usize, count: usize) -> Rule<Shape> {
        let (name, entries) = (self.operand_name(operand), self.entries(operand));
        ensure!(entries.len() == count, format!("{name} must have {count} entries, found {}", entries.len()));
        Ok(entries)
    }

    /// The entries of the result. One that a broken REQUIRE leaves `undefined` is reported there, and unknown.
    pub(super) fn shape_value(&self, undefined: &mut dyn FnMut(Broken)) -> Rule<Shape> {
        let entries = match self.op.kind {
            AssertEqualShape => return self.assert_equal_shape(),
            Dim => {
                let axis = self.axis(self.ty(0).rank())?;
                Shape::from_elem(self.shape(0).map_or(Size::UNKNOWN, |shape| shape[axis]), 1)
            }
            ConcatShape => {
                let inputs: Vec<_> = (0..self.op.operands.len()).map(|operand| self.entries(operand)).collect();
                ensure!(!inputs.iter().any(Shape::is_empty), "every input must have at least 1 entry");
                inputs.into_iter().flatten().collect()
            }
            SliceShape => self.slice_shape()?,
            kind => {
                let first = self.entries(0);
                let second = self.counted_entries(self.op.operands.len() - 1, first.len())?;
                let entry = |(a, b): (&Size, Size)| {
                    let (a, b) = a.0.zip(b.0)?;
                    arithmetic(kind, a, b).map_err(|rule| undefined(Broken::unpredictable(rule))).ok()
                };
                first.iter().zip(second).map(entry).map(Size).collect()
            }
        };
        let (expected, found) = (entries.len(), self.result().shape()[0]);
        ensure!(expected == found, format!("the result must have {expected} entries, found {found}"));
        Ok(entries)
    }

    fn assert_equal_shape(&self) -> Rule<Shape> {
        let first = self.entries(0);
        let second = self.counted_entries(1, first.len())?;
        let (axis, verb): (fn(_, _) -> _, _) = match self.op.flag(AttrName::AllowBroadcast) {
            true => (Size::broadcast, "broadcast"),
            false => (Size::unify, "be equal"),
        };
        combine(&first, &second, axis).ok_or_else(|| format!("the shapes {first:?} and {second:?} must {verb}").into())
    }

    fn slice_shape(&self) -> Rule<Shape> {
        let scalar = |operand: usize| {
            let tensor = self.graph.constant(self.op.operands[operand]);
            tensor
                .map(|tensor| tensor.int(0))
                .ok_or_else(|| format!("{} must be a constant", self.operand_name(operand)))
        };
        let (input, start, size) = (self.entries(0), scalar(1)?, scalar(2)?);
        ensure!(start >= 0, format!("start must be at least 0, found {start}"));
        ensure!(size >= 1, format!("size must be at least 1, found {size}"));
        let past = || format!("start {start} and size {size} reach past the input's {} entries", input.len());
        Ok(input.get(start as usize..(start + size) as usize).ok_or_else(past)?.into())
    }
}

/// One entry of an elementwise shape operator, from entries that fit an `i64`. A unary one ignores `b`.
fn arithmetic(kind: OpKind, a: i128, b: i128) -> Result<i128, String> {
    match kind {
        DivCeilShape | DivFloorShape | ModShape => {
            ensure!(a >= 0, format!("input1 must be at least 0, found {a}"));
            ensure!(b >= 1, format!("input2 must be at least 1, found {b}"));
        }
        Exp2Shape => ensure!((0..63).contains(&a), format!("input must be from 0 to 62, found {a}")),
        Log2CeilShape | Log2FloorShape => ensure!(a >= 1, format!("input must be at least 1, found {a}")),
        _ => {}
    }
    let result = match kind {
        AddShape => a + b,
        SubShape => a - b,
        MulShape => a * b,
        DivCeilShape => (a + b - 1) / b,
        DivFloorShape => a / b,
        ModShape => a % b,
        MaxShape => a.max(b),
        MinShape => a.min(b),
        Exp2Shape => 1 << a,
        Log2CeilShape => (2 * a - 1).ilog2().into(),
        Log2FloorShape => a.ilog2().into(),
        _ => unreachable!("{kind:?} is not elementwise on shapes"),
    };
    ensure!(i64::try_from(result).is_ok(), format!("the size {result} overflows 64 bits"));
    Ok(result)
}
