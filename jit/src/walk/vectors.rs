//! Splits operations on vectors of any lane count into operations on registers.

use tosajit_lower::ir::{Address, Binary, Compare, Elem, Op, Type, Value};

use super::halves::Halves;
use super::{Defined, Walker};
use crate::machine::{Declined, Emitted, Lanes, Machine, Parts, Product};

impl<M: Machine> Walker<'_, M> {
    pub(super) fn operation(&mut self, ty: Type, op: &Op) -> Emitted<Defined<M::Vector>> {
        let splat = if let Op::Splat(bits) = op { Some(*bits) } else { None };
        let owned_at = matches!(op, Op::Dot { .. } | Op::MatrixDot { .. }).then_some(self.depth);
        Ok(Defined { parts: self.registers(ty, op)?, splat, owned_at })
    }

    pub(super) fn store(&mut self, address: &Address, stride: i64, value: Value) -> Emitted<()> {
        let (ty, to) = (self.kernel.type_of(value), self.memory(address));
        for ((first, count), vector) in self.lanes_by_register(ty).zip(self.parts(value)) {
            let to = to.plus(first as i64 * stride);
            if stride == ty.elem.bytes() as i64 {
                self.machine.store(to, count * ty.elem.bytes(), vector)?;
            } else {
                self.machine.store_strided(to, Lanes { elem: ty.elem, count, stride }, vector)?;
            }
        }
        Ok(())
    }

    /// For each register of a value, its first lane and how many it holds.
    fn lanes_by_register(&self, ty: Type) -> impl Iterator<Item = (usize, usize)> + use<M> {
        let lanes = self.machine.vector_bytes() / ty.elem.bytes();
        (0..ty.lanes).step_by(lanes).map(move |first| (first, lanes.min(ty.lanes - first)))
    }

    /// The register of `value` that holds `lane`, and the lane's byte offset in it.
    fn locate(&self, value: Value, lane: usize) -> (M::Vector, usize) {
        let (byte, width) = (lane * self.kernel.type_of(value).elem.bytes(), self.machine.vector_bytes());
        (self.values[value.0].parts[byte / width], byte % width)
    }

    /// A register whose first lane is `lane` of `value`.
    fn starting_at(&mut self, value: Value, lane: usize) -> Emitted<M::Vector> {
        match self.locate(value, lane) {
            (vector, 0) => Ok(vector),
            (vector, offset) => self.machine.move_down(vector, offset),
        }
    }

    /// The operations that make their registers together, and otherwise `register` for each.
    fn registers(&mut self, ty: Type, op: &Op) -> Emitted<Parts<M::Vector>> {
        let (width, size) = (self.machine.vector_bytes(), ty.elem.bytes());
        let repeated = match op {
            Op::Splat(bits) if size == 8 => self.machine.constant(&bits.to_le_bytes().repeat(width / 8)),
            Op::Splat(bits) => self.machine.splat(match size {
                1 => (*bits as u8 as u32 * 0x0101_0101) as i32,
                2 => (*bits as u16 as u32 * 0x0001_0001) as i32,
                _ => *bits as i32,
            }),
            Op::LoadRepeated { address, period } => self.machine.load_repeated(self.memory(address), period * size)?,
            Op::Repeat { value, first, period } => {
                let (vector, offset) = self.locate(*value, *first);
                self.machine.repeat(vector, offset, period * size)?
            }
            Op::Load { address, stride } if *stride == size as i64 => {
                return self.machine.load_all(self.memory(address), ty.bytes());
            }
            Op::LoadTable(address) => return self.machine.load_table(self.memory(address), ty.bytes()),
            Op::Bitcast(value) => return Ok(self.parts(*value)),
            Op::Concat(sources) => {
                if sources
                    .iter()
                    .rev()
                    .skip(1)
                    .any(|&source| !self.kernel.type_of(source).bytes().is_multiple_of(width))
                {
                    return Err(Declined("a concatenation of partial registers"));
                }
                return Ok(sources.iter().flat_map(|&source| self.parts(source)).collect());
            }
            &Op::Narrow { value, fit_i16 } => {
                return self
                    .parts(value)
                    .chunks(4 / size)
                    .map(|parts| self.machine.narrow(parts, ty.elem, fit_i16))
                    .collect();
            }
            Op::Demote(value) => {
                let low_halves: Vec<usize> = (0..width / 4).map(|lane| 2 * lane).collect();
                let parts = self.parts(*value);
                let demote = |pair: &[M::Vector]| match ty.elem {
                    Elem::F32 => self.machine.demote(pair, ty.elem),
                    Elem::F16 | Elem::BF16 => Halves(self.machine).demote(pair, ty.elem),
                    _ => self.machine.pick_lanes(pair[0], pair[pair.len() - 1], 4, &low_halves),
                };
                return parts.chunks(2).map(demote).collect();
            }
            Op::Interleave { sources, unit } => {
                let mut parts = Parts::new();
                for (first, count) in self.lanes_by_register(self.kernel.type_of(sources[0])) {
                    let vectors: Parts<_> = sources.iter().map(|&source| self.locate(source, first).0).collect();
                    parts.extend(self.machine.interleave(&vectors, unit * size, count * size)?);
                }
                return Ok(parts);
            }
            _ => return self.lanes_by_register(ty).map(|(first, count)| self.register(ty, op, first, count)).collect(),
        };
        Ok(Parts::from_elem(repeated, ty.bytes().div_ceil(width)))
    }

    /// One register of a shuffle. Each step brings in the lanes of one more source register.
    fn shuffled(&mut self, sources: &[Value], picks: &[(usize, usize)], size: usize) -> Emitted<M::Vector> {
        let lanes = self.machine.vector_bytes() / size;
        let mut registers: Vec<(usize, usize)> = picks.iter().map(|&(source, lane)| (source, lane / lanes)).collect();
        registers.sort_unstable();
        registers.dedup();
        let vector = |this: &Self, (source, part): (usize, usize)| this.values[sources[source].0].parts[part];
        let mut result = vector(self, registers[0]);
        for (step, &next) in registers.iter().skip(usize::from(registers.len() > 1)).enumerate() {
            let pick = |lane: usize| match picks.get(lane).map(|&(source, from)| ((source, from / lanes), from % lanes))
            {
                Some((register, from)) if register == registers[0] && step == 0 => from,
                Some((register, from)) if register == next => lanes + from,
                _ => lane,
            };
            result =
                self.machine.pick_lanes(result, vector(self, next), size, &(0..lanes).map(pick).collect::<Vec<_>>())?;
        }
        Ok(result)
    }

    /// The register that holds `count` lanes of the result from `first` on.
    fn register(&mut self, ty: Type, op: &Op, first: usize, count: usize) -> Emitted<M::Vector> {
        let (elem, size) = (ty.elem, ty.elem.bytes());
        let part = |value: &Value| self.locate(*value, first).0;
        match op {
            Op::Load { address, stride } => {
                let from = self.memory(address).plus(first as i64 * stride);
                self.machine.load_strided(from, Lanes { elem, count, stride: *stride })
            }
            Op::Gather { address, indices, stride, max } => {
                let lanes = (first..first + count).step_by(self.machine.vector_bytes() / 4);
                let indices = lanes.map(|lane| self.starting_at(*indices, lane)).collect::<Emitted<Parts<_>>>()?;
                self.machine.gather(self.memory(address), Lanes { elem, count, stride: *stride }, &indices, *max)
            }
            Op::Lookup { table, indices } => self.machine.lookup(&self.values[table.0].parts, part(indices)),
            Op::Extract { value, first: start } => self.starting_at(*value, start + first),
            Op::Shuffle { sources, picks } => self.shuffled(sources, &picks[first..first + count], size),
            Op::Fill { value, filler } => {
                let kept = self.kernel.type_of(*value).lanes.saturating_sub(first);
                if kept == 0 || kept >= count {
                    return Ok(part(if kept == 0 { filler } else { value }));
                }
                let choices = [part(value), part(filler)];
                let mask: Vec<u8> =
                    (0..self.machine.vector_bytes()).map(|byte| u8::from(byte >= size * kept)).collect();
                let compared = [self.machine.constant(&mask), self.machine.splat(0)];
                self.machine.select(Compare::Equal, Elem::I32, compared, choices)
            }
            Op::Widen(value) => {
                let (vector, offset) = self.locate(*value, first);
                match self.kernel.type_of(*value).elem {
                    from if from.is_half() => Halves(self.machine).widen(vector, offset, from),
                    from => self.machine.widen(vector, offset, from, elem),
                }
            }
            Op::Round(half, value) => {
                let value = part(value);
                Halves(self.machine).round(value, *half)
            }
            Op::Unary(op, a) => self.machine.unary(*op, self.kernel.type_of(*a).elem, part(a)),
            Op::Binary(op, a, b) if elem == Elem::F16 => {
                let [a, b] = [a, b].map(part);
                Halves(self.machine).binary(*op, a, b)
            }
            Op::Binary(op, a, b) => {
                let shifts = matches!(op, Binary::Shl | Binary::Shr | Binary::ShrLogical | Binary::ShrRound);
                match self.values[b.0].splat.filter(|_| shifts).map(|amount| amount as u8 % (8 * size as u8)) {
                    Some(0) => Ok(part(a)),
                    Some(amount) => self.machine.shift(*op, elem, part(a), amount),
                    None => self.machine.binary(*op, elem, part(a), part(b)),
                }
            }
            Op::Select { compare, left, right, then, otherwise } => {
                let compared = self.kernel.type_of(*left).elem;
                self.machine.select(*compare, compared, [left, right].map(part), [then, otherwise].map(part))
            }
            Op::PairSums(a, b) => {
                let [a, b] = [a, b].map(|&value| self.locate(value, 2 * first).0);
                self.machine.pair_sums(a, b)
            }
            Op::Dot { sum, a, b } | Op::MatrixDot { sum, a, b } => {
                let factor = self.kernel.type_of(*a);
                let depth = factor.lanes / ty.lanes;
                let product = match (op, factor.elem, depth) {
                    (Op::MatrixDot { .. }, Elem::BF16, _) => Product::MatrixOfHalves,
                    (Op::MatrixDot { .. }, ..) => Product::Matrix,
                    _ if elem == Elem::F16 => Product::Half,
                    (_, half, 1) if half.is_half() => Product::WideningHalves(half),
                    (_, half, _) if half.is_half() => Product::PairsOfHalves(half),
                    (_, Elem::F32, _) => Product::Float,
                    (_, Elem::F64, _) => Product::Double,
                    (_, Elem::I8, _) => Product::SignedQuads,
                    (_, Elem::U8, _) => Product::UnsignedQuads,
                    (_, _, 1) => Product::Widening,
                    _ => Product::Pairs,
                };
                let sum = self.operands(*sum)[first * size / self.machine.vector_bytes()];
                let (a, b) = (self.starting_at(*a, first * depth)?, self.starting_at(*b, first * depth)?);
                Halves(self.machine).dot(product, sum, a, b)
            }
            Op::Splat(_)
            | Op::LoadRepeated { .. }
            | Op::LoadTable(_)
            | Op::Repeat { .. }
            | Op::Bitcast(_)
            | Op::Concat(_)
            | Op::Narrow { .. }
            | Op::Demote(_)
            | Op::Interleave { .. } => unreachable!("`registers` makes these"),
        }
    }
}
