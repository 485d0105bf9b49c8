//! Strength reduction: addresses that differ only in their offset share a pointer, and a pointer of an inner loop
//! starts from one of the loop around it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tosajit_lower::ir::{Address, Kernel, Stmt, Term, Var};

/// `parent + term`.
#[derive(Clone)]
pub struct Pointer {
    pub id: usize,
    pub parent: usize,
    pub term: Term,
}

/// The first pointers are the kernel's buffers, and then its matrix.
pub struct Pointers {
    /// For each buffer, the least offset of its addresses. Its pointer starts there, which keeps offsets short.
    starts: Vec<Option<i64>>,
    ids: FxHashMap<(usize, Term), usize>,
    born_at: Vec<Vec<Pointer>>,
    /// For each variable, its position in the order of definition.
    rank: Vec<usize>,
}

impl Pointers {
    pub fn plan(kernel: &Kernel) -> Pointers {
        let vars = kernel.var_max.len();
        let mut plan = Pointers {
            starts: vec![None; kernel.buffers.len() + 1],
            ids: FxHashMap::default(),
            born_at: vec![Vec::new(); vars],
            rank: vec![0; vars],
        };
        let mut defined = 0;
        kernel.walk(&mut |stmt, _| {
            if let Some(address) = stmt.address() {
                let start = &mut plan.starts[address.buffer];
                *start = Some(start.unwrap_or(i64::MAX).min(address.offset));
                plan.add(address);
            } else if let Stmt::MatrixRow { row, .. } = stmt {
                plan.add(row);
            }
            let var = match stmt {
                Stmt::Index { var, .. } => var,
                Stmt::Loop(inner) => &inner.var,
                _ => return,
            };
            plan.rank[var.0] = defined;
            defined += 1;
        });
        plan
    }

    pub fn count(&self) -> usize {
        self.starts.len() + self.ids.len()
    }

    pub fn root(&self, buffer: usize) -> usize {
        if buffer == Address::MATRIX { self.starts.len() - 1 } else { buffer }
    }

    pub fn start(&self, buffer: usize) -> i64 {
        self.starts[buffer].unwrap_or(0)
    }

    pub fn born_at(&self, var: Var) -> &[Pointer] {
        &self.born_at[var.0]
    }

    pub fn of(&self, address: &Address) -> usize {
        self.outermost_first(address)
            .into_iter()
            .fold(self.root(address.buffer), |parent, term| self.ids[&(parent, term)])
    }

    fn add(&mut self, address: &Address) {
        let mut parent = self.root(address.buffer);
        for term in self.outermost_first(address) {
            let id = self.count();
            parent = *self.ids.entry((parent, term)).or_insert_with(|| {
                self.born_at[term.var.0].push(Pointer { id, parent, term });
                id
            });
        }
    }

    fn outermost_first(&self, address: &Address) -> SmallVec<[Term; 4]> {
        let mut terms = SmallVec::<[Term; 4]>::from_slice(&address.terms);
        terms.sort_by_key(|term| self.rank[term.var.0]);
        terms
    }
}
