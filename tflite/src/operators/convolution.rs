//! Convolutions, plain and transposed.

use std::iter::zip;

use tosajit_frontend::{AttrName, Attributes, OpKind};

use super::layer::{Layer, Sum};
use super::window::{Window, fit};
use crate::error::Result;
use crate::file::schema::{self, activation_function_type::NONE, padding};
use crate::fixed::Rounding;
use crate::legalize::Node;
use crate::tosa::Val;

/// The operands at these positions are the input, the weights and the bias.
fn layer<'a>(node: &Node<'a>, [input, weights, bias]: [usize; 3], axis: usize, activation: i8) -> Result<Layer<'a>> {
    let (input, weights, bias) = (node.arg(input)?, node.arg(weights)?, node.optional(bias)?);
    Ok(Layer { input, weights, bias, axis, activation, rounding: Rounding::Twice })
}

fn slide<'a>(sum: Sum<'a>, kind: OpKind, windows: &[Window]) -> Result<Val<'a>> {
    let (input, attributes) = fit(sum.input, windows)?;
    let dilations = Vec::from_iter(windows.iter().map(|window| window.dilation));
    Sum { input, ..sum }.convolve(kind, attributes.with(AttrName::Dilation, dilations))
}

pub fn conv_2d<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let options: schema::Conv2DOptions = node.options()?;
    let ([channels, height, width, depth], [.., inputs]) = (node.val(1)?.dims()?, node.val(0)?.dims::<4>()?);
    let windows = [
        Window::new(options.padding()?, height, options.stride_h()?, options.dilation_h_factor()?)?,
        Window::new(options.padding()?, width, options.stride_w()?, options.dilation_w_factor()?)?,
    ];
    let groups = inputs / depth.max(1);
    let fits = groups > 0 && groups * depth == inputs && channels % groups == 0;
    ensure!(fits, "weights from {depth} to {channels} channels do not suit an input of {inputs}");
    let each = channels / groups;
    layer(node, [0, 1, 2], 0, options.fused_activation_function()?)?.apply(node, |sum| {
        if depth == 1 && groups > 1 {
            let weights = sum.weights.reshape(&[groups, each, height, width])?.transpose(&[2, 3, 0, 1])?;
            return slide(Sum { weights, ..sum }, OpKind::DepthwiseConv2d, &windows);
        }
        let group = |group: usize| {
            let (input, weights) = (sum.input.part(3, group * depth, depth)?, sum.weights.part(0, group * each, each)?);
            let bias = if sum.bias.len() == 1 { sum.bias } else { sum.bias.part(0, group * each, each)? };
            slide(Sum { input, weights, bias, ..sum }, OpKind::Conv2d, &windows)
        };
        node.b.concat(&(0..groups).map(group).collect::<Result<Vec<_>>>()?, 3)
    })
}

pub fn depthwise_conv_2d<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let options: schema::DepthwiseConv2DOptions = node.options()?;
    let ([_, height, width, channels], [.., inputs]) = (node.val(1)?.dims()?, node.val(0)?.dims::<4>()?);
    let windows = [
        Window::new(options.padding()?, height, options.stride_h()?, options.dilation_h_factor()?)?,
        Window::new(options.padding()?, width, options.stride_w()?, options.dilation_w_factor()?)?,
    ];
    layer(node, [0, 1, 2], 3, options.fused_activation_function()?)?.apply(node, |sum| {
        let weights = sum.weights.reshape(&[height, width, inputs, channels / inputs.max(1)])?;
        slide(Sum { weights, ..sum }, OpKind::DepthwiseConv2d, &windows)
    })
}

fn windows_3d(options: schema::Conv3DOptions, weights: Val) -> Result<[Window; 3]> {
    let [depth, height, width, _, _] = weights.dims()?;
    Ok([
        Window::new(options.padding()?, depth, options.stride_d()?, options.dilation_d_factor()?)?,
        Window::new(options.padding()?, height, options.stride_h()?, options.dilation_h_factor()?)?,
        Window::new(options.padding()?, width, options.stride_w()?, options.dilation_w_factor()?)?,
    ])
}

pub fn conv_3d<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let options: schema::Conv3DOptions = node.options()?;
    let windows = windows_3d(options, node.val(1)?)?;
    layer(node, [0, 1, 2], 4, options.fused_activation_function()?)?.apply(node, |sum| {
        slide(Sum { weights: sum.weights.transpose(&[4, 0, 1, 2, 3])?, ..sum }, OpKind::Conv3d, &windows)
    })
}

/// What to add before and after the whole result of a transposed convolution, for it to have the `size` asked for.
fn margins(window: Window, input: usize, size: usize) -> Result<[i64; 2]> {
    let [before, _] = window.sides(size)?;
    Ok([-before, size as i64 + before - (input as i64 - 1) * window.stride - window.span()])
}

/// TOSA has none, so it is a plain one on an input that is spread out.
pub fn conv_3d_transpose<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, shape): (schema::Conv3DOptions, _) = (node.options()?, node.sizes(0)?);
    let windows = windows_3d(options, node.val(1)?)?;
    ensure!(shape.len() == 5 && node.val(2)?.rank() == 5, "its input and its result must have rank 5");
    layer(node, [2, 1, 3], 3, options.fused_activation_function()?)?.apply(node, |sum| {
        let (mut input, mut weights, mut plain) = (sum.input, sum.weights.transpose(&[3, 0, 1, 2, 4])?, Vec::new());
        for (axis, window) in zip(1.., windows) {
            let sides = margins(window, input.shape()[axis], shape[axis])?.map(|side| side + window.span() - 1);
            input = input.dilate(axis, window.stride as usize, sum.zeros[0])?.frame(axis, sides, sum.zeros[0])?;
            weights = weights.reverse(axis)?;
            plain.push(Window::new(padding::VALID, window.taps, 1, window.dilation as i32)?);
        }
        slide(Sum { input, weights, ..sum }, OpKind::Conv3d, &plain)
    })
}

pub fn transpose_conv<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, shape): (schema::TransposeConvOptions, _) = (node.options()?, node.sizes(0)?);
    let [_, height, width, _] = shape[..] else { return Err(invalid!("its result cannot have the shape {shape:?}")) };
    let layer = layer(node, [2, 1, 3], 0, options.fused_activation_function()?)?;
    transposed(node, &layer, options.padding()?, [options.stride_h()?, options.stride_w()?], |axis, _| {
        [height, width][axis]
    })
}

/// MediaPipe's `Convolution2DTransposeBias`. Its options are a C struct: the padding from 1, and two strides.
pub fn transpose_conv_with_bias<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (&[kind, across, down, ..], _) = node.walk.file.custom_options(node.table)?.as_chunks() else {
        return Err(invalid!("its options are too short"));
    };
    let [kind, across, down] = [kind, across, down].map(i32::from_le_bytes);
    let (kind, input) = (if kind == 1 { padding::SAME } else { padding::VALID }, node.val(0)?.dims::<4>()?);
    transposed(node, &layer(node, [0, 1, 2], 0, NONE)?, kind, [down, across], |axis, window| {
        let size = input[axis + 1] as i64;
        let cut = if kind == padding::SAME { (window.taps - (size - 1) % window.stride - 1).max(0) } else { 0 };
        ((size - 1) * window.stride + window.taps - cut) as usize
    })
}

fn transposed<'a>(
    node: &Node<'a>,
    layer: &Layer<'a>,
    padding: i8,
    strides: [i32; 2],
    size: impl Fn(usize, Window) -> usize,
) -> Result<Val<'a>> {
    let (input, taps, mut sides) = (layer.input.dims::<4>()?, layer.weights.dims::<4>()?, Vec::new());
    for axis in 0..2 {
        let window = Window::new(padding, taps[axis + 1], strides[axis], 1)?;
        sides.extend(margins(window, input[axis + 1], size(axis, window))?);
    }
    let attributes =
        Attributes::new().with(AttrName::OutPad, sides).with(AttrName::Stride, strides.map(i64::from).to_vec());
    layer.apply(node, |sum| sum.convolve(OpKind::TransposeConv2d, attributes.clone()))
}
