//! Makes each region take exactly its operator's operands.
//!
//! A captured constant is copied into the region, and so are the operators that compute a captured shape, since only
//! tensors can be operands. Any other capture becomes an operand, which a loop's body yields unchanged.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Candidate, ElementType, Graph, Op, Rebuild, Results, ValueId};
use crate::operators::OpKind;

pub(super) fn isolate_regions(graph: Graph) -> Graph {
    Rebuild::new(graph).run(isolate)
}

/// The values around an operator that its regions need, in the order of their definitions.
#[derive(Default)]
struct Imports {
    copied: Vec<ValueId>,
    passed: Vec<ValueId>,
}

impl Imports {
    fn of(around: &Graph, op: &Op) -> Self {
        let mut pending: Vec<_> = op.regions.iter().flat_map(Graph::captures).map(|capture| capture.outer).collect();
        let (mut imports, mut seen) = (Self::default(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            match around.producer(value) {
                _ if !seen.insert(value) => {}
                Some(op) if op.kind.is_constant() || around.element(value) == ElementType::Shape => {
                    pending.extend(&op.operands);
                    imports.copied.push(value);
                }
                _ => imports.passed.push(value),
            }
        }
        imports.copied.sort();
        imports.passed.sort();
        imports
    }
}

fn isolate(around: &mut Graph, mut candidate: Candidate) -> Results {
    let imports = Imports::of(around, &candidate.op);
    let (op, results) = (&mut candidate.op, candidate.types.len());
    let is_loop = op.kind == OpKind::WhileLoop;
    let regions = std::mem::take(&mut op.regions).into_iter().enumerate();
    op.regions = regions.map(|(index, region)| import(around, region, &imports, is_loop && index == 1)).collect();
    op.operands.extend(&imports.passed);
    if is_loop {
        candidate.types.extend(imports.passed.iter().map(|&value| around.ty(value).clone()));
    }
    candidate.add_to(around)[..results].into()
}

/// The region with `imports` in place of its captures, and then its own regions isolated.
fn import(around: &Graph, region: Graph, imports: &Imports, yields_passed: bool) -> Graph {
    let mut rebuild = Rebuild::new(region);
    let mut inside = FxHashMap::default();
    for &value in &imports.passed {
        let name = format!("captured_{}", rebuild.new.inputs().len());
        inside.insert(value, rebuild.new.push_input(name, around.ty(value).clone()));
    }
    for &value in &imports.copied {
        let mut op = around.producer(value).expect("only results are copied").clone();
        op.operands.iter_mut().for_each(|operand| *operand = inside[operand]);
        let copy =
            Candidate { constant: around.constant(value).cloned(), ..Candidate::new(op, around.ty(value).clone()) };
        inside.insert(value, copy.add_to(&mut rebuild.new)[0]);
    }
    for capture in rebuild.old.captures().to_vec() {
        rebuild.define(capture.inner, inside[&capture.outer]);
    }
    let mut region = rebuild.run(isolate);
    for value in imports.passed.iter().filter(|_| yields_passed) {
        region.add_output(format!("captured_{}", region.outputs().len()), inside[value]);
    }
    region
}
