//! Turns each operator of a TOSA graph into the primitives of the tensor IR. Nothing here knows the target.

mod blocks;
mod convolutions;
mod effects;
mod elementwise;
mod fourier;
mod movement;
mod operands;
mod pools;
mod products;
mod reductions;
mod wide_sums;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tosajit_frontend::{self as frontend, Graph, Op, OpKind, ResizeMode, ValueId};

use crate::budget::Budget;
use crate::error::Error;
use crate::tensors::{Builder, Def, Id, Tensors};

/// What it takes to translate an operator, or the reason why that cannot be done.
type Translated<T = Id> = Result<T, &'static str>;

pub fn translate<'a>(graph: &'a Graph, budget: &Budget) -> Result<Tensors<'a>, Error> {
    let variables = graph.variables().iter().enumerate().map(|(index, variable)| (variable.name.as_str(), index));
    let outputs: Vec<usize> = (0..graph.outputs().len()).collect();
    Translator::new(graph, Rc::new(variables.collect()), budget).run(&vec![None; graph.inputs().len()], &outputs)
}

struct Translator<'a, 'b> {
    graph: &'a Graph,
    /// Their numbers, by name.
    variables: Rc<FxHashMap<&'a str, usize>>,
    out: Builder<'a, 'b>,
    /// The tensor of each value.
    ids: Vec<Option<Id>>,
    /// Constants of small floats, as f32.
    decoded: FxHashMap<Id, Id>,
}

impl<'a, 'b> Translator<'a, 'b> {
    fn new(graph: &'a Graph, variables: Rc<FxHashMap<&'a str, usize>>, budget: &'b Budget) -> Translator<'a, 'b> {
        let (out, ids) = (Builder::new(budget), vec![None; graph.value_count()]);
        Translator { graph, variables, out, ids, decoded: FxHashMap::default() }
    }

    /// The inputs that are `known` become constants, and only the listed `outputs` are made.
    fn run(mut self, known: &[Option<frontend::Tensor>], outputs: &[usize]) -> Result<Tensors<'a>, Error> {
        for (port, known) in self.graph.inputs().iter().zip(known) {
            let id = match known {
                Some(data) => self.out.constant(data.clone(), false),
                None => self.add_like(port.value, Def::Input(self.out.tensors.inputs.len())),
            };
            self.out.tensors.inputs.extend(known.is_none().then_some(id));
            self.ids[port.value.index()] = Some(id);
        }
        for op in self.graph.ops().iter().filter(|op| !op.kind.is_constant()) {
            self.out.origin = Some(op);
            self.out.budget.spend_on_tables(self.graph, op);
            self.out.budget.check(Some(op))?;
            for (result, id) in op.results.iter().zip(self.results(op)?) {
                self.ids[result.index()] = Some(id);
            }
        }
        let outputs: Vec<Id> = outputs.iter().map(|&output| self.id(self.graph.outputs()[output].value)).collect();
        self.out.set_outputs(outputs);
        Ok(self.out.tensors)
    }

    fn id(&mut self, value: ValueId) -> Id {
        self.ids[value.index()].unwrap_or_else(|| {
            let data = self.graph.constant(value).expect("other values are translated before their uses");
            let id = self.out.constant(data.clone(), false);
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
            CastToBlockScaled | CastToParts => return Ok(self.cast_to_blocks(op)),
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
                let number = self.arithmetic(op);
                self.out.budget.check(Some(op))?;
                let number = number.map_err(|reason| Error::unsupported(op, reason))?;
                self.encoded(number, self.graph.element(op.result()))
            }
        };
        Ok(vec![id])
    }

    /// The operators that read their operands as numbers. They give a small float as an f32.
    fn arithmetic(&mut self, op: &'a Op) -> Translated {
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
