//! Takes a kernel apart for a [`Machine`]: loops become counters, addresses become pointers that advance with them,
//! and vectors of any lane count become registers.

mod checks;
mod halves;
mod pointers;
mod vectors;

use tosajit_lower::ir::{Address, Kernel, Loop, Stmt, Value};

use crate::machine::{Emitted, Machine, Memory, Operand, Outer, Parts};
pub use halves::Halves;
use pointers::Pointers;

pub fn walk<M: Machine>(kernel: &Kernel, machine: &mut M) -> Emitted<()> {
    let pointers = Pointers::plan(kernel);
    let mut ints = vec![None; pointers.count()];
    for (buffer, int) in ints.iter_mut().enumerate().take(kernel.buffers.len()) {
        let start = machine.buffer(buffer);
        if pointers.start(buffer) != 0 {
            machine.advance(start, pointers.start(buffer))?;
        }
        *int = Some(start);
    }
    if kernel.matrix_side.is_some() {
        ints[pointers.root(Address::MATRIX)] = Some(machine.int(0)?);
    }
    let mut uses = Uses { now: vec![0; kernel.types.len()], after_loop: vec![0; kernel.types.len()] };
    uses.count(&kernel.body, &mut vec![false; kernel.types.len()]);
    let values = vec![Defined { parts: Parts::new(), splat: None, owned_at: None }; kernel.types.len()];
    let greatest = checks::limits(&kernel.body).into_iter().map(|max| (max, machine.splat(0))).collect();
    let mut walker = Walker { kernel, machine, pointers: &pointers, ints, values, uses, greatest, depth: 0 };
    walker.block(&kernel.body)?;
    walker.finish()
}

struct Walker<'a, M: Machine> {
    kernel: &'a Kernel,
    machine: &'a mut M,
    pointers: &'a Pointers,
    ints: Vec<Option<M::Int>>,
    values: Vec<Defined<M::Vector>>,
    uses: Uses,
    /// For each maximum that indices are checked against, the greatest so far in each lane.
    greatest: Vec<(usize, M::Vector)>,
    depth: usize,
}

#[derive(Clone)]
struct Defined<V> {
    parts: Parts<V>,
    splat: Option<i64>,
    /// For an accumulator, which shares its registers with no other value, the loop depth where it is defined.
    owned_at: Option<usize>,
}

/// How often each value is used. A carried value lives twice: in its loop, and after it.
struct Uses {
    now: Vec<usize>,
    after_loop: Vec<usize>,
}

impl Uses {
    fn count(&mut self, body: &[Stmt], closed: &mut [bool]) {
        for stmt in body {
            match stmt {
                Stmt::Loop(inner) => {
                    inner.carried.iter().for_each(|carried| self.note(carried.initial, closed));
                    self.count(&inner.body, closed);
                    inner.carried.iter().for_each(|carried| self.note(carried.next, closed));
                    inner.carried.iter().for_each(|carried| closed[carried.value.0] = true);
                }
                _ => stmt.operands().into_iter().for_each(|value| self.note(value, closed)),
            }
        }
    }

    fn note(&mut self, value: Value, closed: &[bool]) {
        (if closed[value.0] { &mut self.after_loop } else { &mut self.now })[value.0] += 1;
    }
}

impl<M: Machine> Walker<'_, M> {
    fn block(&mut self, body: &[Stmt]) -> Emitted<()> {
        for stmt in body {
            match stmt {
                Stmt::Let(value, op) => self.values[value.0] = self.operation(self.kernel.type_of(*value), op)?,
                Stmt::Store { address, stride, value } => self.store(address, *stride, *value)?,
                Stmt::Prefetch(address) => self.machine.prefetch(self.memory(address))?,
                Stmt::Index { var, address } => {
                    let index = self.machine.load_index(self.memory(address), self.kernel.var_max[var.0])?;
                    for pointer in self.pointers.born_at(*var) {
                        let int = self.machine.add_scaled(self.int(pointer.parent), index, pointer.term.stride)?;
                        self.ints[pointer.id] = Some(int);
                    }
                }
                Stmt::Check { indices, max } => self.check(*indices, *max)?,
                Stmt::ClearMatrix => {
                    self.machine.clear_matrix(self.kernel.matrix_side.expect("the kernel is verified"))?
                }
                &Stmt::OuterProduct { quarter, a, b, subtracts } => {
                    let product = Outer { elem: self.kernel.type_of(a).elem, quarter, subtracts };
                    self.machine.outer_product(product, &self.values[a.0].parts, &self.values[b.0].parts)?;
                }
                Stmt::MatrixRow { value, row } => {
                    let row = Memory { base: self.int(self.pointers.of(row)), offset: row.offset, readable: 0 };
                    self.values[value.0].parts = self.machine.matrix_row(row, self.kernel.type_of(*value).bytes())?;
                }
                Stmt::Loop(inner) => self.counted_loop(inner)?,
            }
        }
        Ok(())
    }

    /// The counter holds the iterations left until the variable's maximum, so it is 1 in the last one, also when a
    /// parallel loop covers only part of the range.
    fn counted_loop(&mut self, inner: &Loop) -> Emitted<()> {
        let count = self.machine.int(self.kernel.var_max[inner.var.0] as i64 + 1)?;
        let range = inner.parallel.then(|| self.machine.range());
        let (counter, stop) = match range {
            Some((begin, end)) => {
                (self.machine.add_scaled(count, begin, -1)?, Some(self.machine.add_scaled(count, end, -1)?))
            }
            None => (count, None),
        };
        let born = self.pointers.born_at(inner.var);
        for pointer in born {
            let parent = self.int(pointer.parent);
            self.ints[pointer.id] = Some(match range {
                Some((begin, _)) => self.machine.add_scaled(parent, begin, pointer.term.stride)?,
                None => self.machine.copy_int(parent),
            });
        }

        let checked =
            if self.greatest.is_empty() || checks::limits(&inner.body).is_empty() { 0 } else { self.greatest.len() };
        let initial = inner.carried.iter().flat_map(|carried| self.operands(carried.initial));
        let hidden = self.greatest[..checked].iter().map(|&(_, vector)| Operand { vector, spent: false });
        let initial: Vec<_> = initial.chain(hidden).collect();
        let (started, carried) = self.machine.start_loop(&initial)?;
        self.depth += 1;
        self.define_carried(inner, carried);
        let pulled_back = born.iter().filter(|pointer| pointer.term.pullback != 0);
        let pulled_back: Vec<_> = pulled_back.map(|pointer| (self.int(pointer.id), -pointer.term.pullback)).collect();
        if !pulled_back.is_empty() {
            self.machine.advance_if_last(counter, &pulled_back)?;
        }
        self.block(&inner.body)?;
        for pointer in born {
            self.machine.advance(self.int(pointer.id), pointer.term.stride)?;
        }
        let next = inner.carried.iter().flat_map(|carried| self.parts(carried.next));
        let next: Vec<_> = next.chain(self.greatest[..checked].iter().map(|&(_, vector)| vector)).collect();
        let finals = self.machine.end_loop(started, counter, stop, &next)?;
        self.depth -= 1;
        self.define_carried(inner, finals);
        for carried in &inner.carried {
            self.uses.now[carried.value.0] = self.uses.after_loop[carried.value.0];
        }
        Ok(())
    }

    /// After the loop's own come the greatest indices, if it checks any.
    fn define_carried(&mut self, inner: &Loop, vectors: Vec<M::Vector>) {
        let mut vectors = vectors.into_iter();
        for carried in &inner.carried {
            let parts = vectors.by_ref().take(self.values[carried.initial.0].parts.len()).collect();
            self.values[carried.value.0] = Defined { parts, splat: None, owned_at: Some(self.depth) };
        }
        self.greatest.iter_mut().zip(vectors).for_each(|((_, greatest), vector)| *greatest = vector);
    }

    fn parts(&self, value: Value) -> Parts<M::Vector> {
        self.values[value.0].parts.clone()
    }

    fn operands(&self, value: Value) -> Parts<Operand<M::Vector>> {
        let defined = &self.values[value.0];
        let spent = defined.owned_at == Some(self.depth) && self.uses.now[value.0] == 1;
        defined.parts.iter().map(|&vector| Operand { vector, spent }).collect()
    }

    fn int(&self, pointer: usize) -> M::Int {
        self.ints[pointer].expect("a verified kernel defines a variable before it is used")
    }

    fn memory(&self, address: &Address) -> Memory<M::Int> {
        let readable = self.kernel.buffers[address.buffer].bytes as i64 - self.kernel.offsets(address).1;
        Memory {
            base: self.int(self.pointers.of(address)),
            offset: address.offset - self.pointers.start(address.buffer),
            readable,
        }
    }
}
