//! Gives every matrix product the form of TOSA 1.0, with operands of rank 3 and one batch size.

use smallvec::smallvec;

use crate::graph::{
    Attributes, Candidate, Dims, ElementType, Graph, Location, Op, Rebuild, Results, Tensor, Type, ValueId,
    element_count,
};
use crate::operators::OpKind;

/// For a graph of static shapes, whose regions are isolated.
pub(super) fn flatten_batches(graph: Graph) -> Graph {
    let has_work = graph.ops().iter().any(|op| !op.regions.is_empty() || is_general_product(&graph, op));
    if has_work { Rebuild::new(graph).run(flatten) } else { graph }
}

fn is_general_product(graph: &Graph, op: &Op) -> bool {
    matches!(op.kind, OpKind::Matmul | OpKind::MatmulT)
        && !matches!((graph.shape(op.operands[0]), graph.shape(op.operands[1])), ([a, _, _], [b, _, _]) if a == b)
}

fn flatten(graph: &mut Graph, mut candidate: Candidate) -> Results {
    let Candidate { op, types, .. } = &mut candidate;
    op.regions = std::mem::take(&mut op.regions).into_iter().map(flatten_batches).collect();
    if !is_general_product(graph, op) {
        return candidate.add_to(graph);
    }
    let ty = types[0].clone();
    let (batch, &[height, width]) = ty.shape().split_last_chunk().expect("rank 2 or more");
    let mut layout = Layout { graph, location: op.location.clone() };
    let count = element_count(batch);
    let (b_batch, &[b_rows, b_columns]) =
        layout.graph.shape(op.operands[1]).split_last_chunk().expect("rank 2 or more");
    // With one B for all, the batches of A are just more rows, and nothing is copied.
    let flat = if element_count(b_batch) == 1 {
        let depth = element_count(layout.graph.shape(op.operands[0])) / (count * height);
        op.operands[0] = layout.reshape(op.operands[0], &[1, count * height, depth]);
        op.operands[1] = layout.reshape(op.operands[1], &[1, b_rows, b_columns]);
        [1, count * height, width]
    } else {
        op.operands[..2].iter_mut().for_each(|operand| *operand = layout.stack(*operand, batch));
        [count, height, width]
    };
    types[0] = Type::new(ty.element(), &flat);
    let product = candidate.add_to(layout.graph)[0];
    smallvec![layout.reshape(product, ty.shape())]
}

struct Layout<'a> {
    graph: &'a mut Graph,
    location: Location,
}

impl Layout<'_> {
    /// The matrices of `value`, broadcast to `batch` and listed along one axis.
    fn stack(&mut self, value: ValueId, batch: &[usize]) -> ValueId {
        let mut own = Dims::from_elem(1, batch.len() + 2 - self.graph.shape(value).len());
        own.extend_from_slice(self.graph.shape(value));
        let matrix = &own[batch.len()..];
        let whole = [batch, matrix].concat();
        let multiples: Dims = whole.iter().zip(&own).map(|(whole, own)| whole / own).collect();
        let aligned = self.reshape(value, &own);
        let tiled = self.add(OpKind::Tile, aligned, &multiples, &whole);
        self.reshape(tiled, &[element_count(batch), matrix[0], matrix[1]])
    }

    fn reshape(&mut self, value: ValueId, shape: &[usize]) -> ValueId {
        self.add(OpKind::Reshape, value, shape, shape)
    }

    fn add(&mut self, kind: OpKind, value: ValueId, entries: &[usize], shape: &[usize]) -> ValueId {
        let entries = Tensor::from_ints(ElementType::Shape, &[entries.len()], entries.iter().map(|&n| n as i64));
        let operands = vec![value, self.graph.push_constant(entries, self.location.clone())];
        let ty = Type::new(self.graph.element(value), shape);
        self.graph.push_op(kind, operands, Attributes::new(), ty, self.location.clone())
    }
}
