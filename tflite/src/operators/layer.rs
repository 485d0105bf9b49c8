//! What convolutions and fully connected layers share: a weighted sum in one of several types, a bias and an activation.

use tosajit_frontend::ElementType::{self, F32, I8, I16, I32, I48};
use tosajit_frontend::{AttrName, Attributes, OpKind};

use super::activation::fused;
use super::weights::{self, PerChannel};
use crate::error::Result;
use crate::file::schema::tensor_type::INT32;
use crate::fixed::{Multiplier, Rounding};
use crate::legalize::{Arg, Node};
use crate::tosa::Val;

/// The operands of one of TOSA's convolutions.
#[derive(Clone, Copy)]
pub struct Sum<'a> {
    pub input: Val<'a>,
    pub weights: Val<'a>,
    pub bias: Val<'a>,
    pub zeros: [i64; 2],
}

impl<'a> Sum<'a> {
    pub fn convolve(self, kind: OpKind, attributes: Attributes) -> Result<Val<'a>> {
        let (Self { input, weights, bias, zeros }, b) = (self, self.input.b);
        let operands =
            [input, weights, bias, b.single(input.element(), zeros[0]), b.single(weights.element(), zeros[1])];
        let accumulator = if input.is_float() { F32 } else { bias.element() };
        b.op(kind, &operands, attributes.with(AttrName::AccType, accumulator), bias.element())
    }

    /// The input's rows times the rows of the weights.
    pub fn of_rows(self) -> Result<Val<'a>> {
        let [channels, depth] = self.weights.dims()?;
        let rows = self.input.len() / depth.max(1);
        let (input, weights) =
            (self.input.reshape(&[rows, 1, 1, depth])?, self.weights.reshape(&[channels, 1, 1, depth])?);
        let attributes = Attributes::new()
            .with(AttrName::Pad, vec![0i64; 4])
            .with(AttrName::Stride, vec![1i64; 2])
            .with(AttrName::Dilation, vec![1i64; 2]);
        Self { input, weights, ..self }.convolve(OpKind::Conv2d, attributes)?.reshape(&[rows, channels])
    }
}

#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub input: Arg<'a>,
    pub weights: Arg<'a>,
    pub bias: Option<Arg<'a>>,
    /// The axis of the weights along which the channels of the result run.
    pub axis: usize,
    pub activation: i8,
    /// Once for a fully connected layer, whose reference kernel multiplies in f64.
    pub rounding: Rounding,
}

impl<'a> Layer<'a> {
    pub fn apply(&self, node: &Node<'a>, convolve: impl Fn(Sum<'a>) -> Result<Val<'a>>) -> Result<Val<'a>> {
        let (Self { input, weights, axis, .. }, out) = (*self, node.out()?);
        weights.axis(axis as i64)?;
        if input.is_float() {
            let weights = weights::real_by_channel(node, weights, axis, input.element())?;
            let sum = Sum { input: input.val, weights, bias: self.bias(input.element())?, zeros: [0; 2] };
            return fused(convolve(sum)?, self.activation, out);
        }
        let Some(PerChannel { scales, zero }) = weights::per_channel(node, weights, axis)? else {
            return Err(unsupported!("with a quantized input, its weights must have one zero point and no groups"));
        };
        ensure!(weights.element() == I8, unsupported!("TOSA has no convolution with weights of {}", weights.element()));
        let bias = self.bias(if input.element() == I16 { I48 } else { I32 })?;
        let sums = convolve(Sum { input: input.val, weights: weights.val, bias, zeros: [input.zero()?, zero] })?;
        let (from, to) = (input.scale()?, out.affine()?);
        let real = |&scale: &f32| f64::from(from) * f64::from(scale) / f64::from(to.scale);
        let (sums, dropped) = self.within_32_bits(sums)?;
        let multiplier = |real: f64| match self.rounding {
            Rounding::Once if out.element().is_ok_and(|element| element == I8) => {
                Multiplier::for_exact_product(real, 256)
            }
            _ => Multiplier::new(real),
        };
        let multipliers = Vec::from_iter(scales.iter().map(|scale| multiplier(real(scale)).shifted(dropped)));
        fused(sums.rescale(0, (&multipliers, self.rounding), out.element()?, to.zero_point)?, self.activation, out)
    }

    pub fn bias(&self, element: ElementType) -> Result<Val<'a>> {
        let b = self.input.b;
        match self.bias {
            None => Ok(b.single(element, 0)),
            Some(bias) if element == I48 => {
                let known = bias.known().filter(|_| !bias.is_float());
                let values = known.ok_or_else(|| unsupported!("its bias must be a constant of integers"))?.ints();
                ensure!(values.iter().all(|&value| I48.wrap(value) == value), unsupported!("its bias is past 48 bits"));
                b.ints(I48, values.into_iter())
            }
            Some(bias) => {
                ensure!(bias.is_float() == element.is_float(), "its bias cannot be of {}", bias.declared.type_name());
                bias.cast(element)?.flatten()
            }
        }
    }

    /// TOSA has only 16-bit multipliers for 48-bit sums, as LiteRT's convolutions do unless their bias is 32 bits.
    /// For the other layers, this gives i32, and how many low bits had to go for the greatest possible sum to fit.
    fn within_32_bits(&self, sums: Val<'a>) -> Result<(Val<'a>, i64)> {
        let has_narrow_bias = self.bias.is_some_and(|bias| bias.declared.kind == INT32);
        if sums.element() != I48 || (self.rounding == Rounding::Twice && !has_narrow_bias) {
            return Ok((sums, 0));
        }
        let dropped =
            if self.rounding == Rounding::Once { (self.greatest_sum()?.max(1).ilog2() as i64 - 30).max(0) } else { 0 };
        Ok((sums.times(Multiplier::ONE.shifted(-dropped))?, dropped))
    }

    /// Of a fully connected layer on 16 bits.
    fn greatest_sum(&self) -> Result<u64> {
        let [_, depth] = self.weights.dims()?;
        let weight = self.weights.known().map_or(128 * depth as u64, |known| {
            let row = |row: &[u8]| row.iter().map(|&byte| u64::from((byte as i8).unsigned_abs())).sum();
            known.bytes().chunks(depth).map(row).max().unwrap_or(0)
        });
        let biases = self.bias(I48)?.known().map(|known| known.ints()).unwrap_or_default();
        Ok(weight * 32768 + biases.into_iter().map(i64::unsigned_abs).max().unwrap_or(0))
    }
}
