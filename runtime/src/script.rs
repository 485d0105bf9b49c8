//! A program as one session runs it. All that can be settled beforehand is: a run fills in the caller's addresses and
//! walks a list.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tosajit_base::Region;
use tosajit_image::abi::{ALIGNMENT, Entry, OVERREAD};
use tosajit_image::{Flow, Pipeline, Place};

use crate::pipeline::{Bench, Line};
use crate::pool::Job;
use crate::schedule::{self, Piece, Stage};
use crate::{Error, Program, Side};

/// What a thread claims at once.
pub(crate) struct Call {
    work: Work,
    /// In a profiled run, the kernels that it has called since the profile last took them.
    timings: Mutex<Vec<Timing>>,
}

enum Work {
    /// `arguments` is where the step's start in `Calls::addresses`.
    Piece {
        entry: Entry,
        arguments: usize,
        piece: Piece,
    },
    Tiles {
        line: usize,
        tiles: Range<usize>,
    },
}

pub(crate) struct Timing {
    pub(crate) piece: Piece,
    pub(crate) thread: usize,
    pub(crate) time: Range<Instant>,
}

impl Call {
    pub(crate) fn take_timings(&self, take: impl FnMut(Timing)) {
        locked(&self.timings).drain(..).for_each(take);
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the threads of a session share.
pub(crate) struct Calls {
    program: Arc<Program>,
    pub(crate) calls: Vec<Call>,
    lines: Vec<Line>,
    /// One for each thread. A host's pool may give two threads one number, and then they take turns.
    benches: Vec<Mutex<Bench>>,
    /// Of each place that an action or a call uses. They change only between runs.
    pub(crate) addresses: Vec<AtomicPtr<u8>>,
    pub(crate) timed: AtomicBool,
    /// What the kernels of this run have reported, or-ed together.
    pub(crate) faults: AtomicU32,
}

impl Calls {
    #[inline]
    pub(crate) fn call(&self, index: usize, thread: usize) {
        let (call, timed) = (&self.calls[index], self.timed.load(Relaxed));
        let make = |entry: Entry, buffers: &[AtomicPtr<u8>], piece: Piece| {
            let start = timed.then(Instant::now);
            // SAFETY: calls are made only during a run, when `Script::bind` has pointed every argument at live memory of
            // the size that the compiler checked, and `AtomicPtr` has the layout of a pointer. The schedule runs at once only
            // what the image allows, and `Program::load`'s caller vouches for the rest.
            let fault = unsafe { entry(buffers.as_ptr().cast(), piece.tasks.start, piece.tasks.end) };
            if fault != 0 {
                self.faults.fetch_or(fault, Relaxed);
            }
            if let Some(start) = start {
                let time = start..Instant::now();
                locked(&call.timings).push(Timing { piece, thread, time });
            }
        };
        match &call.work {
            Work::Piece { entry, arguments, piece } => make(*entry, &self.addresses[*arguments..], piece.clone()),
            Work::Tiles { line, tiles } => {
                let bench = &mut locked(&self.benches[thread % self.benches.len()]);
                // SAFETY: `Action::Clear` came first, and gave each bench scratch memory of its own.
                unsafe { self.lines[*line].run(tiles.clone(), &self.program, &self.addresses, bench, make) }
            }
        }
    }

    /// Readies the benches for a pipeline. The first works in the arena, and each other in `bytes` of `spare`.
    pub(crate) fn clear(&self, address: usize, spare: &mut [u8], bytes: usize) {
        let others = spare.chunks_exact_mut(bytes).map(<[u8]>::as_mut_ptr);
        let mut scratch = [self.addresses[address].load(Relaxed)].into_iter().chain(others);
        self.benches.iter().for_each(|bench| locked(bench).clear(scratch.next().expect("the session has made room")));
    }
}

/// Discards the instructions that this core has fetched ahead, since another may have written the kernels. That one has
/// cleaned the caches, and Arm leaves the rest to each core that executes the code.
#[inline]
pub(crate) fn see_new_code() {
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a barrier changes no state.
    unsafe {
        std::arch::asm!("isb", options(nostack, preserves_flags));
    }
}

impl Job for Calls {
    fn run(&self, index: usize, thread: usize) {
        see_new_code();
        self.call(index, thread);
    }
}

/// An `address` is an entry of `Calls::addresses`, and a `target` the number of an action.
pub(crate) enum Action {
    /// One of a step's index checks.
    Check {
        step: usize,
        check: usize,
        address: usize,
    },
    /// Comes before the calls of a pipeline, whose scratch memory in the arena is at the address.
    Clear {
        address: usize,
    },
    /// A call on the caller's thread.
    Inline(usize),
    /// The calls that each thread starts on.
    Dispatch(Box<[Range<u32>]>),
    Jump {
        target: usize,
    },
    /// Jumps if the byte at the address is 0.
    JumpUnless {
        address: usize,
        target: usize,
    },
    /// One of the program's custom calls, on the places from this address on.
    Custom {
        custom: usize,
        address: usize,
    },
}

/// Memory that may move between runs.
#[derive(Default)]
struct Movable {
    bytes: usize,
    /// Where it is now.
    address: usize,
    /// The entries of `Calls::addresses` that point into it, each with its offset.
    uses: Vec<(usize, usize)>,
}

impl Movable {
    fn new(bytes: usize) -> Self {
        Self { bytes, ..Self::default() }
    }

    #[inline]
    fn move_to(&mut self, start: *mut u8, addresses: &[AtomicPtr<u8>]) {
        // A needless store would take a cache line from the other threads.
        if std::mem::replace(&mut self.address, start.addr()) != start.addr() {
            self.uses.iter().for_each(|&(entry, offset)| addresses[entry].store(start.wrapping_add(offset), Relaxed));
        }
    }
}

/// The schedule and the argument tables of a program.
pub struct Script {
    pub(crate) program: Arc<Program>,
    pub(crate) actions: Vec<Action>,
    pub(crate) calls: Calls,
    /// The most threads that an action uses.
    pub(crate) width: usize,
    pub(crate) is_long: bool,
    /// What one thread needs for any pipeline. It is never 0.
    pub(crate) scratch_bytes: usize,
    inputs: Vec<Movable>,
    outputs: Vec<Movable>,
    arena: Movable,
    variables: Vec<Movable>,
    /// The custom calls that have their action.
    customs: usize,
}

impl Script {
    pub(crate) fn new(program: Arc<Program>, threads: usize) -> Self {
        let mut script = Self {
            actions: Vec::new(),
            calls: Calls {
                program: program.clone(),
                calls: Vec::new(),
                lines: Vec::new(),
                benches: Vec::new(),
                addresses: Vec::new(),
                timed: AtomicBool::new(false),
                faults: AtomicU32::new(0),
            },
            scratch_bytes: ALIGNMENT,
            width: 1,
            is_long: schedule::is_long(&program.outline.steps),
            inputs: program.outline.inputs.iter().map(|port| Movable::new(port.tensor.bytes)).collect(),
            outputs: program.outline.outputs.iter().map(|port| Movable::new(port.tensor.bytes)).collect(),
            arena: Movable::new(program.outline.arena_bytes),
            variables: program
                .outline
                .variables
                .iter()
                .map(|variable| Movable::new(variable.bytes + OVERREAD))
                .collect(),
            customs: 0,
            program: program.clone(),
        };
        script.add_flow(&program.outline.flow, threads);
        script
    }

    /// The threads that a run uses, the caller's among them.
    pub fn threads(&self) -> usize {
        self.width
    }

    /// The scratch memory of all threads but the first, whose own is in the arena.
    pub(crate) fn spare_bytes(&self) -> usize {
        self.calls.benches.len().saturating_sub(1) * self.scratch_bytes
    }

    fn add_flow(&mut self, flow: &[Flow], threads: usize) {
        for part in flow {
            match part {
                Flow::Steps(steps) => {
                    schedule::stages(&self.program.outline.steps, steps.clone(), threads)
                        .into_iter()
                        .for_each(|stage| self.add_stage(stage));
                }
                Flow::Pipeline(pipeline) => self.add_pipeline(pipeline, threads),
                Flow::If { condition, then, otherwise } => {
                    let leave = self.add_guarded(*condition, then, threads);
                    self.add_flow(otherwise, threads);
                    self.actions[leave] = Action::Jump { target: self.actions.len() };
                }
                Flow::While { test, condition, body } => {
                    let start = self.actions.len();
                    self.add_flow(test, threads);
                    let repeat = self.add_guarded(*condition, body, threads);
                    self.actions[repeat] = Action::Jump { target: start };
                }
                Flow::Custom { places, .. } => {
                    let address = self.add_addresses(places);
                    self.actions.push(Action::Custom { custom: self.customs, address });
                    self.customs += 1;
                }
            }
        }
    }

    /// Adds `flow` and a jump after it, both skipped unless the condition holds. The caller fills in the jump.
    fn add_guarded(&mut self, condition: Place, flow: &[Flow], threads: usize) -> usize {
        let guard = self.actions.len();
        self.actions.push(Action::Jump { target: 0 });
        self.add_flow(flow, threads);
        self.actions.push(Action::Jump { target: 0 });
        self.actions[guard] =
            Action::JumpUnless { address: self.add_addresses(&[condition]), target: self.actions.len() };
        self.actions.len() - 1
    }

    fn add_stage(&mut self, Stage { steps, shares }: Stage) {
        let program = self.program.clone();
        // No step of a stage writes what another reads, so all their indices are there from its start to its end.
        self.add_checks(steps.clone(), false);
        let arguments: Vec<usize> =
            program.outline.steps[steps.clone()].iter().map(|step| self.add_addresses(&step.arguments)).collect();
        let work = |piece: Piece| {
            let entry = program.entries[program.outline.steps[piece.step].kernel];
            Work::Piece { entry, arguments: arguments[piece.step - steps.start], piece }
        };
        self.add_shares(shares.into_iter().map(|share| share.into_iter().map(work)));
        self.add_checks(steps, true);
    }

    fn add_checks(&mut self, steps: Range<usize>, in_kernel: bool) {
        let program = self.program.clone();
        for step in steps {
            for (check, rule) in
                program.outline.steps[step].checks.iter().enumerate().filter(|(_, rule)| rule.in_kernel == in_kernel)
            {
                let address = self.add_addresses(&[rule.place]);
                self.actions.push(Action::Check { step, check, address });
            }
        }
    }

    fn add_pipeline(&mut self, pipeline: &Pipeline, threads: usize) {
        let (program, line) = (self.program.clone(), self.calls.lines.len());
        let steps = &program.outline.steps[pipeline.steps.clone()];
        let arguments = steps.iter().map(|step| self.add_addresses(&step.arguments)).collect();
        self.calls.lines.push(Line { pipeline: pipeline.clone(), arguments });
        let shares = schedule::share_tiles(steps, pipeline.tiles.len(), threads);
        let benches = &mut self.calls.benches;
        benches.resize_with(benches.len().max(shares.len()), || Mutex::new(Bench::new(&program)));
        self.scratch_bytes = self.scratch_bytes.max(pipeline.scratch_bytes.next_multiple_of(ALIGNMENT));
        let address = self.add_addresses(&[pipeline.scratch]);
        self.actions.push(Action::Clear { address });
        self.add_shares(
            shares.into_iter().map(|share| share.into_iter().map(move |tiles| Work::Tiles { line, tiles })),
        );
    }

    /// Adds the action that does some work, of which each thread starts on a share.
    fn add_shares(&mut self, shares: impl Iterator<Item = impl Iterator<Item = Work>>) {
        let calls = &mut self.calls.calls;
        let shares: Box<[Range<u32>]> = shares
            .map(|share| {
                let first = calls.len() as u32;
                calls.extend(share.map(|work| Call { work, timings: Mutex::default() }));
                first..calls.len() as u32
            })
            .collect();
        self.width = self.width.max(shares.len());
        match &*shares {
            [only] => self.actions.extend(only.clone().map(|call| Action::Inline(call as usize))),
            _ => self.actions.push(Action::Dispatch(shares)),
        }
    }

    /// Gives each place an entry of `Calls::addresses`, and returns the first.
    fn add_addresses(&mut self, places: &[Place]) -> usize {
        let first = self.calls.addresses.len();
        for (entry, &place) in (first..).zip(places) {
            let mut address = ptr::null_mut();
            match place {
                Place::Input(index) => self.inputs[index].uses.push((entry, 0)),
                Place::Output(index) => self.outputs[index].uses.push((entry, 0)),
                Place::Constant(index) => address = self.program.constants[index].as_ptr().cast_mut(),
                Place::Scratch(_) => {}
                Place::Arena(offset) => self.arena.uses.push((entry, offset)),
                Place::Variable(index, offset) => self.variables[index].uses.push((entry, offset)),
            }
            self.calls.addresses.push(AtomicPtr::new(address));
        }
        first
    }

    /// Points the arguments at the memory of a run, which must stay borrowed until the run ends.
    #[inline]
    pub(crate) fn bind<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a [u8]>,
        outputs: impl IntoIterator<Item = &'a mut [u8]>,
        arena: &mut [u8],
        variables: &mut [Region],
    ) -> Result<(), Error> {
        if arena.len() < self.arena.bytes {
            return Err(Error::ShortArena { expected: self.arena.bytes, found: arena.len() });
        }
        let addresses = &self.calls.addresses;
        self.arena.move_to(arena.as_mut_ptr(), addresses);
        for (index, variable) in self.variables.iter_mut().enumerate() {
            assert_eq!(variables[index].len(), variable.bytes, "a script is run by the session that made it");
            variable.move_to(variables[index].start(), addresses);
        }
        bind_side(
            Side::Input,
            &mut self.inputs,
            inputs.into_iter().map(|input| ptr::from_ref(input).cast_mut()),
            addresses,
        )?;
        bind_side(Side::Output, &mut self.outputs, outputs.into_iter().map(ptr::from_mut), addresses)
    }
}

#[inline]
fn bind_side(
    side: Side,
    ports: &mut [Movable],
    buffers: impl Iterator<Item = *mut [u8]>,
    addresses: &[AtomicPtr<u8>],
) -> Result<(), Error> {
    let mut found = 0;
    for buffer in buffers {
        if let Some(port) = ports.get_mut(found) {
            if buffer.len() != port.bytes {
                return Err(Error::BufferLength { side, index: found, expected: port.bytes, found: buffer.len() });
            }
            port.move_to(buffer.cast(), addresses);
        }
        found += 1;
    }
    if found == ports.len() { Ok(()) } else { Err(Error::BufferCount { side, expected: ports.len(), found }) }
}
