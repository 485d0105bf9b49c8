//! The text form of the groups, for people to read.

use std::fmt::{self, Display, Formatter};

use super::{Fused, Group, Member, Reference, fuse};
use crate::tensors::{Line, Tensors, print_regions};
use crate::text::{joined, snake_case};

/// The groups of a region, and of those inside it.
pub struct Groups<'t, 'a>(pub &'t Tensors<'a>);

impl Display for Groups<'_, '_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let fused = fuse(self.0);
        for (index, group) in fused.groups.iter().enumerate() {
            print_group(f, self.0, &fused, index, group)?;
        }
        print_regions(f, self.0, |region| Groups(region).to_string())
    }
}

fn print_group(f: &mut Formatter<'_>, tensors: &Tensors, fused: &Fused, index: usize, group: &Group) -> fmt::Result {
    let extents =
        group.domain.dims.iter().map(|dim| format!("{}{}", dim.extent, if dim.reduced { " reduced" } else { "" }));
    writeln!(f, "group {index} over [{}]", joined(extents, ", "))?;
    let place = |reference: &Reference| {
        let walk = group.domain.walk(reference.access);
        let index = reference.index.map(|index| format!(" + {} * t{}", index.stride, index.buffer)).unwrap_or_default();
        format!("{} at [{}] + {}{index}", buffer(fused, reference.buffer), joined(&walk.strides, ", "), walk.offset)
    };
    if let Some((_, feed)) = group.anchor {
        writeln!(f, "  windows over {}", buffer(fused, fused.feeds[feed].buffer))?;
    }
    for (used, member) in group.members.iter().rev() {
        match member {
            Member::Computed(_) => writeln!(f, "  {}", Line(tensors, used.id))?,
            Member::Read(read) => writeln!(f, "  {} = read {}", used.id, place(read))?,
        }
    }
    writeln!(f, "  store {} in {}", group.root.id, place(&group.store))
}

/// A buffer is named after its tensor, unless it is a further copy of that.
fn buffer(fused: &Fused, buffer: usize) -> String {
    let storage = &fused.buffers[buffer];
    let copy = if storage.tensor.0 == buffer { "" } else { "a copy of " };
    let padding = storage.padding.map(|padding| format!(" padded by {:?}", padding.pad)).unwrap_or_default();
    format!("{copy}{} as {}{padding}", storage.tensor, snake_case(storage.elem))
}
