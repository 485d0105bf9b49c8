//! Decides which steps are split over threads, and how.
//!
//! Work is counted as `Summary::work` counts it, in vector instructions. A core retires some 7,000 in a microsecond.

use std::ops::Range;

use tosajit_image::Step;

/// The least work that pays for one more thread: about 2 µs, against a hand-over of about 0.3 µs and the cache lines
/// that follow the work to the other core.
const WORK_PER_THREAD: u64 = 16_000;

/// The least work in a piece, so that claiming it and entering its kernel cost a few percent.
const WORK_PER_PIECE: u64 = 8_000;

/// The most pieces in one thread's share. A slow core holds up the others by at most one of them.
const PIECES_PER_THREAD: u64 = 8;

/// The least work in a run that pays for waking a sleeping worker: about 100 µs.
const WORK_PER_WAKING: u64 = 700_000;

/// One call of a step's kernel. It has at least one task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub(crate) step: usize,
    pub(crate) tasks: Range<usize>,
}

/// Steps that may all run at once.
#[derive(Debug)]
pub(crate) struct Stage {
    pub(crate) steps: Range<usize>,
    /// The pieces that each thread starts on. A stage of one share runs inline.
    pub(crate) shares: Vec<Vec<Piece>>,
}

/// Groups `range` of `steps` into stages, each shared out among at most `threads` threads.
pub(crate) fn stages(steps: &[Step], range: Range<usize>, threads: usize) -> Vec<Stage> {
    let (mut first, steps) = (range.start, &steps[range]);
    let stage = |chain: &[Step]| {
        let range = first..first + chain.len();
        first = range.end;
        Stage { shares: share_out(chain, range.start, threads), steps: range }
    };
    steps.chunk_by(|_, next| next.overlaps_previous).map(stage).collect()
}

/// The runs of tiles that each thread starts on, for a pipeline of `steps`. They are short: a thread goes on from one to
/// the next for free, and only a stolen one costs its thief the rows that it shares with its neighbour.
pub(crate) fn share_tiles(steps: &[Step], tiles: usize, threads: usize) -> Vec<Vec<Range<usize>>> {
    let work = steps.iter().fold(0, |sum: u64, step| sum.saturating_add(step.summary.work));
    let threads = threads.min(tiles).min((work / WORK_PER_THREAD) as usize).max(1);
    let runs = if threads == 1 { 1 } else { 4 * PIECES_PER_THREAD as usize };
    split(0..tiles, threads).map(|share| split(share, runs).collect()).collect()
}

/// Whether a run of `steps` lasts long enough for a sleeping worker to be of help.
pub(crate) fn is_long(steps: &[Step]) -> bool {
    steps.iter().fold(0, |sum: u64, step| sum.saturating_add(step.summary.work)) >= WORK_PER_WAKING
}

/// Cuts up the steps of one stage, which are numbered from `first`.
fn share_out(chain: &[Step], first: usize, threads: usize) -> Vec<Vec<Piece>> {
    let steps = || (first..).zip(chain).filter(|(_, step)| step.tasks > 0);
    let work = steps().fold(0, |sum: u64, (_, step)| sum.saturating_add(step.summary.work));
    let tasks = steps().fold(0, |sum: usize, (_, step)| sum.saturating_add(step.tasks));
    // However many threads there are, the stage lasts as long as its longest task.
    let longest_task = steps().map(|(_, step)| step.summary.work / step.tasks as u64).max().unwrap_or(0);
    let threads = threads.min(tasks).min((work / WORK_PER_THREAD) as usize);
    if threads < 2 || work - longest_task < WORK_PER_THREAD {
        return vec![steps().map(|(index, step)| Piece { step: index, tasks: 0..step.tasks }).collect()];
    }

    let piece_work = WORK_PER_PIECE.max(work / threads as u64 / PIECES_PER_THREAD);
    let mut shares = vec![Vec::new(); threads];
    let mut loads = vec![0u64; threads];
    for (index, step) in steps() {
        let pieces = ((step.summary.work / piece_work) as usize).clamp(1, step.tasks);
        let mut give = |thread: usize, tasks: Range<usize>, loads: &mut [u64]| {
            loads[thread] = loads[thread].saturating_add(step.summary.work / step.tasks as u64 * tasks.len() as u64);
            shares[thread].push(Piece { step: index, tasks });
        };
        if pieces >= threads {
            // Thread `t` gets the `t`-th part of every large step, so it finds the rows that it wrote in its own cache.
            for (thread, share) in split(0..step.tasks, threads).enumerate() {
                split(share, pieces.div_ceil(threads)).for_each(|tasks| give(thread, tasks, &mut loads));
            }
        } else {
            for tasks in split(0..step.tasks, pieces) {
                let idlest = (0..threads).min_by_key(|&thread| loads[thread]).unwrap_or(0);
                give(idlest, tasks, &mut loads);
            }
        }
    }
    shares
}

/// Cuts `range` into at most `parts` non-empty ranges of near-equal length. The longer ones come first, as the first
/// thread starts first and a thief takes the last piece.
fn split(range: Range<usize>, parts: usize) -> impl Iterator<Item = Range<usize>> {
    let (length, longer) = (range.len() / parts, range.len() % parts);
    let start = move |part: usize| range.start + part * length + part.min(longer);
    (0..parts).map(move |part| start(part)..start(part + 1)).filter(|part| !part.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::step;

    fn chained(steps: &[(usize, u64)]) -> Vec<Step> {
        steps.iter().map(|&(tasks, work)| Step { overlaps_previous: true, ..step(&[], tasks, work) }).collect()
    }

    #[test]
    fn every_task_is_in_exactly_one_piece() {
        let sizes = [0, 1, 2, 3, 7, 64, 1000].map(|tasks| [0, 9_000, 40_000, 5_000_000, u64::MAX].map(|w| (tasks, w)));
        let sizes = sizes.as_flattened();
        for (&a, &b) in sizes.iter().flat_map(|a| sizes.iter().map(move |b| (a, b))) {
            for threads in [1, 2, 3, 16] {
                let steps = chained(&[a, b]);
                let [stage] = &stages(&steps, 0..2, threads)[..] else { panic!("one stage") };
                assert!((1..=threads).contains(&stage.shares.len()));
                let mut pieces = stage.shares.concat();
                pieces.sort_by_key(|piece| (piece.step, piece.tasks.start));
                let mut covered = [0, 0];
                for Piece { step, tasks } in pieces {
                    assert!(tasks.start == covered[step] && tasks.end > tasks.start, "{a:?} {b:?} {threads}");
                    covered[step] = tasks.end;
                }
                assert_eq!(covered, [a.0, b.0]);
            }
        }
    }

    #[test]
    fn threads_are_used_only_where_they_pay() {
        let threads_for = |steps: &[(usize, u64)]| stages(&chained(steps), 0..steps.len(), 4)[0].shares.len();
        assert_eq!(threads_for(&[(100, 20_000)]), 1);
        assert_eq!(threads_for(&[(100, 20_000), (100, 20_000)]), 2);
        assert_eq!(threads_for(&[(100, 1_000_000)]), 4);
        assert_eq!(threads_for(&[(3, 1_000_000)]), 3);
        assert_eq!(threads_for(&[(1, 1_000_000), (10, 100)]), 1);
    }

    #[test]
    fn shares_are_contiguous_and_stages_end_where_overlap_does() {
        let stages = stages(&[step(&[], 56, 1_000_000), step(&[], 28, 1_000_000)], 0..2, 2);
        let bounds = |share: &Vec<Piece>| share[0].tasks.start..share[share.len() - 1].tasks.end;
        assert_eq!(stages[0].shares.iter().map(bounds).collect::<Vec<_>>(), [0..28, 28..56]);
        assert_eq!(stages[1].shares.iter().map(bounds).collect::<Vec<_>>(), [0..14, 14..28]);
        assert_eq!((stages[0].shares[0].len(), stages[1].steps.clone()), (8, 1..2));
    }
}
