//! Brings a verified graph to its canonical form, and keeps it valid.
//!
//! In a canonical graph every type is signless and as exact as inference makes it, a shape value that is known is a
//! `const_shape`, and a region takes exactly its operator's operands. Each pass is one copy of the graph in
//! topological order, which leaves dead code behind and keeps operators with effects in their order.

mod batches;
mod blocks;
mod compact;
mod merge;
mod rewrites;
mod simplify;
mod tables;

pub use self::blocks::names_of_scales;
pub use self::rewrites::rewrite_names;
use crate::error::Error;
use crate::graph::Graph;
use crate::normalize::normalize;
use crate::requires::check_folded_constants;
use crate::verify::{infer, infer_static_shapes, verify_rewritten};

#[derive(Clone, Copy, Debug)]
pub struct CanonicalizeOptions {
    /// Whether operators on constant tensors are evaluated now. Shapes always are.
    pub fold_constants: bool,
}

impl Default for CanonicalizeOptions {
    fn default() -> Self {
        Self { fold_constants: true }
    }
}

/// The canonical form of a verified graph. Inputs and outputs keep their names and order, and dynamic shapes stay.
pub fn canonicalize(graph: Graph, options: CanonicalizeOptions) -> Graph {
    canonicalize_traced(graph, options, &mut |_| {})
}

/// Is told the name of each rewrite that is applied.
type Trace<'a> = dyn FnMut(&'static str) + 'a;

/// As [`canonicalize`], for those who must know which rewrites applied.
pub fn canonicalize_traced(mut graph: Graph, options: CanonicalizeOptions, trace: &mut Trace) -> Graph {
    infer(&mut graph, &mut |_, _, _| {});
    simplify::simplify(normalize(graph), options, trace)
}

/// Verifies a graph for inputs of these shapes, and gives the canonical form that the compiler takes.
///
/// In it every shape is static, and `const_shape` is the only shape operator. There are no adaptive pools, no entry of a
/// shape operand is -1, and the operands of a `matmul` or `matmul_t` have rank 3 and one batch size. No type is
/// block-scaled: an input or output that was is now its values, and then one more for its scales. No constant
/// table has a slope past i16.
pub fn specialize(graph: &Graph, input_shapes: &[&[usize]], options: &CanonicalizeOptions) -> Result<Graph, Error> {
    let graph = blocks::split_blocks(normalize(infer_static_shapes(graph, input_shapes)?));
    let graph = tables::split_steep_tables(batches::flatten_batches(graph));
    // Folding can turn a bad zero point or shift into a constant, and a broadcast can pass the limit on sizes.
    let graph = verify_rewritten(simplify::simplify(graph, *options, &mut |_| {}))?;
    check_folded_constants(&graph).map(|()| graph)
}
