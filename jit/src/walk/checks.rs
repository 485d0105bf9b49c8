//! Checks indices on the way: each lane keeps the greatest that it has seen, and those are judged once, at the end.

use tosajit_lower::ir::{Binary, Compare, Elem, Stmt, Value};

use super::Walker;
use crate::machine::{Emitted, Machine};

/// The distinct maxima of the checks in `body`.
pub fn limits(body: &[Stmt]) -> Vec<usize> {
    let mut all = Vec::new();
    for stmt in body {
        match stmt {
            Stmt::Check { max, .. } => all.push(*max),
            Stmt::Loop(inner) => all.extend(limits(&inner.body)),
            _ => {}
        }
    }
    all.sort_unstable();
    all.dedup();
    all
}

impl<M: Machine> Walker<'_, M> {
    pub(super) fn check(&mut self, indices: Value, max: usize) -> Emitted<()> {
        let (mut parts, width) = (self.parts(indices), self.machine.vector_bytes());
        if let bytes @ 1.. = self.kernel.type_of(indices).bytes() % width {
            let mask: Vec<u8> = (0..width).map(|byte| if byte < bytes { 0xff } else { 0 }).collect();
            let (mask, last) = (self.machine.constant(&mask), parts.len() - 1);
            parts[last] = self.machine.binary(Binary::And, Elem::I32, parts[last], mask)?;
        }
        // Only the last step waits for the iteration before.
        let (_, so_far) = self.greatest.iter_mut().find(|(limit, _)| *limit == max).expect("`limits` has found it");
        let mut rest = parts[1..].iter().copied().chain([*so_far]);
        *so_far = rest.try_fold(parts[0], |a, b| self.machine.binary(Binary::MaxUnsigned, Elem::I32, a, b))?;
        Ok(())
    }

    pub(super) fn finish(self) -> Emitted<()> {
        let (machine, mut flags) = (self.machine, None);
        for (max, greatest) in self.greatest {
            let [max, one] = [max.min(i32::MAX as usize) as i32, 1].map(|number| machine.splat(number));
            let raised = machine.binary(Binary::MaxUnsigned, Elem::I32, greatest, max)?;
            let earlier = flags.unwrap_or_else(|| machine.splat(0));
            flags = Some(machine.select(Compare::Equal, Elem::I32, [raised, max], [earlier, one])?);
        }
        machine.finish(flags)
    }
}
