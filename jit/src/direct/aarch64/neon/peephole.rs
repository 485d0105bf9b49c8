//! Merges loads and stores into pairs, and a pointer's advance into an access through it.

use smallvec::smallvec;

use crate::direct::aarch64::encoding::Transfer;
use crate::direct::aarch64::selector::Op;
use crate::direct::allocate::Allocated;

pub fn merge_accesses(code: &mut Vec<Allocated<Op>>) {
    for inst in std::mem::take(code) {
        let merged = match &inst {
            Allocated::Op(Op::Transfer(second), regs) => {
                code.last_mut().is_some_and(|last| pair_up(last, *second, regs))
            }
            Allocated::Op(Op::AddImmediate(by), regs) if regs[0] == regs[1] => post_index(code, regs[0], *by),
            _ => false,
        };
        code.extend((!merged).then_some(inst));
    }
}

fn pair_up(last: &mut Allocated<Op>, second: Transfer, second_regs: &[u8]) -> bool {
    let Allocated::Op(Op::Transfer(first), regs) = last else { return false };
    let pair = Transfer { pair: true, ..*first };
    let adjacent = second == Transfer::new(first.load, true, 16, first.offset + 16)
        && *first == Transfer { offset: first.offset, ..second };
    let merges = adjacent && regs[1] == second_regs[1] && regs[0] != second_regs[0] && pair.form().is_some();
    if merges {
        (*first, *regs) = (pair, smallvec![regs[0], second_regs[0], regs[1]]);
    }
    merges
}

/// Looks back for an access at offset 0 of `base`, past nothing but vector instructions and other such accesses.
fn post_index(code: &mut [Allocated<Op>], base: u8, by: i64) -> bool {
    let mut later = Vec::new();
    for inst in code.iter_mut().rev() {
        match inst {
            Allocated::Op(Op::Transfer(Transfer { vector: true, .. }), regs) if regs.last() != Some(&base) => {}
            Allocated::Op(Op::Transfer(access @ Transfer { vector: true, .. }), _) => {
                let advancing = Transfer { post_indexed: true, offset: by, ..*access };
                if access.offset == 0 && advancing.form().is_some() {
                    *access = advancing;
                    later.into_iter().for_each(|access: &mut Transfer| access.offset -= by);
                    return true;
                }
                if access.post_indexed || (Transfer { offset: access.offset - by, ..*access }).form().is_none() {
                    return false;
                }
                later.push(access);
            }

            Allocated::Op(Op::AddImmediate(_), regs) if !regs.contains(&base) => {}
            Allocated::Op(Op::Plain(form), _) if form.names_only_vectors() => {}
            _ => return false,
        }
    }
    false
}
