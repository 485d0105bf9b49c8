//! Takes block scaling apart for the compiler. A block-scaled tensor becomes its values and its scales, which are moved
//! as ordinary tensors, and whatever computes with them decodes them to f32 first. Of the operators that have a
//! `block_size`, the casts are left.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use crate::graph::ElementType::{F32, Shape};
use crate::graph::{
    AttrName, Attributes, BLOCK, BlockSize, Candidate, Graph, Location, Op, Port, Rebuild, Results, Tensor, Type,
    ValueId, Variable,
};
use crate::operators::OpKind::{self, *};

/// For each of `ports` that is block-scaled, the name of one more that holds its scales. None of the others has it.
pub fn names_of_scales(graph: &Graph, ports: &[Port]) -> Vec<Option<String>> {
    let taken: FxHashSet<&str> = ports.iter().map(|port| port.name.as_str()).collect();
    let name = |port: &Port| {
        let mut name = format!("{}_scale", port.name);
        while taken.contains(name.as_str()) {
            name.push('_');
        }
        name
    };
    ports.iter().map(|port| graph.element(port.value).is_scaled().then(|| name(port))).collect()
}

fn scales_variable(name: &str) -> String {
    format!("{name} (scales)")
}

/// For a graph of static shapes, whose regions are isolated.
pub(super) fn split_blocks(graph: Graph) -> Graph {
    let has_block_size = |op: &Op| op.attributes.get(AttrName::BlockSize).is_some();
    if !graph.has_type(|ty| ty.element().is_scaled()) && !graph.has_op(has_block_size) {
        return graph;
    }
    let [inputs, outputs] = [graph.inputs(), graph.outputs()].map(|ports| names_of_scales(&graph, ports));
    let (mut rebuild, mut scales) = (Rebuild::without_inputs(graph), FxHashMap::default());
    for (index, name) in inputs.into_iter().enumerate() {
        let Some(name) = name else {
            rebuild.keep_input(index);
            continue;
        };
        let port = rebuild.old.inputs()[index].clone();
        let ty = rebuild.old.ty(port.value).clone();
        let values = rebuild.new.push_input(port.name, values_of(&ty));
        scales.insert(values, rebuild.new.push_input(name, ty.scales()));
        rebuild.define(port.value, values);
    }
    let mut graph = rebuild.run(|graph, candidate| {
        Splitter { graph, scales: &mut scales, location: candidate.op.location.clone() }.operator(candidate)
    });
    graph.expand_outputs(|index, port| {
        Some(Port { name: outputs[index].clone()?, value: scales[&port.value], unsigned: false, quantization: None })
    });
    graph.expand_variables(|variable| {
        let Variable { name, ty, initial, location } = variable;
        let scales = ty.element().is_scaled().then(|| Variable {
            name: scales_variable(name),
            ty: ty.scales(),
            initial: initial.as_ref().and_then(Tensor::scales),
            location: location.clone(),
        });
        (*ty, *initial) = (values_of(ty), initial.as_ref().map(Tensor::values));
        scales
    });
    graph
}

fn values_of(ty: &Type) -> Type {
    ty.with_element(ty.element().values())
}

struct Splitter<'a> {
    graph: &'a mut Graph,
    /// For the values of each block-scaled tensor, which stand for it in the new graph, its scales.
    scales: &'a mut FxHashMap<ValueId, ValueId>,
    location: Location,
}

impl Splitter<'_> {
    fn operator(&mut self, mut candidate: Candidate) -> Results {
        let Candidate { op, types, constant } = &mut candidate;
        op.regions = std::mem::take(&mut op.regions).into_iter().map(split_blocks).collect();
        let gives_blocks = types.iter().any(|ty| ty.element().is_scaled());
        let takes_blocks = op.operands.iter().any(|operand| self.scales.contains_key(operand));
        let (x, ty) = (op.operands.clone(), || &types[0]);
        match op.kind {
            _ if let Some(scales) = constant.as_ref().and_then(Tensor::scales) => {
                let parts = [constant.as_ref().expect("it has scales").values(), scales];
                let parts = parts.map(|part| self.graph.push_constant(part, self.location.clone()));
                self.joined(parts)
            }
            ReshapeUnscaled => smallvec![self.reshape(x[0], ty())],
            ReshapeBlockScaled => smallvec![self.reshape(x[0], &types[0]), self.reshape(x[1], &types[1])],
            RowGatherUnscaled | RowGatherBlockScaled => {
                let (parts, rows) = x.split_at(types.len());
                let gather = |(&part, ty): (&ValueId, &Type)| self.add(RowGather, [&[part], rows].concat(), ty);
                parts.iter().zip(&*types).map(gather).collect()
            }
            MatmulTBlockScaled | Conv2dBlockScaled => {
                let mut operands = vec![self.decode([x[0], x[1]]), self.decode([x[2], x[3]])];
                operands.extend(x.get(4));
                op.attributes = Attributes::new();
                for (name, &entries) in
                    [AttrName::Pad, AttrName::Stride, AttrName::Dilation].iter().zip(x.iter().skip(5))
                {
                    op.attributes.set(*name, self.graph.constant(entries).expect("shapes are known").ints());
                }
                op.kind = if op.kind == MatmulTBlockScaled { MatmulT } else { Conv2d };
                self.products(op, operands, &types[0])
            }
            _ if !gives_blocks && !takes_blocks => candidate.add_to(self.graph),
            Cast if gives_blocks => {
                let input = self.number(x[0]);
                let parts = self.graph.push(self.cast(CastToParts, vec![input]), [values_of(ty()), ty().scales()]);
                let parts = [parts[0], parts[1]];
                self.joined(parts)
            }
            Cast => {
                let number = self.number(x[0]);
                smallvec![self.converted(number, ty())]
            }
            Conv2d | Conv3d | TransposeConv2d | MatmulT => {
                let operands = x[..x.len() - 2].iter().map(|&operand| self.number(operand)).collect();
                op.attributes.remove(AttrName::AccType);
                self.products(op, operands, &types[0])
            }
            CondIf | WhileLoop | Custom => self.side_by_side(candidate),
            _ => self.twice(candidate),
        }
    }

    /// An operator that takes lists of tensors is given the scales right after their values.
    fn side_by_side(&mut self, Candidate { mut op, types, .. }: Candidate) -> Results {
        let both = |values: &ValueId| [*values].into_iter().chain(self.scales.get(values).copied());
        op.operands = op.operands.iter().flat_map(both).collect();
        let both = |ty: &Type| [values_of(ty)].into_iter().chain(ty.element().is_scaled().then(|| ty.scales()));
        let mut results = self.graph.push(op, types.iter().flat_map(both)).to_vec().into_iter();
        let mut next = || results.next().expect("one for each part");
        types
            .iter()
            .map(|ty| if ty.element().is_scaled() { self.joined([next(), next()])[0] } else { next() })
            .collect()
    }

    /// An operator that only moves elements does the same to the scales.
    fn twice(&mut self, Candidate { op, types, .. }: Candidate) -> Results {
        let mut again = op.clone();
        again.operands.iter_mut().for_each(|operand| *operand = *self.scales.get(operand).unwrap_or(operand));
        match op.kind {
            VariableRead | VariableWrite => {
                again.attributes.set(AttrName::Name, scales_variable(op.string(AttrName::Name)).as_str());
            }
            Reshape => again.operands[1] = self.shape(types[0].scales().shape()),
            Slice => {
                let start = self.graph.constant(op.operands[1]).expect("shapes are known").ints();
                let mut start: Vec<usize> = start.into_iter().map(|first| first as usize).collect();
                *start.last_mut().expect("blocks lie along an axis") /= BLOCK;
                (again.operands[1], again.operands[2]) = (self.shape(&start), self.shape(types[0].scales().shape()));
            }
            _ => {}
        }
        let values = self.graph.push(op, types.iter().map(values_of)).first().copied();
        let scales = self.graph.push(again, types.iter().map(Type::scales)).first().copied();
        values.zip(scales).map_or_else(Results::new, |parts| self.joined(parts.into()))
    }

    /// The convolution or matrix product `op` in f32, on these operands and zero points of 0.
    fn products(&mut self, op: &Op, mut operands: Vec<ValueId>, ty: &Type) -> Results {
        operands.extend([self.graph.push_constant(Tensor::from_floats(F32, &[1], [0.0]), self.location.clone()); 2]);
        let sums = self.graph.push(Op { operands, ..op.clone() }, [ty.with_element(F32)])[0];
        smallvec![self.converted(sums, ty)]
    }

    fn joined(&mut self, [values, scales]: [ValueId; 2]) -> Results {
        self.scales.insert(values, scales);
        smallvec![values]
    }

    /// A tensor of any float type, as f32.
    fn number(&mut self, value: ValueId) -> ValueId {
        match self.scales.get(&value) {
            Some(&scales) => self.decode([value, scales]),
            None => self.converted(value, &self.graph.ty(value).with_element(F32)),
        }
    }

    fn decode(&mut self, parts: [ValueId; 2]) -> ValueId {
        let ty = self.graph.ty(parts[0]).with_element(F32);
        self.graph.push(self.cast(CastFromBlockScaled, parts.into()), [ty])[0]
    }

    fn cast(&self, kind: OpKind, operands: Vec<ValueId>) -> Op {
        Op::new(
            kind,
            operands,
            Attributes::new().with(AttrName::BlockSize, BlockSize::ThirtyTwo),
            self.location.clone(),
        )
    }

    fn converted(&mut self, value: ValueId, ty: &Type) -> ValueId {
        if self.graph.ty(value) == ty { value } else { self.add(Cast, vec![value], ty) }
    }

    fn reshape(&mut self, value: ValueId, ty: &Type) -> ValueId {
        let shape = self.shape(ty.shape());
        self.add(Reshape, vec![value, shape], ty)
    }

    fn shape(&mut self, sizes: &[usize]) -> ValueId {
        let entries = Tensor::from_ints(Shape, &[sizes.len()], sizes.iter().map(|&size| size as i64));
        self.graph.push_constant(entries, self.location.clone())
    }

    fn add(&mut self, kind: OpKind, operands: Vec<ValueId>, ty: &Type) -> ValueId {
        self.graph.push_op(kind, operands, Attributes::new(), ty.clone(), self.location.clone())
    }
}
