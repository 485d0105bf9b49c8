//! The shape that each operator's operands imply for its result, and the rules on the way there.

use super::{Checker, Rule};
use crate::graph::{AttrName, Dims, ElementType, element_count};
use crate::operators::OpKind::*;

impl Checker<'_> {
    pub(super) fn check_result_shape(&self) -> Rule {
        let (expected, found) = (self.implied_shape()?, self.result().shape());
        ensure!(*expected == *found, format!("the result must have the shape {expected:?}, found {found:?}"));
        Ok(())
    }

    /// A dimension that overflows saturates, and so matches no result.
    fn implied_shape(&self) -> Rule<Dims> {
        match self.op.kind {
            Const | ConstShape => Ok(self.result().shape().into()),
            Identity | Clamp | Erf | Sigmoid | Tanh | Abs | BitwiseNot | Ceil | Clz | Exp | Floor | LogicalNot
            | Negate | Reciprocal | Rsqrt | Reverse | Cast => Ok(self.dims(0)),
            Add | ArithmeticRightShift | BitwiseAnd | BitwiseOr | BitwiseXor | LogicalAnd | LogicalLeftShift
            | LogicalRightShift | LogicalOr | LogicalXor | Maximum | Minimum | Mul | Sub | Equal | Greater
            | GreaterEqual => self.broadcast(2),
            Select => self.broadcast(3),
            ReduceAll | ReduceAny | ReduceMax | ReduceMin | ReduceProduct | ReduceSum => {
                let mut shape = self.dims(0);
                shape[self.op.axis()] = 1;
                Ok(shape)
            }
            Argmax => {
                let mut shape = self.dims(0);
                shape.remove(self.op.axis());
                Ok(shape)
            }
            Conv2d | DepthwiseConv2d => self.convolution(),
            AvgPool2d | MaxPool2d => self.pool(),
            Resize => self.resize(),
            Matmul => {
                let (a, b) = (self.shape(0), self.shape(1));
                self.expect_shape(1, &[a[0], a[2], b[2]])?;
                Ok(Dims::from_slice(&[a[0], a[1], b[2]]))
            }
            Table => {
                self.expect_shape(1, &[if self.element(0) == ElementType::I8 { 256 } else { 513 }])?;
                Ok(self.dims(0))
            }
            Rescale => self.rescale(),
            Concat => self.concat(),
            Pad => self.pad(),
            Reshape => self.reshape(),
            Slice => self.slice(),
            Tile => self.tile(),
            Transpose => self.transpose(),
            Gather | RowGather | Scatter => self.indexed(),
            _ => unreachable!("refused as unsupported"),
        }
    }

    fn dims(&self, operand: usize) -> Dims {
        self.shape(operand).into()
    }

    pub(super) fn expect_shape(&self, operand: usize, expected: &[usize]) -> Rule {
        let (name, found) = (self.operand_name(operand), self.shape(operand));
        ensure!(found == expected, format!("{name} must have the shape {expected:?}, found {found:?}"));
        Ok(())
    }

    /// A shape operand whose entries are at least `min`.
    fn sizes(&self, operand: usize, count: usize, min: i64) -> Rule<Dims> {
        let (name, entries) = (self.operand_name(operand), self.shape_operand(operand, count)?);
        ensure!(entries.iter().all(|&entry| entry >= min), format!("{name} must be at least {min}, found {entries:?}"));
        Ok(entries.iter().map(|&entry| entry as usize).collect())
    }

    fn broadcast(&self, operands: usize) -> Rule<Dims> {
        let mut shape = self.dims(0);
        for other in (1..operands).map(|operand| self.shape(operand)) {
            ensure!(
                other.len() == shape.len(),
                format!("the operands must have one rank, found {shape:?} and {other:?}")
            );
            let compatible = shape.iter().zip(other).all(|(&a, &b)| a == b || a == 1 || b == 1);
            ensure!(compatible, format!("the shapes {shape:?} and {other:?} do not broadcast"));
            shape = shape.iter().zip(other).map(|(&a, &b)| a.max(b)).collect();
        }
        Ok(shape)
    }

    fn rescale(&self) -> Rule<Dims> {
        let channels = match self.op.flag(AttrName::PerChannel) {
            true => *self.shape(0).last().ok_or("per_channel needs an input of rank 1 or more")?,
            false => 1,
        };
        self.expect_shape(1, &[channels])?;
        self.expect_shape(2, &[channels])?;
        Ok(self.dims(0))
    }

    fn concat(&self) -> Rule<Dims> {
        let (axis, first) = (self.op.axis(), self.shape(0));
        let mut shape = self.dims(0);
        for other in (1..self.op.operands.len()).map(|operand| self.shape(operand)) {
            let agrees = other.len() == first.len() && (0..first.len()).all(|i| i == axis || other[i] == first[i]);
            ensure!(agrees, format!("the inputs may differ only on axis {axis}, found {first:?} and {other:?}"));
            shape[axis] = shape[axis].saturating_add(other[axis]);
        }
        Ok(shape)
    }

    fn pad(&self) -> Rule<Dims> {
        let input = self.shape(0);
        let padding = self.sizes(1, 2 * input.len(), 0)?;
        Ok(input
            .iter()
            .zip(padding.chunks(2))
            .map(|(dim, pad)| dim.saturating_add(pad[0]).saturating_add(pad[1]))
            .collect())
    }

    fn reshape(&self) -> Rule<Dims> {
        let (input, output) = (self.shape(0), self.result().shape());
        let same_count = element_count(input) == element_count(output);
        ensure!(same_count, format!("the shapes {input:?} and {output:?} must have as many elements"));
        // MLIR lets one entry be -1, for whatever size keeps the number of elements.
        let entries = self.shape_operand(1, output.len())?;
        let inferred = entries.iter().position(|&entry| entry == -1);
        let agrees = (0..output.len()).all(|i| Some(i) == inferred || entries[i] == output[i] as i64);
        ensure!(agrees, format!("shape is {entries:?}, but the result has the shape {output:?}"));
        Ok(output.into())
    }

    fn slice(&self) -> Rule<Dims> {
        let input = self.shape(0);
        let (start, size) = (self.sizes(1, input.len(), 0)?, self.sizes(2, input.len(), 1)?);
        let inside = (0..input.len()).all(|i| start[i].saturating_add(size[i]) <= input[i]);
        ensure!(inside, format!("start {start:?} and size {size:?} reach past the input's shape {input:?}"));
        Ok(size)
    }

    fn tile(&self) -> Rule<Dims> {
        let input = self.shape(0);
        Ok(input.iter().zip(self.sizes(1, input.len(), 1)?).map(|(dim, times)| dim.saturating_mul(times)).collect())
    }

    fn transpose(&self) -> Rule<Dims> {
        let (input, perms) = (self.shape(0), self.op.ints(AttrName::Perms));
        let rank = input.len();
        let permutes = perms.len() == rank && (0..rank as i64).all(|axis| perms.contains(&axis));
        ensure!(permutes, format!("perms must name each of the {rank} axes once, found {perms:?}"));
        Ok(perms.iter().map(|&axis| input[axis as usize]).collect())
    }

    fn indexed(&self) -> Rule<Dims> {
        let (values, indices) = (self.shape(0), self.shape(1)[1]);
        let (batch, rows, channels) = (values[0], values[1], values[2]);
        self.expect_shape(1, &[batch, indices])?;
        let result_rows = match self.op.kind {
            Scatter => {
                self.expect_shape(2, &[batch, indices, channels])?;
                ensure!(indices <= rows, format!("{indices} indices cannot name different rows out of {rows}"));
                rows
            }
            RowGather => {
                // A row_count that is not constant can only be the quotient.
                let found = self.result().shape()[1];
                ensure!(
                    found.is_multiple_of(indices) && found / indices <= rows,
                    format!("the result's {found} rows must be {indices} indices times a row_count of at most {rows}")
                );
                found
            }
            _ => indices,
        };
        Ok(Dims::from_slice(&[batch, result_rows, channels]))
    }
}
