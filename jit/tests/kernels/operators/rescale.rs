//! RESCALE. Random data would almost never show a wrong rounding, so values and multipliers are aimed at ties.

use tosajit_frontend::ElementType::{self, I8, I16, I32, I48};
use tosajit_frontend::{AttrName, Attributes, OpKind, RoundingMode, Tensor, ValueId};

use super::elementwise::clamp_ints;
use crate::case::{Case, signed_bits};

#[derive(Clone, Copy)]
enum Style {
    /// As a quantizer makes them: full multipliers, and results that about fill the output's range.
    Quantized,
    PowersOfTwo,
    /// Short multipliers, whose products may fit 32 bits.
    Short,
    /// Shifts next to this one.
    Around(i64),
    Wild,
}

#[derive(Clone, Copy)]
struct Scale {
    multiplier: i64,
    shift: i64,
}

/// All of a rescale but its input and its scales.
struct Rescale {
    to: ElementType,
    scale32: bool,
    rounding: RoundingMode,
    per_channel: bool,
    input_unsigned: bool,
    output_unsigned: bool,
    input_zp: i64,
    output_zp: i64,
    style: Style,
}

/// Rescales `x`, and sometimes clamps the result.
pub fn rescale(c: &Case, x: ValueId, to: ElementType) -> ValueId {
    let (from, shape) = (c.element(x), c.shape(x));
    let rescale = Rescale::draw(c, from, to, &shape);
    let mask = if rescale.input_unsigned { (1 << from.bits()) - 1 } else { -1 };
    let centred: Vec<i64> = c.data(x).ints().into_iter().map(|value| (value & mask) - rescale.input_zp).collect();
    let channels = rescale.channels(&shape);
    let scales = (0..channels).map(|channel| {
        let values: Vec<i64> = centred[channel..].iter().step_by(channels).copied().collect();
        let mut scale = rescale.scale(c, values.iter().map(|&value| signed_bits(value)).fold(1, i64::max));
        let value = c.pick(&values);
        if value != 0 && matches!(rescale.style, Style::Quantized | Style::Around(_)) {
            let aimed = rescale.tie_near(value * scale.multiplier, scale.shift) / value + c.int(0..=1);
            scale.multiplier = if (0..=rescale.max_multiplier()).contains(&aimed) { aimed } else { scale.multiplier };
        }
        scale
    });
    rescale.apply(c, x, &scales.collect::<Vec<_>>())
}

/// Rescales a new i32 input, each of whose channels reaches the extremes that its shift allows.
pub fn rescale_wide_input(c: &Case, shape: &[usize], to: ElementType) -> ValueId {
    let rescale = Rescale::draw(c, I32, to, shape);
    let widths = c.pick(&[[32, 32], [2, 32], [2, 32], [16, 24]]);
    let channel = |_| {
        let bits = c.int(widths[0]..=widths[1]);
        (bits, rescale.scale(c, bits))
    };
    let (bits, scales): (Vec<i64>, Vec<Scale>) = (0..rescale.channels(shape)).map(channel).unzip();
    let values = (0..shape.iter().product()).map(|index: usize| {
        let (limit, Scale { multiplier, shift }) = (1 << (bits[index % bits.len()] - 1), scales[index % bits.len()]);
        let value = c.edgy_int(-limit, limit - 1) >> c.pick(&[0, 0, c.int(0..=24)]);
        if multiplier == 0 || c.one_in(3) {
            return value;
        }
        (rescale.tie_near(value * multiplier, shift) / multiplier + c.int(-1..=1)).clamp(-limit, limit - 1)
    });
    rescale.apply(c, c.input(Tensor::from_ints(I32, shape, values)), &scales)
}

impl Rescale {
    fn draw(c: &Case, from: ElementType, to: ElementType, shape: &[usize]) -> Rescale {
        use RoundingMode::{DoubleRound, InexactRound, SingleRound};
        let roundings = [SingleRound, SingleRound, InexactRound, DoubleRound, DoubleRound, DoubleRound];
        let rounding = c.pick(if from == I48 { &roundings[..3] } else { &roundings });
        let unsigned_side = (from.bits() < 32 && to != I32 && c.one_in(2)).then(|| c.one_in(2));
        let (input_unsigned, output_unsigned) = (unsigned_side == Some(true), unsigned_side == Some(false));
        let zero_point = |element, unsigned| match (element, unsigned) {
            (I8, true) => c.zero_point(I8) + 128,
            (I16, true) => c.pick(&[0, 32768]),
            _ => c.zero_point(element),
        };
        let around = Style::Around(c.pick(&[31, 32, 33, 61, c.int(2..=62)]));
        Rescale {
            to,
            scale32: rounding == DoubleRound || from != I48 && !c.one_in(3),
            rounding,
            per_channel: !shape.is_empty() && !c.one_in(3),
            input_unsigned,
            output_unsigned,
            input_zp: zero_point(from, input_unsigned),
            output_zp: zero_point(to, output_unsigned),
            style: c.pick(&[Style::Quantized, Style::Quantized, Style::PowersOfTwo, Style::Short, around, Style::Wild]),
        }
    }

    fn channels(&self, shape: &[usize]) -> usize {
        if self.per_channel { shape[shape.len() - 1] } else { 1 }
    }

    fn max_multiplier(&self) -> i64 {
        if self.scale32 { i32::MAX.into() } else { i16::MAX.into() }
    }

    /// A scale for values of so many signed bits.
    fn scale(&self, c: &Case, bits: i64) -> Scale {
        let max = self.max_multiplier();
        let (full, power) = (c.edgy_int(max / 2 + 1, max), (max / 2 + 1) >> c.pick(&[0, 0, c.int(0..=14)]));
        let multiplier = match self.style {
            Style::Quantized | Style::Around(_) => full,
            Style::PowersOfTwo => power,
            Style::Short => c.int(0..=255) * (power >> 7).max(1),
            Style::Wild => c.pick(&[0, 1, max, power, full, full >> c.int(0..=30)]),
        };
        let filling = bits + signed_bits(multiplier) - 1 - i64::from(self.to.bits()).min(c.pick(&[12, 20, 20]));
        let shift = match self.style {
            Style::Around(shift) => shift + c.int(0..=1),
            Style::Wild => c.edgy_int(2, 62),
            _ => filling + c.int(-2..=1),
        };
        // With 32-bit multipliers the value must fit the shift; with 16-bit ones the result must fit 32 bits.
        Scale { multiplier, shift: shift.max(if self.scale32 { bits } else { bits - 17 }).clamp(2, 62) }
    }

    /// A product close to `product` at which the result steps up.
    fn tie_near(&self, product: i64, shift: i64) -> i64 {
        let twice = self.rounding == RoundingMode::DoubleRound && shift > 31;
        (product >> shift << shift) + (1 << (shift - 1)) - if twice { product.signum() << 30 } else { 0 }
    }

    fn apply(&self, c: &Case, x: ValueId, scales: &[Scale]) -> ValueId {
        let channels = [scales.len()];
        let multipliers = scales.iter().map(|scale| scale.multiplier);
        let parameters = [
            Tensor::from_ints(if self.scale32 { I32 } else { I16 }, &channels, multipliers),
            Tensor::from_ints(I8, &channels, scales.iter().map(|scale| scale.shift)),
            Tensor::from_ints(c.element(x), &[1], [self.input_zp]),
            Tensor::from_ints(self.to, &[1], [self.output_zp]),
        ];
        let late = c.one_in(4);
        let parameters = parameters.map(|data| if late { c.operand(data) } else { c.constant(data) });
        let attributes = Attributes::new()
            .with(AttrName::Scale32, self.scale32)
            .with(AttrName::RoundingMode, self.rounding)
            .with(AttrName::PerChannel, self.per_channel)
            .with(AttrName::InputUnsigned, self.input_unsigned)
            .with(AttrName::OutputUnsigned, self.output_unsigned);
        let y = c.op(OpKind::Rescale, &[&[x], &parameters[..]].concat(), attributes, self.to, &c.shape(x));
        if self.to == I32 || c.one_in(2) {
            return y;
        }
        // From the zero point up, a clamp hides how negative values round. Just below it, it must not.
        let (least, greatest) = self.to.int_range();
        let min = (self.output_zp + c.pick(&[0, 0, 0, 1, 7, -1, -40])).clamp(least, greatest);
        clamp_ints(c, y, min, c.pick(&[greatest, c.int(min..=greatest)]))
    }
}
