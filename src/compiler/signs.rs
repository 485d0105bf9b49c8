//! Which inputs a graph reads as signed numbers.
//!
//! Integers are signless, so a caller may lend a `u8` for an `i8`. That is sound while the graph only moves the elements,
//! works on their bits or reads them as unsigned. Where it reads them as signed, a 200 would be taken for -56.

use std::collections::HashMap;
use std::iter::zip;

use tosajit_frontend::{AttrName, ElementType, Graph, Op, OpKind, ResizeMode, ValueId};

/// For each input of a verified graph, whether it is a signless integer whose elements may be read as signed.
pub(crate) fn read_as_signed(graph: &Graph) -> Vec<bool> {
    use ElementType::*;
    let is_signless =
        |value| matches!(graph.element(value), I4 | I8 | I16 | I32 | I48 | I64) && !graph.ty(value).is_unsigned();
    let inputs = graph.inputs().iter().map(|input| input.value);
    if !inputs.clone().any(is_signless) {
        return vec![false; inputs.len()];
    }
    let mut flow = Flow::default();
    let top = flow.add_graph(graph);
    let signed = flow.trace_back();
    inputs.map(|value| is_signless(value) && signed[top.node(value)]).collect()
}

/// Where elements move. There is a node for each variable, and for each value of each region.
#[derive(Default)]
struct Flow<'a> {
    /// For each node, those whose elements it takes over.
    sources: Vec<Vec<usize>>,
    /// The nodes that an operator reads as signed.
    signed: Vec<usize>,
    variables: HashMap<&'a str, usize>,
}

/// The nodes of one graph's values.
#[derive(Clone, Copy)]
struct Scope {
    first: usize,
}

impl Scope {
    fn node(self, value: ValueId) -> usize {
        self.first + value.index()
    }
}

/// What an operator does with the elements of an operand.
enum Use {
    /// They become those of its first result.
    Moved,
    Signed,
    /// It reads them as unsigned or as bits, or it is the embedder's.
    Other,
}

impl<'a> Flow<'a> {
    fn add_graph(&mut self, graph: &'a Graph) -> Scope {
        let scope = Scope { first: self.sources.len() };
        self.sources.resize(scope.first + graph.value_count(), Vec::new());
        let bits_used = bits_used(graph);
        for op in graph.ops() {
            match op.kind {
                OpKind::CondIf | OpKind::WhileLoop => self.add_regions(scope, op),
                OpKind::VariableWrite => {
                    let variable = self.variable(op);
                    self.sources[variable].push(scope.node(op.operands[0]));
                }
                OpKind::VariableRead => {
                    let variable = self.variable(op);
                    self.sources[scope.node(op.result())].push(variable);
                }
                _ => {
                    for (index, &operand) in op.operands.iter().enumerate() {
                        match use_of(graph, op, index, &bits_used) {
                            Use::Moved => self.sources[scope.node(op.results[0])].push(scope.node(operand)),
                            Use::Signed => self.signed.push(scope.node(operand)),
                            Use::Other => {}
                        }
                    }
                }
            }
        }
        scope
    }

    fn add_regions(&mut self, outer: Scope, op: &'a Op) {
        let is_loop = op.kind == OpKind::WhileLoop;
        let nodes = |values: &[ValueId]| values.iter().map(|&value| outer.node(value)).collect::<Vec<_>>();
        let (operands, results) = (nodes(&op.operands), nodes(&op.results));
        // A loop's results stand for what it carries, in every turn.
        let arguments = if is_loop { &results } else { &operands[1..] };
        if is_loop {
            zip(&results, &operands).for_each(|(&result, &operand)| self.sources[result].push(operand));
        }
        for (index, region) in op.regions.iter().enumerate() {
            let inner = self.add_graph(region);
            for (input, &argument) in zip(region.inputs(), arguments) {
                self.sources[inner.node(input.value)].push(argument);
            }
            for capture in region.captures() {
                self.sources[inner.node(capture.inner)].push(outer.node(capture.outer));
            }
            let is_condition = is_loop && index == 0;
            for (&result, output) in zip(&results, region.outputs()).filter(|_| !is_condition) {
                self.sources[result].push(inner.node(output.value));
            }
        }
    }

    fn variable(&mut self, op: &'a Op) -> usize {
        *self.variables.entry(op.string(AttrName::Name)).or_insert_with(|| {
            self.sources.push(Vec::new());
            self.sources.len() - 1
        })
    }

    /// For each node, whether its elements reach one that is read as signed.
    fn trace_back(self) -> Vec<bool> {
        let (mut reaches, mut pending) = (vec![false; self.sources.len()], self.signed);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut reaches[node], true) {
                pending.extend(&self.sources[node]);
            }
        }
        reaches
    }
}

fn use_of(graph: &Graph, op: &Op, index: usize, bits_used: &[u32]) -> Use {
    use OpKind::*;
    let ty = graph.ty(op.operands[index]);
    match (op.kind, index) {
        (Identity | Concat | Pad | Select | Reshape | ReshapeUnscaled | Reverse | Slice | Tile | Transpose, _)
        | (Gather | RowGather | RowGatherUnscaled, 0)
        | (Scatter, 0 | 2) => Use::Moved,
        (Resize, 0) if op.resize_mode() == ResizeMode::NearestNeighbor => Use::Moved,
        (BitwiseAnd | BitwiseOr | BitwiseXor | BitwiseNot | Clz | Equal | Dim | Custom, _)
        | (LogicalLeftShift | LogicalRightShift, 0) => Use::Other,
        (Rescale, 0 | 3) if op.flag(AttrName::InputUnsigned) => Use::Other,
        (Rescale, 4) if op.flag(AttrName::OutputUnsigned) => Use::Other,
        (Cast, _) => {
            let (from, to) = (ty.element(), graph.element(op.result()));
            if from == to {
                return Use::Moved;
            }
            // Exporters that lack unsigned types widen a value, and mask its sign away.
            let extends = to.is_float() || to.bits().min(bits_used[op.result().index()]) > from.bits();
            if extends && !ty.is_unsigned() && !op.flag(AttrName::InputUnsigned) { Use::Signed } else { Use::Other }
        }
        _ if ty.is_unsigned() => Use::Other,
        _ => Use::Signed,
    }
}

/// For each value, how many of its low bits anything uses: all, unless it is only ever masked by a constant.
fn bits_used(graph: &Graph) -> Vec<u32> {
    let mut used = vec![0; graph.value_count()];
    for op in graph.ops() {
        for (index, operand) in op.operands.iter().enumerate() {
            let mask = (op.kind == OpKind::BitwiseAnd).then(|| graph.constant(op.operands[1 - index])).flatten();
            let mask = mask.filter(|mask| mask.is_splat() || mask.len() == 1).map_or(-1, |mask| mask.int(0));
            used[operand.index()] = used[operand.index()].max(i64::BITS - mask.leading_zeros());
        }
        op.regions.iter().flat_map(Graph::captures).for_each(|capture| used[capture.outer.index()] = i64::BITS);
    }
    graph.outputs().iter().for_each(|output| used[output.value.index()] = i64::BITS);
    used
}
