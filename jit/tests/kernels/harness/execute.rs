//! Runs a plan as harshly as its contract allows: between guard pages, on junk, and in any permitted order.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use tosajit_base::SharedBytes;
use tosajit_frontend::Tensor;
use tosajit_image::abi::{BAD_INDEX, Entry};
use tosajit_image::file::{self, Contents, Function, Layout};
use tosajit_image::{Image, Kernel, Port};
use tosajit_jit::{Cpu, MachineCode};
use tosajit_lower::plan::{ALIGNMENT, Constant, Flow, IndexCheck, OVERREAD, Pipeline, Place, Plan, Step, Variable};
use tosajit_runtime::{Executable, Program, Session};

use super::guarded::Guarded;

/// The loops of a case take a few turns. One that takes this many has a wrong counter.
const MAX_TURNS: usize = 100;

/// The kernels of a plan.
pub struct Code {
    machine: Vec<MachineCode>,
    cpu: Cpu,
    kernels: Vec<Kernel>,
    executable: Executable,
}

impl Code {
    pub fn new(machine: Vec<MachineCode>, cpu: &Cpu) -> Self {
        let (bytes, kernels) = tosajit_jit::place_kernels(&machine);
        Self { machine, cpu: cpu.clone(), kernels, executable: Executable::new(SharedBytes::new(bytes)).unwrap() }
    }

    fn entry(&self, kernel: usize) -> Entry {
        self.executable.entry(&self.kernels[kernel])
    }

    /// Its image, once that has been written to a file and read back.
    fn saved(&self, plan: Plan) -> Image {
        let port = |&bytes: &usize| {
            let tensor = tosajit_image::Tensor { element: "i8".into(), shape: vec![bytes], bytes };
            Port { name: String::new(), tensor, unsigned: false, read_as_signed: false, scale: None }
        };
        let ports = [&plan.input_bytes, &plan.output_bytes].map(|sizes| sizes.iter().map(port).collect());
        let images = vec![tosajit_jit::link(plan, &self.machine, &self.cpu, ports).unwrap()];
        let (function, mut bytes) = (Function { name: String::new(), states: Vec::new(), images }, Vec::new());
        Layout::new(&Contents { functions: vec![function], default: None }).write(&mut bytes).unwrap();
        file::read(&SharedBytes::new(bytes)).unwrap().functions.remove(0).images.remove(0)
    }
}

struct Memory {
    inputs: Vec<Guarded>,
    outputs: Vec<Guarded>,
    constants: Vec<Guarded>,
    arena: Guarded,
    variables: Vec<Guarded>,
}

impl Memory {
    /// The buffer at `place`, and the range of its mapping that holds `len` bytes from there.
    fn find(&self, place: Place, len: usize) -> (&Guarded, Range<usize>) {
        let (buffer, offset) = match place {
            Place::Input(index) => (&self.inputs[index], 0),
            Place::Output(index) => (&self.outputs[index], 0),
            Place::Constant(index) => (&self.constants[index], 0),
            Place::Arena(offset) => (&self.arena, offset),
            Place::Variable(index, offset) => (&self.variables[index], offset),
            Place::Scratch(_) => panic!("only a pipeline has scratch memory"),
        };
        assert!(offset + len <= buffer.bytes.len(), "{place} has fewer than {len} bytes");
        (buffer, buffer.bytes.start + offset..buffer.bytes.start + offset + len)
    }

    fn passes(&self, check: &IndexCheck) -> bool {
        let (buffer, range) = self.find(check.place, check.count * check.width);
        let unsigned = |index: &[u8]| index.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        buffer.read(range).chunks(check.width).all(|index| unsigned(index) <= check.max.into())
    }
}

struct Run<'a> {
    plan: &'a Plan,
    code: &'a Code,
    memory: Memory,
    split: Option<&'a mut Rng>,
    /// The first index check that failed.
    refused: Option<&'a IndexCheck>,
}

impl<'a> Run<'a> {
    fn follow(&mut self, flow: &'a [Flow]) {
        for part in flow {
            match part {
                Flow::Steps(steps) => self.plan.steps[steps.clone()]
                    .chunk_by(|_, next| next.overlaps_previous)
                    .for_each(|steps| self.stage(steps)),
                Flow::Pipeline(pipeline) => self.pipeline(pipeline),
                Flow::If { condition, then, otherwise } => {
                    self.follow(if self.holds(*condition) { then } else { otherwise })
                }
                Flow::While { test, condition, body } => {
                    self.follow(test);
                    let mut turns = 0..MAX_TURNS;
                    while self.holds(*condition) {
                        assert!(turns.next().is_some(), "a loop does not end");
                        self.follow(body);
                        self.follow(test);
                    }
                }
                Flow::Custom { .. } => panic!("the harness has no custom operators"),
            }
        }
    }

    fn holds(&self, condition: Place) -> bool {
        let (buffer, range) = self.memory.find(condition, 1);
        buffer.read(range) != [0]
    }

    /// Split, the tiles come in random runs, each of which starts on junk between guard pages.
    fn pipeline(&mut self, pipeline: &Pipeline) {
        let mut runs = cut(pipeline.tiles.len(), self.split.as_deref_mut());
        self.split.iter_mut().for_each(|rng| rng.shuffle(&mut runs));
        for tiles in runs {
            let mut scratch = Guarded::new(pipeline.scratch_bytes, ALIGNMENT, tiles.start % 2 == 1);
            for (turn, tile) in pipeline.tiles[tiles].iter().enumerate() {
                for kept in tile.kept.iter().filter(|_| turn > 0) {
                    scratch.as_mut_slice().copy_within(kept.from..kept.from + kept.bytes, kept.to);
                }
                for call in &tile.calls {
                    let step = &self.plan.steps[pipeline.steps.start + call.step];
                    let declared = &self.plan.kernels[step.kernel].buffers;
                    let address = |argument: usize| {
                        let start = match (step.arguments[argument], call.shifts[argument]) {
                            (Place::Scratch(offset), _) => scratch.at(scratch.bytes.start + offset),
                            (place, shift) => {
                                let (buffer, range) =
                                    self.memory.find(place, shift as usize + declared[argument].bytes);
                                buffer.at(range.start)
                            }
                        };
                        start.wrapping_offset(call.shifts[argument] as isize)
                    };
                    let arguments: Vec<*mut u8> = (0..declared.len()).map(address).collect();
                    let first = if turn > 0 { call.fresh } else { call.tasks.start };
                    if first < call.tasks.end {
                        // SAFETY: the tasks stay within their windows, or else meet a guard page.
                        let faults = unsafe { self.code.entry(step.kernel)(arguments.as_ptr(), first, call.tasks.end) };
                        assert_eq!(faults, 0);
                    }
                }
            }
            assert!(scratch.is_intact_around(), "a kernel wrote beside its scratch memory");
        }
    }

    /// Steps that may all run at once.
    fn stage(&mut self, steps: &'a [Step]) {
        self.refused =
            self.refused.or(steps.iter().flat_map(|step| &step.checks).find(|check| !self.memory.passes(check)));
        let mut calls: Vec<(&Step, Range<usize>)> = Vec::new();
        for step in steps {
            calls.extend(cut(step.tasks, self.split.as_deref_mut()).into_iter().map(|tasks| (step, tasks)));
        }
        if let Some(rng) = &mut self.split {
            rng.shuffle(&mut calls);
        }
        let mut faults = 0;
        for (step, tasks) in calls {
            let declared = &self.plan.kernels[step.kernel].buffers;
            assert_eq!(step.arguments.len(), declared.len());
            let found =
                step.arguments.iter().zip(declared).map(|(&place, buffer)| self.memory.find(place, buffer.bytes));
            let arguments: Vec<*mut u8> = found.map(|(buffer, range)| buffer.at(range.start)).collect();
            // SAFETY: each argument has the bytes that the kernel declares, and the range is part of its tasks.
            faults |= unsafe { self.code.entry(step.kernel)(arguments.as_ptr(), tasks.start, tasks.end) };
        }
        let fails =
            steps.iter().flat_map(|step| &step.checks).any(|check| check.in_kernel && !self.memory.passes(check));
        assert_eq!(faults, if fails { BAD_INDEX } else { 0 }, "the kernels report other than their indices deserve");
    }
}

/// Ranges that cover `0..count`: random ones, or else one.
fn cut(count: usize, mut rng: Option<&mut Rng>) -> Vec<Range<usize>> {
    let mut after =
        |begin: usize| (begin < count).then(|| begin..rng.as_mut().map_or(count, |rng| rng.usize(begin + 1..=count)));
    std::iter::successors(after(0), |last| after(last.end)).collect()
}

/// The bytes of the outputs. Each buffer starts at a guard page if `at_start`, and otherwise ends at one. With `split`,
/// the tasks of steps that may overlap are cut into random ranges and shuffled together.
///
/// A failed index check is an error, but only after all kernels have run: they must stay in bounds without it.
pub fn execute(
    plan: &Plan,
    code: &Code,
    inputs: &[Tensor],
    at_start: bool,
    split: Option<&mut Rng>,
) -> Result<Vec<Vec<u8>>, String> {
    assert_eq!(inputs.iter().map(|input| input.bytes().len()).collect::<Vec<_>>(), plan.input_bytes);
    let initial = |variable: &Variable| {
        let bytes = variable.initial.as_ref().map_or(vec![0; variable.bytes], |tensor| tensor.bytes().into_owned());
        [bytes, vec![0xff; OVERREAD]].concat()
    };
    let written = |constant: &Constant| {
        let mut bytes = vec![0; constant.bytes()];
        constant.write(&mut bytes);
        bytes
    };
    let memory = Memory {
        inputs: inputs.iter().map(|input| Guarded::read_only(&input.bytes(), 1, at_start)).collect(),
        outputs: plan.output_bytes.iter().map(|&len| Guarded::new(len, 1, at_start)).collect(),
        constants: plan
            .constants
            .iter()
            .map(|constant| Guarded::read_only(&written(constant), ALIGNMENT, at_start))
            .collect(),
        arena: Guarded::new(plan.arena_bytes, ALIGNMENT, at_start),
        variables: plan
            .variables
            .iter()
            .map(|variable| Guarded::holding(&initial(variable), ALIGNMENT, at_start))
            .collect(),
    };
    let mut run = Run { plan, code, memory, split, refused: None };
    run.follow(&plan.flow);
    let Run { memory, refused, .. } = run;
    if !memory.outputs.iter().chain(&memory.variables).chain([&memory.arena]).all(Guarded::is_intact_around) {
        return Err("a kernel wrote beside an output, a variable or the arena".to_owned());
    }
    match refused {
        Some(check) => Err(format!("an index of {} is out of range", check.operator)),
        None => Ok(memory.outputs.iter().map(|output| output.read(output.bytes.clone())).collect()),
    }
}

/// As `execute`, but through a file and the runtime, with every step that can be split shared among `threads` threads.
pub fn execute_on_threads(
    mut plan: Plan,
    code: &Code,
    inputs: &[Tensor],
    threads: usize,
) -> Result<Vec<Vec<u8>>, String> {
    plan.steps.iter_mut().for_each(|step| step.summary.work = 1 << 30);
    let inputs: Vec<Guarded> = inputs.iter().map(|input| Guarded::read_only(&input.bytes(), 1, false)).collect();
    let mut outputs: Vec<Guarded> = plan.output_bytes.iter().map(|&len| Guarded::new(len, 1, false)).collect();
    let mut arena = Guarded::new(plan.arena_bytes, ALIGNMENT, false);
    let run = || {
        // SAFETY: the code is the plan's.
        let program = unsafe { Program::load(code.saved(plan), |_| None) }?;
        let mut session = Session::new(threads, None, false)?;
        let mut script = session.prepare(Arc::new(program))?;
        let run = tosajit_runtime::Run { arena: Some(arena.as_mut_slice()), ..Default::default() };
        session.run(
            &mut script,
            inputs.iter().map(Guarded::as_slice),
            outputs.iter_mut().map(Guarded::as_mut_slice),
            run,
        )
    };
    run().map_err(|error| error.to_string())?;
    Ok(outputs.iter().map(|output| output.as_slice().to_vec()).collect())
}
