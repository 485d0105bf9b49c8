//! The tensors that one kernel computes, and the rules for taking in one more.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Storage;
use crate::domain::{Domain, Walk};
use crate::expr::Access;
use crate::layout::Layout;
use crate::target::Accumulator;
use crate::tensors::{AnchorKind, Def, Id, Index, Tensors};

/// Bounds on one kernel, which keep its code small and its pointers in registers.
const MAX_COMPUTED: usize = 64;
const MAX_MEMBERS: usize = 400;

/// A tensor as a kernel sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    pub id: Id,
    pub access: Access,
}

/// Elements of a buffer, which are read or written.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub buffer: usize,
    pub access: Access,
    pub index: Option<IndexReference>,
}

/// An [`Index`] in the terms of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct IndexReference {
    pub buffer: usize,
    pub access: Access,
    pub stride: usize,
    pub max: usize,
    /// The tensor whose operator is to blame for an index out of range.
    pub checked_for: Option<Id>,
}

#[derive(Clone, Debug)]
pub enum Member {
    /// By its definition, from these operands.
    Computed(SmallVec<[Use; 2]>),
    Read(Reference),
}

#[derive(Clone, Debug)]
pub struct Group {
    pub domain: Domain,
    pub store: Reference,
    pub root: Use,
    /// Users before their operands.
    pub members: Vec<(Use, Member)>,
    /// The anchor, and the index of its feed.
    pub anchor: Option<(Id, usize)>,
    /// The anchor that the group's elementwise operators lead back to.
    pub awaited: Option<Id>,
    computed: usize,
    reductions: Vec<Use>,
    is_costly: bool,
}

/// A row of up to this many elements stays in registers from one pass to the next, on any CPU.
const SHORT_ROW: usize = 32;

impl Group {
    /// A group that stores all `len` elements of `root` through each of `layouts` in turn.
    pub fn storing(root: Id, len: usize, buffer: usize, layouts: &[&Layout]) -> Option<Group> {
        let mut domain = Domain::new(&[len], false);
        let access = layouts.iter().try_fold(Domain::IDENTITY, |access, layout| domain.compose(access, layout))?;
        let (store, root) = (Reference { buffer, access, index: None }, Use { id: root, access: Domain::IDENTITY });
        Some(Group {
            domain,
            store,
            root,
            members: Vec::new(),
            anchor: None,
            awaited: None,
            computed: 0,
            reductions: Vec::new(),
            is_costly: false,
        })
    }

    /// A group that only copies the tensor `id`.
    pub fn copying(domain: Domain, id: Id, read: Reference, store: Reference) -> Group {
        let root = Use { id, access: Domain::IDENTITY };
        Group {
            domain,
            store,
            root,
            members: vec![(root, Member::Read(read))],
            anchor: None,
            awaited: None,
            computed: 0,
            reductions: Vec::new(),
            is_costly: false,
        }
    }

    /// Groups can run in the order of these tensors.
    pub fn turn(&self, tensors: &Tensors, buffers: &[Storage]) -> Id {
        let stored = buffers[self.store.buffer].tensor;
        let in_order = matches!(&tensors[stored].def, Def::Assemble { pieces, .. } if pieces.last().is_some_and(|piece| piece.index.is_some()));
        if self.anchor.is_some() && !in_order { self.root.id } else { stored }
    }

    pub fn index(&mut self, owner: Id, access: Access, index: &Index) -> Option<IndexReference> {
        let access = self.domain.compose(access, &index.layout)?;
        let checked_for = index.checked.then_some(owner);
        Some(IndexReference { buffer: index.indices.0, access, stride: index.stride, max: index.max, checked_for })
    }

    /// The domain in which the group could compute `anchor` for `access`.
    pub fn domain_for(&self, tensors: &Tensors, anchor: Id, access: Access) -> Option<Domain> {
        let Def::Anchor(def) = &tensors[anchor].def else { return None };
        // A depthwise tile finishes its sums between its multiplies, and has no registers to spare for a long function.
        // The unit that has the matrix is slower at one than the core is.
        let has_room = !(self.is_costly && (def.is_depthwise() || def.accumulator() == Accumulator::Matrix));
        let free = has_room && self.store.index.is_none() && self.awaited.is_none_or(|awaited| awaited == anchor);
        let domain = self.domain.aligned_with(access, &def.window.output).filter(|_| free)?;
        (def.window.output[3] == 1 || domain.stride(self.store.access, 3) == 1).then_some(domain)
    }

    /// Whether the kernel would compute elements of a tensor more than once. It does not along the innermost and the
    /// reduced dimensions, out of whose loops such values are hoisted.
    pub fn repeats(&self, access: Access) -> bool {
        let hoisted =
            |dim: usize| self.domain.dims[dim].reduced || dim + 1 == self.domain.dims.len() && self.anchor.is_none();
        !self.domain.broadcast_dims(access).all(hoisted)
    }

    /// Whether more than one pass over a long row would compute `used`: each reduction is a pass, and so is the store.
    pub fn has_several_passes(&self, used: Use) -> bool {
        if self.domain.reduced_dims().map(|dim| self.domain.dims[dim].extent).product::<usize>() <= SHORT_ROW {
            return false;
        }
        // A pass is named by its reduction, and a tensor that is in several has no name.
        let mut passes = FxHashMap::from_iter([(self.root, Some(None))]);
        for (member, operands) in &self.members {
            let (Member::Computed(operands), Some(&own)) = (operands, passes.get(member)) else { continue };
            for &operand in operands {
                let is_reduction = self.reductions.contains(member);
                let pass = if is_reduction { Some(Some(*member)) } else { own };
                passes.entry(operand).and_modify(|known| *known = known.filter(|_| *known == pass)).or_insert(pass);
            }
        }
        passes.get(&used) == Some(&None)
    }

    /// Makes `used` a member by its definition, or leaves the group as it was. An anchor takes the feed `next_feed`.
    pub fn compute(&mut self, tensors: &Tensors, used: Use, next_feed: usize) -> Option<&Member> {
        let def = &tensors[used.id].def;
        let costs = matches!(def, Def::Map { .. } | Def::Reduce { .. } | Def::Gather { .. });
        if costs && (self.computed == MAX_COMPUTED || self.members.len() >= MAX_MEMBERS) {
            return None;
        }
        let before = (!matches!(def, Def::Map { .. })).then(|| self.domain.clone());
        let Some(member) = self.member(tensors, used, next_feed) else {
            self.domain = before?;
            return None;
        };
        self.computed += usize::from(costs);
        self.is_costly |= matches!(def, Def::Map { formula, .. } if formula.is_costly());
        self.reductions.extend(matches!(def, Def::Reduce { .. }).then_some(used));
        self.members.push((used, member));
        self.members.last().map(|(_, member)| member)
    }

    fn member(&mut self, tensors: &Tensors, Use { id, access }: Use, next_feed: usize) -> Option<Member> {
        let from = |id: Id, access: Access| Member::Computed(SmallVec::from_slice(&[Use { id, access }]));
        Some(match &tensors[id].def {
            Def::Map { operands, .. } => Member::Computed(operands.iter().map(|&id| Use { id, access }).collect()),
            Def::View { source, layout } => from(*source, self.domain.compose(access, layout)?),
            Def::Reduce { source, count, inner, .. } => {
                let dim = self.dim_to_reduce(access, *count)?;
                // Composing may split outer dimensions, but not the reduced one.
                self.domain.dims[dim].reduced = true;
                let layout = Layout::new([(tensors[id].len / inner, (count * inner) as i64), (*inner, 1)], 0);
                let first = self.domain.compose(access, &layout)?;
                let (Walk { mut strides, offset }, dim) =
                    (self.domain.walk(first).clone(), self.domain.reduced_dims().next()?);
                strides[dim] = *inner as i64;
                // A kernel with reductions cannot transpose in registers what it stores for each of their terms.
                let crosses = |dim: usize| strides[dim] == 1 && self.domain.stride(self.store.access, dim) != 1;
                if self.domain.stride(self.store.access, dim) != 0 && (0..strides.len()).any(crosses) {
                    return None;
                }
                from(*source, self.domain.intern(Walk { strides, offset }))
            }
            Def::Gather { values, layout, index } => {
                let index = Some(self.index(id, access, index)?);
                Member::Read(Reference { buffer: values.0, access: self.domain.compose(access, layout)?, index })
            }
            Def::Anchor(anchor) => {
                self.domain = self.domain_for(tensors, id, access)?;
                if let AnchorKind::Pool(_) = anchor.kind {
                    anchor.window.kernel.into_iter().for_each(|extent| _ = self.domain.add_reduced(extent));
                }
                self.anchor = Some((id, next_feed));
                Member::Computed(SmallVec::new())
            }
            Def::Constant { .. } => Member::Computed(SmallVec::new()),
            Def::Input(_) | Def::Assemble { .. } | Def::Effect(_) | Def::Result => return None,
        })
    }

    /// All reductions of a kernel run along one dimension: the one that a result is broadcast back along, as in a
    /// softmax, or else a new one.
    fn dim_to_reduce(&mut self, access: Access, count: usize) -> Option<usize> {
        let broadcast: Vec<usize> = self.domain.broadcast_dims(access).collect();
        let reduced = self.domain.reduced_dims().next();
        match (broadcast.as_slice(), reduced) {
            _ if self.anchor.is_some() => None,
            ([], None) => Some(self.domain.add_reduced(count)),
            (&[dim], _) if self.domain.dims[dim].extent == count && reduced.is_none_or(|reduced| reduced == dim) => {
                Some(dim)
            }
            _ => None,
        }
    }
}
