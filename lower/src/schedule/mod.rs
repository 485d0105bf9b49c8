//! Turns each group into a kernel: its loops, its tiles and its packed constants.
//!
//! There are four families. [`map`] covers everything elementwise, with its reductions, pools, gathers and scatters;
//! [`contraction`], [`depthwise`] and [`transform`] compute an accumulator first. All finish through the same [`vectorize`]r.

mod access;
mod body;
mod border;
mod contraction;
mod depthwise;
mod frame;
mod halves;
mod map;
mod site;
mod summary;
mod tiling;
mod transform;
mod vectorize;

use std::cell::RefCell;

use crate::budget::Budget;
use crate::constants::Constants;
use crate::error::{Error, describe};
use crate::expr::Range;
use crate::fuse::{Fused, Group, IndexReference, Member, Storage};
use crate::ir::{self, Elem, Kernel};
use crate::pack::SLACK;
use crate::plan::{Place, Summary, Tile};
use crate::target::Target;
use crate::tensors::{AnchorKind, Def, Id, Product, Tensors, Weights};
use body::Body;
pub use frame::Argument;
use frame::Frame;
use vectorize::Vectorizer;

/// Kernels in running order, and the buffers between them, which have no addresses yet.
pub struct Scheduled {
    pub items: Vec<Item>,
    pub buffers: Vec<Allocation>,
    pub constants: Constants,
    pub input_bytes: Vec<usize>,
    pub output_bytes: Vec<usize>,
}

pub enum Item {
    Call(Box<Call>),
    /// Calls that take turns on each tile, and the buffer that is one thread's scratch memory.
    Pipeline {
        calls: Vec<Call>,
        scratch: usize,
        tiles: Vec<Tile>,
    },
    /// The next of the tensors' effects, and the buffers that it reads and writes.
    Effect {
        operands: Vec<usize>,
        results: Vec<usize>,
    },
}

impl Item {
    /// Each buffer that it touches, and whether it writes that.
    pub fn touches(&self) -> Vec<(usize, bool)> {
        match self {
            Item::Call(call) => call.touches().collect(),
            Item::Pipeline { calls, scratch, .. } => {
                calls.iter().flat_map(Call::touches).chain([(*scratch, true)]).collect()
            }
            Item::Effect { operands, results } => operands
                .iter()
                .map(|&buffer| (buffer, false))
                .chain(results.iter().map(|&buffer| (buffer, true)))
                .collect(),
        }
    }
}

impl Call {
    fn touches(&self) -> impl Iterator<Item = (usize, bool)> {
        let arguments =
            self.arguments.iter().zip(&self.kernel.buffers).filter_map(|(argument, declared)| match *argument {
                Argument::Buffer(buffer) => Some((buffer, declared.written)),
                Argument::Constant(_) => None,
            });
        arguments.chain(self.checks.iter().map(|check| (check.buffer, false)))
    }
}

pub struct Allocation {
    pub bytes: usize,
    pub home: Home,
}

pub enum Home {
    Arena,
    /// A window of it is at this offset in a pipeline's scratch memory.
    Scratch(usize),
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
    /// What it copies, if it does nothing else and the bytes keep their distances.
    pub copies: Option<Transfer>,
    pub summary: Summary,
}

/// Bytes of the buffer `from` go to the buffer `to`, `shift` bytes further on.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub from: usize,
    pub to: usize,
    pub shift: i64,
}

/// An [`IndexCheck`](crate::plan::IndexCheck) on a whole buffer.
pub struct Check {
    pub buffer: usize,
    pub count: usize,
    pub width: usize,
    pub max: u32,
    pub in_kernel: bool,
    pub operator: String,
}

pub fn schedule(tensors: &Tensors, mut fused: Fused, target: &Target, budget: &Budget) -> Result<Scheduled, Error> {
    let (mut buffers, constants) = (allocations(tensors, &fused), RefCell::new(Constants::default()));
    let mut ranges: Vec<Range> = tensors.all.iter().map(|tensor| tensor.range).collect();
    let mut needs_border: Vec<bool> = fused.buffers.iter().map(|storage| storage.padding.is_some()).collect();
    let (mut items, mut effects) = (Vec::new(), effects(tensors).peekable());
    for group in std::mem::take(&mut fused.groups) {
        let (turn, written) = (group.turn(tensors, &fused.buffers), group.store.buffer);
        items.extend(std::iter::from_fn(|| effects.next_if(|(id, _)| *id < turn)).map(|(_, item)| item));
        let frame = || Frame::new(&buffers, &constants, &budget.memo);
        if std::mem::take(&mut needs_border[written]) {
            for call in border::fill(&fused.buffers[written], written, frame, target) {
                items.push(Item::Call(verified(call)?.into()));
            }
        }
        let (before, origin) =
            (constants.borrow().bytes, tensors[group.anchor.map_or(group.root.id, |(id, _)| id)].origin);
        budget.affords(working_bytes(tensors, &group, target));
        budget.check(origin)?;
        let (preparation, call) = calls(tensors, &fused, &group, &mut ranges, frame(), *target);
        if let Some(preparation) = preparation {
            let handed = preparation.kernel.buffers.iter().filter(|buffer| buffer.written);
            buffers.extend(handed.map(|buffer| Allocation { bytes: buffer.bytes, home: Home::Arena }));
            items.push(Item::Call(verified(preparation)?.into()));
        }
        items.push(Item::Call(verified(call)?.into()));
        budget.spend(constants.borrow().bytes - before);
        budget.check(origin)?;
    }
    items.extend(effects.map(|(_, item)| item));
    let [input_bytes, output_bytes] =
        [&tensors.inputs, &tensors.outputs].map(|ids| ids.iter().map(|&id| tensors[id].bytes()).collect());
    Ok(Scheduled { items, buffers, constants: constants.into_inner(), input_bytes, output_bytes })
}

/// The kernel of one group, after the one that puts its input in order, if it needs that. It narrows the entry of `ranges`
/// for the tensor that it stores.
fn calls(
    tensors: &Tensors,
    fused: &Fused,
    group: &Group,
    ranges: &mut [Range],
    frame: Frame,
    mut target: Target,
) -> (Option<Call>, Call) {
    // A pool is a map with a reduction. Any other anchor has a tile of its own.
    let anchor = group.anchor.and_then(|(id, feed)| match &tensors[id].def {
        Def::Anchor(anchor) if !matches!(anchor.kind, AnchorKind::Pool(_)) => Some((&**anchor, &fused.feeds[feed])),
        _ => None,
    });
    target = anchor.map_or(target, |(anchor, _)| target.with_sums_in(anchor.accumulator()));
    let body = Body::build(tensors, fused, group, ranges, target.isa.arithmetic);
    if group.root.id.0 == group.store.buffer {
        ranges[group.store.buffer] = body.range;
    }
    if anchor.and_then(|(anchor, _)| anchor.product()).is_some_and(|product| product.multiply.input == Elem::F64) {
        // Each sum takes two registers.
        target.isa.registers /= 2;
    }
    let copies = body.transfer(&fused.buffers).filter(|_| group.anchor.is_none());
    let mut v = Vectorizer::new(body, frame, &fused.buffers, &target);
    let mut preparation = None;
    match anchor.map(|(anchor, feed)| (&anchor.kind, &anchor.window, feed)) {
        Some((AnchorKind::Contraction(product), window, feed)) => {
            preparation = contraction::emit(&mut v, window, product, feed);
        }
        Some((AnchorKind::Depthwise(product), window, feed)) => depthwise::emit(&mut v, window, product, feed),
        Some((AnchorKind::Transform(step), window, feed)) => transform::emit(&mut v, window, *step, feed),
        Some((AnchorKind::Pool(_), ..)) | None => map::emit(&mut v),
    }
    let checks = checks(tensors, group, &v.checked.take().unwrap_or_default());
    (
        preparation,
        Call { checks, overwrites: group.store.index.is_some(), copies, ..v.finish(summary::summary(tensors, group)) },
    )
}

/// About the most memory that making the constants of a group's kernel takes.
fn working_bytes(tensors: &Tensors, group: &Group, target: &Target) -> usize {
    /// A parameter, or a depthwise weight, is held as an i32 in several forms.
    const BYTES_AS_EXPRESSION: usize = 32;
    let of_member = |id: Id| match &tensors[id].def {
        Def::Constant { data, .. } if !data.is_splat() => data.len() * BYTES_AS_EXPRESSION,
        Def::Anchor(anchor)
            if let Some(Product { weights: Weights::Constant { encoded, matrix }, .. }) = anchor.product() =>
        {
            let weights = matrix.batches * matrix.positions * matrix.channels.next_multiple_of(target.lanes());
            if anchor.is_depthwise() {
                weights * BYTES_AS_EXPRESSION
            } else {
                if encoded.values.element().bits() == 6 { weights } else { 0 }
            }
        }
        _ => 0,
    };
    let computed = group.members.iter().filter(|(_, member)| matches!(member, Member::Computed(_)));
    computed.map(|(used, _)| of_member(used.id)).sum()
}

pub fn verified(call: Call) -> Result<Call, Error> {
    match ir::verify(&call.kernel) {
        Ok(()) => Ok(call),
        Err(fault) => Err(Error::Malformed {
            part: format!("the kernel for {}", call.summary.operators),
            fault: fault.to_string(),
        }),
    }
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

/// The kernel has `checked` some buffers against their maxima.
fn checks(tensors: &Tensors, group: &Group, checked: &[(usize, usize)]) -> Vec<Check> {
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
            in_kernel: checked.contains(&(index.buffer, index.max)),
            operator,
        })
    };
    reads.chain([&group.store]).filter_map(|reference| check(reference.index?)).collect()
}
