//! Moves lanes between the dimension that memory is dense in and the one that the kernel computes along.

use crate::ir::{Elem, Value};
use crate::schedule::site::Site;
use crate::schedule::vectorize::Vectorizer;

use super::lanes::Survey;

/// The sites for `count` steps along `dim`, with each read that is dense along it loaded that way, and transposed.
/// `count` and the site's lanes are powers of two, and `count` is not the smaller.
pub fn load_block(v: &mut Vectorizer, unit: Option<Elem>, corner: &Site, dim: usize, count: usize) -> Vec<Site> {
    let (axis, lanes) = (v.axis, corner.lanes);
    let mut sites: Vec<Site> = (0..count).map(|step| corner.shifted([(dim, step)])).collect();
    for read in Survey::of(v, unit).transposed_reads(axis, dim) {
        let reference = v.body.reads[read];
        let ty = unit.unwrap_or(v.stored_elem(&reference)).times(count);
        v.axis = dim;
        let mut rows: Vec<Value> =
            (0..lanes).map(|row| v.read(reference, ty, &corner.shifted([(axis, row)]), 0)).collect();
        v.axis = axis;
        // Each perfect shuffle rotates an element's position by one bit, until its row number is in the lowest.
        for _ in 0..lanes.ilog2() {
            let shuffled = (0..lanes / 2).flat_map(|row| {
                let both = v.builder.interleave(&[rows[row], rows[row + lanes / 2]], 1);
                [0, count].map(|first| v.builder.extract(both, first, count))
            });
            rows = shuffled.collect();
        }
        for (step, site) in sites.iter_mut().enumerate() {
            site.loaded.insert(read, v.builder.extract(rows[step * lanes / count], step * lanes % count, lanes));
        }
    }
    sites
}

/// Stores a lane of each of `values` in turn, densely, from `site` on.
pub fn store_interleaved(v: &mut Vectorizer, values: &[Value], site: &Site) {
    let picks = (0..site.lanes).flat_map(|lane| (0..values.len()).map(move |value| (value, lane)));
    let interleaved = v.builder.shuffle(values, picks.collect());
    let (store, base) = (v.body.store, v.frame.write(v.body.store.buffer));
    let (address, _) = v.locate(base, store.access, v.stored_elem(&store).bytes(), site);
    v.builder.store(address, v.builder.type_of(interleaved).elem.bytes() as i64, interleaved);
}
