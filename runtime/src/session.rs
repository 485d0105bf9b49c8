//! Runs scripts.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tosajit_base::Region;
use tosajit_image::abi::{ALIGNMENT, BAD_INDEX, OVERREAD, WRONG_LENGTH};

use crate::float_mode::DefaultMode;
use crate::pool::Pool;
use crate::profile::Recorder;
use crate::script::{Action, Calls, see_new_code};
use crate::{Error, HostPool, Profile, Program, Script, indices};

const SCRATCH: &str = "the threads' scratch memory";

/// What one run may be given beside its tensors.
#[derive(Default)]
pub struct Run<'a> {
    /// In place of the session's.
    pub arena: Option<&'a mut [u8]>,
    /// The run stops before its next action once this is set, or the deadline has passed.
    pub cancelled: Option<&'a AtomicBool>,
    pub deadline: Option<Instant>,
    /// Is asked before each repeat of a loop.
    pub should_stop: Option<&'a (dyn Fn() -> bool + Sync)>,
}

/// The memory and threads for one run at a time.
pub struct Session {
    threads: usize,
    host: Option<Arc<dyn HostPool>>,
    pool: Pool<Calls>,
    /// None if each run brings its own.
    arena: Option<Region>,
    variables: Vec<Region>,
    /// The scratch memory of the threads beside the caller.
    spare: Region,
    /// The first program that added variables, which says what they start as.
    first: Option<Arc<Program>>,
}

impl Session {
    /// A session of at most `threads` threads, the caller's among them. It starts those that its scripts can use, unless
    /// `host` lends them.
    pub fn new(threads: usize, host: Option<Arc<dyn HostPool>>, has_arena: bool) -> Result<Self, Error> {
        let pool = Pool::new(1, None).map_err(Error::Thread)?;
        let arena = has_arena.then(|| Region::new(0, "the arena")).transpose()?;
        Ok(Self { threads, host, pool, arena, variables: Vec::new(), spare: Region::new(0, SCRATCH)?, first: None })
    }

    /// Makes the next variable, of zeros, so that it is there before any program is.
    pub fn add_variable(&mut self, bytes: usize) -> Result<(), Error> {
        self.variables.push(Region::new(bytes + OVERREAD, "the variables")?);
        Ok(())
    }

    pub fn variable(&self, index: usize) -> &[u8] {
        let bytes = self.variables[index].bytes();
        &bytes[..bytes.len() - OVERREAD]
    }

    pub fn variable_mut(&mut self, index: usize) -> &mut [u8] {
        let len = self.variable(index).len();
        &mut self.variables[index].bytes_mut()[..len]
    }

    /// Exchanges the memory of two variables of one length.
    pub fn swap_variable(&mut self, other: &mut Session, index: usize) {
        assert_eq!(self.variables[index].len(), other.variables[index].len());
        std::mem::swap(&mut self.variables[index], &mut other.variables[index]);
    }

    /// Makes room for `program`. All programs of a session must have the same variables, and they share their values.
    pub fn prepare(&mut self, program: Arc<Program>) -> Result<Script, Error> {
        if let Some(arena) = self.arena.as_mut().filter(|arena| arena.len() < program.outline.arena_bytes) {
            *arena = Region::new(program.outline.arena_bytes, "the arena")?;
        }
        for (index, variable) in program.outline.variables.iter().enumerate().skip(self.variables.len()) {
            self.add_variable(variable.bytes)?;
            fill_with(self.variable_mut(index), program.initial(index));
            self.first.get_or_insert_with(|| program.clone());
        }
        let script = Script::new(program, self.threads);
        if script.spare_bytes() > self.spare.len() {
            self.spare = Region::new(script.spare_bytes(), SCRATCH)?;
        }
        if script.width > self.pool.threads() {
            self.pool = Pool::new(script.width, self.host.clone()).map_err(Error::Thread)?;
        }
        Ok(script)
    }

    /// Gives the variables their initial values.
    pub fn reset(&mut self) {
        let first = self.first.clone();
        for index in 0..self.variables.len() {
            match first.as_ref().map_or(&[][..], |program| program.initial(index)) {
                [] => self.variable_mut(index).fill(0),
                initial => fill_with(self.variable_mut(index), initial),
            }
        }
    }

    /// Runs a script of this session once. The buffers need no alignment. Nothing is allocated, unless for an error.
    #[inline]
    pub fn run<'a>(
        &mut self,
        script: &mut Script,
        inputs: impl IntoIterator<Item = &'a [u8]>,
        outputs: impl IntoIterator<Item = &'a mut [u8]>,
        mut run: Run<'_>,
    ) -> Result<(), Error> {
        self.bind(script, inputs, outputs, &mut run)?;
        self.execute(script, &run, |_| {})
    }

    /// Runs a script once, and times it.
    pub fn profile<'a>(
        &mut self,
        script: &mut Script,
        inputs: impl IntoIterator<Item = &'a [u8]>,
        outputs: impl IntoIterator<Item = &'a mut [u8]>,
        mut run: Run<'_>,
    ) -> Result<Profile, Error> {
        self.bind(script, inputs, outputs, &mut run)?;
        script.calls.timed.store(true, Relaxed);
        let mut recorder = Recorder::start(script);
        let result = self.execute(script, &run, |action| recorder.record(action));
        script.calls.timed.store(false, Relaxed);
        result.map(|()| recorder.profile)
    }

    #[inline]
    fn bind<'a>(
        &mut self,
        script: &mut Script,
        inputs: impl IntoIterator<Item = &'a [u8]>,
        outputs: impl IntoIterator<Item = &'a mut [u8]>,
        run: &mut Run<'_>,
    ) -> Result<(), Error> {
        let arena = run.arena.as_deref_mut().or(self.arena.as_mut().map(Region::bytes_mut)).unwrap_or_default();
        if !arena.is_empty() && !arena.as_ptr().addr().is_multiple_of(ALIGNMENT) {
            return Err(Error::MisalignedArena);
        }
        script.bind(inputs, outputs, arena, &mut self.variables)
    }

    #[inline]
    fn execute(&mut self, script: &Script, run: &Run<'_>, mut after: impl FnMut(&Action)) -> Result<(), Error> {
        let Script { program, actions, calls, .. } = script;
        // SAFETY: the compiler checked that the place holds the bytes that an action reads, `bind` that it is live, and no
        // kernel is running.
        let read =
            |address: usize, bytes| unsafe { slice::from_raw_parts(calls.addresses[address].load(Relaxed), bytes) };
        if self.pool.has_lost_workers() {
            self.pool = Pool::new(self.pool.threads(), None).map_err(Error::Thread)?;
        }
        let mut mode = DefaultMode::enter();
        see_new_code();
        self.pool.begin(script.is_long);
        if calls.faults.load(Relaxed) != 0 {
            calls.faults.store(0, Relaxed);
        }
        let mut next = 0;
        while let Some(action) = actions.get(next) {
            if run.cancelled.is_some_and(|cancelled| cancelled.load(Relaxed)) {
                return Err(Error::Cancelled);
            }
            if run.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(Error::DeadlinePassed);
            }
            next += 1;
            match *action {
                Action::Clear { address } => calls.clear(address, self.spare.bytes_mut(), script.scratch_bytes),
                Action::Inline(call) => calls.call(call, 0),
                Action::Dispatch(ref shares) => self.pool.run(calls, shares, &mut mode),
                Action::Check { step, check, address } => {
                    let check = &program.outline.steps[step].checks[check];
                    if !check.in_kernel || calls.faults.load(Relaxed) & BAD_INDEX != 0 {
                        indices::check(check, read(address, check.count * check.width))?;
                    }
                }
                Action::Jump { target }
                    if target < next && run.should_stop.is_some_and(|should_stop| mode.as_host(should_stop)) =>
                {
                    return Err(Error::Cancelled);
                }
                Action::Jump { target } => next = target,
                Action::JumpUnless { address, target } if read(address, 1) == [0] => next = target,
                Action::JumpUnless { .. } => {}
                Action::Custom { custom, address } => {
                    // SAFETY: as for `read`.
                    mode.as_host(|| unsafe { program.customs[custom].call(&calls.addresses[address..]) })?
                }
            }
            if calls.faults.load(Relaxed) & WRONG_LENGTH != 0 {
                return Err(Error::StreamingLength);
            }
            after(action);
        }
        Ok(())
    }
}

fn fill_with(bytes: &mut [u8], pattern: &[u8]) {
    if !pattern.is_empty() {
        bytes.chunks_exact_mut(pattern.len()).for_each(|part| part.copy_from_slice(pattern));
    }
}
