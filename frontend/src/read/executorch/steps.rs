//! Finds a method's one TOSA partition, or says what else the method has.

use std::collections::{BTreeMap, BTreeSet};

use super::program::{Instruction, Method, Storage, Value};
use super::quantized::Conversion;
use crate::error::Error;
use crate::read::flatbuffer::table::Table;
use crate::verify::join;

const TOSA_BACKEND: &str = "TOSABackend";
const COMPILED_BACKEND: &str = "TosajitCompiledBackend";
/// How ExecuTorch updates a mutable buffer or an input, which is its first argument.
const WRITE_BACK: &str = "aten::copy_";
/// The most kinds of things that an error lists.
const SHOWN: usize = 40;

const IN_EXECUTORCH: &str = "with ExecuTorch and tosajit's backend for it: `import tosajit_executorch` in Python, or \
                             the CMake target tosajit::executorch (docs/executorch.md)";

/// All that a method does, in order.
pub(super) struct Steps<'m, 'a> {
    pub before: Vec<Conversion>,
    pub delegate: Table<'a>,
    pub arguments: &'m [usize],
    pub after: Vec<Conversion>,
}

pub(super) fn of<'m, 'a>(method: &'m Method<'a>) -> Result<Steps<'m, 'a>, Error> {
    let (mut before, mut partitions, mut after) = (Vec::new(), Vec::new(), Vec::new());
    let mut others = BTreeMap::<String, usize>::new();
    let mut count = |what: String| *others.entry(what).or_default() += 1;
    for instruction in &method.instructions {
        match instruction {
            Instruction::Delegate { backend: TOSA_BACKEND, table, arguments } => partitions.push((*table, arguments)),
            Instruction::Delegate { backend: COMPILED_BACKEND, .. } => {
                let name = method.name;
                return Err(Error::Unsupported(format!(
                    "the method '{name}' is compiled already, to native code that runs in ExecuTorch. Run it \
                     {IN_EXECUTORCH}"
                )));
            }
            Instruction::Delegate { backend, .. } => count(format!("partition for {backend}")),
            Instruction::Kernel { name, overload, arguments } => {
                match Conversion::of(name, overload, arguments, &method.values) {
                    Some(conversion) if partitions.is_empty() => before.push(conversion),
                    Some(conversion) => after.push(conversion),
                    None => count(name.to_string()),
                }
            }
            Instruction::ControlFlow => count("instruction of control flow".into()),
        }
    }
    mutable_buffers(method).iter().for_each(|_| count(MUTABLE_BUFFER.into()));
    match partitions[..] {
        [(delegate, arguments)] if others.is_empty() => Ok(Steps { before, delegate, arguments, after }),
        _ => Err(refusal(method, partitions.len(), others)),
    }
}

pub(super) const MUTABLE_BUFFER: &str = "mutable buffer";

fn mutable_buffers(method: &Method) -> BTreeSet<usize> {
    let written = method.instructions.iter().filter_map(|instruction| match instruction {
        Instruction::Kernel { name: WRITE_BACK, arguments, .. } => arguments.first().copied(),
        _ => None,
    });
    let initialized = (0..method.values.len()).filter(
        |&index| matches!(&method.values[index], Value::Tensor(tensor) if tensor.storage == Storage::Initialized),
    );
    &written.chain(initialized).collect::<BTreeSet<_>>() - &method.inputs.iter().copied().collect()
}

/// The error for a method of so many TOSA `partitions`, and so many of each of the `others`.
pub(super) fn refusal(method: &Method, partitions: usize, others: BTreeMap<String, usize>) -> Error {
    let (has, advice) = match partitions {
        0 => ("no TOSA partition".into(), "Export it with the TOSAPartitioner of ExecuTorch's Arm backend, or run it"),
        1 => ("1 TOSA partition".into(), "Run it"),
        _ => (format!("{partitions} TOSA partitions"), "Run it"),
    };
    let listed = others.iter().take(SHOWN).map(|(what, count)| format!("{count} x {what}"));
    let listed = join(listed.chain((others.len() > SHOWN).then(|| "...".into())), ", ");
    let (name, and) = (method.name, if others.is_empty() { "" } else { ", and " });
    Error::Unsupported(format!(
        "tosajit itself runs a method that is just one TOSA partition, but '{name}' has {has}{and}{listed}. {advice} \
         {IN_EXECUTORCH}"
    ))
}
