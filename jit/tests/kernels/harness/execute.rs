//! Runs a plan as harshly as its contract allows: between guard pages, on junk, and in any permitted order.

use std::ops::Range;

use fastrand::Rng;
use region::{Allocation, Protection};
use tosajit_frontend::Tensor;
use tosajit_jit::Executable;
use tosajit_lower::plan::{ALIGNMENT, Flow, IndexCheck, Place, Plan, Step, Variable};

/// As a float it is huge, and as an integer far from any zero point or padding.
const JUNK: u8 = 0x6b;

/// Bytes in pages of junk that lie between two inaccessible ones.
struct Guarded {
    mapping: Allocation,
    pages: Range<usize>,
    bytes: Range<usize>,
}

impl Guarded {
    fn new(len: usize, alignment: usize, at_start: bool) -> Guarded {
        let page = region::page::size();
        let pages = page..page + len.max(1).next_multiple_of(page);
        let start = if at_start { pages.start } else { pages.end - len.next_multiple_of(alignment) };
        let mapping = region::alloc(pages.end + page, Protection::NONE).expect("memory");
        let mut buffer = Guarded { mapping, pages, bytes: start..start + len };
        buffer.protect(Protection::READ_WRITE);
        // SAFETY: the pages have just become writable.
        unsafe { buffer.at(buffer.pages.start).write_bytes(JUNK, buffer.pages.len()) };
        buffer
    }

    fn holding(content: &[u8], alignment: usize, at_start: bool) -> Guarded {
        let buffer = Guarded::new(content.len(), alignment, at_start);
        // SAFETY: the buffer is new, writable, and as long as `content`.
        unsafe { buffer.at(buffer.bytes.start).copy_from(content.as_ptr(), content.len()) };
        buffer
    }

    fn read_only(content: &[u8], alignment: usize, at_start: bool) -> Guarded {
        let mut buffer = Guarded::holding(content, alignment, at_start);
        buffer.protect(Protection::READ);
        buffer
    }

    fn protect(&mut self, protection: Protection) {
        // SAFETY: the pages are part of this buffer's own mapping, and nothing borrows them.
        unsafe { region::protect(self.at(self.pages.start), self.pages.len(), protection) }.expect("a mapping");
    }

    fn at(&self, offset: usize) -> *mut u8 {
        self.mapping.as_ptr::<u8>().cast_mut().wrapping_add(offset)
    }

    fn read(&self, range: Range<usize>) -> Vec<u8> {
        assert!(self.pages.start <= range.start && range.end <= self.pages.end);
        // SAFETY: the range lies in the readable pages, and no kernel is running.
        unsafe { std::slice::from_raw_parts(self.at(range.start), range.len()) }.to_vec()
    }

    fn is_intact_around(&self) -> bool {
        let margins = [self.pages.start..self.bytes.start, self.bytes.end..self.pages.end];
        margins.into_iter().all(|margin| self.read(margin.clone()) == vec![JUNK; margin.len()])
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
            Place::Variable(index) => (&self.variables[index], 0),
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
    code: &'a Executable,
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
                Flow::If { condition, then, otherwise } => {
                    self.follow(if self.holds(*condition) { then } else { otherwise })
                }
                Flow::While { test, condition, body } => {
                    self.follow(test);
                    while self.holds(*condition) {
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

    /// Steps that may all run at once.
    fn stage(&mut self, steps: &'a [Step]) {
        self.refused =
            self.refused.or(steps.iter().flat_map(|step| &step.checks).find(|check| !self.memory.passes(check)));
        let mut calls: Vec<(&Step, Range<usize>)> = Vec::new();
        for step in steps {
            let mut begin = 0;
            while begin < step.tasks {
                let end = self.split.as_mut().map_or(step.tasks, |rng| rng.usize(begin + 1..=step.tasks));
                calls.push((step, std::mem::replace(&mut begin, end)..end));
            }
        }
        if let Some(rng) = &mut self.split {
            rng.shuffle(&mut calls);
        }
        for (step, tasks) in calls {
            let declared = &self.plan.kernels[step.kernel].buffers;
            assert_eq!(step.arguments.len(), declared.len());
            let found =
                step.arguments.iter().zip(declared).map(|(&place, buffer)| self.memory.find(place, buffer.bytes));
            let arguments: Vec<*mut u8> = found.map(|(buffer, range)| buffer.at(range.start)).collect();
            // SAFETY: each argument has the bytes that the kernel declares, and the range is part of its tasks.
            unsafe { self.code.entry(step.kernel)(arguments.as_ptr(), tasks.start, tasks.end) };
        }
    }
}

/// The bytes of the outputs. Each buffer starts at a guard page if `at_start`, and otherwise ends at one. With `split`,
/// the tasks of steps that may overlap are cut into random ranges and shuffled together.
///
/// A failed index check is an error, but only after all kernels have run: they must stay in bounds without it.
pub fn execute(
    plan: &Plan,
    code: &Executable,
    inputs: &[Tensor],
    at_start: bool,
    split: Option<&mut Rng>,
) -> Result<Vec<Vec<u8>>, String> {
    assert_eq!(inputs.iter().map(|input| input.bytes().len()).collect::<Vec<_>>(), plan.input_bytes);
    let initial = |variable: &Variable| {
        variable.initial.as_ref().map_or(vec![0; variable.bytes], |tensor| tensor.bytes().into_owned())
    };
    let memory = Memory {
        inputs: inputs.iter().map(|input| Guarded::read_only(&input.bytes(), 1, at_start)).collect(),
        outputs: plan.output_bytes.iter().map(|&len| Guarded::new(len, 1, at_start)).collect(),
        constants: plan.constants.iter().map(|bytes| Guarded::read_only(bytes, ALIGNMENT, at_start)).collect(),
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
