//! Depthwise convolutions. Lanes are channels; to use a dot product, the elements of a few input rows are interleaved,
//! so that each lane holds a column of its channel. Each column serves all the outputs of a tile that it lies under.

use rustc_hash::FxHashMap;

use super::body::window_access;
use super::map::ENOUGH_TASKS;
use super::site::{Position, Site};
use super::tiling::{self, Tile};
use super::vectorize::Vectorizer;
use super::weights::tile_starts;

use crate::fuse::Feed;
use crate::ir::{Address, Binary, Elem, Value};
use crate::tensors::{MAX_UNROLLED_TAPS, Multiply, Product, Weights, Window, immediate_values};

const ROW: usize = 1;
const COLUMN: usize = 2;
const CHANNEL: usize = 3;

/// The weights for one group of input rows under one output row: the kernel row that meets each input row.
type KernelRows = Vec<Option<usize>>;

/// The input rows that `height` output rows read, in groups of `depth`.
struct RowGroups {
    groups: Vec<Vec<usize>>,
    /// The distinct sets of weights.
    patterns: Vec<KernelRows>,
    /// For each group, the output rows that it lies under, each with its pattern.
    uses: Vec<Vec<(usize, usize)>>,
}

impl RowGroups {
    fn new(window: &Window, height: usize, depth: usize) -> RowGroups {
        let rows = reached(window, 0, height);
        let groups: Vec<Vec<usize>> = rows.chunks(depth).map(<[usize]>::to_vec).collect();
        let mut patterns = Vec::new();
        let mut uses_of = |group: &Vec<usize>| {
            let mut uses = Vec::new();
            for output in 0..height {
                let pattern: KernelRows = (0..depth).map(|index| tap(window, 0, output, *group.get(index)?)).collect();
                if pattern.iter().any(Option::is_some) {
                    let known = patterns.iter().position(|known| *known == pattern);
                    uses.push((output, known.unwrap_or(patterns.len())));
                    patterns.extend(known.is_none().then_some(pattern));
                }
            }
            uses
        };
        let uses = groups.iter().map(&mut uses_of).collect();
        RowGroups { groups, patterns, uses }
    }
}

/// The input indices along `axis` that the first `count` outputs read, in order.
fn reached(window: &Window, axis: usize, count: usize) -> Vec<usize> {
    let taps =
        |output| (0..window.kernel[axis]).map(move |tap| output * window.stride[axis] + tap * window.dilation[axis]);
    let mut inputs: Vec<usize> = (0..count).flat_map(taps).collect();
    inputs.sort_unstable();
    inputs.dedup();
    inputs
}

/// The tap along `axis` with which `output` reads `input`.
fn tap(window: &Window, axis: usize, output: usize, input: usize) -> Option<usize> {
    let distance = input.checked_sub(output * window.stride[axis])?;
    Some(distance / window.dilation[axis])
        .filter(|&tap| distance.is_multiple_of(window.dilation[axis]) && tap < window.kernel[axis])
}

pub fn emit(v: &mut Vectorizer, window: &Window, product: &Product, feed: &Feed) {
    let corner = window_access(&mut v.body.domain, window, feed, &[1]);
    v.axis = CHANNEL;
    let Some(accumulated) = v.accumulated() else { return super::map::emit(v) };
    let multiply = product.multiply;
    // A large kernel is loops around a kernel of one tap.
    let (unrolled, tap_loops) = match window.taps() <= MAX_UNROLLED_TAPS {
        true => (*window, [1, 1]),
        false => (Window { kernel: [1, 1], ..*window }, window.kernel),
    };
    let terms = weight_terms(product);
    let (tile, crowded) = choose_tile(v, &unrolled, multiply, terms.len().max(1), tap_loops != [1, 1]);
    let rows = RowGroups::new(&unrolled, tile.height, multiply.depth);

    let sizes = [1, tile.height, tile.width, tile.channels];
    let parallel = (0..4).rev().max_by_key(|&dim| window.output[dim].div_ceil(sizes[dim]).min(ENOUGH_TASKS));
    let open = |dim| Position::tiles(&mut v.builder, window.output[dim], sizes[dim], parallel == Some(dim));
    let mut site = Site::new((0..4).map(open).collect(), tile.channels);
    v.builder.stop_hoisting();

    let size = multiply.input.bytes() as i64;
    let input = v.frame.read(feed.buffer);
    let (mut input, _) = v.locate(input, corner, size as usize, &site);
    let mut weights = TileWeights::new(v, product, &terms, &unrolled, &rows, &site);
    let initial = v.initial_sums(accumulated, &mut site);
    let mut sums = initial.repeat(tile.pixels());
    let taps = tap_loops.map(|count| Position::carrying(&mut v.builder, count, 1, &mut sums));
    for (axis, position) in taps.iter().enumerate() {
        position.apply(&mut input, window.dilation[axis] as i64 * feed.strides[1 + axis] * size);
        position
            .apply(&mut weights.address, weights.vector_bytes * if axis == 0 { window.kernel[1] as i64 } else { 1 });
    }

    let across = initial.len();
    let sums_at =
        |row: usize, column: usize| (column * tile.height + row) * across..(column * tile.height + row + 1) * across;
    let mut stored = 0;
    let mut store = |v: &mut Vectorizer, sums: &[Value], columns: usize| {
        for column in std::mem::replace(&mut stored, columns)..columns {
            let output = |row| {
                let mut output = site.shifted([(ROW, row), (COLUMN, column)]);
                output.accumulate(accumulated.0, &sums[sums_at(row, column)]);
                output
            };
            v.store(&mut (0..tile.height).map(output).collect::<Vec<_>>());
        }
    };
    for column in reached(&unrolled, 1, tile.width) {
        if crowded {
            v.builder.forget();
        }
        let starting = Some(column / window.stride[1])
            .filter(|&output| output < tile.width && output * window.stride[1] == column);
        if let Some(output) = starting.filter(|_| !v.target.free_copies && tap_loops == [1, 1]) {
            let starts = &mut sums[sums_at(0, output).start..sums_at(tile.height - 1, output).end];
            starts.iter_mut().for_each(|sum| *sum = v.builder.again(*sum));
        }
        for (group, uses) in rows.groups.iter().zip(&rows.uses) {
            let load = |index: usize| {
                let offset =
                    group[index.min(group.len() - 1)] as i64 * feed.strides[1] + column as i64 * feed.strides[2];
                v.builder.load_dense(multiply.input.times(tile.channels), input.plus(offset * size))
            };
            let loaded: Vec<Value> = (0..multiply.depth).map(load).collect();
            let interleaved = v.builder.interleave(&loaded, 1);
            for (piece, lanes) in v.pieces(tile.channels) {
                let elements =
                    v.builder.extract(interleaved, piece * v.target.lanes() * multiply.depth, lanes * multiply.depth);
                for (output, kernel_column) in
                    (0..tile.width).filter_map(|output| Some((output, tap(&unrolled, 1, output, column)?)))
                {
                    for &(row, pattern) in uses {
                        let sum = &mut sums[sums_at(row, output)][piece];
                        for vector in &weights.vectors[&(pattern, kernel_column)] {
                            let weight = weights.load(v, *vector, piece, lanes);
                            *sum = multiply_add(v, *sum, elements, weight);
                        }
                    }
                }
            }
        }
        // Outputs leave the registers as soon as their last column is in.
        if tap_loops == [1, 1] {
            store(v, &sums, (column + 1).checked_sub(window.span(1)).map_or(0, |start| start / window.stride[1] + 1));
        }
    }
    taps.iter().rev().for_each(|position| position.close(&mut v.builder, &mut sums));
    store(v, &sums, tile.width);
}

fn multiply_add(v: &mut Vectorizer, sum: Value, a: Value, b: Value) -> Value {
    if v.builder.type_of(a).elem != Elem::I32 {
        return v.builder.dot(sum, a, b);
    }
    let product = v.builder.binary(Binary::Mul, a, b);
    v.builder.binary(Binary::Add, sum, product)
}

/// Constant weights less their zero point, `[tap][channel]`, as a sum of terms that each fit the multiply's type.
fn weight_terms(product: &Product) -> Vec<Vec<i32>> {
    let Weights::Constant { data, .. } = &product.weights else { return Vec::new() };
    let values = immediate_values(data).into_iter().cycle().take(data.len());
    if product.multiply.weight == Elem::F32 {
        return vec![values.collect()];
    }
    let mut rest: Vec<i32> = values.map(|weight| weight - product.zero_point).collect();
    let limit = 1 << (8 * product.multiply.weight.bytes() - 1);
    let mut terms = Vec::new();
    while terms.is_empty() || rest.iter().any(|&weight| weight != 0) {
        let term: Vec<i32> = rest.iter().map(|&weight| weight.clamp(-limit, limit - 1)).collect();
        rest.iter_mut().zip(&term).for_each(|(weight, taken)| *weight -= taken);
        terms.push(term);
    }
    terms
}

/// The weights of the current tile's channels, as vectors that match the interleaved inputs.
struct TileWeights {
    address: Address,
    vector_bytes: i64,
    multiply: Multiply,
    channels: usize,
    /// For a pattern and a kernel column, the vectors whose sum are its weights.
    vectors: FxHashMap<(usize, usize), Vec<usize>>,
}

impl TileWeights {
    fn new(
        v: &mut Vectorizer,
        product: &Product,
        terms: &[Vec<i32>],
        window: &Window,
        rows: &RowGroups,
        site: &Site,
    ) -> TileWeights {
        let (multiply, channels, size) = (product.multiply, window.output[CHANNEL], product.multiply.weight.bytes());
        let keys =
            (0..rows.patterns.len()).flat_map(|pattern| (0..window.kernel[1]).map(move |column| (pattern, column)));
        let tap_of = |row: Option<usize>, column: usize| row.map(|row| row * window.kernel[1] + column);
        if let Weights::Packed { id, step, .. } = product.weights {
            let mut address = v.frame.read(id.0);
            site.positions[CHANNEL].apply(&mut address, size as i64);
            let vectors = keys.map(|(pattern, column)| {
                ((pattern, column), tap_of(rows.patterns[pattern][0], column).into_iter().collect())
            });
            return TileWeights {
                address,
                vector_bytes: (step * size) as i64,
                multiply,
                channels: site.lanes,
                vectors: vectors.collect(),
            };
        }

        let (mut vectors, mut contents) = (FxHashMap::<_, Vec<usize>>::default(), Vec::new());
        for (pattern, column) in keys {
            let taps = rows.patterns[pattern].iter().map(|&row| tap_of(row, column));
            for (index, term) in terms.iter().enumerate() {
                let weights: Vec<Option<&[i32]>> =
                    taps.clone().map(|tap| tap.map(|tap| &term[tap * channels..][..channels])).collect();
                if index == 0 || weights.iter().flatten().any(|weights| weights.iter().any(|&weight| weight != 0)) {
                    vectors.entry((pattern, column)).or_default().push(contents.len());
                    contents.push(weights);
                }
            }
        }
        let vector_bytes = site.lanes.next_multiple_of(v.target.lanes()) * multiply.step_bytes();
        let mut packed = Vec::new();
        for (start, weights) in
            tile_starts(channels, site.lanes).flat_map(|start| contents.iter().map(move |weights| (start, weights)))
        {
            let end = packed.len() + vector_bytes;
            for channel in start..start + site.lanes {
                weights
                    .iter()
                    .for_each(|tap| packed.extend_from_slice(&tap.map_or(0, |tap| tap[channel]).to_le_bytes()[..size]));
            }
            packed.resize(end, 0);
        }
        let mut address = v.frame.weights(packed);
        site.positions[CHANNEL].apply_per_tile(&mut address, (contents.len() * vector_bytes) as i64);
        TileWeights { address, vector_bytes: vector_bytes as i64, multiply, channels: site.lanes, vectors }
    }

    fn load(&self, v: &mut Vectorizer, vector: usize, piece: usize, lanes: usize) -> Value {
        let Multiply { weight, depth, .. } = self.multiply;
        let whole = v
            .builder
            .load_dense(weight.times(self.channels * depth), self.address.plus(vector as i64 * self.vector_bytes));
        v.builder.extract(whole, piece * v.target.lanes() * depth, lanes * depth)
    }
}

/// The tile, and whether its weights and constants are too many to stay in registers from one column to the next.
/// `looped`: all of a tile's sums are alive at once.
fn choose_tile(v: &Vectorizer, window: &Window, multiply: Multiply, terms: usize, looped: bool) -> (Tile, bool) {
    /// Bounds the code of a tile, in multiplies.
    const MAX_MULTIPLIES: usize = 160;
    let (target, stored, e) = (v.target, v.stored_elem(&v.body.store), &v.body.exprs);
    let [_, height, width, channels] = window.output;
    let (dot_cost, temporaries) = tiling::multiply_cost(multiply, target);
    let epilogue = e.cost(v.body.root) as f64 + 1.0;
    let known: Vec<&[i32]> = e.live(v.body.root).into_iter().filter_map(|expr| e.values(expr)).collect();
    let splats = known.iter().filter(|values| values.len() == 1).count();
    let constants = known.len() - splats;
    let rows: Vec<RowGroups> =
        (1..=height.min(4)).map(|height| RowGroups::new(window, height, multiply.depth)).collect();
    let columns: Vec<usize> = (1..=width.min(16)).map(|width| reached(window, 1, width).len()).collect();
    let open_columns = window.span(1).div_ceil(window.stride[1]).min(16);
    // The registers of what all columns share, and of what passes through.
    let pressure = |tile: Tile, across: usize| {
        let held = (rows[tile.height - 1].patterns.len() * window.kernel[1] * terms + constants) * across;
        let sums = tile.height * across * if looped { tile.width } else { open_columns.min(tile.width) };
        (held, sums + if multiply.depth > 1 { across + 2 } else { 1 } + temporaries + 1)
    };
    let is_crowded = |(held, moving): (usize, usize)| !target.free_copies && held + moving + splats > target.registers;
    let cost = |tile: Tile, across: usize| {
        let (rows, columns) = (rows.get(tile.height - 1)?, *columns.get(tile.width - 1)?);
        let multiplies = rows.uses.iter().map(Vec::len).sum::<usize>() * window.kernel[1] * tile.width * across * terms;
        let (held, moving) = pressure(tile, across);
        // What does not stay in a register is loaded again for each column.
        let evicted = if is_crowded((held, moving)) { held } else { (held + moving).saturating_sub(target.registers) };
        let reloads = evicted * (tile.width - 1);
        let loads = rows.groups.iter().map(Vec::len).sum::<usize>() * (across * multiply.input.bytes()).div_ceil(4);
        let shuffles = rows.groups.len() * multiply.depth.ilog2() as usize * across.max(2);
        let finish = tile.pixels() as f64 * (across as f64 * epilogue + tiling::store_cost(across, stored));
        let cost = multiplies as f64 * dot_cost
            + (columns * shuffles) as f64
            + 0.6 * (columns * loads + held + reloads) as f64;
        let room = target.registers - if target.free_copies { 0 } else { splats.min(8) + 2 };
        (moving <= room && multiplies <= MAX_MULTIPLIES).then_some(cost + finish + 4.0)
    };
    let (tile, _) = tiling::cheapest(target, [height, width, channels], cost);
    (tile, is_crowded(pressure(tile, tile.channels.div_ceil(target.lanes()))))
}
