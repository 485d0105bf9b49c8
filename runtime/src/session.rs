//! Runs a program. All that can be settled beforehand is: a run fills in the caller's addresses and walks a list.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{ptr, slice};

use tosajit_lower::plan::Place;

use crate::memory::Region;
use crate::pool::{Job, Pool};
use crate::schedule::{self, Piece};
use crate::{Entry, Error, Profile, Program, Side, Span, indices};

/// A piece, ready to call.
struct Call {
    entry: Entry,
    /// Where the step's arguments start in `Calls::addresses`.
    arguments: usize,
    piece: Piece,
}

/// The thread that made a call, and when the call began and ended.
type Timing = Option<(usize, Instant, Instant)>;

/// What the threads of a session share.
struct Calls {
    calls: Vec<Call>,
    /// The arguments of every step, and the indices of every check. They change only between runs.
    addresses: Vec<AtomicPtr<u8>>,
    timed: AtomicBool,
    /// One for each call.
    timings: Vec<Mutex<Timing>>,
}

impl Calls {
    #[inline]
    fn call(&self, index: usize) {
        let Call { entry, arguments, piece } = &self.calls[index];
        let buffers = self.addresses.as_ptr().wrapping_add(*arguments).cast::<*mut u8>();
        // SAFETY: calls are made only during a run, when `Session::bind` has pointed every argument at live memory of
        // the size that `Program::new` checked, and `AtomicPtr` has the layout of a pointer. The schedule runs at once
        // only what the plan allows, and `Program::new`'s caller vouches for the rest.
        unsafe { entry(buffers, piece.tasks.start, piece.tasks.end) }
    }
}

impl Job for Calls {
    fn run(&self, index: usize, thread: usize) {
        let start = self.timed.load(Relaxed).then(Instant::now);
        self.call(index);
        if let Some(start) = start {
            let timing = Some((thread, start, Instant::now()));
            *self.timings[index].lock().unwrap_or_else(PoisonError::into_inner) = timing;
        }
    }
}

enum Action {
    /// One of a step's index checks, on the indices at an entry of `Calls::addresses`.
    Check { step: usize, check: usize, address: usize },
    /// A call on the caller's thread.
    Inline(usize),
    /// The calls that each thread starts on.
    Dispatch(Box<[Range<u32>]>),
}

/// A buffer that the caller provides.
struct Port {
    bytes: usize,
    /// The entries of `Calls::addresses` that point at it.
    uses: Vec<usize>,
}

/// The memory and threads for one run of a program at a time.
pub struct Session {
    program: Arc<Program>,
    actions: Vec<Action>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    pool: Pool<Calls>,
    is_long: bool,
    _arena: Region,
}

impl Session {
    /// Prepares to run on at most `threads` threads, the caller's among them. It starts only those that it can use.
    pub fn new(program: Arc<Program>, threads: usize) -> Result<Self, Error> {
        let arena = Region::new(program.arena_bytes, "the arena")?;
        let ports = |sizes: &[usize]| sizes.iter().map(|&bytes| Port { bytes, uses: Vec::new() }).collect::<Vec<_>>();
        let (mut inputs, mut outputs) = (ports(&program.input_bytes), ports(&program.output_bytes));

        let mut addresses = Vec::new();
        let mut resolve = |places: &[Place]| {
            let first = addresses.len();
            for (entry, &place) in (first..).zip(places) {
                let mut address = ptr::null_mut();
                match place {
                    Place::Input(index) => inputs[index].uses.push(entry),
                    Place::Output(index) => outputs[index].uses.push(entry),
                    Place::Constant(index) => address = program.constant(index),
                    Place::Arena(offset) => address = arena.start().wrapping_add(offset),
                }
                addresses.push(AtomicPtr::new(address));
            }
            first
        };
        let arguments: Vec<usize> = program.steps.iter().map(|step| resolve(&step.arguments)).collect();

        let (mut actions, mut calls, mut widest) = (Vec::new(), Vec::new(), 1);
        for stage in schedule::stages(&program.steps, threads) {
            // No step of a stage writes what another reads, so all their indices are ready when it starts.
            for step in stage.steps {
                for (check, rule) in program.steps[step].checks.iter().enumerate() {
                    actions.push(Action::Check { step, check, address: resolve(&[rule.place]) });
                }
            }
            let add_share = |share: Vec<Piece>| {
                let first = calls.len() as u32;
                calls.extend(share.into_iter().map(|piece| {
                    let entry = program.entries[program.steps[piece.step].kernel];
                    Call { entry, arguments: arguments[piece.step], piece }
                }));
                first..calls.len() as u32
            };
            let shares: Box<[Range<u32>]> = stage.shares.into_iter().map(add_share).collect();
            widest = widest.max(shares.len());
            match &*shares {
                [only] => actions.extend(only.clone().map(|call| Action::Inline(call as usize))),
                _ => actions.push(Action::Dispatch(shares)),
            }
        }

        let timings = calls.iter().map(|_| Mutex::default()).collect();
        let calls = Calls { calls, addresses, timed: AtomicBool::new(false), timings };
        let pool = Pool::new(calls, widest).map_err(Error::Thread)?;
        Ok(Self { is_long: schedule::is_long(&program.steps), program, actions, inputs, outputs, pool, _arena: arena })
    }

    /// The threads that a run uses, the caller's among them.
    pub fn threads(&self) -> usize {
        self.pool.threads()
    }

    /// Runs the program once. The buffers need no alignment. Nothing is allocated, unless for an error.
    #[inline]
    pub fn run<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a [u8]>,
        outputs: impl IntoIterator<Item = &'a mut [u8]>,
    ) -> Result<(), Error> {
        self.bind(inputs, outputs)?;
        self.execute(|| {})
    }

    /// Runs the program once, and times it.
    pub fn profile<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a [u8]>,
        outputs: impl IntoIterator<Item = &'a mut [u8]>,
    ) -> Result<Profile, Error> {
        self.bind(inputs, outputs)?;
        // The run only reads the clock; the rest waits until it is over.
        let mut ends = Vec::with_capacity(self.actions.len());
        self.pool.job().timed.store(true, Relaxed);
        let origin = Instant::now();
        let result = self.execute(|| ends.push(origin.elapsed()));
        self.pool.job().timed.store(false, Relaxed);
        result.map(|()| self.collect_profile(origin, &ends))
    }

    /// Points the arguments at the caller's buffers, which stay borrowed until the public method returns.
    fn bind<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a [u8]>,
        outputs: impl IntoIterator<Item = &'a mut [u8]>,
    ) -> Result<(), Error> {
        self.bind_side(Side::Input, &self.inputs, inputs.into_iter().map(|input| ptr::from_ref(input).cast_mut()))?;
        self.bind_side(Side::Output, &self.outputs, outputs.into_iter().map(ptr::from_mut))
    }

    fn bind_side(&self, side: Side, ports: &[Port], buffers: impl Iterator<Item = *mut [u8]>) -> Result<(), Error> {
        let addresses = &self.pool.job().addresses;
        let mut found = 0;
        for buffer in buffers {
            if let Some(port) = ports.get(found) {
                if buffer.len() != port.bytes {
                    return Err(Error::BufferLength { side, index: found, expected: port.bytes, found: buffer.len() });
                }
                port.uses.iter().for_each(|&entry| addresses[entry].store(buffer.cast(), Relaxed));
            }
            found += 1;
        }
        if found == ports.len() { Ok(()) } else { Err(Error::BufferCount { side, expected: ports.len(), found }) }
    }

    fn execute(&mut self, mut after_action: impl FnMut()) -> Result<(), Error> {
        self.pool.begin(self.is_long);
        for action in &self.actions {
            match *action {
                Action::Inline(call) => self.pool.job().call(call),
                Action::Dispatch(ref shares) => self.pool.run(shares),
                Action::Check { step, check, address } => {
                    let check = &self.program.steps[step].checks[check];
                    let start = self.pool.job().addresses[address].load(Relaxed);
                    // SAFETY: `Program::new` checked that the place holds these bytes, `bind` that it is live, and no
                    // kernel is running.
                    indices::check(check, unsafe { slice::from_raw_parts(start, check.count * check.width) })?;
                }
            }
            after_action();
        }
        Ok(())
    }

    /// The profile of the run that began at `origin`, and whose actions ended at `ends`.
    fn collect_profile(&self, origin: Instant, ends: &[Duration]) -> Profile {
        let Calls { calls, timings, .. } = self.pool.job();
        let span = |call: usize, thread, start, end| {
            let Piece { step, tasks } = calls[call].piece.clone();
            Span { step, tasks, thread, start, end }
        };
        let mut profile = Profile { steps: vec![Duration::ZERO; self.program.steps.len()], spans: Vec::new() };
        let mut start = Duration::ZERO;
        for (action, &end) in self.actions.iter().zip(ends) {
            let first = profile.spans.len();
            match *action {
                Action::Check { step, .. } => profile.steps[step] += end - start,
                Action::Inline(call) => profile.spans.push(span(call, 0, start, end)),
                Action::Dispatch(ref shares) => {
                    for call in shares.iter().cloned().flatten().map(|call| call as usize) {
                        let timing = *timings[call].lock().unwrap_or_else(PoisonError::into_inner);
                        let spanned = |(thread, from, to)| span(call, thread, from - origin, to - origin);
                        profile.spans.extend(timing.map(spanned));
                    }
                }
            }
            profile.charge(first, end - start);
            start = end;
        }
        profile
    }
}
