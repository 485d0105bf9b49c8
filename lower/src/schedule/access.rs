//! The loads and stores of a site's lanes.

use super::site::Site;
use super::vectorize::Vectorizer;
use crate::expr::Access;
use crate::fuse::{IndexReference, Reference};
use crate::ir::{Address, Binary, Elem, Op, Term, Type, Value};
use crate::pack::tile_starts;

/// Lanes that are at most this many elements apart are loaded by the register.
pub const MAX_SHUFFLED_STRIDE: i64 = 4;
/// The bytes that an index of one byte reaches.
const MAX_TABLE: usize = 256;
/// The instructions that gather one lane from memory.
const GATHERED_LANE: usize = 3;

impl Vectorizer<'_> {
    /// Where `access` is at `site`, in elements of `size` bytes from `base`, and the bytes from lane to lane.
    pub fn locate(&self, mut base: Address, access: Access, size: usize, site: &Site) -> (Address, i64) {
        let (walk, size) = (self.body.domain.walk(access), size as i64);
        base.offset += walk.offset * size;
        site.positions
            .iter()
            .zip(&walk.strides)
            .for_each(|(position, stride)| position.apply(&mut base, stride * size));
        (base, walk.strides[self.axis] * size)
    }

    /// An index of the store must be the same for all lanes.
    pub fn store_value(&mut self, value: Value, site: &Site) {
        let (store, base) = (self.body.store, self.frame.write(self.body.store.buffer));
        let size = self.stored_elem(&store).bytes();
        let (mut address, stride) = self.locate(base, store.access, size, site);
        if let Some(index) = store.index {
            let base = self.frame.read(index.buffer);
            let (at, _) = self.locate(base, index.access, self.buffers[index.buffer].elem.bytes(), site);
            address.add_term(Term {
                var: self.builder.index(at, index.max),
                stride: (index.stride * size) as i64,
                pullback: 0,
            });
        }
        self.builder.store(address, stride, value);
    }

    /// Loads a `ty` from the lane `first` on. It may be narrower or wider than the stored elements.
    pub fn read(&mut self, read: Reference, ty: Type, site: &Site, first: usize) -> Value {
        let (base, size) = (self.frame.read(read.buffer), self.stored_elem(&read).bytes());
        let (address, stride) = self.locate(base, read.access, size, site);
        let mut address = address.plus(first as i64 * stride);
        let Some(index) = read.index else { return self.load(ty, address, stride) };

        let (base, row) = (self.frame.read(index.buffer), (index.stride * size) as i64);
        let (at, index_stride) = self.locate(base, index.access, self.buffers[index.buffer].elem.bytes(), site);
        let (at, int) = (at.plus(first as i64 * index_stride), Elem::I32.times(ty.lanes));
        if index_stride != 0 && self.checks(&index) {
            // The high half of an i64 must be 0.
            for (offset, max) in (0..self.buffers[index.buffer].elem.bytes()).step_by(4).zip([index.max, 0]) {
                let indices = self.load(int, at.plus(offset as i64), index_stride);
                self.builder.check(indices, max);
            }
        }
        if index_stride == 0 || ty.lanes == 1 {
            address.add_term(Term { var: self.builder.index(at, index.max), stride: row, pullback: 0 });
            return self.load(ty, address, stride);
        }
        let indices = self.load(int, at, index_stride);
        if let Some(bytes) = self.table_bytes(&read, self.axis, ty.elem.bytes()) {
            let table = self.builder.op(Elem::U8.times(bytes), Op::LoadTable(address));
            return self.looked_up(ty, table, indices, row);
        }
        if stride == 0 {
            return self.builder.op(ty, Op::Gather { address, indices, stride: row, max: index.max });
        }
        // Each lane indexes a table of its own, so the tables' distances go into the indices.
        let (step, last) = (stride / size as i64, ty.lanes as i64 - 1);
        let lowest = (step * last).min(0);
        let starts: Vec<[u8; 4]> = (0..=last).map(|lane| ((lane * step - lowest) as i32).to_le_bytes()).collect();
        let starts = self.frame.table(starts.as_flattened());
        let (starts, scale) = (self.builder.load_dense(int, starts), self.builder.splat(int, index.stride as i64));
        let scaled = self.builder.binary(Binary::Mul, indices, scale);
        let (indices, max) = (
            self.builder.binary(Binary::Add, scaled, starts),
            index.max * index.stride + (step * last).unsigned_abs() as usize,
        );
        self.builder
            .op(ty, Op::Gather { address: address.plus(lowest * size as i64), indices, stride: size as i64, max })
    }

    /// Whether this kernel checks the indices, which it then notes. It must read all of them.
    fn checks(&mut self, index: &IndexReference) -> bool {
        let (storage, domain) = (&self.buffers[index.buffer], &self.body.domain);
        let axes = domain.walk(index.access).strides.iter().zip(&domain.dims).filter(|(stride, _)| **stride != 0);
        let mut axes: Vec<(usize, usize)> =
            axes.map(|(stride, dim)| (stride.unsigned_abs() as usize, dim.extent)).collect();
        axes.sort_unstable();
        let dense = axes.into_iter().try_fold(1, |len, (stride, extent)| (stride == len).then_some(len * extent));
        let is_whole = index.checked_for.is_some() && dense == Some(storage.len);
        self.checked.as_mut().filter(|_| is_whole).map(|checked| checked.push((index.buffer, index.max))).is_some()
    }

    /// The bytes of the table from which lanes of `size` bytes along `axis` are gathered, if it pays to hold that in
    /// registers.
    pub fn table_bytes(&self, read: &Reference, axis: usize, size: usize) -> Option<usize> {
        let (index, domain, isa) = (read.index?, &self.body.domain, &self.target.isa);
        let bytes = index.max * index.stride * self.stored_elem(read).bytes() + size;
        let is_shared = domain.stride(read.access, axis) == 0 && domain.stride(index.access, axis) != 0;
        let lanes = domain.dims[axis].extent.min(isa.vector_bytes / size);
        let pays = 4 * isa.lookup_instructions * bytes <= GATHERED_LANE * lanes * MAX_TABLE;
        (is_shared && size <= 4 && bytes <= MAX_TABLE && pays).then_some(bytes)
    }

    /// The entries of `table`, which are `row` bytes apart. Each of their bytes is looked up by itself.
    fn looked_up(&mut self, ty: Type, table: Value, mut indices: Value, row: i64) -> Value {
        let (int, size) = (self.builder.type_of(indices), ty.elem.bytes());
        let in_each_byte =
            |number: fn(i64) -> i64| (0..size as i64).map(|byte| number(byte) << (8 * byte)).sum::<i64>();
        for (op, constant, neutral) in
            [(Binary::Mul, row * in_each_byte(|_| 1), 1), (Binary::Add, in_each_byte(|byte| byte), 0)]
        {
            if constant != neutral {
                let constant = self.builder.splat(int, constant);
                indices = self.builder.binary(op, indices, constant);
            }
        }
        let (unsigned, bytes) = ([Elem::U8, Elem::U16, Elem::I32][size / 2], Elem::U8.times(ty.bytes()));
        // An index that does not fit is reported, and its entry is of no account.
        let narrow = self.builder.op(unsigned.times(ty.lanes), Op::Narrow { value: indices, fit_i16: true });
        let indices = self.builder.op(bytes, Op::Bitcast(narrow));
        let found = self.builder.op(bytes, Op::Lookup { table, indices });
        self.builder.op(ty, Op::Bitcast(found))
    }

    /// As `read`, for one of the body's reads, which the site may have been given already.
    pub fn elements(&mut self, read: usize, ty: Type, site: &Site, first: usize) -> Value {
        let reference = self.body.reads[read];
        let whole = match site.loaded.get(&read) {
            Some(&value) => value,
            // A lookup costs as much for a few lanes as for a register of them.
            None if ty.elem.bytes() < 4 && self.table_bytes(&reference, self.axis, ty.elem.bytes()).is_some() => {
                self.read(reference, ty.elem.times(site.lanes), site, 0)
            }
            None => return self.read(reference, ty, site, first),
        };
        self.builder.extract(whole, first, ty.lanes)
    }

    /// Loads lanes that are `stride` bytes apart.
    pub fn load(&mut self, ty: Type, address: Address, stride: i64) -> Value {
        let size = ty.elem.bytes() as i64;
        let step = stride / size;
        let is_close = stride % size == 0 && step.abs() <= MAX_SHUFFLED_STRIDE;
        if !self.shuffles || !is_close || matches!(step, 0 | 1) || ty.lanes == 1 {
            return self.builder.load(ty, address, stride);
        }
        // Whole registers cover the span. The last slides back, so as not to pass its end.
        let reach = (ty.lanes as i64 - 1) * step;
        let (lowest, span) = (reach.min(0), reach.unsigned_abs() as usize + 1);
        let width = span.min(self.target.isa.vector_bytes / size as usize);
        let starts: Vec<usize> = tile_starts(span, width).collect();
        let load = |&start: &usize| {
            self.builder.load_dense(ty.elem.times(width), address.plus((lowest + start as i64) * size))
        };
        let sources: Vec<Value> = starts.iter().map(load).collect();
        let places = (0..ty.lanes as i64).map(|lane| (lane * step - lowest) as usize);
        self.builder.shuffle(&sources, places.map(|place| (place / width, place - starts[place / width])).collect())
    }
}
