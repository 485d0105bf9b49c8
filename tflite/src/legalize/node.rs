//! An operator of the file, as its rule sees it.

use std::ops::Deref;

use tosajit_frontend::ElementType::{Bool, F32, I32};
use tosajit_frontend::Tensor;

use super::Walk;
use crate::error::Result;
use crate::file::{self, Affine, Declared, Member, Subgraph, schema};
use crate::tosa::{Builder, Val};

/// What stands for a tensor.
#[derive(Clone, Copy)]
pub enum Slot<'a> {
    Real(Val<'a>),
    Complex([Val<'a>; 2]),
    /// A variable, by its number.
    Resource(usize),
}

impl<'a> Slot<'a> {
    pub fn real(self) -> Result<Val<'a>> {
        match self {
            Self::Real(x) => Ok(x),
            Self::Complex(_) => Err(unsupported!("a tensor is complex, where only real ones can be")),
            Self::Resource(_) => Err(unsupported!("a tensor is a resource, where only real ones can be")),
        }
    }
}

/// How an operator is legalized.
#[derive(Clone, Copy)]
pub enum Rule {
    One(for<'a> fn(&Node<'a>) -> Result<Val<'a>>),
    /// It only moves elements, so it serves for each part of complex ones.
    Moves(for<'a> fn(&Node<'a>) -> Result<Val<'a>>),
    Many(for<'a> fn(&Node<'a>) -> Result<Vec<Val<'a>>>),
    Slots(for<'a> fn(&Node<'a>) -> Result<Vec<Slot<'a>>>),
}

#[derive(Clone)]
pub struct Node<'a> {
    pub walk: &'a Walk<'a>,
    pub b: &'a Builder<'a>,
    pub subgraph: Subgraph<'a>,
    pub table: schema::Operator<'a>,
    /// None for one that is left out.
    pub operands: Vec<Option<(Slot<'a>, Declared<'a>)>>,
    pub results: Vec<Declared<'a>>,
}

/// A real operand.
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    pub val: Val<'a>,
    pub declared: Declared<'a>,
}

impl<'a> Deref for Arg<'a> {
    type Target = Val<'a>;

    fn deref(&self) -> &Val<'a> {
        &self.val
    }
}

impl<'a> Node<'a> {
    pub(super) fn apply(&self, rule: Rule) -> Result<Vec<Slot<'a>>> {
        Ok(match rule {
            Rule::Moves(rule) if self.out()?.is_complex() => {
                vec![Slot::Complex([rule(&self.with_part(0))?, rule(&self.with_part(1))?])]
            }
            Rule::One(rule) | Rule::Moves(rule) => vec![Slot::Real(rule(self)?)],
            Rule::Many(rule) => rule(self)?.into_iter().map(Slot::Real).collect(),
            Rule::Slots(rule) => rule(self)?,
        })
    }

    fn with_part(&self, part: usize) -> Self {
        let mut node = self.clone();
        for (slot, _) in node.operands.iter_mut().flatten() {
            if let Slot::Complex(parts) = *slot {
                *slot = Slot::Real(parts[part]);
            }
        }
        node
    }

    pub fn options<T: Member<'a>>(&self) -> Result<T> {
        file::options(self.table)
    }

    pub fn slot(&self, index: usize) -> Result<Slot<'a>> {
        Ok(self.operands.get(index).copied().flatten().ok_or_else(|| invalid!("it lacks operand {index}"))?.0)
    }

    pub fn slots(&self, first: usize) -> Result<Vec<Slot<'a>>> {
        (first..self.operands.len()).map(|index| self.slot(index)).collect()
    }

    pub fn optional(&self, index: usize) -> Result<Option<Arg<'a>>> {
        let operand = self.operands.get(index).copied().flatten();
        operand.map(|(slot, declared)| Ok(Arg { val: slot.real()?, declared })).transpose()
    }

    pub fn arg(&self, index: usize) -> Result<Arg<'a>> {
        self.optional(index)?.ok_or_else(|| invalid!("it lacks operand {index}"))
    }

    pub fn val(&self, index: usize) -> Result<Val<'a>> {
        self.slot(index)?.real()
    }

    pub fn vals(&self) -> Result<Vec<Val<'a>>> {
        (0..self.operands.len()).map(|index| self.val(index)).collect()
    }

    /// An operand that decides a shape.
    pub fn known(&self, index: usize) -> Result<Tensor> {
        let arg = self.arg(index)?;
        let Some(known) = arg.known() else {
            return Err(unsupported!("'{}' decides a shape, but is known only at run time", arg.declared.name()?));
        };
        self.b.budget.spend(known.len().saturating_mul(8))?;
        Ok(known)
    }

    /// Sizes, axes or positions. They are within 32 bits, so that sums and products of two cannot overflow.
    pub fn ints(&self, index: usize) -> Result<Vec<i64>> {
        let known = self.known(index)?;
        ensure!(!known.element().is_float() && known.element() != Bool, "operand {index} must have integers");
        Ok(known.ints().into_iter().map(|value| value.clamp(i32::MIN.into(), i32::MAX.into())).collect())
    }

    pub fn int(&self, index: usize) -> Result<i64> {
        let values = self.ints(index)?;
        ensure!(values.len() == 1, "operand {index} must have one element, not {}", values.len());
        Ok(values[0])
    }

    pub fn sizes(&self, index: usize) -> Result<Vec<usize>> {
        self.ints(index)?.into_iter().map(|value| size(value, "a size")).collect()
    }

    pub fn out(&self) -> Result<Declared<'a>> {
        self.result(0)
    }

    pub fn result(&self, index: usize) -> Result<Declared<'a>> {
        self.results.get(index).copied().ok_or_else(|| invalid!("it lacks result {index}"))
    }

    /// Keeps a new value of an operand for the next run, if that is a variable.
    pub fn store(&self, arg: Arg<'a>, value: Val<'a>) -> Result<()> {
        match arg.declared.table.is_variable()? {
            true => self.walk.variables.write_tensor(arg.declared, value.reshape(&arg.shape())?),
            false => Ok(()),
        }
    }
}

pub fn size(value: impl Into<i64>, noun: &str) -> Result<usize> {
    let value = value.into();
    ensure!((0..=i32::MAX.into()).contains(&value), "{noun} cannot be {value}");
    Ok(value as usize)
}

pub fn positive(value: impl Into<i64>, noun: &str) -> Result<usize> {
    let value = size(value, noun)?;
    ensure!(value > 0, "{noun} cannot be 0");
    Ok(value)
}

impl<'a> Arg<'a> {
    pub fn is_quantized(self) -> Result<bool> {
        self.declared.is_quantized()
    }

    pub fn affine(self) -> Result<Affine> {
        self.declared.affine()
    }

    pub fn scale(self) -> Result<f32> {
        Ok(self.affine()?.scale)
    }

    pub fn zero(self) -> Result<i64> {
        self.declared.zero()
    }

    /// The bits that the file's type has.
    pub fn bits(self) -> Result<Val<'a>> {
        self.declared.flip(self.val)
    }

    /// Less the zero point, as i32.
    pub fn centered(self) -> Result<Val<'a>> {
        ensure!(!self.is_float(), "'{}' must be quantized", self.declared.name()?);
        self.cast(I32)?.sub(self.zero()?)
    }

    /// The numbers that it stands for, as f32.
    pub fn real(self) -> Result<Val<'a>> {
        if self.is_float() { self.cast(F32) } else { self.centered()?.cast(F32)?.mul(f64::from(self.scale()?)) }
    }
}

impl Declared<'_> {
    /// Turns the bits of an unsigned tensor into what is held, or back.
    pub fn flip<'a>(self, x: Val<'a>) -> Result<Val<'a>> {
        if self.is_unsigned() && !x.is_empty() { x.xor(self.bias()) } else { Ok(x) }
    }
}
