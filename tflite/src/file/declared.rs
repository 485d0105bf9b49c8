//! What a file says of a tensor: its type, its shape and its quantization.
//!
//! TOSA's operators read integers as signed. So an unsigned tensor is held with its top bit flipped, which lowers each
//! value by [`Declared::bias`] and keeps their order. The zero points here are lowered likewise.

use tosajit_frontend::{Budget, ElementType, Type};

use super::schema::{self, BlockwiseQuantization, MultiAxisQuantization, tensor_type::*};
use super::{Member, Subgraph, text};
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Declared<'a> {
    pub subgraph: Subgraph<'a>,
    pub index: i32,
    pub table: schema::Tensor<'a>,
    /// One of `schema::tensor_type`.
    pub kind: i8,
}

/// An integer `q` stands for `scale * (q - zero_point)`.
#[derive(Clone, Copy, PartialEq)]
pub struct Affine {
    pub scale: f32,
    pub zero_point: i64,
}

/// The quantization of weights.
pub enum Scales<'a> {
    /// One for each position along the axis, or one for all.
    Listed { each: Vec<Affine>, axis: i64 },
    /// In tensors, with one for each position along the `axes`. With a `block`, also for each run of the last axis.
    Grouped { scales: Box<Declared<'a>>, zero_points: Option<Box<Declared<'a>>>, axes: Option<Vec<i32>>, block: i32 },
}

impl<'a> Declared<'a> {
    pub(super) fn new(subgraph: Subgraph<'a>, index: i32, table: schema::Tensor<'a>) -> Result<Self> {
        Ok(Self { subgraph, index, table, kind: table.kind()? })
    }

    pub fn name(self) -> Result<String> {
        self.table.name().map(text)
    }

    pub fn type_name(self) -> &'static str {
        name(self.kind).unwrap_or("an unknown type")
    }

    /// Integers of fewer than 8 bits are held in bytes, and a complex tensor as two of floats.
    pub fn element(self) -> Result<ElementType> {
        Ok(match self.kind {
            BOOL => ElementType::Bool,
            INT2 | INT4 | UINT4 | INT8 | UINT8 => ElementType::I8,
            INT16 | UINT16 => ElementType::I16,
            INT32 | UINT32 => ElementType::I32,
            INT64 | UINT64 => ElementType::I64,
            FLOAT8_E4M3FN => ElementType::F8E4M3,
            FLOAT8_E5M2 => ElementType::F8E5M2,
            FLOAT16 => ElementType::F16,
            BFLOAT16 => ElementType::BF16,
            FLOAT32 | COMPLEX64 => ElementType::F32,
            FLOAT64 | COMPLEX128 => ElementType::F64,
            _ => return Err(unsupported!("'{}' is of {}, which TOSA lacks", self.name()?, self.type_name())),
        })
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self.kind, UINT8 | UINT16 | UINT32 | UINT64)
    }

    pub fn is_complex(self) -> bool {
        matches!(self.kind, COMPLEX64 | COMPLEX128)
    }

    /// What 0 is held as.
    pub fn bias(self) -> i64 {
        self.element().ok().filter(|_| self.is_unsigned()).map_or(0, |element| element.int_range().0)
    }

    /// The shape that the tensor has until an input is resized.
    pub fn shape(self) -> Result<Vec<usize>> {
        let size = |size: i32| usize::try_from(size).map_err(|_| invalid!("tensor {} has the size {size}", self.index));
        self.table.shape()?.per_axis()?.into_iter().map(size).collect()
    }

    /// The shape, with [`Type::DYNAMIC`] for each size that may change.
    pub fn open_shape(self) -> Result<Vec<usize>> {
        let (shape, signature) = (self.shape()?, self.table.shape_signature()?.per_axis()?);
        let is_open = |axis: usize| signature.len() == shape.len() && signature[axis] < 0;
        Ok((0..shape.len()).map(|axis| if is_open(axis) { Type::DYNAMIC } else { shape[axis] }).collect())
    }

    /// Whether it holds narrow integers that stand for other numbers. Some writers give the others a scale of 0.
    pub fn is_quantized(self) -> Result<bool> {
        let quantization = self.table.quantization()?;
        let has_scale = quantization.scale()?.count() > 1
            || quantization.scale()?.iter().next().transpose()?.is_some_and(|scale| scale != 0.0)
            || quantization.details_type()? != 0;
        Ok(has_scale && matches!(self.kind, INT2 | INT4 | UINT4 | INT8 | UINT8 | INT16))
    }

    /// The one scale and zero point of the whole tensor.
    pub fn affine(self) -> Result<Affine> {
        let count = self.table.quantization()?.scale()?.count();
        ensure!(count > 0, "'{}' must be quantized", self.name()?);
        ensure!(count == 1, unsupported!("'{}' has a scale for each channel, which only weights may", self.name()?));
        let affine = self.affine_at(0)?;
        ensure!(affine.scale > 0.0, "'{}' has the scale 0", self.name()?);
        Ok(affine)
    }

    /// What stands for the number 0.
    pub fn zero(self) -> Result<i64> {
        Ok(if self.is_quantized()? { self.affine_at(0)?.zero_point } else { self.bias() })
    }

    fn affine_at(self, channel: u32) -> Result<Affine> {
        let quantization = self.table.quantization()?;
        let (scale, zero_points) = (quantization.scale()?.at(channel, "scale")?, quantization.zero_point()?);
        let written = match zero_points.count() {
            0 => 0,
            count => zero_points.at(if count == 1 { 0 } else { channel }, "zero point")?,
        };
        let (zero_point, (least, greatest)) = (written.saturating_add(self.bias()), self.element()?.int_range());
        ensure!(scale >= 0.0 && scale.is_finite(), "'{}' has the scale {scale}", self.name()?);
        ensure!((least..=greatest).contains(&zero_point), "'{}' has the zero point {written}", self.name()?);
        Ok(Affine { scale, zero_point })
    }

    pub fn scales(self, budget: &Budget) -> Result<Scales<'a>> {
        let quantization = self.table.quantization()?;
        let (tag, details) = (quantization.details_type()?, quantization.details()?);
        let grouped = |scales: i32, zero_points: i32, axes, block| {
            let tensor = |index| self.subgraph.tensor(index).map(Box::new);
            let zero_points = (zero_points >= 0).then(|| tensor(zero_points)).transpose()?;
            Ok(Scales::Grouped { scales: tensor(scales)?, zero_points, axes, block })
        };
        if let Some(blocks) = BlockwiseQuantization::of(tag, details) {
            return grouped(blocks.scales()?, blocks.zero_points()?, None, blocks.block_size()?);
        } else if let Some(several) = MultiAxisQuantization::of(tag, details) {
            let axes = several.quantized_dimensions()?.per_axis()?;
            return grouped(several.scales()?, several.zero_points()?, Some(axes), several.block_size()?);
        }
        let count = quantization.scale()?.count();
        ensure!(tag == 0, unsupported!("'{}' has a custom quantization", self.name()?));
        ensure!(count > 0, "'{}' must be quantized", self.name()?);
        budget.spend(count)?;
        let each = (0..count as u32).map(|channel| self.affine_at(channel)).collect::<Result<_>>()?;
        Ok(Scales::Listed { each, axis: quantization.quantized_dimension()?.into() })
    }
}
