//! The loads and stores of a site's lanes.

use super::site::Site;
use super::vectorize::Vectorizer;
use crate::expr::Access;
use crate::fuse::Reference;
use crate::ir::{Address, Binary, Elem, Op, Term, Type, Value};
use crate::pack::tile_starts;

/// Lanes that are at most this many elements apart are loaded by the register.
pub const MAX_SHUFFLED_STRIDE: i64 = 4;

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
        let at = at.plus(first as i64 * index_stride);
        if index_stride == 0 || ty.lanes == 1 {
            address.add_term(Term { var: self.builder.index(at, index.max), stride: row, pullback: 0 });
            return self.load(ty, address, stride);
        }
        let int = Elem::I32.times(ty.lanes);
        let indices = self.load(int, at, index_stride);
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

    /// As `read`, for one of the body's reads, which the site may have been given already.
    pub fn elements(&mut self, read: usize, ty: Type, site: &Site, first: usize) -> Value {
        match site.loaded.get(&read) {
            Some(&value) => self.builder.extract(value, first, ty.lanes),
            None => self.read(self.body.reads[read], ty, site, first),
        }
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
