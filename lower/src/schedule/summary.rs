//! What a group does, in words and in multiplies.

use crate::fuse::{Group, Member};
use crate::plan::Summary;
use crate::tensors::{AnchorKind, Def, Tensors};
use crate::text::joined;

pub fn summary(tensors: &Tensors, group: &Group) -> Summary {
    let computed =
        group.members.iter().rev().filter(|(_, member)| !matches!(member, Member::Read(read) if read.index.is_none()));
    let assembled = tensors.all.get(group.store.buffer).filter(|tensor| matches!(tensor.def, Def::Assemble { .. }));
    let mut operators: Vec<&str> = Vec::new();
    for op in computed.map(|(used, _)| &tensors[used.id]).chain(assembled).filter_map(|tensor| tensor.origin) {
        if !operators.contains(&op.kind.name()) {
            operators.push(op.kind.name());
        }
    }
    let operators = if operators.is_empty() { "copy".to_owned() } else { operators.join("+") };

    let text = |extents: &[usize]| joined(extents, "x");
    let (shapes, macs) = match group.anchor.map(|(id, _)| (&tensors[id].def, tensors[id].len)) {
        Some((Def::Anchor(anchor), len)) => {
            let window = &anchor.window;
            let depth = match anchor.kind {
                AnchorKind::Pool(_) | AnchorKind::Transform(_) => 0,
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
