//! `quantize_per_tensor` and `dequantize_per_tensor` in TOSA, with each rounding of ExecuTorch's kernels.

use super::program::{TensorValue, Value};
use crate::graph::ElementType::{F16, F32, I8, I16, I32};
use crate::graph::{Attributes, ElementType, Graph, Tensor, ValueId};
use crate::operators::OpKind::{self, *};

/// A call of either.
pub(super) struct Conversion {
    pub input: usize,
    pub output: usize,
    quantizes: bool,
    float: ElementType,
    integer: ElementType,
    is_unsigned: bool,
    scale: f32,
    zero_point: i64,
    range: [i64; 2],
}

impl Conversion {
    /// None for any other call, and for types and numbers at which the operators below would not be exact.
    pub(super) fn of(name: &str, overload: &str, arguments: &[usize], values: &[Value]) -> Option<Self> {
        let quantizes = match (name, overload) {
            ("quantized_decomposed::quantize_per_tensor", "out") => true,
            ("quantized_decomposed::dequantize_per_tensor", "out") => false,
            _ => return None,
        };
        // The types come between, and are those of the tensors.
        let &[input, scale, zero_point, least, greatest, .., output] = arguments else { return None };
        let (&Value::Double(scale), [&Value::Int(zero_point), &Value::Int(least), &Value::Int(greatest)]) =
            (&values[scale], [zero_point, least, greatest].map(|index| &values[index]))
        else {
            return None;
        };
        let ty = |index: usize| match &values[index] {
            Value::Tensor(TensorValue { ty, .. }) => ty.as_ref().ok(),
            _ => None,
        };
        let (float, integer) = if quantizes { (ty(input)?, ty(output)?) } else { (ty(output)?, ty(input)?) };
        let (float, is_unsigned, integer) = (float.element(), integer.is_unsigned(), integer.element());
        // The kernel adds the zero point in f32, which rounds only the sums of an i32.
        let is_exact = matches!((float, integer, zero_point), (F16 | F32, I8 | I16, _) | (F16 | F32, I32, 0));
        let (low, high) = is_exact.then(|| integer.int_range())?;
        let held = if is_unsigned { 0..=high - low } else { low..=high };
        let is_sound = least <= greatest && [zero_point, least, greatest].iter().all(|number| held.contains(number));
        let (scale, range) = (scale as f32, [least, greatest]);
        is_sound.then_some(Self { input, output, quantizes, float, integer, is_unsigned, scale, zero_point, range })
    }

    pub(super) fn add_to(&self, graph: &mut Graph, value: ValueId) -> ValueId {
        let mut x = Chain { graph, value };
        if self.quantizes {
            let [least, greatest] = self.range.map(|bound| bound - self.zero_point);
            x.cast(F32).times(1.0 / self.scale).cast(I32);
            x.with(Maximum, least).with(Minimum, greatest).with(Add, self.zero_point).cast(self.integer);
        } else {
            x.cast(I32);
            if self.is_unsigned {
                x.with(BitwiseAnd, self.integer.zero_extend(-1) as i64);
            }
            x.with(Sub, self.zero_point).cast(F32).times(self.scale).cast(self.float);
        }
        x.value
    }
}

/// Elementwise operators, each on the result of the last.
struct Chain<'g> {
    graph: &'g mut Graph,
    value: ValueId,
}

impl Chain<'_> {
    fn cast(&mut self, element: ElementType) -> &mut Self {
        if self.graph.element(self.value) == element { self } else { self.apply(Cast, &[], element) }
    }

    fn with(&mut self, kind: OpKind, number: i64) -> &mut Self {
        let number = self.scalar(Tensor::from_ints(I32, &[1], [number]));
        self.apply(kind, &[number], I32)
    }

    fn times(&mut self, factor: f32) -> &mut Self {
        let factor = self.scalar(Tensor::from_floats(F32, &[1], [factor.into()]));
        let shift = self.graph.add_constant(Tensor::from_ints(I8, &[1], [0]));
        self.apply(Mul, &[factor, shift], F32)
    }

    fn scalar(&mut self, tensor: Tensor) -> ValueId {
        self.graph.add_constant(tensor.reshaped(&vec![1; self.graph.shape(self.value).len()]))
    }

    fn apply(&mut self, kind: OpKind, others: &[ValueId], element: ElementType) -> &mut Self {
        let (operands, ty) = ([&[self.value], others].concat(), self.graph.ty(self.value).clone());
        self.value = self.graph.add_op(kind, &operands, Attributes::new(), element, ty.shape());
        self
    }
}
