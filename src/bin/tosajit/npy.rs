//! NumPy's `.npy` files.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use tosajit::{ElementType, TensorInfo, internal};
use tosajit_base::FileError;
use tosajit_frontend::{self as frontend, SharedBytes, float_from_bits, memory, pack_bits, unpack_bits};

use crate::array::{Array, Number};
use crate::conversion;

const MAGIC: &[u8] = b"\x93NUMPY";

/// The header of an array of numbers has two brackets. The time and the stack that parsing takes grow quickly with more.
const MAX_BRACKETS: usize = 8;

/// How NumPy saves `ml_dtypes.float8_e5m2`, though neither it nor `npyz` loads that.
const E5M2: &[u8] = b"{'descr': '<f1'";

/// A file whose header has been read.
pub struct File {
    /// What an error calls it.
    source: String,
    header: NpyHeader,
    bytes: Vec<u8>,
    data_start: usize,
    /// The header had [`E5M2`].
    is_e5m2: bool,
}

impl File {
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(format!("'{}'", path.display()), read(path)?)
    }

    pub fn parse(source: String, mut bytes: Vec<u8>) -> Result<Self> {
        // The header's text starts at one of these offsets, depending on its version.
        let e5m2 = [10, 12].into_iter().find(|&start| bytes.get(start..).is_some_and(|text| text.starts_with(E5M2)));
        if let Some(start) = e5m2 {
            bytes[start..][..E5M2.len()].copy_from_slice(b"{'descr': '<V1'");
        }
        let (header, data) = split(&bytes).map_err(|fault| anyhow!("{source} {fault:#}"))?;
        Ok(Self { source, header, data_start: bytes.len() - data.len(), bytes, is_e5m2: e5m2.is_some() })
    }

    /// The shape of its elements, if they are those of the tensor `info`.
    pub fn shape(&self, info: &TensorInfo) -> Vec<usize> {
        let mut shape: Vec<usize> = self.header.shape().iter().map(|&dimension| dimension as usize).collect();
        if let (Some(bits), Some(last)) = (self.packed_bits(info), shape.last_mut()) {
            let declared = info.shape().last().copied().filter(|size| size.saturating_mul(bits).div_ceil(8) == *last);
            *last = declared.unwrap_or(last.saturating_mul(8) / bits);
        }
        shape
    }

    pub fn float_type(&self) -> Option<ElementType> {
        let DType::Plain(dtype) = self.header.dtype() else { return None };
        let floats = [ElementType::F16, ElementType::F32, ElementType::F64];
        floats
            .into_iter()
            .find(|float| dtype.type_char() == TypeChar::Float && dtype.num_bytes() == Some(float.bytes()))
    }

    /// The bits of each element, if several share a byte. Arm's tools save FP4 and FP6 so, as `uint8`.
    fn packed_bits(&self, info: &TensorInfo) -> Option<usize> {
        narrow_bits(info)
            .filter(|_| matches!(self.header.dtype(), DType::Plain(dtype) if dtype.type_char() == TypeChar::Uint))
    }

    /// The array, which must be such as `info` describes.
    pub fn decode(&self, info: &TensorInfo) -> Result<Array> {
        self.decode_if(self.shape(info) == info.shape(), info)
    }

    /// Like `decode`, but any shape of as many elements will do.
    pub fn decode_flat(&self, info: &TensorInfo) -> Result<Array> {
        let count = self.shape(info).into_iter().fold(1, usize::saturating_mul);
        self.decode_if(count == info.element_count(), info)
    }

    /// The elements, in the file's order, if `dtype` is one of plain numbers.
    fn numbers(&self, dtype: &TypeStr) -> Option<impl Iterator<Item = Number>> {
        use frontend::ElementType::{F8E5M2, F16, F32, F64};
        let (width, kind) = (dtype.num_bytes()?, dtype.type_char());
        let float = match (kind, width) {
            _ if self.is_e5m2 => Some(F8E5M2),
            (TypeChar::Float, 2) => Some(F16),
            (TypeChar::Float, 4) => Some(F32),
            (TypeChar::Float, 8) => Some(F64),
            (TypeChar::Bool | TypeChar::Int | TypeChar::Uint, 1..=8) => None,
            _ => return None,
        };
        let (is_big, unused) = (dtype.endianness() == Endianness::Big, 64 - 8 * width);
        Some(self.bytes[self.data_start..].chunks_exact(width).map(move |element| {
            let append = |bits: i64, &byte: &u8| bits << 8 | i64::from(byte);
            let bits = if is_big { element.iter().fold(0, append) } else { element.iter().rfold(0, append) };
            match float.and_then(|float| float_from_bits(float, bits)) {
                Some(value) => Number::Double(value),
                None if kind == TypeChar::Int => Number::Int((bits << unused >> unused).into()),
                None => Number::Int((bits as u64).into()),
            }
        }))
    }

    fn decode_if(&self, shape_fits: bool, info: &TensorInfo) -> Result<Array> {
        decode(self, shape_fits, info).map_err(|fault| anyhow!("{} {fault:#}", self.source))
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    SharedBytes::read(path)
        .and_then(|bytes| Ok(memory::copy(&bytes)?))
        .map_err(|error| match error {
            FileError::Io { cause, .. } => anyhow!(cause),
            other => anyhow!(other),
        })
        .with_context(|| format!("'{}' cannot be read", path.display()))
}

/// The bits of a float that does not fill its byte.
fn narrow_bits(info: &TensorInfo) -> Option<usize> {
    let element = internal::element(info.element_type());
    (element.is_float() && element.bits() < 8).then(|| element.bits() as usize)
}

pub fn write(out: &mut dyn Write, array: &Array) -> Result<()> {
    write_as(out, kinds_of(&array.info)[0], array.width(), array.info.shape(), &array.bytes)
}

/// As `write`, but as Arm's tools want blocks: FP4, FP6 and mxint8 are `uint8`, and packed along the last axis.
pub fn write_packed(out: &mut dyn Write, array: &Array) -> Result<()> {
    if array.info.element_type() == ElementType::MxInt8 {
        return write_as(out, TypeChar::Uint, 1, array.info.shape(), &array.bytes);
    }
    let Some(bits) = narrow_bits(&array.info) else { return write(out, array) };
    let mut shape = array.info.shape().to_vec();
    let row = shape.last_mut().map_or(1, |last| std::mem::replace(last, (*last * bits).div_ceil(8)));
    write_as(out, TypeChar::Uint, 1, &shape, &[])?;
    let mut parts = array.bytes.chunks(row).flat_map(|row| row.chunks(1 << 16));
    Ok(parts.try_for_each(|part| out.write_all(&pack_bits(part, bits)))?)
}

/// The header is spelled exactly as NumPy spells it, since Arm's tools misread the trailing comma in `npyz`'s shapes.
fn write_as(out: &mut dyn Write, kind: TypeChar, width: usize, shape: &[usize], data: &[u8]) -> Result<()> {
    let order = if width == 1 && kind != TypeChar::RawData { '|' } else { '<' };
    let sizes: Vec<String> = shape.iter().map(ToString::to_string).collect();
    let shape = sizes.join(", ") + if sizes.len() == 1 { "," } else { "" };
    let fields =
        format!("{{'descr': '{order}{}{width}', 'fortran_order': False, 'shape': ({shape}), }}", kind.to_str());
    // With the 10 bytes before it and a line end, the header fills whole blocks of 64.
    let length = (10 + fields.len() + 1).next_multiple_of(64) - 10;
    let header = format!("{fields:0$}\n", length - 1);
    let parts = [MAGIC, &[1, 0], &u16::try_from(length)?.to_le_bytes(), header.as_bytes(), data];
    Ok(parts.iter().try_for_each(|part| out.write_all(part))?)
}

fn decode(file: &File, shape_fits: bool, info: &TensorInfo) -> Result<Array> {
    let (header, data) = (&file.header, &file.bytes[file.data_start..]);
    let DType::Plain(dtype) = header.dtype() else { bail!("holds records, not numbers") };
    let width = info.element_type().bytes();
    let (type_name, type_fits) = match file.is_e5m2 {
        true => ("float8_e5m2".into(), info.element_type() == ElementType::F8E5M2),
        false => (name(&dtype), kinds_of(info).contains(&dtype.type_char()) && dtype.num_bytes() == Some(width)),
    };
    let holds = format!("holds {type_name}{:?}", header.shape());
    ensure!(type_fits, "{holds}; {}", conversion::advice(file.numbers(&dtype), info));
    let packed = file.packed_bits(info);
    let is_unpacked =
        packed.is_some() && header.shape().iter().map(|&size| size as usize).eq(info.shape().iter().copied());
    let view = conversion::call(info).replace("astype", "view");
    ensure!(shape_fits || !is_unpacked, "{holds}, which is read as packed; if it is not, save `array.{view}`");
    ensure!(shape_fits || packed.is_none(), "{holds}, which unpacks to {:?}", file.shape(info));
    ensure!(shape_fits, holds);
    let needed = header.shape().iter().fold(width, |bytes, &size| bytes.saturating_mul(size as usize));
    let found = data.len();
    ensure!(found >= needed, "is truncated: it has {found} bytes of data, not {needed}");
    ensure!(found == needed, "has {} bytes after its array", found - needed);

    let mut array = Array::zeros(info)?;
    match header.order() {
        Order::C => array.bytes[..needed].copy_from_slice(data),
        Order::Fortran => {
            for (position, element) in data.chunks_exact(width).enumerate() {
                array.bytes[row_major(position, header.shape()) * width..][..width].copy_from_slice(element);
            }
        }
    }
    if let Some(bits) = packed {
        let row = header.shape().last().map_or(1, |&last| last as usize);
        let count = info.element_count() / (needed / row);
        // From the last row on, so that none is overwritten before it is unpacked.
        for index in (0..needed / row).rev() {
            let elements = unpack_bits(&array.bytes[index * row..][..row], bits, count)?;
            array.bytes[index * count..][..count].copy_from_slice(&elements);
        }
    }
    if dtype.endianness() == Endianness::Big {
        array.bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
    }
    if dtype.type_char() == TypeChar::Uint && info.is_read_as_signed() {
        internal::check_unsigned(&array.bytes, info).map_err(anyhow::Error::msg)?;
    }
    Ok(array)
}

/// The header of a file, and the data after it.
fn split(mut file: &[u8]) -> Result<(NpyHeader, &[u8])> {
    ensure!(!file.is_empty(), "is empty");
    let text = match *file.strip_prefix(MAGIC).context("is not a .npy file")? {
        [1, _, a, b, ref rest @ ..] => rest.get(..u16::from_le_bytes([a, b]).into()),
        [_, _, a, b, c, d, ref rest @ ..] => rest.get(..u32::from_le_bytes([a, b, c, d]) as usize),
        _ => None,
    };
    let brackets = text.context("is truncated in its header")?.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= MAX_BRACKETS, "does not hold an array of numbers");
    let header = NpyHeader::from_reader(&mut file).context("has a malformed header")?;
    Ok((header, file))
}

/// The row-major position of the element at a column-major one.
fn row_major(mut position: usize, shape: &[u64]) -> usize {
    shape.iter().map(|&dimension| dimension as usize).fold(0, |row_major, dimension| {
        let coordinate = position % dimension;
        position /= dimension;
        row_major * dimension + coordinate
    })
}

/// The kinds of NumPy type that hold a tensor; the first is the one to write. NumPy lacks the small floats, so they are
/// raw bytes or unsigned integers, as `ml_dtypes` and Arm's tools save them.
fn kinds_of(info: &TensorInfo) -> &'static [TypeChar] {
    use TypeChar::*;
    match info.element_type() {
        ElementType::Bool => &[Bool],
        ElementType::F16 | ElementType::F32 | ElementType::F64 => &[Float],
        ElementType::BF16 | ElementType::F8E4M3 | ElementType::F8E8M0 => &[RawData, Uint],
        ElementType::F6E2M3 | ElementType::F6E3M2 | ElementType::F4E2M1 => &[RawData, Uint],
        ElementType::MxInt8 => &[Int, Uint, RawData],
        ElementType::F8E5M2 => &[Uint, RawData],
        _ if info.is_unsigned() => &[Uint, Int],
        _ => &[Int, Uint],
    }
}

/// What NumPy's users call a type.
fn name(dtype: &TypeStr) -> String {
    let bits = dtype.size_field().saturating_mul(8);
    match dtype.type_char() {
        TypeChar::Bool => "bool".into(),
        TypeChar::Int => format!("int{bits}"),
        TypeChar::Uint => format!("uint{bits}"),
        TypeChar::Float => format!("float{bits}"),
        _ => format!("'{dtype}'"),
    }
}
