//! Which rows and columns of the input lie under a tile, and which taps meet them.

use crate::tensors::Window;

/// The weights for one group of input rows under one output row: the kernel row that meets each input row.
type KernelRows = Vec<Option<usize>>;

/// The input rows that `height` output rows read, in groups of `depth`.
pub struct RowGroups {
    pub groups: Vec<Vec<usize>>,
    /// The distinct sets of weights.
    pub patterns: Vec<KernelRows>,
    /// For each group, the output rows that it lies under, each with its pattern.
    pub uses: Vec<Vec<(usize, usize)>>,
}

impl RowGroups {
    pub fn new(window: &Window, height: usize, depth: usize) -> RowGroups {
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
pub fn reached(window: &Window, axis: usize, count: usize) -> Vec<usize> {
    let taps =
        |output| (0..window.kernel[axis]).map(move |tap| output * window.stride[axis] + tap * window.dilation[axis]);
    let mut inputs: Vec<usize> = (0..count).flat_map(taps).collect();
    inputs.sort_unstable();
    inputs.dedup();
    inputs
}

/// The tap along `axis` with which `output` reads `input`.
pub fn tap(window: &Window, axis: usize, output: usize, input: usize) -> Option<usize> {
    let distance = input.checked_sub(output * window.stride[axis])?;
    Some(distance / window.dilation[axis])
        .filter(|&tap| distance.is_multiple_of(window.dilation[axis]) && tap < window.kernel[axis])
}
