//! Recognizes floats that are decoded from narrow constants, whatever views lie between the steps.
//!
//! `frontend/src/canonicalize/compact.rs` leaves these steps unfolded, so each that it knows must be known here.

use tosajit_frontend::{self as frontend, ElementType, float_from_bits, float_to_bits};

use super::{Def, Id, Tensors, element_of};
use crate::domain::composed;
use crate::formula::Formula;
use crate::ir::{Binary, Elem};
use crate::layout::Layout;

/// No exporter's chain of maps and views is longer.
const MAX_DEPTH: usize = 24;

/// The elements of a constant, through a layout.
#[derive(Clone)]
pub struct Strided {
    pub data: frontend::Tensor,
    pub layout: Layout,
}

#[derive(Clone)]
pub struct Term {
    pub numbers: Strided,
    /// The float of 16 bits that the result of applying it is rounded to.
    pub rounding: Option<Elem>,
}

/// `(values - zero_points) * scales` in f32.
#[derive(Clone)]
pub struct Dequantized {
    pub values: Strided,
    pub is_unsigned: bool,
    pub zero_points: Option<Term>,
    pub scales: Option<Term>,
}

impl Strided {
    fn through(self, outer: &Layout) -> Option<Strided> {
        Some(Strided { layout: composed(outer, &self.layout)?, ..self })
    }

    fn numbers(&self) -> impl Iterator<Item = f32> {
        let mut last = (usize::MAX, 0.0);
        self.layout.offsets().map(move |offset| {
            if offset != last.0 {
                last = (offset, self.data.float(offset) as f32);
            }
            last.1
        })
    }
}

impl Dequantized {
    pub fn through(self, outer: &Layout) -> Option<Dequantized> {
        let term = |term: Option<Term>| match term {
            Some(Term { numbers, rounding }) => Some(Some(Term { numbers: numbers.through(outer)?, rounding })),
            None => Some(None),
        };
        let (zero_points, scales) = (term(self.zero_points)?, term(self.scales)?);
        Some(Dequantized { values: self.values.through(outer)?, zero_points, scales, ..self })
    }

    /// The same floats as its tensors would give.
    pub fn decoded(&self) -> frontend::Tensor {
        let wraps = self.is_unsigned.then(|| (1 << self.values.data.element().bits()) as f32);
        let unsigned = |value: f32| wraps.filter(|_| value < 0.0).map_or(value, |range| value + range);
        let mut floats = Vec::with_capacity(self.values.layout.len());
        self.values.numbers().for_each(|value| floats.push(unsigned(value).to_le_bytes()));
        for (term, op) in [(&self.zero_points, Binary::Sub), (&self.scales, Binary::Mul)] {
            let Some(Term { numbers, rounding }) = term else { continue };
            let rounded = |half: ElementType, value: f32| float_from_bits(half, float_to_bits(half, value.into())?);
            numbers.numbers().enumerate().for_each(|(index, number)| {
                let value = f32::from_le_bytes(floats[index]);
                let value = if op == Binary::Sub { value - number } else { value * number };
                let value =
                    rounding.and_then(|half| rounded(element_of(half), value)).map_or(value, |near| near as f32);
                floats[index] = value.to_le_bytes();
            });
        }
        frontend::Tensor::from_bytes(ElementType::F32, &[floats.len()], floats.into_flattened())
    }

    /// A byte is exact in any float of 16 bits, and so is such a float in its own type.
    fn rounded(mut self, half: Elem) -> Option<Dequantized> {
        match self.scales.as_mut().or(self.zero_points.as_mut()) {
            Some(last) => (*last.rounding.get_or_insert(half) == half).then_some(())?,
            None => [ElementType::I4, ElementType::I8, element_of(half)]
                .contains(&self.values.data.element())
                .then_some(())?,
        }
        Some(self)
    }
}

impl Tensors<'_> {
    pub fn dequantized(&self, id: Id) -> Option<Dequantized> {
        (self[id].elem == Elem::F32).then(|| self.decoding(id, MAX_DEPTH))?
    }

    /// A constant, or views of one.
    pub fn strided(&self, mut id: Id) -> Option<Strided> {
        let mut layout = Layout::dense(self[id].len);
        for _ in 0..MAX_DEPTH {
            match &self[id].def {
                Def::Constant { data, .. } if data.is_splat() => {
                    return Some(Strided { data: data.clone(), layout: Layout::new([(layout.len(), 0)], 0) });
                }
                Def::Constant { data, .. } => return Some(Strided { data: data.clone(), layout }),
                Def::View { source, layout: inner } => (id, layout) = (*source, composed(&layout, inner)?),
                Def::Map { operands, formula: Formula::DecodeScale } => id = operands[0],
                _ => return None,
            }
        }
        None
    }

    /// Also for the integers on the way, and for the bits of a rounded float.
    fn decoding(&self, id: Id, depth: usize) -> Option<Dequantized> {
        use ElementType::{BF16, F16, F32, I4, I8, I16, I32};
        let inner = |id: Id| self.decoding(id, depth.checked_sub(1)?);
        let term = |id: Id| Some(Term { numbers: self.strided(id)?, rounding: None });
        let stored = |id: Id, is_unsigned: bool| {
            let values = self.strided(id).filter(|values| !values.data.is_splat())?;
            Some(Dequantized { values, is_unsigned, zero_points: None, scales: None })
        };
        let (operands, formula) = match &self[id].def {
            Def::View { source, layout } => return inner(*source)?.through(layout),
            Def::Map { operands, formula } => (&operands[..], formula),
            _ => return None,
        };
        match (formula, operands) {
            (&Formula::Cast { from: I4 | I8, to: I16 | I32 | F16 | BF16 | F32, unsigned }, &[x]) => stored(x, unsigned),
            (Formula::Cast { from: I16 | I32, to: F32, unsigned: false }, &[x]) => inner(x),
            (Formula::Cast { from: F16 | BF16 | F32, to: F16 | BF16 | F32, .. }, &[x]) => inner(x),
            (Formula::Decode(F16 | BF16), &[x]) => stored(x, false).or_else(|| inner(x)),
            (Formula::Encode(F16), &[x]) => inner(x)?.rounded(Elem::F16),
            (Formula::Encode(BF16), &[x]) => inner(x)?.rounded(Elem::BF16),
            (Formula::DecodeScaled(_), &[x, scales]) => {
                Some(Dequantized { scales: Some(term(scales)?), ..stored(x, false)? })
            }
            (Formula::Binary(Binary::Sub), &[x, zero_points]) => {
                let (mut zero_points, plain) = (term(zero_points)?, inner(x)?);
                (plain.zero_points.is_none() && plain.scales.is_none()).then_some(())?;
                if self[id].elem != Elem::F32 {
                    zero_points.numbers.data = exact_floats(&zero_points.numbers.data)?;
                }
                Some(Dequantized { zero_points: Some(zero_points), ..plain })
            }
            (Formula::Binary(Binary::Mul), &[a, b]) if self[id].elem == Elem::F32 => {
                let (scales, x) = term(b).map(|scales| (scales, a)).or_else(|| Some((term(a)?, b)))?;
                inner(x).filter(|unscaled| unscaled.scales.is_none()).map(|x| Dequantized { scales: Some(scales), ..x })
            }
            _ => None,
        }
    }
}

/// Integer zero points as f32, if their differences from bytes are then exact.
fn exact_floats(ints: &frontend::Tensor) -> Option<frontend::Tensor> {
    let stored = (0..if ints.is_splat() { 1 } else { ints.len() }).map(|index| ints.int(index));
    stored.clone().all(|int| int.unsigned_abs() < 1 << 23).then_some(())?;
    let floats = frontend::Tensor::from_ints(ElementType::F32, &[stored.len()], stored);
    Some(if ints.is_splat() { floats.splat(&[ints.len()]) } else { floats })
}
