//! A tensor's data in the command's hands, and how it reads to a person.

use std::fmt;
use std::io::{self, Write};

use anyhow::{Context, Result};
use memmap2::MmapMut;
use tosajit::{ElementType, Input, Output, TensorInfo, internal, measure};
use tosajit_frontend::float_from_bits;

/// An array of at most this many elements is printed in full.
const PRINTED_IN_FULL: usize = 256;

/// How many elements are printed of a larger one.
const PREVIEW: usize = 8;

/// The elements of one of a model's inputs or outputs, row-major and little-endian.
pub struct Array {
    pub info: TensorInfo,
    /// Mapped, so that it is aligned as a runtime's tensors are, and so that too large a size is an error.
    pub bytes: MmapMut,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Number {
    Int(i128),
    /// Any float but an `f64`.
    Float(f32),
    Double(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value.into(),
            Self::Double(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => fmt::Debug::fmt(value, f),
            Self::Float(value) => fmt::Debug::fmt(value, f),
            Self::Double(value) => fmt::Debug::fmt(value, f),
        }
    }
}

/// What [`Array::dequantized`] makes of such a tensor.
pub fn as_floats(info: &TensorInfo) -> Result<TensorInfo> {
    Ok(if info.quantization().is_some() { internal::retyped(info, ElementType::F32)? } else { info.clone() })
}

impl Array {
    pub fn zeros(info: &TensorInfo) -> Result<Self> {
        let bytes = MmapMut::map_anon(info.byte_len()).with_context(|| format!("cannot allocate {info}"))?;
        Ok(Self { info: info.clone(), bytes })
    }

    pub fn made_up(info: &TensorInfo) -> Result<Self> {
        let mut array = Self::zeros(info)?;
        measure::make_up(info.element_type(), &mut array.bytes);
        Ok(array)
    }

    /// These floats as the integers of `info`.
    pub fn quantized(&self, info: &TensorInfo) -> Result<Self> {
        let mut array = Self::zeros(info)?;
        info.quantize(&Vec::from_iter(self.numbers().map(|number| number.to_f64() as f32)), &mut array.bytes)?;
        Ok(array)
    }

    /// As the floats that they stand for, if the elements are quantized.
    pub fn dequantized(self) -> Result<Self> {
        if self.info.quantization().is_none() {
            return Ok(self);
        }
        let (mut array, mut floats) = (Self::zeros(&as_floats(&self.info)?)?, vec![0.0; self.info.element_count()]);
        self.info.dequantize(&self.bytes, &mut floats)?;
        array.bytes.as_chunks_mut().0.iter_mut().zip(floats).for_each(|(bytes, float)| *bytes = float.to_le_bytes());
        Ok(array)
    }

    pub fn as_input(&self) -> Input<'_> {
        Input::from_bytes(&self.bytes).with_shape(self.info.shape())
    }

    pub fn as_output(&mut self) -> Output<'_> {
        Output::from_bytes(&mut self.bytes)
    }

    /// The bytes of one element.
    pub fn width(&self) -> usize {
        self.info.element_type().bytes()
    }

    /// The elements, with integers read as signed unless the model says otherwise.
    pub fn numbers(&self) -> impl Iterator<Item = Number> + Clone {
        self.bytes.chunks_exact(self.width()).map(|element| {
            let unused = 64 - 8 * element.len();
            let bits = element.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
            match float_from_bits(internal::element(self.info.element_type()), bits) {
                Some(value) if element.len() == 8 => Number::Double(value),
                Some(value) => Number::Float(value as f32),
                None if self.info.is_unsigned() => Number::Int((bits as u64).into()),
                None => Number::Int((bits << unused >> unused).into()),
            }
        })
    }

    /// The coordinates of the element at a row-major position.
    pub fn coordinates(&self, mut position: usize) -> Vec<usize> {
        let mut coordinates = self.info.shape().to_vec();
        for coordinate in coordinates.iter_mut().rev() {
            (*coordinate, position) = (position % *coordinate, position / *coordinate);
        }
        coordinates
    }

    /// Prints the elements of a small array, and an outline of a large one.
    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.info.element_count() <= PRINTED_IN_FULL { self.print_rows(out) } else { self.print_outline(out) }
    }

    fn print_rows(&self, out: &mut dyn Write) -> io::Result<()> {
        let texts: Vec<String> = self.numbers().map(|number| number.to_string()).collect();
        let width = texts.iter().map(String::len).max().unwrap_or(0);
        let columns = self.info.shape().iter().rev().copied().find(|&dimension| dimension > 1).unwrap_or(1);
        for row in texts.chunks(columns) {
            write!(out, " ")?;
            row.iter().try_for_each(|text| write!(out, " {text:>width$}"))?;
            writeln!(out)?;
        }
        Ok(())
    }

    fn print_outline(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, " ")?;
        self.numbers().take(PREVIEW).try_for_each(|number| write!(out, " {number}"))?;
        writeln!(out, " ...")?;
        let ordered = self.numbers().enumerate().filter(|(_, number)| !number.to_f64().is_nan());
        let least = ordered.clone().reduce(|best, next| if next.1 < best.1 { next } else { best });
        let greatest = ordered.clone().reduce(|best, next| if next.1 > best.1 { next } else { best });
        let (count, sum) = ordered.fold((0, 0.0), |(count, sum), (_, number)| (count + 1, sum + number.to_f64()));
        if let (Some((min_at, min)), Some((max_at, max))) = (least, greatest) {
            let (min_at, max_at, mean) = (self.coordinates(min_at), self.coordinates(max_at), sum / count as f64);
            writeln!(out, "  min {min} at {min_at:?}, max {max} at {max_at:?}, mean {:?}", mean as f32)?;
        }
        match self.info.element_count() - count {
            0 => Ok(()),
            nans => writeln!(out, "  NaN: {nans} of {}", self.info.element_count()),
        }
    }
}
