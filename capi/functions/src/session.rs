//! Running a model.

use std::ffi::c_void;

use crate::buffer::{Input, Output};
use crate::model::Model;
use crate::pointers::{array, array_mut, create, destroy, required};
use crate::profile::Profile;
use crate::run_options::RunOptions;
use crate::status::{Failure, Status, guard};

/// The scratch memory, the variables and the threads for one run of a model at a time. It may move between threads.
pub struct Session {
    session: tosajit::Session,
    /// Room for the buffers of a run, so that it allocates nothing. What an earlier run left in it is never read.
    inputs: Vec<tosajit::Input<'static>>,
    outputs: Vec<tosajit::Output<'static>>,
}

/// cbindgen:ignore
type Run<T> = fn(
    &mut tosajit::Session,
    &[tosajit::Input<'_>],
    &mut [tosajit::Output<'_>],
    tosajit::RunOptions<'_>,
) -> Result<T, tosajit::Error>;

impl Session {
    fn new(session: tosajit::Session) -> Self {
        let model = session.model();
        Self {
            inputs: Vec::with_capacity(model.inputs().len()),
            outputs: Vec::with_capacity(model.outputs().len()),
            session,
        }
    }

    /// Calls `run` on C's buffers.
    ///
    /// # Safety
    /// They, and any arena, must be live for the call. `check_overlaps` keeps the written ones apart.
    #[inline]
    unsafe fn lend<T>(
        &mut self,
        (inputs, outputs): (&[Input], &[Output]),
        options: Option<&RunOptions>,
        run: Run<T>,
    ) -> Result<T, Failure> {
        check_overlaps(inputs, outputs, options.and_then(RunOptions::arena))?;
        self.inputs.clear();
        self.outputs.clear();
        // SAFETY: the caller's word.
        unsafe {
            for input in inputs {
                let lent = tosajit::Input::from_bytes(array(input.data.cast(), input.bytes, "data")?);
                self.inputs.push(if input.shape.is_null() {
                    lent
                } else {
                    lent.with_shape(array(input.shape, input.rank, "shape")?)
                });
            }
            for output in outputs {
                self.outputs.push(tosajit::Output::from_bytes(array_mut(output.data.cast(), output.bytes, "data")?));
            }
            let options = options.map(|options| options.for_run()).transpose()?.unwrap_or_default();
            Ok(run(&mut self.session, &self.inputs, &mut self.outputs, options)?)
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_session_create(model: Option<&Model>, out: *mut *mut Session) -> Status {
    // SAFETY: the header's rules.
    unsafe { create(out, || Ok(Session::new(required(model, "model")?.model.session()?))) }
}

/// Makes a session whose every run must be lent an arena, by tosajit_run_options_set_arena.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_session_create_without_arena(model: Option<&Model>, out: *mut *mut Session) -> Status {
    // SAFETY: the header's rules.
    unsafe { create(out, || Ok(Session::new(required(model, "model")?.model.session_without_arena()?))) }
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_session_destroy(session: Option<Box<Session>>) {
    destroy(session);
}

/// Gives the model's variables their initial values again, and its states zeros.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_session_reset(session: Option<&mut Session>) -> Status {
    guard(|| required(session, "session").map(|session| session.session.reset()))
}

/// Copies a state to `data`, whose `bytes` must be the state's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_session_read_state(
    session: Option<&Session>,
    index: usize,
    data: *mut c_void,
    bytes: usize,
) -> Status {
    guard(|| {
        let state = required(session, "session")?.session.state(index)?;
        if state.len() != bytes {
            let message = format!("state {index} takes {} bytes, but the buffer has {bytes}", state.len());
            return Err(Failure { status: Status::TOSAJIT_ERROR_BUFFER, message });
        }
        // SAFETY: the header's rules.
        unsafe { array_mut(data.cast(), bytes, "data") }.map(|room| room.copy_from_slice(state))
    })
}

/// Copies `data` into a state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_session_write_state(
    session: Option<&mut Session>,
    index: usize,
    data: *const c_void,
    bytes: usize,
) -> Status {
    guard(|| {
        // SAFETY: the header's rules.
        let value = tosajit::Input::from_bytes(unsafe { array(data.cast(), bytes, "data") }?);
        Ok(required(session, "session")?.session.set_state(index, &value)?)
    })
}

/// Exchanges all the states of two sessions, and copies nothing: a prefill thus hands its cache to a decode. Both must
/// have states of the same types and shapes, in the same order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_session_swap_states(session: *mut Session, other: *mut Session) -> Status {
    if session == other && !session.is_null() {
        return Status::TOSAJIT_OK;
    }
    // SAFETY: the header's rules, and the two differ.
    let (session, other) = unsafe { (session.as_mut(), other.as_mut()) };
    guard(|| Ok(required(session, "session")?.session.swap_states(&mut required(other, "other")?.session)?))
}

/// Runs the model once, on one buffer for each of its inputs and outputs. `options` may be NULL.
///
/// An output or the arena that overlaps another buffer is refused. A run that succeeds allocates nothing, unless it is
/// the first with these shapes for dynamic inputs, or in a forked child. After a failure the outputs and the variables
/// may be partly written, and the session can be used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_session_run(
    session: Option<&mut Session>,
    inputs: *const Input,
    input_count: usize,
    outputs: *const Output,
    output_count: usize,
    options: Option<&RunOptions>,
) -> Status {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let buffers = (array(inputs, input_count, "inputs")?, array(outputs, output_count, "outputs")?);
        required(session, "session")?.lend(buffers, options, tosajit::Session::run_with)
    })
}

/// Like tosajit_session_run, and times each step. Unlike a plain run, this allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_session_profile(
    session: Option<&mut Session>,
    inputs: *const Input,
    input_count: usize,
    outputs: *const Output,
    output_count: usize,
    options: Option<&RunOptions>,
    out: *mut *mut Profile,
) -> Status {
    // SAFETY: the header's rules.
    unsafe {
        create(out, || {
            let buffers = (array(inputs, input_count, "inputs")?, array(outputs, output_count, "outputs")?);
            required(session, "session")?.lend(buffers, options, tosajit::Session::profile).map(Profile::new)
        })
    }
}

#[inline]
fn check_overlaps(inputs: &[Input], outputs: &[Output], arena: Option<(*mut c_void, usize)>) -> Result<(), Failure> {
    let overlap =
        |a: (usize, usize), b: (usize, usize)| a.0.max(b.0) < a.0.saturating_add(a.1).min(b.0.saturating_add(b.1));
    // Whether these bytes overlap an input, or one of the first `count` outputs.
    let clashes = |(start, bytes): (*mut c_void, usize), count: usize| {
        inputs.iter().any(|input| overlap((start.addr(), bytes), (input.data.addr(), input.bytes)))
            || outputs[..count].iter().any(|output| overlap((start.addr(), bytes), (output.data.addr(), output.bytes)))
    };
    let message = match (0..outputs.len()).find(|&index| clashes((outputs[index].data, outputs[index].bytes), index)) {
        Some(index) => format!("output {index} overlaps another buffer of the run"),
        None if arena.is_some_and(|arena| clashes(arena, outputs.len())) => {
            "the arena overlaps a buffer of the run".into()
        }
        None => return Ok(()),
    };
    Err(Failure { status: Status::TOSAJIT_ERROR_BUFFER, message })
}
