//! The shape that each operator's operands imply for its result, and the rules on the way there.

use smallvec::smallvec;

use super::size::{Shape, Size, combine, count, shape_of, unknown};
use super::{Broken, Checker, Rule};
use crate::graph::{AttrName, ElementType};
use crate::operators::OpKind::*;

impl Checker<'_> {
    /// None if not even the rank is implied.
    pub(super) fn implied_shape(&self) -> Rule<Option<Shape>> {
        Ok(Some(match self.op.kind {
            Identity | Clamp | Erf | Sigmoid | Tanh | Abs | BitwiseNot | Ceil | Clz | Cos | Exp | Floor | Log
            | LogicalNot | Negate | Reciprocal | Rsqrt | Sin | Cast | CastToBlockScaled | CastToParts => {
                return Ok(self.shape(0));
            }
            CastFromBlockScaled => return self.shape_with_scales(0),
            Add | ArithmeticRightShift | BitwiseAnd | BitwiseOr | BitwiseXor | Intdiv | LogicalAnd
            | LogicalLeftShift | LogicalRightShift | LogicalOr | LogicalXor | Maximum | Minimum | Mul | Pow | Sub
            | Equal | Greater | GreaterEqual => return self.broadcast(2),
            Select => return self.broadcast(3),
            ReduceAll | ReduceAny | ReduceMax | ReduceMin | ReduceProduct | ReduceSum | Argmax | Argmin | Reverse => {
                return self.along_axis();
            }
            Table => return self.table(),
            Rescale => return self.rescale(),
            Concat => return self.concat(),
            Matmul | MatmulT => return self.matmul([self.shape(0), self.shape(1)]),
            MatmulTBlockScaled => return self.matmul([self.shape_with_scales(0)?, self.shape_with_scales(2)?]),
            Conv2d | Conv3d | DepthwiseConv2d | TransposeConv2d => {
                self.convolution([self.shape(0), self.shape(1)], 2)?
            }
            Conv2dBlockScaled => self.convolution([self.shape_with_scales(0)?, self.shape_with_scales(2)?], 4)?,
            AvgPool2d | AvgPool2dAdaptive | MaxPool2d | MaxPool2dAdaptive => self.pool()?,
            Resize => self.resize()?,
            Fft2d | Rfft2d => self.fft()?,
            Pad => self.pad()?,
            Reshape | ReshapeUnscaled => self.reshape(self.shape(0))?,
            ReshapeBlockScaled => self.reshape(self.shape_with_scales(0)?)?,
            Slice => self.slice()?,
            Tile => self.tile()?,
            Transpose => self.transpose()?,
            Gather | RowGather | RowGatherUnscaled | Scatter => self.indexed(self.shape(0))?,
            RowGatherBlockScaled => self.indexed(self.shape_with_scales(0)?)?,
            Const | ConstShape | Custom | CondIf | WhileLoop | Variable | VariableRead | VariableWrite | AddShape
            | DivCeilShape | DivFloorShape | MaxShape | MinShape | ModShape | MulShape | SubShape | Exp2Shape
            | Log2CeilShape | Log2FloorShape | AssertEqualShape | ConcatShape | Dim | SliceShape => {
                unreachable!("the walk has its own rules for these")
            }
        }))
    }

    /// What is known of an operand that must have the `expected` shape.
    fn expect_shape(&self, operand: usize, expected: &[Size]) -> Rule<Shape> {
        let (name, found) = (self.operand_name(operand), self.ranked(operand, expected.len()));
        let wrong = || format!("{name} must have the shape {expected:?}, found {found:?}").into();
        combine(&found, expected, Size::unify).ok_or_else(wrong)
    }

    /// A shape operand of `count` entries, each at least `min`.
    fn sizes(&self, operand: usize, count: usize, min: i128) -> Rule<Shape> {
        let (name, entries) = (self.operand_name(operand), self.counted_entries(operand, count)?);
        let in_range = entries.iter().all(|entry| entry.may(|entry| entry >= min));
        ensure!(in_range, format!("{name} must be at least {min}, found {entries:?}"));
        Ok(entries)
    }

    /// The attribute `axis`, of a tensor of `rank` if that is known.
    pub(super) fn axis(&self, rank: Option<usize>) -> Rule<usize> {
        let axis = self.op.int(AttrName::Axis);
        match rank.map(|rank| rank as i64 - 1) {
            Some(last) => ensure!((0..=last).contains(&axis), format!("axis must be from 0 to {last}, found {axis}")),
            None => ensure!(axis >= 0, format!("axis must be at least 0, found {axis}")),
        }
        Ok(axis as usize)
    }

    fn along_axis(&self) -> Rule<Option<Shape>> {
        let drops_axis = matches!(self.op.kind, Argmax | Argmin);
        let from_result = || Some(unknown(self.result().rank()? + usize::from(drops_axis)));
        let shape = self.shape(0).or_else(from_result);
        let axis = self.axis(shape.as_ref().map(Shape::len))?;
        let Some(mut shape) = shape else { return Ok(None) };
        if drops_axis {
            shape.remove(axis);
        } else if self.op.kind != Reverse {
            shape[axis] = Size::ONE;
        }
        Ok(Some(shape))
    }

    fn broadcast(&self, operands: usize) -> Rule<Option<Shape>> {
        let Some(rank) = (0..operands).find_map(|operand| self.ty(operand).rank()) else { return Ok(None) };
        let mut shape = self.ranked(0, rank);
        for other in (1..operands).map(|operand| self.ranked(operand, rank)) {
            ensure!(other.len() == rank, format!("the operands must have one rank, found {shape:?} and {other:?}"));
            shape = combine(&shape, &other, Size::broadcast)
                .ok_or_else(|| format!("the shapes {shape:?} and {other:?} do not broadcast"))?;
        }
        Ok(Some(shape))
    }

    fn table(&self) -> Rule<Option<Shape>> {
        let entries = Size::from(if self.element(0) == ElementType::I8 { 256 } else { 513 });
        self.expect_shape(1, &[entries]).map_err(|broken| Broken::unpredictable(broken.1))?;
        Ok(self.shape(0))
    }

    fn rescale(&self) -> Rule<Option<Shape>> {
        let input = self.shape(0);
        let channels = match &input {
            _ if !self.op.flag(AttrName::PerChannel) => Size::ONE,
            Some(shape) => *shape.last().ok_or("per_channel needs an input of rank 1 or more")?,
            None => Size::UNKNOWN,
        };
        self.expect_shape(2, &self.expect_shape(1, &[channels])?)?;
        Ok(input)
    }

    /// The axes before the last two broadcast, with the shorter list of them aligned to the right.
    fn matmul(&self, operands: [Option<Shape>; 2]) -> Rule<Option<Shape>> {
        let operands = operands.map(|shape| shape.or_else(|| self.result().rank().map(unknown)));
        let [Some(a), Some(b)] = operands else { return Ok(None) };
        let ([a_batch @ .., height, depth], [b_batch @ .., first, second]) = (&a[..], &b[..]) else {
            unreachable!("the ranks are checked")
        };
        let (b_depth, width) = if self.op.kind == Matmul { (first, second) } else { (second, first) };
        let differ = || format!("A {a:?} sums over {depth:?} values, but B {b:?} over {b_depth:?}");
        depth.unify(*b_depth).ok_or_else(differ)?;
        let rank = a_batch.len().max(b_batch.len());
        let aligned = |batch: &[Size]| [&Shape::from_elem(Size::ONE, rank - batch.len()), batch].concat();
        let mut shape = combine(&aligned(a_batch), &aligned(b_batch), Size::broadcast)
            .ok_or_else(|| format!("the batches of A {a:?} and B {b:?} do not broadcast"))?;
        if self.op.kind == MatmulTBlockScaled {
            let wrong = || format!("B {b:?} must have 1 batch, or as many as A {a:?}");
            shape[0] = shape[0].unify(a[0]).ok_or_else(wrong)?;
        }
        shape.extend([*height, *width]);
        Ok(Some(shape))
    }

    fn fft(&self) -> Rule<Shape> {
        let mut shape = self.ranked(0, 3);
        if self.op.kind == Fft2d {
            shape = self.expect_shape(1, &shape)?;
        }
        let powers = shape[1..].iter().all(|size| size.may(|size| size.count_ones() == 1));
        ensure!(powers, format!("the height and width must be powers of two, found {:?}", &shape[1..]));
        if self.op.kind == Rfft2d {
            shape[2] = Size(shape[2].0.map(|width| width / 2 + 1));
        }
        Ok(shape)
    }

    fn concat(&self) -> Rule<Option<Shape>> {
        let operands = 0..self.op.operands.len();
        let rank = operands.clone().find_map(|operand| self.ty(operand).rank()).or(self.result().rank());
        let axis = self.axis(rank)?;
        let Some(rank) = rank else { return Ok(None) };
        let (mut shape, mut total) = (unknown(rank), Size::from(0));
        for other in operands.map(|operand| self.ranked(operand, rank)) {
            let differ = || format!("the inputs may differ only on axis {axis}, found {shape:?} and {other:?}");
            let mut across = shape.clone();
            across[axis] = Size::UNKNOWN;
            shape = combine(&across, &other, Size::unify).ok_or_else(differ)?;
            total = total + other[axis];
        }
        shape[axis] = total;
        Ok(Some(shape))
    }

    fn pad(&self) -> Rule<Shape> {
        let input = self.ranked(0, self.entries(1).len().div_ceil(2).max(1));
        let padding = self.sizes(1, 2 * input.len(), 0)?;
        Ok(input.iter().zip(padding.chunks(2)).map(|(&size, pad)| size + pad[0] + pad[1]).collect())
    }

    fn reshape(&self, input: Option<Shape>) -> Rule<Shape> {
        let last = self.op.operands.len() - 1;
        let written = self.counted_entries(last, self.result().rank().unwrap_or(self.entries(last).len()))?;
        // MLIR lets one entry be -1, for whatever size keeps the number of elements.
        let mut shape = written.clone();
        if let Some(inferred) = shape.iter_mut().find(|entry| entry.0 == Some(-1)) {
            *inferred = Size::UNKNOWN;
        }
        let positive = shape.iter().all(|entry| entry.may(|entry| entry >= 1));
        ensure!(positive, format!("shape is {written:?}, but its entries must be positive, with at most one -1"));
        if let Some(declared) = shape_of(self.result()) {
            shape = combine(&shape, &declared, Size::unify)
                .ok_or_else(|| format!("shape is {written:?}, but the result has the shape {declared:?}"))?;
        }
        let Some(input) = input else { return Ok(shape) };
        let known = |shape: &[Size]| count(&shape.iter().copied().filter(|size| size.0.is_some()).collect::<Shape>());
        let differ = || format!("the shapes {input:?} and {shape:?} must have as many elements");
        count(&input).unify(count(&shape)).ok_or_else(differ)?;
        count(&shape).divide(known(&input)).ok_or_else(differ)?;
        let rest = count(&input).divide(known(&shape)).ok_or_else(differ)?;
        let mut unknowns = shape.iter_mut().filter(|size| size.0.is_none());
        if let (Some(only), None) = (unknowns.next(), unknowns.next()) {
            *only = rest;
        }
        drop(unknowns);
        Ok(shape)
    }

    fn slice(&self) -> Rule<Shape> {
        let input = self.ranked(0, self.entries(1).len().max(1));
        let (start, written) = (self.sizes(1, input.len(), 0)?, self.counted_entries(2, input.len())?);
        // MLIR lets a size be -1, for all that follows the start.
        let resolve = |i: usize| if written[i].0 == Some(-1) { input[i] - start[i] } else { written[i] };
        let size: Shape = (0..input.len()).map(resolve).collect();
        let positive = written.iter().all(|entry| entry.may(|entry| entry >= 1 || entry == -1));
        ensure!(positive, format!("size must be at least 1, found {written:?}"));
        let least = |size: Size, least: i128| Size(Some(size.0.unwrap_or(least).max(least)));
        let inside = (0..input.len()).all(|i| (least(start[i], 0) + least(size[i], 1)).may_be_at_most(input[i]));
        ensure!(inside, format!("start {start:?} and size {written:?} reach past the input's shape {input:?}"));
        Ok(size)
    }

    fn tile(&self) -> Rule<Shape> {
        let input = self.ranked(0, self.entries(1).len().max(1));
        Ok(input.iter().zip(self.sizes(1, input.len(), 1)?).map(|(&size, times)| size * times).collect())
    }

    fn transpose(&self) -> Rule<Shape> {
        let perms = self.op.ints(AttrName::Perms);
        let input = self.ranked(0, perms.len().max(1));
        let (rank, mut sorted) = (input.len(), perms.to_vec());
        sorted.sort_unstable();
        let permutes = sorted.into_iter().eq(0..rank as i64);
        ensure!(permutes, format!("perms must name each of the {rank} axes once, found {perms:?}"));
        Ok(perms.iter().map(|&axis| input[axis as usize]).collect())
    }

    fn indexed(&self, values: Option<Shape>) -> Rule<Shape> {
        let (values, at) = (values.unwrap_or_else(|| unknown(3)), self.op.kind.indices().expect("it has indices"));
        let indices = self.expect_shape(at, &[values[0], self.ranked(at, 2)[1]])?;
        let (batch, rows, channels, picked) = (indices[0], values[1], values[2], indices[1]);
        Ok(match self.op.kind {
            Scatter => {
                let input = self.expect_shape(2, &[batch, picked, channels])?;
                let rows = Size(rows.0.or(shape_of(self.result()).and_then(|shape| shape[1].0)));
                let repeated = || format!("{:?} indices cannot name different rows out of {rows:?}", input[1]);
                ensure!(input[1].may_be_at_most(rows), Broken::unpredictable(repeated()));
                smallvec![input[0], rows, input[2]]
            }
            Gather => smallvec![batch, picked, channels],
            _ => match self.graph.constant(self.op.operands[at + 1]).map(|count| count.int(0)) {
                // The rule on its value speaks of a count that is not positive.
                Some(count) => smallvec![batch, if count < 1 { Size::UNKNOWN } else { picked * count }, channels],
                None => {
                    // A row_count that is not constant can only be the quotient.
                    let found = shape_of(self.result()).map_or(Size::UNKNOWN, |shape| shape[1]);
                    ensure!(
                        found.divide(picked).is_some_and(|count| count.may_be_at_most(rows)),
                        format!("the result's {found:?} rows must be {picked:?} times a row_count of at most {rows:?}")
                    );
                    smallvec![batch, found, channels]
                }
            },
        })
    }
}
