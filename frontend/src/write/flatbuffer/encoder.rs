//! Tables, and the data of tensors, over the builder of the `flatbuffers` crate.

use std::io::{self, Write};

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};

use crate::graph::{ElementType, Tensor, pack_bits};
use crate::read::flatbuffer::schema::{self, Field};
use crate::write::WriteError;

/// What the schema asks of the start of a tensor's data. Arm's tools also pad its length to this.
pub(super) const DATA_ALIGNMENT: usize = 8;

/// The most bytes of tables and strings, which with the data inside stay below the format's 2 GiB.
const MAX_BYTES: usize = 3 << 29;

/// A string, a vector or a table that is in the buffer.
pub(super) type Offset = WIPOffset<UnionWIPOffset>;

#[derive(Clone, Copy)]
pub(super) enum Value {
    Byte(u8),
    Int(i32),
    Long(u64),
    Offset(Offset),
}

#[derive(Default)]
pub(super) struct Encoder(FlatBufferBuilder<'static>);

impl Encoder {
    /// The builder panics when it is full.
    fn reserve(&self, bytes: usize) -> Result<(), WriteError> {
        let too_large = || WriteError::Inexpressible("the graph's operators do not fit in a flatbuffer".into());
        ensure!(self.0.unfinished_data().len().saturating_add(bytes) <= MAX_BYTES, too_large());
        Ok(())
    }

    pub(super) fn table(&mut self, fields: &[(Field, Value)]) -> Offset {
        let start = self.0.start_table();
        for &(field, value) in fields {
            let slot = field_index_to_field_offset(field.slot as u16);
            match value {
                Value::Byte(value) => self.0.push_slot_always(slot, value),
                Value::Int(value) => self.0.push_slot_always(slot, value),
                Value::Long(value) => self.0.push_slot_always(slot, value),
                Value::Offset(value) => self.0.push_slot_always(slot, value),
            }
        }
        self.0.end_table(start).as_union_value()
    }

    pub(super) fn string(&mut self, text: &str) -> Result<Offset, WriteError> {
        self.reserve(text.len())?;
        Ok(self.0.create_string(text).as_union_value())
    }

    pub(super) fn offsets(&mut self, items: &[Offset]) -> Result<Value, WriteError> {
        self.reserve(size_of_val(items))?;
        Ok(Value::Offset(self.0.create_vector(items).as_union_value()))
    }

    pub(super) fn ints(&mut self, values: impl Iterator<Item = i64>) -> Result<Value, WriteError> {
        let values = values.map(int).collect::<Result<Vec<_>, _>>()?;
        self.reserve(size_of_val(&values[..]))?;
        Ok(Value::Offset(self.0.create_vector(&values).as_union_value()))
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) -> Result<Value, WriteError> {
        self.reserve(bytes.len())?;
        Ok(Value::Offset(self.0.create_vector(bytes).as_union_value()))
    }

    pub(super) fn data(&mut self, tensor: &Tensor) -> Result<Value, WriteError> {
        let mut bytes = Vec::with_capacity(data_size(tensor));
        write_data(tensor, &mut bytes)?;
        // The buffer grows downwards, so padded data that ends at an aligned word also starts aligned.
        self.0.push(0_u64);
        bytes.drain(stated_size(tensor)..).for_each(|padding| _ = self.0.push(padding));
        self.bytes(&bytes)
    }

    pub(super) fn finish(&mut self, root: Offset) -> &[u8] {
        self.0.finish(root, Some("TOSA"));
        self.0.finished_data()
    }
}

pub(super) fn int(value: i64) -> Result<i32, WriteError> {
    i32::try_from(value)
        .map_err(|_| WriteError::Inexpressible(format!("a flatbuffer's sizes are i32, and one is {value}")))
}

fn packed_size(tensor: &Tensor) -> usize {
    tensor.len().saturating_mul(schema::stored_bits(tensor.element())).div_ceil(8)
}

/// The bytes that [`write_data`] writes.
pub(super) fn data_size(tensor: &Tensor) -> usize {
    packed_size(tensor).next_multiple_of(DATA_ALIGNMENT)
}

/// The size that the file gives for the data. It counts the padding, but tosa-translate would take that for more scales.
pub(super) fn stated_size(tensor: &Tensor) -> usize {
    if tensor.element() == ElementType::F8E8M0 { packed_size(tensor) } else { data_size(tensor) }
}

/// Writes every element, packed, and then padding.
pub(super) fn write_data(tensor: &Tensor, out: &mut dyn Write) -> io::Result<()> {
    let (count, bits) = (tensor.len(), schema::stored_bits(tensor.element()));
    if bits < 8 {
        let bytes = tensor.try_bytes().map_err(io::Error::other)?;
        bytes.chunks(1 << 16).try_for_each(|part| out.write_all(&pack_bits(part, bits)))?;
    } else if tensor.stored_bytes().len() == packed_size(tensor) {
        out.write_all(tensor.stored_bytes())?;
    } else {
        (0..count).try_for_each(|index| out.write_all(&tensor.int(index).to_le_bytes()[..bits / 8]))?;
    }
    out.write_all(&[0; DATA_ALIGNMENT][..data_size(tensor) - packed_size(tensor)])
}
