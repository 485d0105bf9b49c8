//! Writes `.tosa` flatbuffers, laid out as Arm's `tosa-translate` does: a region for the graph and for each branch.

mod block;
mod encoder;
mod operator;

use std::io::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use self::encoder::{DATA_ALIGNMENT, Encoder, Offset, Value, data_size, stated_size, write_data};
use super::WriteError;
use crate::graph::{Graph, Tensor};
use crate::operators::Version;
use crate::read::flatbuffer::schema::{Field, compatibility, root, version};

/// A flatbuffer ends at 2 GiB. Once it holds this much data, the rest goes after it.
const MAX_INLINE_BYTES: usize = 1 << 30;
/// The format has no splats, and a few bytes of text can name a vast one.
const MAX_SPLAT_BYTES: usize = 4 << 30;

/// Writes a canonical `graph`, and declares that it follows this `version` of TOSA.
pub fn write_flatbuffer(graph: &Graph, version: Version, out: &mut dyn Write) -> Result<(), WriteError> {
    write(graph, version, MAX_INLINE_BYTES, out)
}

fn write(graph: &Graph, version: Version, inline_bytes: usize, out: &mut dyn Write) -> Result<(), WriteError> {
    let mut writer = Writer::new(graph, inline_bytes, 0);
    let mut root = writer.root(version)?;
    if !writer.outside.is_empty() {
        // Offsets count from the start of the file, and their values do not change the buffer's size.
        let start = writer.encoder.finish(root).len().next_multiple_of(DATA_ALIGNMENT);
        writer = Writer::new(graph, inline_bytes, start);
        root = writer.root(version)?;
    }
    let buffer = writer.encoder.finish(root);
    out.write_all(buffer)?;
    out.write_all(&[0; DATA_ALIGNMENT][..buffer.len().next_multiple_of(DATA_ALIGNMENT) - buffer.len()])?;
    Ok(writer.outside.iter().try_for_each(|tensor| write_data(tensor, out))?)
}

struct Writer<'g> {
    graph: &'g Graph,
    encoder: Encoder,
    /// Innermost first.
    regions: Vec<Offset>,
    /// The names of tensors and regions so far, and a number that makes a new one.
    names: FxHashSet<String>,
    serial: usize,
    /// The name and the declaration of the tensor of each variable.
    variables: FxHashMap<&'g str, (Offset, Offset)>,
    /// How much more data may go in the buffer, and how much more splats may expand to.
    inline_bytes: usize,
    splat_bytes: usize,
    /// The data that follows the buffer, and where in the file it ends.
    outside: Vec<Tensor>,
    end: usize,
    features: u64,
}

impl<'g> Writer<'g> {
    fn new(graph: &'g Graph, inline_bytes: usize, end: usize) -> Self {
        let (encoder, regions, names, serial, variables, outside, features) = Default::default();
        let splat_bytes = MAX_SPLAT_BYTES;
        Self { graph, encoder, regions, names, serial, variables, inline_bytes, splat_bytes, outside, end, features }
    }

    fn root(&mut self, declared: Version) -> Result<Offset, WriteError> {
        self.main_region()?;
        self.regions.reverse();
        let regions = self.encoder.offsets(&self.regions)?;
        let draft = declared == Version::V1_1;
        let version = self.encoder.table(&[
            (version::MAJOR, Value::Int(1)),
            (version::MINOR, Value::Int(draft.into())),
            (version::PATCH, Value::Int(0)),
            (version::DRAFT, Value::Byte(draft.into())),
        ]);
        let mut fields = vec![(root::VERSION, Value::Offset(version)), (root::REGIONS, regions)];
        if self.features != 0 {
            let table = self.encoder.table(&[(compatibility::FEATURES, Value::Long(self.features))]);
            fields.push((root::COMPATIBILITY, Value::Offset(table)));
        }
        Ok(self.encoder.table(&fields))
    }

    /// `wanted` if nothing has that name yet, and else `wanted` with a number.
    fn unique_name(&mut self, wanted: &str) -> Result<Offset, WriteError> {
        let mut name = wanted.to_owned();
        while name.is_empty() || self.names.contains(&name) {
            self.serial += 1;
            name = format!("{wanted}_{}", self.serial);
        }
        let offset = self.encoder.string(&name)?;
        self.names.insert(name);
        Ok(offset)
    }

    /// The fields of a tensor's table that hold its `data`, or say where that is.
    fn data_fields(&mut self, data: Tensor, fields: [Field; 3]) -> Result<Vec<(Field, Value)>, WriteError> {
        let size = data_size(&data);
        if data.is_splat() {
            let vast = || format!("a flatbuffer has no splats, and the graph's are over {} GiB", MAX_SPLAT_BYTES >> 30);
            self.splat_bytes = self.splat_bytes.checked_sub(size).ok_or_else(|| WriteError::Inexpressible(vast()))?;
        }
        if let Some(left) = self.inline_bytes.checked_sub(size) {
            self.inline_bytes = left;
            return Ok(vec![(fields[0], self.encoder.data(&data)?)]);
        }
        let (offset, stated) = (Value::Long(self.end as u64), Value::Long(stated_size(&data) as u64));
        self.outside.push(data);
        self.end += size;
        Ok(vec![(fields[1], offset), (fields[2], stated)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::ElementType::*;

    #[test]
    fn data_that_does_not_fit_follows_the_buffer() {
        let tensors = [I8, I4, I48, I32].map(|element| Tensor::from_ints(element, &[5], [1, -2, 3, -4, 5]));
        let mut graph = Graph::new();
        for tensor in &tensors {
            let value = graph.add_constant(tensor.clone());
            graph.add_output(tensor.element().name(), value);
        }
        let mut file = Vec::new();
        write(&graph, Version::V1_0, 8, &mut file).unwrap();
        assert!(file.ends_with(&[tensors[3].stored_bytes(), &[0; 4]].concat()));
        let read = crate::read_bytes(file.clone()).unwrap();
        assert!(read.outputs().iter().map(|port| read.constant(port.value).unwrap()).eq(&tensors));
        file.pop();
        assert!(crate::read_bytes(file).unwrap_err().to_string().contains("past its end"));
    }
}
