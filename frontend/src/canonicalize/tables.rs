//! Makes an i16 `table` interpolate exactly, however steep it is.
//!
//! The specification has each slope fit i16, and kernels rely on that. ExecuTorch does not see to it, as at the pole of a
//! reciprocal. Interpolation is linear, so such a table is twice that of its entries' halves, and that of their last bits.

use smallvec::smallvec;

use crate::graph::ElementType::I16;
use crate::graph::{AttrName, Attributes, Graph, Rebuild, Tensor, Type};
use crate::operators::OpKind::*;
use crate::requires::is_gentle_table;

/// For a graph of static shapes, whose regions are isolated.
pub(super) fn split_steep_tables(graph: Graph) -> Graph {
    if !graph.has_op(|op| op.kind == Table) {
        return graph;
    }
    Rebuild::new(graph).run(|graph, mut candidate| {
        let op = &mut candidate.op;
        op.regions = std::mem::take(&mut op.regions).into_iter().map(split_steep_tables).collect();
        if op.kind != Table || is_gentle_table(graph, op) {
            return candidate.add_to(graph);
        }
        let (input, table) = (op.operands[0], op.operands[1]);
        let (entries, result) = (graph.ty(table).clone(), &candidate.types[0]);
        let one = graph.push_constant(Tensor::from_ints(I16, &[1], [1]), op.location.clone());
        let mut add = |kind, operands: [_; 2], attributes, ty: &Type| {
            graph.push_op(kind, operands.into(), attributes, ty.clone(), op.location.clone())
        };
        let none = Attributes::new;
        let halves = add(ArithmeticRightShift, [table, one], none().with(AttrName::Round, false), &entries);
        let last_bits = add(BitwiseAnd, [table, one], none(), &entries);
        let [half, rest] = [halves, last_bits].map(|part| add(Table, [input, part], none(), result));
        let twice = add(Add, [half, half], none(), result);
        smallvec![add(Add, [twice, rest], none(), result)]
    })
}
