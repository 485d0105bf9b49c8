//! Merges loads of adjacent registers from adjacent memory, which SME2 does two or four at a time.

use crate::direct::aarch64::encoding::sve::load_several;
use crate::direct::aarch64::selector::Op;
use crate::direct::allocate::Allocated;

pub fn merge_loads(code: &mut Vec<Allocated<Op>>, width: usize) {
    // The register, the base, and the offset in registers.
    let load = |inst: &Allocated<Op>| match *inst {
        Allocated::Op(Op::Streamed { load: true, bytes, offset }, ref regs) if bytes == width => {
            (offset % width as i64 == 0).then(|| (regs[0], regs[1], offset / width as i64))
        }
        _ => None,
    };
    let loads: Vec<_> = code.iter().map(load).collect();
    let mut merged_until = 0;
    for (index, mut inst) in std::mem::take(code).into_iter().enumerate() {
        let several = |count: u8| {
            let (first, base, offset) = loads[index].filter(|(first, ..)| first % count == 0)?;
            let run = (0..count).map(|next| Some((first + next, base, offset + i64::from(next))));
            run.eq(loads[index..].iter().copied().take(count.into())).then_some((count, load_several(count, offset)?))
        };
        if index < merged_until {
            continue;
        }
        if let (Some((count, form)), Allocated::Op(op, _)) = (several(4).or_else(|| several(2)), &mut inst) {
            (*op, merged_until) = (Op::Plain(form), index + usize::from(count));
        }
        code.push(inst);
    }
}
