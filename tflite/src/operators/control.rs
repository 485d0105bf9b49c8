//! Operators that call subgraphs, and those on resource variables.

use std::cell::Cell;
use std::iter::zip;

use tosajit_frontend::ElementType::Bool;

use crate::error::Result;
use crate::file::schema;
use crate::legalize::{Node, Slot};
use crate::tosa::{Val, Vals};

/// The tensors that a region of TOSA must yield for these.
fn flattened<'a>(slots: &[Slot<'a>]) -> Vals<'a> {
    let parts = |slot: &Slot<'a>| match *slot {
        Slot::Real(x) => vec![x],
        Slot::Complex(parts) => parts.to_vec(),
        Slot::Resource(_) => Vec::new(),
    };
    slots.iter().flat_map(parts).collect()
}

/// The inverse, for slots of the same kinds as `like`.
fn restored<'a>(values: Vals<'a>, like: &[Slot<'a>]) -> Vec<Slot<'a>> {
    let mut values = values.into_iter();
    let mut next = || values.next().expect("they were flattened from such slots");
    let slot = |slot: &Slot<'a>| match *slot {
        Slot::Real(_) => Slot::Real(next()),
        Slot::Complex(_) => Slot::Complex([next(), next()]),
        resource => resource,
    };
    like.iter().map(slot).collect()
}

fn check_kinds(a: &[Slot], b: &[Slot]) -> Result<()> {
    let is_alike = |(a, b): (&Slot, &Slot)| match (a, b) {
        (Slot::Resource(a), Slot::Resource(b)) => a == b,
        _ => matches!((a, b), (Slot::Real(_), Slot::Real(_)) | (Slot::Complex(_), Slot::Complex(_))),
    };
    ensure!(a.len() == b.len(), "its subgraphs do not agree on how many tensors there are");
    ensure!(zip(a, b).all(is_alike), unsupported!("which variable a tensor names is known only at run time"));
    Ok(())
}

fn branch<'a>(condition: Val<'a>, arm: &dyn Fn(bool) -> Result<Vec<Slot<'a>>>) -> Result<Vec<Slot<'a>>> {
    let kinds: Cell<Option<Vec<Slot>>> = Cell::new(None);
    let values = condition.b.branch(condition, &|holds| {
        let slots = arm(holds)?;
        kinds.replace(Some(slots.clone())).map_or(Ok(()), |other| check_kinds(&other, &slots))?;
        Ok(flattened(&slots))
    })?;
    Ok(restored(values, &kinds.take().unwrap_or_default()))
}

pub fn if_else<'a>(node: &Node<'a>) -> Result<Vec<Slot<'a>>> {
    let (options, arguments): (schema::IfOptions, _) = (node.options()?, node.slots(1)?);
    let subgraphs = [options.else_subgraph_index()?, options.then_subgraph_index()?];
    branch(node.val(0)?.cast(Bool)?, &|holds| node.walk.call(subgraphs[usize::from(holds)], &arguments))
}

/// An index that is out of range takes the last branch.
pub fn case<'a>(node: &Node<'a>) -> Result<Vec<Slot<'a>>> {
    fn from<'a>(node: &Node<'a>, first: usize, subgraphs: &[i32]) -> Result<Vec<Slot<'a>>> {
        let (lower, upper) = subgraphs.split_at(subgraphs.len() / 2);
        if lower.is_empty() {
            return node.walk.call(*upper.first().ok_or_else(|| invalid!("it has no branches"))?, &node.slots(1)?);
        }
        let (index, middle) = (node.val(0)?.as_indices()?, first + lower.len());
        let is_lower = index.ge(0)?.and(index.lt(middle as i64)?)?;
        branch(is_lower, &|holds| if holds { from(node, first, lower) } else { from(node, middle, upper) })
    }
    let subgraphs = node.options::<schema::StablehloCaseOptions>()?.branch_subgraph_indices()?;
    from(node, 0, &subgraphs.iter().collect::<Result<Vec<_>>>()?)
}

pub fn while_loop<'a>(node: &Node<'a>) -> Result<Vec<Slot<'a>>> {
    let (options, initial): (schema::WhileOptions, _) = (node.options()?, node.slots(0)?);
    let body = node.walk.file.subgraph(options.body_subgraph_index()?)?.table;
    // What the body only passes on is not carried, so that weights and sizes stay constants.
    let changes =
        |index: usize| Ok(body.inputs()?.at(index as i64, "input")? != body.outputs()?.at(index as i64, "output")?);
    let changes = (0..initial.len()).map(changes).collect::<Result<Vec<bool>>>()?;
    let carried = |slots: &[Slot<'a>]| Vec::from_iter(zip(slots, &changes).filter(|pair| *pair.1).map(|pair| *pair.0));
    let all = |state: Vals<'a>| {
        let mut state = restored(state, &carried(&initial)).into_iter();
        Vec::from_iter(
            zip(&initial, &changes).map(|(&slot, &changes)| if changes { state.next().unwrap_or(slot) } else { slot }),
        )
    };
    let test = |state| match node.walk.call(options.cond_subgraph_index()?, &all(state))?[..] {
        [holds] => holds.real(),
        _ => Err(invalid!("its condition must have one result")),
    };
    let turn = |state| {
        let next = node.walk.call(options.body_subgraph_index()?, &all(state))?;
        check_kinds(&initial, &next).map(|()| flattened(&carried(&next)))
    };
    Ok(all(node.b.repeat(&flattened(&carried(&initial)), test, turn)?))
}

pub fn composite<'a>(node: &Node<'a>) -> Result<Vec<Slot<'a>>> {
    node.walk
        .call(node.options::<schema::StableHLOCompositeOptions>()?.decomposition_subgraph_index()?, &node.slots(0)?)
}

pub fn call_once<'a>(node: &Node<'a>) -> Result<Vec<Slot<'a>>> {
    let subgraph = node.options::<schema::CallOnceOptions>()?.init_subgraph_index()?;
    node.walk.variables.initialize(node.b, subgraph, || node.walk.call(subgraph, &[]).map(drop)).map(|()| Vec::new())
}

pub fn var_handle<'a>(node: &Node<'a>) -> Result<Vec<Slot<'a>>> {
    let options: schema::VarHandleOptions = node.options()?;
    let (container, name) = (options.container()?, options.shared_name()?);
    node.b.budget.spend(container.len() + name.len())?;
    Ok(vec![Slot::Resource(node.walk.variables.resource(container, name))])
}

fn resource(node: &Node) -> Result<usize> {
    let Slot::Resource(number) = node.slot(0)? else { return Err(invalid!("its first operand must be a resource")) };
    Ok(number)
}

pub fn read_variable<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let out = node.out()?;
    node.walk.variables.read(resource(node)?, node.b.splat(out.element()?, &out.shape()?, out.zero()?)?)
}

pub fn assign_variable<'a>(node: &Node<'a>) -> Result<Vec<Slot<'a>>> {
    node.walk.variables.write(resource(node)?, node.val(1)?).map(|()| Vec::new())
}
