//! Operators that move elements without changing their bits.

use super::index::{offsets, strides};
use super::{Call, Rule};
use crate::graph::{AttrName, Tensor, element_count};
use crate::operators::OpKind;

impl Call<'_> {
    fn bytes(&self, bytes: Vec<u8>) -> Tensor {
        Tensor::from_bytes(self.element, self.shape, bytes)
    }

    /// REVERSE, SLICE, TILE and TRANSPOSE, where each coordinate of the result gives one of the input.
    pub(super) fn rearrange(&self) -> Tensor {
        let input = &self.operands[0];
        if input.is_splat() {
            return input.splat(self.shape);
        }
        let (dims, strides) = (input.shape(), strides(input.shape()));
        let start = if self.op.kind == OpKind::Slice { self.operands[1].ints() } else { Vec::new() };
        let term = |axis: usize, i: usize| match self.op.kind {
            OpKind::Reverse => strides[axis] * if axis == self.op.axis() { dims[axis] - 1 - i } else { i },
            OpKind::Slice => strides[axis] * (start[axis] as usize + i),
            OpKind::Tile => strides[axis] * (i % dims[axis]),
            _ => strides[self.op.ints(AttrName::Perms)[axis] as usize] * i,
        };
        // The result as a matrix that is as square as can be, so that the offsets of its rows and columns are few.
        let sides = |axis: &usize| element_count(&self.shape[..*axis]) + element_count(&self.shape[*axis..]);
        let split = (0..=dims.len()).min_by_key(sides).unwrap_or(0);
        let sources =
            [offsets(&self.shape[..split], term), offsets(&self.shape[split..], |axis, i| term(split + axis, i))];
        let data = input.stored_bytes();
        self.bytes(match self.element.bytes() {
            1 => pick::<1>(data, &sources),
            2 => pick::<2>(data, &sources),
            4 => pick::<4>(data, &sources),
            _ => pick::<8>(data, &sources),
        })
    }

    pub(super) fn pad(&self) -> Tensor {
        let (input, padding, strides) = (&self.operands[0], self.operands[1].ints(), strides(self.shape));
        let mut output = vec![self.operands[2].int(0); element_count(self.shape)];
        let targets = offsets(input.shape(), |axis, i| strides[axis] * (padding[2 * axis] as usize + i));
        for (target, value) in targets.into_iter().zip(input.ints()) {
            output[target] = value;
        }
        self.bits(output)
    }

    pub(super) fn concat(&self) -> Tensor {
        let outer = element_count(&self.shape[..self.op.axis()]);
        let inputs: Vec<_> = self.operands.iter().map(Tensor::bytes).collect();
        let mut output = Vec::new();
        for block in 0..outer {
            for input in &inputs {
                let size = input.len() / outer;
                output.extend_from_slice(&input[block * size..][..size]);
            }
        }
        self.bytes(output)
    }

    /// For each index, the row that it names among those of all batches, if `count` rows from there are in its batch.
    fn indexed_rows(&self, count: usize) -> impl Iterator<Item = Rule<usize>> {
        let (rows, per_batch) = (self.operands[0].shape()[1], self.operands[1].shape()[1]);
        self.operands[1].ints().into_iter().enumerate().map(move |(position, index)| {
            let (batch, last) = (position / per_batch, (rows - count) as i64);
            ensure!(
                (0..=last).contains(&index),
                format!("index {index} at [{batch}, {}] must be from 0 to {last}", position % per_batch)
            );
            Ok(batch * rows + index as usize)
        })
    }

    pub(super) fn gather(&self) -> Rule<Tensor> {
        let count = self.operands.get(2).map_or(1, |row_count| row_count.int(0) as usize);
        let (values, row_bytes) = (self.operands[0].bytes(), self.shape[2] * self.element.bytes());
        let mut output = Vec::new();
        for row in self.indexed_rows(count) {
            output.extend_from_slice(&values[row? * row_bytes..][..count * row_bytes]);
        }
        Ok(self.bytes(output))
    }

    pub(super) fn scatter(&self) -> Rule<Tensor> {
        let (input, row_bytes) = (self.operands[2].bytes(), self.shape[2] * self.element.bytes());
        let mut output = self.operands[0].bytes().into_owned();
        let mut written = vec![false; self.shape[0] * self.shape[1]];
        for (row, update) in self.indexed_rows(1).zip(input.chunks(row_bytes)) {
            let row = row?;
            let (batch, index) = (row / self.shape[1], row % self.shape[1]);
            ensure!(!std::mem::replace(&mut written[row], true), format!("index {index} is repeated in batch {batch}"));
            output[row * row_bytes..][..row_bytes].copy_from_slice(update);
        }
        Ok(self.bytes(output))
    }
}

/// The elements of `WIDTH` bytes at each row's offset plus each column's. Whole weight tensors pass through here, so the
/// width is constant, and the matrix is made in squares that suit the cache if it is transposed.
fn pick<const WIDTH: usize>(data: &[u8], [rows, columns]: &[Vec<usize>; 2]) -> Vec<u8> {
    const SIDE: usize = 64;
    let (elements, mut picked) = (data.as_chunks::<WIDTH>().0, vec![[0; WIDTH]; rows.len() * columns.len()]);
    for (band, rows) in picked.chunks_mut(SIDE * columns.len().max(1)).zip(rows.chunks(SIDE)) {
        for (square, part) in columns.chunks(SIDE).enumerate() {
            for (line, row) in band.chunks_mut(columns.len()).zip(rows) {
                line[square * SIDE..].iter_mut().zip(part).for_each(|(to, column)| *to = elements[row + column]);
            }
        }
    }
    picked.into_flattened()
}
