//! Joins a plan and the machine code of its kernels into an image.

use tosajit_base::SharedBytes;
use tosajit_image::{Generator, Image, Kernel, Outline, Port, Variable};
use tosajit_lower::plan::{ALIGNMENT, Constant, Plan};

use crate::{Cpu, Error, MachineCode, constants};

/// All the code, and where each kernel is in it.
pub fn place_kernels(code: &[MachineCode]) -> (Vec<u8>, Vec<Kernel>) {
    let mut all = Vec::with_capacity(code.iter().map(|code| code.bytes.len().next_multiple_of(ALIGNMENT)).sum());
    let place = |code: &MachineCode| {
        let start = all.len().next_multiple_of(ALIGNMENT);
        all.resize(start, 0);
        all.extend_from_slice(&code.bytes);
        Kernel { bytes: start..all.len(), generator: code.generator, declined: code.declined.map(String::from) }
    };
    let kernels = code.iter().map(place).collect();
    (all, kernels)
}

/// `code` is that of the plan's kernels for `cpu`, and the ports describe its inputs and its outputs.
pub fn link(plan: Plan, code: &[MachineCode], cpu: &Cpu, [inputs, outputs]: [Vec<Port>; 2]) -> Result<Image, Error> {
    let Plan { kernels, steps, flow, variables, mut constants, arena_bytes, input_bytes, output_bytes } = plan;
    let sizes = inputs.iter().chain(&outputs).map(|port| port.tensor.bytes);
    assert!(sizes.eq(input_bytes.into_iter().chain(output_bytes)), "the ports are not the plan's");
    // Cranelift keeps a matrix on the stack.
    let streamed = kernels.into_iter().zip(code).filter(|(_, code)| code.generator == Generator::Direct);
    let needs = cpu.needs(streamed.filter_map(|(kernel, _)| kernel.matrix_side).max());
    let variable = |variable: tosajit_lower::plan::Variable| {
        constants.extend(variable.initial.as_ref().map(Constant::pattern_of));
        Variable { bytes: variable.bytes, initial: variable.initial.map(|_| constants.len() - 1) }
    };
    let (variables, (code, kernels)) = (variables.into_iter().map(variable).collect(), place_kernels(code));
    Ok(Image {
        outline: Outline { needs, inputs, outputs, kernels, steps, flow, variables, arena_bytes },
        code: SharedBytes::new(code),
        constants: constants::make(constants)?,
    })
}
