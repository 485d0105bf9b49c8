//! Writes the benchmarks' graphs as MLIR text.

use std::fmt::{Display, Write};

/// The scale of every `rescale`: channel `c` has the multiplier `MULTIPLIER + c`.
pub const MULTIPLIER: i32 = 1_518_500_250;
pub const SHIFT: u32 = 40;
pub const OUTPUT_ZERO_POINT: i32 = -5;

/// Repeatable pseudo-random numbers.
pub fn noise(seed: usize) -> impl Iterator<Item = u32> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed as u64), next).skip(2).map(|state| (state >> 32) as u32)
}

#[derive(Clone)]
pub struct Value {
    name: String,
    ty: String,
    shape: Vec<usize>,
}

impl Value {
    fn channels(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }
}

/// A function under construction.
#[derive(Default)]
pub struct Function {
    arguments: Vec<String>,
    body: String,
    values: usize,
    /// The multiply-accumulates of a run.
    pub macs: usize,
}

impl Function {
    pub fn input(&mut self, shape: &[usize], element: &str) -> Value {
        let value = self.value(shape, element);
        self.arguments.push(format!("{}: {}", value.name, value.ty));
        value
    }

    pub fn finish(&self, result: &Value) -> String {
        let (arguments, Value { name, ty, .. }) = (self.arguments.join(", "), result);
        format!("func.func @main({arguments}) -> {ty} {{\n{}return {name} : {ty}\n}}\n", self.body)
    }

    /// A square int8 convolution with "same" padding.
    pub fn conv(&mut self, input: &Value, size: usize, stride: usize, channels: usize) -> Value {
        let weights = self.weights(&[channels, size, size, input.channels()]);
        self.convolution("conv2d", input, &weights, stride, channels)
    }

    /// The same, with one filter for each channel.
    pub fn depthwise(&mut self, input: &Value, size: usize, stride: usize) -> Value {
        let weights = self.weights(&[size, size, input.channels(), 1]);
        self.convolution("depthwise_conv2d", input, &weights, stride, input.channels())
    }

    /// An int8 product with constant weights.
    pub fn matmul(&mut self, input: &Value, columns: usize) -> Value {
        let weights = self.weights(&[1, input.channels(), columns]);
        let (input_zero, weight_zero) = (self.constant(-3, &[1], "i8"), self.constant(0, &[1], "i8"));
        let shape = [1, input.shape[1], columns];
        self.macs += input.shape[1] * input.channels() * columns;
        self.op("matmul", &[input, &weights, &input_zero, &weight_zero], "", &shape, "i32")
    }

    pub fn gather(&mut self, table: &Value, indices: &Value, element: &str) -> Value {
        self.op("gather", &[table, indices], "", &[1, indices.channels(), table.channels()], element)
    }

    /// From i32 to i8, per channel, with double rounding.
    pub fn rescale(&mut self, input: &Value) -> Value {
        let channels = input.channels();
        let multipliers: Vec<i32> = (MULTIPLIER..).take(channels).collect();
        let multiplier = self.constant(format!("{multipliers:?}"), &[channels], "i32");
        let shift = self.constant(SHIFT, &[channels], "i8");
        let (input_zero, output_zero) = (self.constant(0, &[1], "i32"), self.constant(OUTPUT_ZERO_POINT, &[1], "i8"));
        let attributes = "{input_unsigned = false, output_unsigned = false, per_channel = true, \
                          rounding_mode = DOUBLE_ROUND, scale32 = true}";
        self.op("rescale", &[input, &multiplier, &shift, &input_zero, &output_zero], attributes, &input.shape, "i8")
    }

    fn convolution(&mut self, name: &str, input: &Value, weights: &Value, stride: usize, channels: usize) -> Value {
        let (side, size) = (input.shape[1].div_ceil(stride), weights.shape[1]);
        let padding = (side - 1) * stride + size - input.shape[1];
        let (before, after) = (padding / 2, padding.div_ceil(2));
        let attributes = format!(
            "{{acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: {before}, {after}, {before}, {after}>, \
             stride = array<i64: {stride}, {stride}>}}"
        );
        let bias = self.constant(100, &[channels], "i32");
        let (input_zero, weight_zero) = (self.constant(-3, &[1], "i8"), self.constant(0, &[1], "i8"));
        self.macs += side * side * weights.shape.iter().product::<usize>();
        self.op(
            name,
            &[input, weights, &bias, &input_zero, &weight_zero],
            &attributes,
            &[1, side, side, channels],
            "i32",
        )
    }

    fn weights(&mut self, shape: &[usize]) -> Value {
        let mut hex = String::new();
        noise(self.values).take(shape.iter().product()).for_each(|bits| write!(hex, "{:02X}", bits >> 24).unwrap());
        self.constant(format!("\"0x{hex}\""), shape, "i8")
    }

    fn constant(&mut self, literal: impl Display, shape: &[usize], element: &str) -> Value {
        let value = self.value(shape, element);
        let Value { name, ty, .. } = &value;
        writeln!(self.body, "{name} = \"tosa.const\"() <{{values = dense<{literal}> : {ty}}}> : () -> {ty}").unwrap();
        value
    }

    fn op(&mut self, operator: &str, operands: &[&Value], attributes: &str, shape: &[usize], element: &str) -> Value {
        let value = self.value(shape, element);
        let Value { name, ty, .. } = &value;
        let (names, types): (Vec<&str>, Vec<&str>) = operands.iter().map(|x| (x.name.as_str(), x.ty.as_str())).unzip();
        let (names, types) = (names.join(", "), types.join(", "));
        writeln!(self.body, "{name} = tosa.{operator} {names} {attributes} : ({types}) -> {ty}").unwrap();
        value
    }

    fn value(&mut self, shape: &[usize], element: &str) -> Value {
        self.values += 1;
        let dimensions: String = shape.iter().map(|dimension| format!("{dimension}x")).collect();
        Value { name: format!("%{}", self.values), ty: format!("tensor<{dimensions}{element}>"), shape: shape.to_vec() }
    }
}
