//! Decides which tensors reach memory, and in what form. The rest are computed inside the kernels that use them.
//!
//! One pass goes from the outputs to the inputs, so all demands on a tensor are known when it is reached. It joins the
//! group that demands it if it can; otherwise it is stored, and starts a group of its own.

mod group;
mod print;
mod storage;

use rustc_hash::FxHashMap;

use crate::domain::{Domain, Walk};
use crate::expr::Access;
use crate::formula::Formula;
use crate::layout::Layout;
use crate::tensors::{Def, Id, Piece, Tensor, Tensors};
pub use group::{Group, IndexReference, Member, Reference, Use};
pub use print::Groups;
use storage::Wish;
pub use storage::{Padding, Storage};

pub struct Fused {
    /// In an order in which they can run.
    pub groups: Vec<Group>,
    /// One for each tensor, used only if it is stored, and then the copies that some feeds need.
    pub buffers: Vec<Storage>,
    pub feeds: Vec<Feed>,
}

/// Where an anchor finds its input: NHWC strides, and the offset of the first window's corner, padding included.
#[derive(Clone, Default)]
pub struct Feed {
    pub buffer: usize,
    pub strides: [i64; 4],
    pub offset: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Demand {
    /// Elements, for the kernel of a group.
    Elements { group: usize, access: usize },
    /// Strided memory, for an anchor.
    Feed { feed: usize, access: usize },
    /// Dense memory of the tensor's own type.
    Dense,
}

/// A feed that has not found its buffer yet.
struct OpenFeed {
    domain: Domain,
    wish: Wish,
}

impl OpenFeed {
    /// The walk that reaches through `layout` what `access` reaches, if it keeps the channels adjacent, as anchors need.
    fn through(&mut self, access: Access, layout: &Layout) -> Option<Access> {
        let composed = self.domain.compose(access, layout)?;
        (self.domain.dims[3].extent == 1 || self.domain.stride(composed, 3) == 1).then_some(composed)
    }
}

pub fn fuse(tensors: &Tensors) -> Fused {
    let plain = |(index, tensor): (usize, &Tensor)| Storage {
        tensor: Id(index),
        elem: tensor.elem,
        len: tensor.len,
        padding: None,
    };
    let buffers = tensors.all.iter().enumerate().map(plain).collect();
    let mut fuser = Fuser {
        tensors,
        fused: Fused { groups: Vec::new(), buffers, feeds: Vec::new() },
        open_feeds: Vec::new(),
        demands: vec![Vec::new(); tensors.all.len()],
        upstream: upstream_anchors(tensors),
        in_arena: tensors.all.iter().map(|tensor| !tensor.is_given()).collect(),
    };
    for output in &tensors.outputs {
        fuser.demands[output.0].push(Demand::Dense);
        fuser.in_arena[output.0] = false;
    }
    (0..tensors.all.len()).rev().for_each(|index| fuser.place(Id(index)));
    // A piece of a concatenation is written when it is computed, and not when the last piece is.
    fuser.fused.groups.reverse();
    fuser.fused.groups.sort_by_key(|group| group.turn(tensors, &fuser.fused.buffers));
    fuser.fused
}

/// An anchor that a tensor comes from through elementwise operators alone.
#[derive(Clone, Copy)]
struct Upstream {
    anchor: Id,
    /// The size of the narrowest element on the way, the tensor's own included.
    narrowest: usize,
}

fn upstream_anchors(tensors: &Tensors) -> Vec<Option<Upstream>> {
    let mut only_mapped = vec![true; tensors.all.len()];
    let others = tensors.all.iter().filter(|tensor| !matches!(tensor.def, Def::Map { .. }));
    others
        .flat_map(|tensor| tensor.def.operands())
        .chain(tensors.outputs.iter().copied())
        .for_each(|id| only_mapped[id.0] = false);
    let mut upstream: Vec<Option<Upstream>> = Vec::new();
    for (index, tensor) in tensors.all.iter().enumerate() {
        let size = tensor.elem.bytes();
        upstream.push(match &tensor.def {
            Def::Anchor(_) => Some(Upstream { anchor: Id(index), narrowest: size }),
            Def::Map { operands, .. } => {
                let chains = operands.iter().filter(|id| only_mapped[id.0]).filter_map(|id| upstream[id.0]);
                chains
                    .max_by_key(|chain| chain.anchor)
                    .map(|chain| Upstream { narrowest: chain.narrowest.min(size), ..chain })
            }
            _ => None,
        });
    }
    upstream
}

/// Whether a tensor is better stored than computed twice. A small float is stored once it has been rounded.
fn is_costly(tensors: &Tensors, id: Id) -> bool {
    match &tensors[id].def {
        Def::Map { operands, formula: Formula::Encode(_) } => is_costly(tensors, operands[0]),
        Def::Map { formula, .. } => formula.is_costly(),
        _ => false,
    }
}

struct Fuser<'t, 'a> {
    tensors: &'t Tensors<'a>,
    fused: Fused,
    open_feeds: Vec<OpenFeed>,
    demands: Vec<Vec<Demand>>,
    upstream: Vec<Option<Upstream>>,
    in_arena: Vec<bool>,
}

impl Fuser<'_, '_> {
    fn place(&mut self, id: Id) {
        let mut demands = std::mem::take(&mut self.demands[id.0]);
        match &self.tensors[id].def {
            Def::Effect(operands) => operands.iter().for_each(|id| self.demands[id.0].push(Demand::Dense)),
            Def::Result => demands.push(Demand::Dense),
            _ => {}
        }
        demands.sort();
        demands.dedup();
        let cheap = self.is_cheap(id);
        if cheap || demands.len() == 1 {
            demands.retain(|&demand| !self.forward(id, demand, cheap));
        }
        if !demands.is_empty() {
            self.store(id, &demands);
        }
    }

    /// Whether every user may as well make the tensor for itself: it takes no work, or only widens another.
    fn is_cheap(&self, id: Id) -> bool {
        let tensor = &self.tensors[id];
        match &tensor.def {
            Def::View { .. } => true,
            Def::Map { operands, .. } => {
                let mut variable =
                    operands.iter().map(|&id| &self.tensors[id]).filter(|operand| !operand.is_immediate());
                variable.next().is_some_and(|operand| operand.elem.bytes() < tensor.elem.bytes())
                    && variable.next().is_none()
            }
            _ => tensor.is_immediate(),
        }
    }

    /// Meets a demand without storing the tensor, by demanding its operands instead.
    fn forward(&mut self, id: Id, demand: Demand, cheap: bool) -> bool {
        match (demand, &self.tensors[id].def) {
            (Demand::Elements { group, access }, def) => {
                let (used, own) = (Use { id, access: Access(access) }, &mut self.fused.groups[group]);
                if !cheap && (own.repeats(used.access) || matches!(def, Def::Constant { .. })) {
                    return false;
                }
                if is_costly(self.tensors, id) && own.has_several_passes(used) {
                    return false;
                }
                // If the anchor cannot join the group, its own kernel should go on until the data is narrowest.
                let chain = self.upstream[id.0];
                let reachable =
                    chain.is_none_or(|chain| own.domain_for(self.tensors, chain.anchor, used.access).is_some());
                if !reachable && chain.is_some_and(|chain| chain.narrowest == self.tensors[id].elem.bytes()) {
                    return false;
                }
                if reachable && let Some(chain) = chain {
                    own.awaited = Some(chain.anchor);
                }
                let computed = own.compute(self.tensors, used, self.open_feeds.len()).is_some();
                if computed {
                    self.demand_operands(group);
                }
                computed
            }
            (Demand::Feed { feed, access }, Def::View { source, layout }) => {
                let open = &mut self.open_feeds[feed];
                let composed = open.through(Access(access), layout).filter(|_| open.wish.padding.is_none());
                self.demands[source.0].extend(composed.map(|access| Demand::Feed { feed, access: access.0 }));
                composed.is_some()
            }
            _ => false,
        }
    }

    /// Demands what the newest member of `group` is made from.
    fn demand_operands(&mut self, group: usize) {
        let Some((used, member)) = self.fused.groups[group].members.last() else { return };
        if let Member::Computed(operands) = member {
            operands.iter().for_each(|operand| {
                self.demands[operand.id.0].push(Demand::Elements { group, access: operand.access.0 })
            });
        }
        match &self.tensors[used.id].def {
            Def::Gather { values, index, .. } => {
                [values, &index.indices].iter().for_each(|id| self.demands[id.0].push(Demand::Dense))
            }
            Def::Anchor(anchor) => {
                self.demands[anchor.input.0]
                    .push(Demand::Feed { feed: self.open_feeds.len(), access: Domain::IDENTITY.0 });
                self.open_feeds
                    .push(OpenFeed { domain: Domain::new(&anchor.window.input, true), wish: Wish::of(anchor) });
                self.fused.feeds.push(Feed::default());
                anchor.side_operands().for_each(|id| self.demands[id.0].push(Demand::Dense));
            }
            _ => {}
        }
    }

    fn store(&mut self, id: Id, demands: &[Demand]) {
        let plain = self.fused.buffers[id.0];
        let wishes = demands.iter().filter_map(|demand| match demand {
            Demand::Feed { feed, .. } => Some(self.open_feeds[*feed].wish),
            _ => None,
        });
        let preferred = (self.in_arena[id.0] && !demands.contains(&Demand::Dense)).then(|| plain.granting(wishes));
        let stored = preferred.and_then(|storage| self.try_store(storage, demands));
        stored.or_else(|| self.try_store(plain, demands)).expect("every walk over a dense tensor is affine");
    }

    /// Stores a tensor as `storage`, or changes nothing if one of its readers or writers could not address that.
    fn try_store(&mut self, storage: Storage, demands: &[Demand]) -> Option<()> {
        let (id, layout) = (storage.tensor, storage.layout());
        let mut domains = FxHashMap::default();
        let mut accesses = Vec::new();
        for &demand in demands {
            accesses.push(match demand {
                Demand::Elements { group, access } => domains
                    .entry(group)
                    .or_insert_with(|| self.fused.groups[group].domain.clone())
                    .compose(Access(access), &layout)?,
                Demand::Feed { feed, access } => self.open_feeds[feed].through(Access(access), &layout)?,
                Demand::Dense => Domain::IDENTITY,
            });
        }
        let writers = self.writers(&storage, &layout)?;

        self.fused.buffers[id.0] = storage;
        domains.into_iter().for_each(|(group, domain)| self.fused.groups[group].domain = domain);
        for (demand, stored) in demands.iter().zip(accesses) {
            let read = Reference { buffer: id.0, access: stored, index: None };
            match *demand {
                Demand::Elements { group, access } => {
                    self.fused.groups[group].members.push((Use { id, access: Access(access) }, Member::Read(read)));
                }
                Demand::Feed { feed, .. } if self.needs_copy(&storage, demand) => self.feed_from_copy(feed, read),
                Demand::Feed { feed, .. } => self.feed_from(feed, read),
                Demand::Dense => {}
            }
        }
        for writer in writers.into_iter().rev() {
            let (group, root) = (self.fused.groups.len(), writer.root);
            writer.store.index.into_iter().for_each(|index| self.demands[index.buffer].push(Demand::Dense));
            self.fused.groups.push(writer);
            match root.id == id {
                true => self.demand_operands(group),
                false => self.demands[root.id.0].push(Demand::Elements { group, access: root.access.0 }),
            }
        }
        Some(())
    }

    /// The groups that write `storage`, in order.
    fn writers(&self, storage: &Storage, layout: &Layout) -> Option<Vec<Group>> {
        let (id, tensors) = (storage.tensor, self.tensors);
        match &tensors[id].def {
            def if tensors[id].is_given() || matches!(def, Def::Result) => Some(Vec::new()),
            Def::Assemble { pieces, .. } => {
                let writer = |piece: &Piece| {
                    let mut group = Group::storing(piece.source, piece.layout.len(), id.0, &[&piece.layout, layout])?;
                    if let Some(index) = &piece.index {
                        storage.padding.is_none().then_some(())?;
                        group.store.index = Some(group.index(id, Domain::IDENTITY, index)?);
                    }
                    Some(group)
                };
                pieces.iter().map(writer).collect()
            }
            _ => {
                let mut group = Group::storing(id, storage.len, id.0, &[layout])?;
                group.compute(tensors, group.root, self.open_feeds.len())?;
                Some(vec![group])
            }
        }
    }

    fn needs_copy(&self, storage: &Storage, demand: &Demand) -> bool {
        let Demand::Feed { feed, .. } = demand else { return false };
        let wish = &self.open_feeds[*feed].wish;
        !storage.grants(wish) || wish.overreads && !self.in_arena[storage.tensor.0]
    }

    fn feed_from(&mut self, feed: usize, read: Reference) {
        let OpenFeed { domain, wish } = &self.open_feeds[feed];
        let Walk { mut strides, mut offset } = domain.walk(read.access).clone();
        if let (Some(wished), Some(padding)) = (wish.padding, self.fused.buffers[read.buffer].padding) {
            strides = padding.strides();
            offset -= wished.pad[0] as i64 * strides[1] + wished.pad[2] as i64 * strides[2];
        }
        self.fused.feeds[feed] = Feed { buffer: read.buffer, strides: [strides[0], strides[1], strides[2], 1], offset };
    }

    fn feed_from_copy(&mut self, feed: usize, read: Reference) {
        let (source, buffer) = (self.fused.buffers[read.buffer], self.fused.buffers.len());
        let OpenFeed { domain, wish } = &mut self.open_feeds[feed];
        let len = domain.dims.iter().map(|dim| dim.extent).product();
        let copy = Storage { len, elem: self.tensors[source.tensor].elem, padding: None, ..source }
            .granting(std::iter::once(*wish));
        let access = domain.compose(Domain::IDENTITY, &copy.layout()).expect("padding keeps the axes of its shape");
        let store = Reference { buffer, access, index: None };
        self.fused.groups.push(Group::copying(domain.clone(), source.tensor, read, store));
        self.fused.buffers.push(copy);
        self.feed_from(feed, store);
    }
}
