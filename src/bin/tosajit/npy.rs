//! NumPy's `.npy` files.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriteOptions, WriterBuilder};
use tosajit::{ElementType, TensorInfo};

use crate::array::Array;

/// The header of an array of numbers has two brackets. The time and the stack that parsing takes grow quickly with more.
const MAX_BRACKETS: usize = 8;

/// Reads the file at `path`, which must hold a tensor such as `info` describes.
pub fn read(path: &Path, info: &TensorInfo) -> Result<Array> {
    let file = fs::read(path).with_context(|| format!("'{}' cannot be read", path.display()))?;
    decode(&file, info).map_err(|fault| anyhow!("'{}' {fault:#}", path.display()))
}

pub fn write(path: &Path, array: &Array) -> Result<()> {
    let dtype = DType::new_scalar(dtype_of(array).parse()?);
    let shape: Vec<u64> = array.info.shape().iter().map(|&dimension| dimension as u64).collect();
    let header = WriteOptions::new_header_only().dtype(dtype).shape(&shape);
    File::create(path)
        .and_then(|file| header.writer(file).write_header_only()?.write_all(&array.bytes))
        .with_context(|| format!("cannot write '{}'", path.display()))
}

fn decode(file: &[u8], info: &TensorInfo) -> Result<Array> {
    let (header, data) = split(file)?;
    let DType::Plain(dtype) = header.dtype() else { bail!("holds records, not numbers") };
    let mut array = Array::zeros(info)?;
    let width = array.width();

    let same_kind = dtype.type_char() == kind_of(info.element_type())
        || (dtype.type_char(), kind_of(info.element_type())) == (TypeChar::Uint, TypeChar::Int);
    let same_shape = header.shape().iter().copied().eq(info.shape().iter().map(|&dimension| dimension as u64));
    ensure!(same_kind && dtype.num_bytes() == Some(width) && same_shape, "holds {}{:?}", name(&dtype), header.shape());
    let (found, needed) = (data.len(), info.byte_len());
    ensure!(found >= needed, "is truncated: it has {found} bytes of data, not {needed}");
    ensure!(found == needed, "has {} bytes after its array", found - needed);

    match header.order() {
        Order::C => array.bytes.copy_from_slice(data),
        Order::Fortran => {
            for (position, element) in data.chunks_exact(width).enumerate() {
                array.bytes[row_major(position, info.shape()) * width..][..width].copy_from_slice(element);
            }
        }
    }
    if dtype.endianness() == Endianness::Big {
        array.bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
    }
    Ok(array)
}

/// The header of a file, and the data after it.
fn split(mut file: &[u8]) -> Result<(NpyHeader, &[u8])> {
    ensure!(!file.is_empty(), "is empty");
    let text = match *file.strip_prefix(b"\x93NUMPY").context("is not a .npy file")? {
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
fn row_major(mut position: usize, shape: &[usize]) -> usize {
    shape.iter().fold(0, |row_major, &dimension| {
        let coordinate = position % dimension;
        position /= dimension;
        row_major * dimension + coordinate
    })
}

fn kind_of(element: ElementType) -> TypeChar {
    match element {
        ElementType::Bool => TypeChar::Bool,
        ElementType::F32 => TypeChar::Float,
        _ => TypeChar::Int,
    }
}

fn dtype_of(array: &Array) -> String {
    let order = if array.width() == 1 { '|' } else { '<' };
    format!("{order}{}{}", kind_of(array.info.element_type()).to_str(), array.width())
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
