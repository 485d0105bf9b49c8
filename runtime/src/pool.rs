//! A pool of threads for work that lasts microseconds. The caller is thread 0, and works too.
//!
//! A general pool such as rayon puts a caller from outside to sleep, which takes longer than many kernels do. Here the
//! job seldom changes and its pieces are numbered, so a dispatch is one store per thread: the range of pieces that is
//! its share. A thread claims pieces from the front of its share, then from the back of the others.
//!
//! - A claim is an acquiring compare-and-swap on a share, which the caller stored with release. So a piece sees all
//!   that happened before its dispatch. A share holds only unclaimed pieces of the current dispatch, so a worker that
//!   comes late, even by many dispatches, either claims a current piece or nothing.
//! - A worker counts its pieces in `finished` with release, which the caller loads with acquire. The caller waits for
//!   claimed pieces alone: it runs the share of a sleeping or descheduled worker itself.
//!
//! A host's own pool can stand in for the workers. Its tasks claim pieces in the same way, so whichever of them it runs,
//! and however often, each piece runs once.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};
use std::{hint, io, iter, mem, ptr};

use crate::cores;
use crate::float_mode::DefaultMode;
use crate::fork::Process;

/// How long a waiting thread keeps its core to itself. Threads mostly finish a stage within this of each other.
const SPIN: Duration = Duration::from_micros(20);

/// How long an idle worker stays awake, offering its core to others. Waking it is slow, so this should span
/// the inline steps of a run and the gap between back-to-back runs.
const LINGER: Duration = Duration::from_micros(500);

/// Work in numbered pieces.
pub(crate) trait Job: Send + Sync + 'static {
    /// Must not panic: the caller would wait for the piece forever.
    fn run(&self, piece: usize, thread: usize);
}

/// Threads that the embedder owns.
pub trait HostPool: Send + Sync {
    /// Calls `task` with each number below `count`, on any threads, and returns when all calls have.
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync));
}

/// Keeps a value off its neighbours' cache lines. x86 prefetches lines in pairs, and some Arm cores have long ones.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

#[derive(Default)]
struct Seat {
    /// The unclaimed pieces: the first in the low half, the end in the high half.
    share: AtomicU64,
    /// A hint. If the caller misses it, the worker sleeps through one dispatch and is woken by the next.
    asleep: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Seat {
    fn assign(&self, pieces: &Range<u32>) {
        self.share.store(u64::from(pieces.end) << 32 | u64::from(pieces.start), Release);
    }

    fn unpack(share: u64) -> Range<u32> {
        share as u32..(share >> 32) as u32
    }

    fn has_work(&self) -> bool {
        !Self::unpack(self.share.load(Relaxed)).is_empty()
    }

    fn claim(&self, shrink: impl Fn(u64) -> u64) -> Option<Range<u32>> {
        let claim = |share| (!Self::unpack(share).is_empty()).then(|| shrink(share));
        self.share.fetch_update(Acquire, Relaxed, claim).ok().map(Self::unpack)
    }

    fn claim_first(&self) -> Option<usize> {
        self.claim(|share| share + 1).map(|pieces| pieces.start as usize)
    }

    fn claim_last(&self) -> Option<usize> {
        self.claim(|share| share - (1 << 32)).map(|pieces| pieces.end as usize - 1)
    }

    /// Whether the worker was asleep.
    fn wake(&self) -> bool {
        let asleep = self.asleep.load(Relaxed) && self.asleep.swap(false, Relaxed);
        if asleep && let Some(thread) = self.thread.get() {
            thread.unpark();
        }
        asleep
    }
}

struct Shared<J> {
    /// That of the current dispatch, which borrows it.
    job: AtomicPtr<J>,
    seats: Box<[Padded<Seat>]>,
    /// The pieces that workers have ever run, wrapping.
    finished: Padded<AtomicUsize>,
    /// Where the caller last began a run.
    caller_core: AtomicUsize,
    stop: AtomicBool,
}

impl<J: Job> Shared<J> {
    fn run_claimed(&self, piece: usize, thread: usize) {
        // SAFETY: the claim acquired the pointer that its dispatch stored, and the dispatch, which borrows the job, does
        // not end before its claimed pieces have.
        unsafe { &*self.job.load(Relaxed) }.run(piece, thread);
    }

    /// Runs pieces until none is unclaimed, and reports each batch of them to `ran`.
    fn drain(&self, thread: usize, mut ran: impl FnMut(usize)) {
        let own = iter::from_fn(|| self.seats[thread].0.claim_first());
        ran(own.fold(0, |count, piece| {
            self.run_claimed(piece, thread);
            count + 1
        }));
        for Padded(victim) in self.seats[thread + 1..].iter().chain(&self.seats[..thread]) {
            while let Some(piece) = victim.claim_last() {
                self.run_claimed(piece, thread);
                ran(1);
            }
        }
    }

    fn serve(&self, thread: usize) {
        let (seat, _mode) = (&self.seats[thread].0, DefaultMode::enter());
        while !self.stop.load(Relaxed) {
            if let Some(core) = cores::current().filter(|&core| core == self.caller_core.load(Relaxed)) {
                cores::leave(core);
            }
            if wait(LINGER, || seat.has_work() || self.stop.load(Relaxed)) {
                self.drain(thread, |count| _ = self.finished.0.fetch_add(count, Release));
            } else {
                seat.asleep.store(true, Relaxed);
                thread::park();
                seat.asleep.store(false, Relaxed);
                // Only later seats, or two workers that are slow to wake could keep waking each other.
                for Padded(other) in &self.seats[thread + 1..] {
                    other.wake();
                }
            }
        }
    }
}

/// Whether `ready` came true within `patience`.
fn wait(patience: Duration, ready: impl Fn() -> bool) -> bool {
    let mut since = None;
    loop {
        for _ in 0..32 {
            if ready() {
                return true;
            }
            hint::spin_loop();
        }
        let waited = since.get_or_insert_with(Instant::now).elapsed();
        if waited > patience {
            return false;
        }
        if waited > SPIN {
            thread::yield_now();
        }
    }
}

pub(crate) struct Pool<J> {
    shared: Arc<Shared<J>>,
    workers: Vec<JoinHandle<()>>,
    /// The one that has the workers.
    process: Process,
    host: Option<Arc<dyn HostPool>>,
    /// What `finished` is between dispatches.
    finished: usize,
    /// When the last short run began.
    last_run: Option<Instant>,
    /// Whether the current run does.
    wakes_sleepers: bool,
}

impl<J: Job> Pool<J> {
    /// Starts `threads - 1` workers, unless `host` lends them.
    pub(crate) fn new(threads: usize, host: Option<Arc<dyn HostPool>>) -> io::Result<Self> {
        let seats = iter::repeat_with(Padded::default).take(threads).collect();
        let (caller_core, stop) = (AtomicUsize::new(cores::current().unwrap_or(usize::MAX)), AtomicBool::new(false));
        let shared =
            Arc::new(Shared { job: AtomicPtr::default(), seats, finished: Padded::default(), caller_core, stop });
        let started = if host.is_some() { 1 } else { threads };
        let mut pool = Self {
            shared,
            workers: Vec::new(),
            process: Process::current(),
            host,
            finished: 0,
            last_run: None,
            wakes_sleepers: true,
        };
        for thread in 1..started {
            let shared = pool.shared.clone();
            let worker =
                thread::Builder::new().name(format!("tosajit-{thread}")).spawn(move || shared.serve(thread))?;
            pool.shared.seats[thread].0.thread.get_or_init(|| worker.thread().clone());
            pool.workers.push(worker);
        }
        Ok(pool)
    }

    pub(crate) fn threads(&self) -> usize {
        self.shared.seats.len()
    }

    /// Whether the workers stayed behind in the parent of a `fork`.
    #[inline]
    pub(crate) fn has_lost_workers(&self) -> bool {
        !self.workers.is_empty() && !self.process.is_current()
    }

    /// Announces a run of dispatches. Waking a worker costs the caller up to 20 µs in a virtual machine, so sleepers
    /// are woken only for a run that is `long`, or that follows another closely enough for them to stay awake.
    pub(crate) fn begin(&mut self, long: bool) {
        if self.workers.is_empty() {
            return;
        }
        let now = Instant::now();
        self.wakes_sleepers = long || self.last_run.replace(now).is_some_and(|last| now - last < LINGER);
        // A needless store would take the cache line from the workers, which poll `stop` beside it.
        if let Some(core) = cores::current().filter(|&core| core != self.shared.caller_core.load(Relaxed)) {
            self.shared.caller_core.store(core, Relaxed);
        }
    }

    /// Runs each piece of `shares` once, and returns when all are done. Thread `t` starts on `shares[t]`.
    pub(crate) fn run(&mut self, job: &J, shares: &[Range<u32>], mode: &mut DefaultMode) {
        let shared = &*self.shared;
        if !ptr::eq(shared.job.load(Relaxed), job) {
            shared.job.store(ptr::from_ref(job).cast_mut(), Relaxed);
        }
        let (seats, idle) = shared.seats.split_at(shares.len());
        for (Padded(seat), share) in seats.iter().zip(shares).rev() {
            seat.assign(share);
        }
        if let Some(host) = &self.host {
            // A host that panicked may have left pieces of another job.
            idle.iter().for_each(|Padded(seat)| seat.assign(&(0..0)));
            let task = |task| {
                let _mode = DefaultMode::enter();
                shared.drain(task % seats.len(), |_| {});
            };
            mode.as_host(|| host.run(seats.len(), &task));
            return shared.drain(0, |_| {});
        }
        if self.wakes_sleepers {
            // One system call at most: the first sleeper wakes the rest.
            seats.iter().any(|Padded(seat)| seat.wake());
        }

        let mut elsewhere: usize = shares.iter().map(Range::len).sum();
        shared.drain(0, |count| elsewhere -= count);
        self.finished = self.finished.wrapping_add(elsewhere);
        wait(Duration::MAX, || shared.finished.0.load(Acquire) == self.finished);
    }
}

impl<J> Drop for Pool<J> {
    fn drop(&mut self) {
        if !self.process.is_current() {
            // Even to detach them would be wrong: the C library gives their handles to new threads.
            return self.workers.drain(..).for_each(mem::forget);
        }
        self.shared.stop.store(true, Relaxed);
        // Unparking publishes `stop`, and is remembered by a worker that has yet to park.
        self.workers.iter().for_each(|worker| worker.thread().unpark());
        self.workers.drain(..).for_each(|worker| _ = worker.join());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    impl<F: Fn(usize, usize) + Send + Sync + 'static> Job for F {
        fn run(&self, piece: usize, thread: usize) {
            self(piece, thread);
        }
    }

    #[test]
    fn every_piece_runs_once_before_the_dispatch_returns() {
        let counts: Arc<[AtomicUsize; 12]> = Arc::default();
        let seen = counts.clone();
        let job = move |piece: usize, _| {
            if seen[piece].fetch_add(1, Relaxed) % 16 == piece {
                thread::yield_now();
            }
        };
        let mut pool = Pool::new(4, None).unwrap();
        for round in 1..=2000 {
            pool.run(
                &job,
                if round % 2 == 0 { &[0..3, 3..6, 6..9, 9..12] } else { &[0..0, 0..11, 11..12] },
                &mut DefaultMode::enter(),
            );
            assert!(counts.iter().all(|count| count.load(Relaxed) == round));
        }
    }

    #[test]
    fn sleeping_workers_wake_up_and_start_on_their_own_shares() {
        // No piece ends until three threads hold one each.
        let (barrier, strays) = (Barrier::new(3), Arc::new(AtomicUsize::new(0)));
        let seen = strays.clone();
        let job = move |piece, thread| {
            seen.fetch_add(usize::from(piece != thread), Relaxed);
            barrier.wait();
        };
        let mut pool = Pool::new(3, None).unwrap();
        for _ in 0..3 {
            wait(Duration::MAX, || pool.shared.seats[1..].iter().all(|Padded(seat)| seat.asleep.load(Relaxed)));
            pool.run(&job, &[0..1, 1..2, 2..3], &mut DefaultMode::enter());
        }
        assert_eq!(strays.load(Relaxed), 0);
    }

    #[test]
    fn a_short_run_after_a_pause_lets_the_workers_sleep() {
        let (mut pool, job) = (Pool::new(2, None).unwrap(), |_, _| {});
        wait(Duration::MAX, || pool.shared.seats[1].0.asleep.load(Relaxed));
        pool.begin(false);
        pool.run(&job, &[0..1, 1..2], &mut DefaultMode::enter());
        assert!(pool.shared.seats[1].0.asleep.load(Relaxed));
    }

    #[test]
    fn a_host_that_repeats_or_forgets_tasks_does_no_harm() {
        struct Careless(&'static [usize]);
        impl HostPool for Careless {
            fn run(&self, _: usize, task: &(dyn Fn(usize) + Sync)) {
                thread::scope(|scope| self.0.iter().for_each(|&number| _ = scope.spawn(move || task(number))));
            }
        }
        for numbers in [&[0, 1, 2][..], &[], &[1, 1, 1, 99]] {
            let counts: Arc<[AtomicUsize; 9]> = Arc::default();
            let seen = counts.clone();
            let job = move |piece: usize, _| _ = seen[piece].fetch_add(1, Relaxed);
            let mut pool = Pool::new(4, Some(Arc::new(Careless(numbers)))).unwrap();
            pool.run(&job, &[0..3, 3..6, 6..9], &mut DefaultMode::enter());
            assert!(pool.workers.is_empty() && counts.iter().all(|count| count.load(Relaxed) == 1));
        }
    }

    #[test]
    fn the_caller_runs_the_share_of_a_worker_that_never_comes() {
        let count = Arc::new(AtomicUsize::new(0));
        let seen = count.clone();
        let job = move |_, _| _ = seen.fetch_add(1, Relaxed);
        let mut pool = Pool::new(2, None).unwrap();
        pool.shared.stop.store(true, Relaxed);
        let worker = pool.workers.remove(0);
        worker.thread().unpark();
        worker.join().unwrap();
        pool.run(&job, &[0..4, 4..8], &mut DefaultMode::enter());
        assert_eq!(count.load(Relaxed), 8);
    }
}
