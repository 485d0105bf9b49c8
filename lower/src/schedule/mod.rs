//! Turns each group into a kernel: its loops, its tiles and its packed constants.
//!
//! There are three families. [`map`] covers everything elementwise, with its reductions, pools, gathers and scatters;
//! [`contraction`] and [`depthwise`] compute an accumulator first. All finish through the same [`vectorize`]r.

mod access;
mod body;
mod border;
mod contraction;
mod depthwise;
mod frame;
mod map;
mod site;
mod tiling;
mod vectorize;
mod weights;

use std::cell::RefCell;

use crate::budget::Budget;
use crate::constants::Constants;
use crate::expr::Range;
use crate::fuse::{Fused, Group, IndexReference, Member, Storage};
use crate::ir::{self, Elem, Kernel};
use crate::plan::{Place, Summary};
use crate::tensors::{AnchorKind, Def, Id, Tensors};
use crate::{Error, Target, describe};
use body::Body;
pub use frame::Argument;
use frame::Frame;
use vectorize::Vectorizer;

/// Bytes after each buffer of our own, so that a back end can read a whole register where fewer lanes are asked for.
pub const SLACK: usize = 64;

/// Kernels in running order, and the buffers between them, which have no addresses yet.
pub struct Scheduled {
    pub items: Vec<Item>,
    pub buffers: Vec<Allocation>,
    pub constants: Constants,
    pub input_bytes: Vec<usize>,
    pub output_bytes: Vec<usize>,
}

pub enum Item {
    Call(Call),
    /// The next of the tensors' effects, and the buffers that it reads and writes.
    Effect {
        operands: Vec<usize>,
        results: Vec<usize>,
    },
}

pub struct Allocation {
    pub bytes: usize,
    pub home: Home,
}

pub enum Home {
    Arena,
    Caller(Place),
    Constant(tosajit_frontend::Tensor),
}

pub struct Call {
    pub kernel: Kernel,
    /// One for each of the kernel's buffers.
    pub arguments: Vec<Argument>,
    pub checks: Vec<Check>,
    /// It writes over what earlier calls wrote to the same buffer, and not beside it.
    pub overwrites: bool,
    pub summary: Summary,
}

/// An [`IndexCheck`](crate::plan::IndexCheck) on a whole buffer.
pub struct Check {
    pub buffer: usize,
    pub count: usize,
    pub width: usize,
    pub max: u32,
    pub operator: String,
}

pub fn schedule(tensors: &Tensors, mut fused: Fused, target: &Target, budget: &Budget) -> Result<Scheduled, Error> {
    let (buffers, constants) = (allocations(tensors, &fused), RefCell::new(Constants::default()));
    let mut ranges: Vec<Range> = tensors.all.iter().map(|tensor| tensor.range).collect();
    let mut needs_border: Vec<bool> = fused.buffers.iter().map(|storage| storage.padding.is_some()).collect();
    let (mut items, mut effects) = (Vec::new(), effects(tensors).peekable());
    let verified = |call: Call| match ir::verify(&call.kernel) {
        Ok(()) => Ok(Item::Call(call)),
        Err(fault) => Err(Error::Malformed { operators: call.summary.operators, fault }),
    };
    for group in std::mem::take(&mut fused.groups) {
        let turn = group.turn(tensors, &fused.buffers);
        items.extend(std::iter::from_fn(|| effects.next_if(|(id, _)| *id < turn)).map(|(_, item)| item));
        let written = group.store.buffer;
        if std::mem::take(&mut needs_border[written]) {
            items.push(verified(border::fill(
                &fused.buffers[written],
                written,
                Frame::new(&buffers, &constants),
                target,
            ))?);
        }
        let tiled = group
            .anchor
            .is_some_and(|(id, _)| matches!(&tensors[id].def, Def::Anchor(anchor) if anchor.product().is_some()));
        let body = Body::build(
            tensors,
            &fused,
            &group,
            &ranges,
            if tiled { target.tile_arithmetic } else { target.arithmetic },
        );
        if group.root.id.0 == written {
            ranges[written] = body.range;
        }
        // A sum of f64 takes two registers.
        let doubles = tiled && group.anchor.is_some_and(|(id, _)| tensors[id].elem == Elem::F64);
        let target = &Target { registers: target.registers >> u32::from(doubles), ..target.clone() };
        let mut vectorizer = Vectorizer::new(body, Frame::new(&buffers, &constants), &fused.buffers, target);
        match group.anchor.map(|(id, feed)| (&tensors[id].def, &fused.feeds[feed])) {
            Some((Def::Anchor(anchor), feed)) => match &anchor.kind {
                AnchorKind::Contraction(product) => contraction::emit(&mut vectorizer, &anchor.window, product, feed),
                AnchorKind::Depthwise(product) => depthwise::emit(&mut vectorizer, &anchor.window, product, feed),
                AnchorKind::Pool(_) => map::emit(&mut vectorizer),
            },
            _ => map::emit(&mut vectorizer),
        }
        let before = constants.borrow().bytes;
        let mut call = vectorizer.finish(summary(tensors, &group));
        budget.spend(constants.borrow().bytes - before);
        budget.check(|| {
            tensors[group.anchor.map_or(group.root.id, |(id, _)| id)].origin.map_or("a copy".into(), describe)
        })?;
        call.kernel.tiled = tiled;
        items.push(verified(Call {
            checks: checks(tensors, &group),
            overwrites: group.store.index.is_some(),
            ..call
        })?);
    }
    items.extend(effects.map(|(_, item)| item));
    let [input_bytes, output_bytes] =
        [&tensors.inputs, &tensors.outputs].map(|ids| ids.iter().map(|&id| tensors[id].bytes()).collect());
    Ok(Scheduled { items, buffers, constants: constants.into_inner(), input_bytes, output_bytes })
}

fn effects(tensors: &Tensors) -> impl Iterator<Item = (Id, Item)> {
    tensors.all.iter().enumerate().filter_map(|(index, tensor)| {
        let Def::Effect(operands) = &tensor.def else { return None };
        let results = (index + 1..tensors.all.len()).take_while(|&next| matches!(tensors.all[next].def, Def::Result));
        let operands = operands.iter().map(|id| id.0).collect();
        Some((Id(index), Item::Effect { operands, results: results.collect() }))
    })
}

fn allocations(tensors: &Tensors, fused: &Fused) -> Vec<Allocation> {
    let in_arena = |storage: &Storage| Allocation { bytes: storage.bytes() + SLACK, home: Home::Arena };
    let mut buffers: Vec<Allocation> = fused.buffers.iter().map(in_arena).collect();
    for (buffer, tensor) in buffers.iter_mut().zip(&tensors.all) {
        match &tensor.def {
            Def::Input(index) => {
                *buffer = Allocation { bytes: tensor.bytes(), home: Home::Caller(Place::Input(*index)) }
            }
            Def::Constant { data, .. } if tensor.is_given() => buffer.home = Home::Constant(data.clone()),
            _ => {}
        }
    }
    for (index, &id) in tensors.outputs.iter().enumerate() {
        buffers[id.0] = Allocation { bytes: tensors[id].bytes(), home: Home::Caller(Place::Output(index)) };
    }
    buffers
}

fn checks(tensors: &Tensors, group: &Group) -> Vec<Check> {
    let reads = group
        .members
        .iter()
        .rev()
        .filter_map(|(_, member)| if let Member::Read(read) = member { Some(read) } else { None });
    let check = |index: IndexReference| {
        let (indices, operator) = (&tensors.all[index.buffer], describe(tensors[index.checked_for?].origin?));
        Some(Check {
            buffer: index.buffer,
            count: indices.len,
            width: indices.elem.bytes(),
            max: index.max as u32,
            operator,
        })
    };
    reads.chain([&group.store]).filter_map(|reference| check(reference.index?)).collect()
}

fn summary(tensors: &Tensors, group: &Group) -> Summary {
    let computed =
        group.members.iter().rev().filter(|(_, member)| !matches!(member, Member::Read(read) if read.index.is_none()));
    let assembled = tensors.all.get(group.store.buffer).filter(|tensor| matches!(tensor.def, Def::Assemble(_)));
    let mut operators: Vec<&str> = Vec::new();
    for op in computed.map(|(used, _)| &tensors[used.id]).chain(assembled).filter_map(|tensor| tensor.origin) {
        if !operators.contains(&op.kind.name()) {
            operators.push(op.kind.name());
        }
    }
    let operators = if operators.is_empty() { "copy".to_owned() } else { operators.join("+") };

    let text = |extents: &[usize]| extents.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
    let (shapes, macs) = match group.anchor.map(|(id, _)| (&tensors[id].def, tensors[id].len)) {
        Some((Def::Anchor(anchor), len)) => {
            let window = &anchor.window;
            let depth = match anchor.kind {
                AnchorKind::Pool(_) => 0,
                AnchorKind::Contraction(_) => window.input[3],
                AnchorKind::Depthwise(_) => 1,
            };
            let shapes = format!("{} * {} -> {}", text(&window.input), text(&window.kernel), text(&window.output));
            (shapes, (len as u64).saturating_mul((window.taps() * depth) as u64))
        }
        _ => (text(&group.domain.dims.iter().map(|dim| dim.extent).collect::<Vec<_>>()), 0),
    };
    Summary { operators, shapes, macs, ..Summary::default() }
}
