//! Walks a TOSA graph and turns each operator into primitives.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tosajit_frontend::{self as frontend, Graph, Op, OpKind, ResizeMode, ValueId};

use super::blocks::Blocks;
use super::elementwise::ByteFunction;
use super::{Def, Id, Tensors};
use crate::budget::Budget;
use crate::ir::Elem;
use crate::{Error, Target, describe};

/// What it takes to decompose an operator, or the reason why that cannot be done.
pub(super) type Decomposed<T = Id> = Result<T, &'static str>;

pub fn decompose<'a>(graph: &'a Graph, target: &'a Target, budget: &'a Budget) -> Result<Tensors<'a>, Error> {
    let variables = graph.variables().iter().enumerate().map(|(index, variable)| (variable.name.as_str(), index));
    let outputs: Vec<usize> = (0..graph.outputs().len()).collect();
    Decomposer::new(graph, Rc::new(variables.collect()), target, budget)
        .run(&vec![None; graph.inputs().len()], &outputs)
}

#[derive(Clone, Copy)]
pub(super) enum Users<'a> {
    None,
    One(&'a Op),
    Many,
}

pub(super) struct Decomposer<'a> {
    pub graph: &'a Graph,
    /// Their numbers, by name.
    pub variables: Rc<FxHashMap<&'a str, usize>>,
    pub target: &'a Target,
    pub budget: &'a Budget,
    /// Constants of small floats in the form that kernels read: as f32, or two in a byte.
    pub decoded: FxHashMap<Id, Id>,
    /// The f32 tensors that are decoded from constants.
    pub blocks: FxHashMap<Id, Blocks>,
    pub users: Vec<Users<'a>>,
    pub tensors: Tensors<'a>,
    pub byte_functions: FxHashMap<Id, ByteFunction>,
    /// Assemblies of anchors. What is done to their elements is done to each piece, so that it joins that kernel.
    pub phased: FxHashSet<Id>,
    pub origin: Option<&'a Op>,
    ids: Vec<Option<Id>>,
}

impl<'a> Decomposer<'a> {
    pub fn new(
        graph: &'a Graph,
        variables: Rc<FxHashMap<&'a str, usize>>,
        target: &'a Target,
        budget: &'a Budget,
    ) -> Decomposer<'a> {
        let mut users = vec![Users::None; graph.value_count()];
        for op in graph.ops() {
            for operand in &op.operands {
                let user = &mut users[operand.index()];
                *user = if matches!(user, Users::None) { Users::One(op) } else { Users::Many };
            }
        }
        graph.outputs().iter().for_each(|port| users[port.value.index()] = Users::Many);
        let (tensors, byte_functions, phased, decoded, blocks) = Default::default();
        let ids = vec![None; graph.value_count()];
        Decomposer {
            graph,
            variables,
            target,
            budget,
            decoded,
            blocks,
            users,
            tensors,
            byte_functions,
            phased,
            origin: None,
            ids,
        }
    }

    /// The inputs that are `known` become constants, and only the listed `outputs` are made.
    pub fn run(mut self, known: &[Option<frontend::Tensor>], outputs: &[usize]) -> Result<Tensors<'a>, Error> {
        for (port, known) in self.graph.inputs().iter().zip(known) {
            let id = match known {
                Some(data) => self.constant(data.clone(), false),
                None => self.add_like(port.value, Def::Input(self.tensors.inputs.len())),
            };
            self.tensors.inputs.extend(known.is_none().then_some(id));
            self.ids[port.value.index()] = Some(id);
        }
        for op in self.graph.ops().iter().filter(|op| !op.kind.is_constant()) {
            self.origin = Some(op);
            self.budget.spend_on_tables(self.graph, op);
            self.budget.check(|| describe(op))?;
            for (result, id) in op.results.iter().zip(self.results(op)?) {
                self.ids[result.index()] = Some(id);
                // Whatever reached past a shared tensor would only be one more reader of what came before it.
                if matches!(self.users[result.index()], Users::Many) {
                    self.phased.remove(&id);
                    if self.tensors[id].elem == Elem::I8 {
                        self.byte_functions.remove(&id);
                    }
                }
            }
        }
        self.origin = None;
        let mut is_output = FxHashSet::default();
        for &output in outputs {
            let mut id = self.id(self.graph.outputs()[output].value);
            if matches!(self.tensors[id].def, Def::Input(_) | Def::Constant { .. }) || !is_output.insert(id) {
                id = self.add_moved(id, self.tensors[id].len, Def::copy_of(id));
            }
            self.tensors.outputs.push(id);
        }
        Ok(self.tensors)
    }

    pub fn id(&mut self, value: ValueId) -> Id {
        self.ids[value.index()].unwrap_or_else(|| {
            let data = self.graph.constant(value).expect("other values are decomposed before their uses");
            let id = self.constant(data.clone(), false);
            self.ids[value.index()] = Some(id);
            id
        })
    }

    fn results(&mut self, op: &'a Op) -> Result<Vec<Id>, Error> {
        use OpKind::*;
        let id = match op.kind {
            CondIf => return self.branch(op),
            WhileLoop => return self.repeat(op),
            VariableRead | VariableWrite => return Ok(self.use_variable(op)),
            Custom => return Ok(self.custom(op)),
            Fft2d | Rfft2d => return Ok(self.fourier(op).to_vec()),
            CastToBlockScaled => return Ok(self.cast_to_blocks(op)),
            AssertEqualShape => return Ok(Vec::new()),
            Identity | Reshape => self.id(op.operands[0]),
            Reverse | Slice | Tile | Transpose => self.rearrange(op),
            Concat => self.concat(op),
            Pad => self.pad(op),
            Gather | RowGather => self.gather(op),
            Scatter => self.scatter(op),
            Select => self.select(op),
            Resize if op.resize_mode() == ResizeMode::NearestNeighbor => self.resize(op),
            _ => {
                let number = self.arithmetic(op).map_err(|reason| Error::unsupported(op, reason))?;
                self.encoded(number, self.graph.element(op.result()))
            }
        };
        Ok(vec![id])
    }

    /// The operators that read their operands as numbers. They give a small float as an f32.
    fn arithmetic(&mut self, op: &'a Op) -> Decomposed {
        use OpKind::*;
        match op.kind {
            Resize => Ok(self.resize(op)),
            Conv2d | Conv3d | DepthwiseConv2d => self.convolution(op),
            TransposeConv2d => self.transposed_convolution(op),
            Matmul | MatmulT => self.matmul(op),
            AvgPool2d | AvgPool2dAdaptive => self.avg_pool2d(op),
            MaxPool2d | MaxPool2dAdaptive => self.max_pool2d(op),
            Argmax | Argmin => Ok(self.arg_extreme(op)),
            ReduceAll | ReduceAny | ReduceMax | ReduceMin | ReduceProduct | ReduceSum => Ok(self.reduction(op)),
            CastFromBlockScaled => Ok(self.cast_from_blocks(op)),
            Rescale => Ok(self.rescale(op)),
            Table => Ok(self.table(op)),
            _ => self.elementwise(op),
        }
    }
}
