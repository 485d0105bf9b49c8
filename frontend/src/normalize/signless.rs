//! Replaces unsigned and quantized types by signless ones, and adapts the operators whose meaning depended on them.

use smallvec::smallvec;

use crate::graph::ElementType::{I32, I64};
use crate::graph::{
    AttrName, Attributes, Candidate, ElementType, Graph, Location, Op, Rebuild, ResizeMode, Results, Tensor, Type,
    ValueId,
};
use crate::operators::OpKind::{self, *};

/// How an operator comes to mean on signless types what it means on those written.
enum Adaptation {
    /// It moves or combines bits, or says itself how it reads them.
    Keep,
    /// A cast that must extend with zeros.
    ZeroExtend,
    /// A cast of floats that must saturate to the unsigned range.
    SaturateUnsigned,
    /// It compares. Flipping the top bit of every value turns the unsigned order into the signed one.
    FlipSigns,
}

fn adaptation(graph: &Graph, op: &Op, results: &[Type]) -> Option<Adaptation> {
    let operands = || op.operands.iter().map(|&operand| graph.ty(operand));
    if !operands().chain(results).any(Type::is_unsigned) {
        return Some(Adaptation::Keep);
    }
    match op.kind {
        Cast => {
            let (from, to) = (graph.ty(op.operands[0]), &results[0]);
            let widens = to.element().is_float() || to.element().bits() > from.element().bits();
            match from.element().is_float() {
                true => (to.element() != I64 && to.rank().is_some()).then_some(Adaptation::SaturateUnsigned),
                false if from.is_unsigned() && widens => Some(Adaptation::ZeroExtend),
                false => Some(Adaptation::Keep),
            }
        }
        Clamp | Maximum | Minimum | Greater | GreaterEqual | Argmax | Argmin | MaxPool2d | ReduceMax | ReduceMin => {
            let compared = operands().chain(results.iter().filter(|_| !gives_indices_or_truths(op.kind)));
            compared.into_iter().all(|ty| ty.is_unsigned() && ty.rank().is_some()).then_some(Adaptation::FlipSigns)
        }
        Resize => (op.resize_mode() == ResizeMode::NearestNeighbor).then_some(Adaptation::Keep),
        // An index with its top bit set is out of range however it is read.
        Gather | RowGather | RowGatherBlockScaled | RowGatherUnscaled | ReshapeUnscaled | Scatter | Const
        | Identity | Concat | Pad | Reshape | Reverse | Slice | Tile | Transpose | Select | BitwiseAnd | BitwiseOr
        | BitwiseXor | BitwiseNot | LogicalLeftShift | LogicalRightShift | Clz | Equal | Rescale | Dim | Custom
        | CondIf | WhileLoop | VariableRead | VariableWrite => Some(Adaptation::Keep),
        _ => None,
    }
}

fn gives_indices_or_truths(kind: OpKind) -> bool {
    matches!(kind, Greater | GreaterEqual | Argmax | Argmin)
}

/// Whether a verified operator can be given signless types.
pub(crate) fn has_signless_form(graph: &Graph, op: &Op) -> bool {
    let signless = op.operands.iter().chain(&op.results).all(|&value| !graph.ty(value).is_unsigned());
    let results = || op.results.iter().map(|&result| graph.ty(result).clone()).collect::<Vec<_>>();
    signless || adaptation(graph, op, &results()).is_some()
}

/// For a graph whose regions are isolated.
pub(super) fn make_signless(graph: Graph) -> Graph {
    let mut graph = Rebuild::new(graph).run(adapt);
    graph.forget_encodings();
    graph
}

fn adapt(graph: &mut Graph, mut candidate: Candidate) -> Results {
    candidate.op.regions = std::mem::take(&mut candidate.op.regions).into_iter().map(make_signless).collect();
    if candidate.constant.is_some() {
        return candidate.add_to(graph);
    }
    let Candidate { op, types, .. } = &mut candidate;
    let location = op.location.clone();
    match adaptation(graph, op, types).expect("the verifier refuses the others") {
        Adaptation::Keep => candidate.add_to(graph),
        Adaptation::ZeroExtend => {
            op.attributes.set(AttrName::InputUnsigned, true);
            candidate.add_to(graph)
        }
        Adaptation::SaturateUnsigned => {
            let wide = if types[0].element().bits() < 32 { I32 } else { I64 };
            let wide = Type::new(wide, types[0].shape());
            let narrow = std::mem::replace(&mut types[0], wide);
            let rounded = candidate.add_to(graph)[0];
            let positive = with_scalar(graph, Maximum, rounded, 0, &location);
            let held = with_scalar(graph, Minimum, positive, narrow.element().zero_extend(-1) as i64, &location);
            smallvec![graph.push_op(Cast, vec![held], Attributes::new(), narrow, location)]
        }
        Adaptation::FlipSigns => {
            let (kind, element) = (op.kind, graph.element(op.operands[0]));
            let top_bit = top_bit(element);
            for operand in &mut op.operands {
                *operand = with_scalar(graph, BitwiseXor, *operand, top_bit, &location);
            }
            for bound in [AttrName::MinVal, AttrName::MaxVal].into_iter().filter(|_| kind == Clamp) {
                op.attributes.set(bound, element.wrap(op.int(bound) ^ top_bit));
            }
            let result = candidate.add_to(graph)[0];
            match gives_indices_or_truths(kind) {
                true => smallvec![result],
                false => smallvec![with_scalar(graph, BitwiseXor, result, top_bit, &location)],
            }
        }
    }
}

fn top_bit(element: ElementType) -> i64 {
    element.int_range().0
}

/// Adds a binary operator of a ranked `value` and a constant.
fn with_scalar(graph: &mut Graph, kind: OpKind, value: ValueId, scalar: i64, location: &Location) -> ValueId {
    let ty = graph.ty(value).clone();
    let scalar = Tensor::from_ints(ty.element(), &vec![1; ty.shape().len()], [scalar]);
    let scalar = graph.push_constant(scalar, location.clone());
    graph.push_op(kind, vec![value, scalar], Attributes::new(), ty, location.clone())
}
