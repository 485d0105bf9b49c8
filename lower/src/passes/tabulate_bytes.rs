//! Replaces a chain of maps from one i8 to another by a table, where looking that up is cheaper.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::rewrite::Rewritten;
use crate::budget::Budget;
use crate::expr::{Access, Exprs, Node, Range};
use crate::formula::{Formula, Table};
use crate::ir::Elem;
use crate::target::{InstructionSet, Target};
use crate::tensors::{Def, Id, Tensors};

/// A tensor that is a function of one i8 tensor alone.
#[derive(Clone)]
struct ByteFunction {
    source: Id,
    /// Its value for -128 to 127.
    table: Rc<[i32]>,
    /// The operations that compute it from `source`.
    cost: usize,
}

pub fn tabulate_bytes<'a>(mut tensors: Tensors<'a>, _: &Budget, target: &Target) -> Rewritten<'a> {
    // A lookup also has to make its index unsigned.
    let (uses, lookup) = (tensors.uses(), target.isa.lookup_instructions + 1);
    let mut functions = FxHashMap::default();
    for id in tensors.ids() {
        let Some(mut function) = byte_function(&tensors, id, &functions, &target.isa) else { continue };
        let is_byte = tensors[id].elem == Elem::I8;
        if is_byte && function.cost > lookup {
            function.cost = lookup;
            let formula = Formula::Lookup(Table(function.table.clone()));
            tensors.all[id.0].def = Def::Map { operands: vec![function.source], formula };
        }
        // Whatever reached past shared bytes would only be one more reader of what came before them.
        if !is_byte || uses[id.0] == 1 {
            functions.insert(id, function);
        }
    }
    Ok(tensors)
}

/// Runs a map on all 256 values of a byte, if its operands depend on nothing else.
fn byte_function(
    tensors: &Tensors,
    id: Id,
    known: &FxHashMap<Id, ByteFunction>,
    isa: &InstructionSet,
) -> Option<ByteFunction> {
    let Def::Map { operands, formula } = &tensors[id].def else { return None };
    let mut e = Exprs::new(isa.arithmetic);
    let (mut source, mut cost, mut all_values, mut unknowns) = (None, 0, Vec::new(), Vec::new());
    for (position, &id) in operands.iter().enumerate() {
        let tensor = &tensors[id];
        let function = match (&tensor.def, known.get(&id)) {
            (Def::Constant { data, .. }, _) if data.is_splat() || data.len() == 1 => {
                let constant = e.constant(tensor.elem.computed(), data.int(0));
                all_values.push(constant);
                unknowns.push(constant);
                continue;
            }
            (_, Some(function)) => function.clone(),
            _ if tensor.range == Range::of(Elem::I8) && tensor.elem == Elem::I8 => {
                ByteFunction { source: id, table: (-128..128).collect(), cost: 0 }
            }
            _ => return None,
        };
        if *source.get_or_insert(function.source) != function.source {
            return None;
        }
        cost += function.cost;
        unknowns.push(e.leaf(Node::Read(position), Elem::I32, Range::around(&function.table)));
        all_values.push(e.parameter(Elem::I32, Access(0), function.table));
    }
    let (source, tabulated, general) = (source?, formula.build(&mut e, &all_values), formula.build(&mut e, &unknowns));
    let table = e.values(tabulated).filter(|_| e.elem(tabulated) == Elem::I32)?;
    let lookups = e.live(general).into_iter().filter(|&expr| matches!(e.node(expr), Node::Lookup { .. })).count();
    let cost = (cost + e.cost(general) + lookups * (isa.lookup_instructions - 1)).min(usize::from(u16::MAX));
    Some(ByteFunction { source, table: table.iter().copied().cycle().take(256).collect(), cost })
}
