//! One operator whose result depends on its operands alone.

use super::Rule;
use crate::graph::{AttrName, ElementType, Op, Tensor};
use crate::operators::OpKind::*;

/// A verified operator, the values of its operands, and the type of its result.
pub(crate) struct Call<'a> {
    pub op: &'a Op,
    pub operands: &'a [Tensor],
    pub element: ElementType,
    pub shape: &'a [usize],
}

impl Call<'_> {
    /// All results, or the REQUIRE that the operands break.
    pub(crate) fn results(&self) -> Rule<Vec<Tensor>> {
        match self.op.kind {
            Fft2d | Rfft2d => Ok(self.fft()),
            _ if self.op.attributes.get(AttrName::BlockSize).is_some() => self.with_separate_scales(),
            _ => Ok(vec![self.run()?]),
        }
    }

    /// The one result, or the REQUIRE that the operands break.
    pub(crate) fn run(&self) -> Rule<Tensor> {
        match self.op.kind {
            Identity | Reshape => Ok(self.operands[0].reshaped(self.shape)),
            _ if self.element.is_scaled() => self.give_blocks(),
            Cast if self.operands[0].element().is_scaled() => Ok(self.dequantize()),
            CastFromBlockScaled | Conv2dBlockScaled | MatmulTBlockScaled | ReshapeUnscaled | RowGatherUnscaled => {
                Ok(self.with_separate_scales()?.remove(0))
            }
            Conv2d | Conv3d | DepthwiseConv2d | TransposeConv2d | Matmul | MatmulT => self.contraction(),
            AvgPool2d | AvgPool2dAdaptive => self.avg_pool(),
            MaxPool2d | MaxPool2dAdaptive => Ok(self.max_pool()),
            Resize => Ok(self.resize()),
            Argmax | Argmin => Ok(self.arg_extreme()),
            ReduceAll | ReduceAny | ReduceMax | ReduceMin | ReduceProduct | ReduceSum => self.reduce(),
            Clamp | Erf | Sigmoid | Tanh | Abs | BitwiseNot | Ceil | Clz | Cos | Exp | Floor | Log | LogicalNot
            | Negate | Reciprocal | Rsqrt | Sin => self.unary(),
            Add | ArithmeticRightShift | BitwiseAnd | BitwiseOr | BitwiseXor | Intdiv | LogicalAnd
            | LogicalLeftShift | LogicalRightShift | LogicalOr | LogicalXor | Maximum | Minimum | Mul | Pow | Sub
            | Equal | Greater | GreaterEqual => self.binary(),
            Select => Ok(self.select()),
            Table => self.table(),
            Cast => self.cast(),
            Rescale => self.rescale(),
            Concat => Ok(self.concat()),
            Pad => Ok(self.pad()),
            Reverse | Slice | Tile | Transpose => Ok(self.rearrange()),
            Gather | RowGather => self.gather(),
            Scatter => self.scatter(),
            Fft2d | Rfft2d | CastToBlockScaled | CastToParts | ReshapeBlockScaled | RowGatherBlockScaled | Const
            | ConstShape | Custom | CondIf | WhileLoop | Variable | VariableRead | VariableWrite | AddShape
            | DivCeilShape | DivFloorShape | MaxShape | MinShape | ModShape | MulShape | SubShape | Exp2Shape
            | Log2CeilShape | Log2FloorShape | AssertEqualShape | ConcatShape | Dim | SliceShape => {
                unreachable!("not a function from tensors to one tensor")
            }
        }
    }

    /// The result, from its integers or the bits of its floats.
    pub(super) fn bits(&self, values: impl IntoIterator<Item = i64>) -> Tensor {
        Tensor::from_bits(self.element, self.shape, values)
    }

    pub(super) fn try_ints(&self, values: impl Iterator<Item = Rule<i64>>) -> Rule<Tensor> {
        Ok(self.bits(values.collect::<Rule<Vec<_>>>()?))
    }

    pub(super) fn floats(&self, values: impl IntoIterator<Item = f64>) -> Tensor {
        Tensor::from_floats(self.element, self.shape, values)
    }
}
