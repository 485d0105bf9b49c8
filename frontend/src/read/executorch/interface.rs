//! Puts the method's own inputs and outputs around the graph of its partition.
//!
//! Outside the partition a tensor has its logical shape. At its boundary the axes are in the order of ExecuTorch's
//! memory, and a tensor of rank 0 has the shape [1].

use std::iter::zip;

use super::program::{Method, Program, Storage, TensorValue, Value};
use super::quantized::Conversion;
use super::steps::{MUTABLE_BUFFER, Steps, refusal};
use crate::error::Error;
use crate::graph::ElementType::{Bool, F64, I64};
use crate::graph::{
    AttrName, Attributes, DeclaredPort, DeclaredPorts, Dims, Graph, Port, Rebuild, Tensor, Type, ValueId, element_count,
};
use crate::operators::OpKind::{Reshape, Transpose};
use crate::verify::join as listed;

/// A value of the method that is an input or an output of the partition.
struct Crossing {
    index: usize,
    /// The partition's value.
    inner: ValueId,
    /// The logical axis for each of the partition's; none at rank 0.
    axes: Vec<usize>,
}

struct Builder<'a> {
    program: &'a Program<'a>,
    method: &'a Method<'a>,
    /// What each of the method's values is in the graph so far.
    defined: Vec<Option<ValueId>>,
}

pub(super) fn join<'a>(
    program: &'a Program<'a>,
    method: &'a Method<'a>,
    steps: &Steps,
    partition: Graph,
) -> Result<(Graph, DeclaredPorts), Error> {
    let mut builder = Builder { program, method, defined: vec![None; method.values.len()] };
    let split = steps.arguments.len().saturating_sub(partition.outputs().len());
    let (given, taken) = steps.arguments.split_at(split);
    let inputs = builder.crossings(&partition, partition.inputs(), given)?;
    let outputs = builder.crossings(&partition, partition.outputs(), taken)?;

    // A method has only the bounds of a dynamic shape, so the partition says which sizes are open.
    let mut shapes = vec![None; method.values.len()];
    inputs.iter().for_each(|x| shapes[x.index] = Some(permuted(partition.shape(x.inner), &inverse(&x.axes))));
    for conversion in steps.before.iter().rev() {
        shapes[conversion.input] = shapes[conversion.output].take().or(shapes[conversion.input].take());
    }

    let (mut rebuild, mut declared) = (Rebuild::without_inputs(partition), DeclaredPorts::default());
    for &index in method.inputs.iter().filter(|&&index| matches!(method.values[index], Value::Tensor(_))) {
        let (tensor, ty) = builder.tensor(index)?;
        let open = |&size: &usize| if tensor.is_dynamic && size > 1 { Type::DYNAMIC } else { size };
        let shape = shapes[index].take().unwrap_or_else(|| ty.shape().iter().map(open).collect());
        let name = format!("input_{}", declared.inputs.len());
        let value = rebuild.new.add_input(&name, ty.element(), &shape);
        declared.inputs.push(builder.declare(name, index, rebuild.new.ty(value)));
        builder.defined[index] = Some(value);
    }
    builder.convert(&mut rebuild.new, &steps.before)?;
    for Crossing { index, inner, axes } in &inputs {
        let value = builder.value(&mut rebuild.new, *index)?;
        let value = arranged(&mut rebuild.new, value, axes, rebuild.old.shape(*inner).len())?;
        rebuild.define(*inner, value);
    }

    let mut graph = rebuild.finish();
    let results: Vec<ValueId> = graph.outputs().iter().map(|port| port.value).collect();
    graph.retain_outputs(|_| false);
    for (Crossing { index, axes, .. }, result) in zip(&outputs, results) {
        builder.defined[*index] = Some(arranged(&mut graph, result, &inverse(axes), axes.len())?);
    }
    builder.convert(&mut graph, &steps.after)?;
    for &index in method.outputs.iter().filter(|&&index| !matches!(method.values[index], Value::None)) {
        let (name, value) = (format!("output_{}", declared.outputs.len()), builder.value(&mut graph, index)?);
        graph.add_output(&name, value);
        declared.outputs.push(builder.declare(name, index, graph.ty(value)));
    }
    graph.declare_ports(&declared);
    Ok((graph, declared))
}

impl<'a> Builder<'a> {
    fn tensor(&self, index: usize) -> Result<(&'a TensorValue, &'a Type), Error> {
        let Value::Tensor(tensor) = &self.method.values[index] else {
            return Err(self.refuse("string or list among its outputs"));
        };
        self.program.budget.spend_on_values(1 + tensor.order.len())?;
        let unknown =
            |number| Error::Unsupported(format!("a tensor has ExecuTorch's ScalarType {number}, which TOSA lacks"));
        Ok((tensor, tensor.ty.as_ref().map_err(unknown)?))
    }

    fn refuse(&self, what: &str) -> Error {
        refusal(self.method, 1, [(what.into(), 1)].into())
    }

    /// The graph is signless, and this says which of its ports are not.
    fn declare(&self, name: String, index: usize, ty: &Type) -> DeclaredPort {
        let ty = match &self.method.values[index] {
            Value::Tensor(TensorValue { ty: Ok(own), .. }) => ty.clone().with_encoding(own.encoding()),
            _ => ty.clone(),
        };
        DeclaredPort { name, ty, quantized: None }
    }

    /// Pairs the `ports` of the `partition` with the `arguments` of its call, in order. ExecuTorch leaves out a port
    /// whose values the partition has no use for, and then only the types tell which that was.
    fn crossings(&self, partition: &Graph, ports: &[Port], arguments: &[usize]) -> Result<Vec<Crossing>, Error> {
        let tensors = arguments.iter().filter(|&&index| matches!(self.method.values[index], Value::Tensor(_)));
        let tensors = tensors.map(|&index| Ok((index, self.tensor(index)?))).collect::<Result<Vec<_>, Error>>()?;
        let pair = |ports: &mut dyn Iterator<Item = &Port>, mut tensors: &mut dyn Iterator<Item = &(_, (_, _))>| {
            let next = |port: &Port| {
                (&mut tensors).find_map(|&(index, (tensor, ty))| {
                    Some(Crossing { index, inner: port.value, axes: axes(tensor, ty, partition.ty(port.value))? })
                })
            };
            ports.map(next).collect::<Option<Vec<_>>>()
        };
        let types = || {
            let declared = listed(ports.iter().take(10).map(|port| partition.ty(port.value)), ", ");
            let given = listed(tensors.iter().take(10).map(|(_, (_, ty))| ty), ", ");
            format!("the partition of '{}' declares ({declared}), and is called with ({given})", self.method.name)
        };
        let first = pair(&mut ports.iter(), &mut tensors.iter()).ok_or_else(|| Error::Executorch(types()))?;
        let last = pair(&mut ports.iter().rev(), &mut tensors.iter().rev()).unwrap_or_default();
        let advice = "the file does not say which it has no use for. Export it without that input, or with a constant";
        let is_certain = zip(&first, last.iter().rev()).all(|(a, b)| a.index == b.index);
        ensure!(is_certain, Error::Unsupported(format!("{}: {advice}", types())));
        Ok(first)
    }

    fn convert(&mut self, graph: &mut Graph, conversions: &[Conversion]) -> Result<(), Error> {
        for conversion in conversions {
            let input = self.value(graph, conversion.input)?;
            self.program.budget.spend_on_values(12 + graph.shape(input).len())?;
            self.defined[conversion.output] = Some(conversion.add_to(graph, input));
        }
        Ok(())
    }

    /// What is neither an input nor a result must be a constant.
    fn value(&mut self, graph: &mut Graph, index: usize) -> Result<ValueId, Error> {
        let value = match (self.defined[index], &self.method.values[index]) {
            (Some(value), _) => value,
            (_, &Value::Int(number)) => graph.add_constant(Tensor::from_ints(I64, &[], [number])),
            (_, &Value::Bool(truth)) => graph.add_constant(Tensor::from_ints(Bool, &[], [truth.into()])),
            (_, &Value::Double(number)) => graph.add_constant(Tensor::from_floats(F64, &[], [number])),
            _ => self.constant(graph, index)?,
        };
        self.program.budget.spend_on_values(1 + graph.shape(value).len())?;
        Ok(*self.defined[index].insert(value))
    }

    fn constant(&self, graph: &mut Graph, index: usize) -> Result<ValueId, Error> {
        let (TensorValue { order, storage, .. }, ty) = self.tensor(index)?;
        let data = match *storage {
            Storage::Constant(number) => {
                self.program.constant(number, element_count(ty.shape()).saturating_mul(ty.element().bytes()))?
            }
            Storage::External => return Err(self.refuse("tensor in a .ptd file")),
            Storage::Written | Storage::Initialized => return Err(self.refuse(MUTABLE_BUFFER)),
        };
        let stored = graph.add_constant(Tensor::from_shared(ty.element(), &permuted(ty.shape(), order), data));
        arranged(graph, stored, &inverse(order), order.len())
    }
}

/// The axis of `tensor`, whose type is `ty`, for each of the partition's type `inner`, if they are the same in memory.
/// The two need not agree on where the axes of size 1 are.
fn axes(tensor: &TensorValue, ty: &Type, inner: &Type) -> Option<Vec<usize>> {
    let (sizes, inner_sizes) = (ty.shape(), inner.shape());
    if ty.element() != inner.element() || inner.rank() != Some(sizes.len()) {
        return (ty.element() == inner.element() && sizes.is_empty() && inner_sizes == [1]).then(Vec::new);
    }
    let of_size_one = |is: bool| tensor.order.iter().copied().filter(move |&axis| (sizes[axis] == 1) == is);
    let (mut ones, mut others) = (of_size_one(true), of_size_one(false));
    let axis = |&size: &usize| match size {
        1 => ones.next(),
        _ => others.next().filter(|&axis| size == sizes[axis] || size == Type::DYNAMIC && tensor.is_dynamic),
    };
    inner_sizes.iter().map(axis).collect()
}

/// `value` with these `axes` of its own. If there are none, it has one element, and gets this `rank`.
fn arranged(graph: &mut Graph, value: ValueId, axes: &[usize], rank: usize) -> Result<ValueId, Error> {
    let ty = graph.ty(value).clone();
    if axes.is_empty() && ty.shape().len() != rank {
        let shape = graph.add_shape(&vec![1; rank]);
        return Ok(graph.add_op(Reshape, &[value, shape], Attributes::new(), ty.element(), &vec![1; rank]));
    }
    ensure!(ty.shape().len() == rank, Error::Executorch(format!("a {ty} is written to a tensor of rank {rank}")));
    if axes.is_sorted() {
        return Ok(value);
    }
    let perms = Attributes::new().with(AttrName::Perms, Vec::from_iter(axes.iter().map(|&axis| axis as i64)));
    Ok(graph.add_op(Transpose, &[value], perms, ty.element(), &permuted(ty.shape(), axes)))
}

fn permuted(sizes: &[usize], axes: &[usize]) -> Dims {
    axes.iter().map(|&axis| sizes[axis]).collect()
}

fn inverse(axes: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; axes.len()];
    axes.iter().enumerate().for_each(|(position, &axis)| inverse[axis] = position);
    inverse
}
