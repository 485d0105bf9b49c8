//! The way from a verified graph to machine code, for one set of input shapes.

use std::sync::Arc;

use tosajit_frontend::{self as frontend, CanonicalizeOptions};
use tosajit_jit::{Executable, Generator};
use tosajit_lower::Target;
use tosajit_lower::plan::{Constant, CustomCall, Plan};
use tosajit_runtime::Program;

use crate::options::Machine;
use crate::tensor::Interface;
use crate::{Error, Options, custom};

/// A graph compiled for one set of input shapes.
pub(crate) struct Compiled {
    pub(crate) interface: Interface,
    pub(crate) program: Arc<Program>,
    /// What `program` calls into.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command looks at the code"))]
    pub(crate) executable: Executable,
    /// The generator and the length of each kernel.
    pub(crate) kernels: Vec<(Generator, usize)>,
}

/// What the lowering takes: the canonical graph for these shapes, and the target.
pub(crate) fn specialize(
    graph: &frontend::Graph,
    shapes: &[&[usize]],
    options: &Options,
    machine: &Machine,
) -> Result<(Interface, frontend::Graph, Target), Error> {
    options.check_constants(graph.constant_bytes())?;
    let folding = CanonicalizeOptions { fold_constants: options.fold_constants };
    // The shape of a block-scaled input's scales follows from that of its values.
    let mut given = shapes.iter().copied();
    let own = |port: &frontend::Port| {
        let values = given.next();
        given.by_ref().take(graph.element(port.value).is_scaled().into()).for_each(drop);
        values
    };
    let own: Vec<&[usize]> = graph.inputs().iter().filter_map(own).collect();
    let canonical = frontend::specialize(graph, &own, &folding).map_err(Error::from_frontend)?;
    let interface = Interface::of(&canonical, graph)?;
    interface.check_shapes(shapes)?;
    let shares_weights = graph.inputs().iter().any(|input| !graph.ty(input.value).is_static());
    Ok((interface, canonical, Target { shares_weights, ..machine.cpu.target(machine.backend) }))
}

pub(crate) fn lower(
    graph: &frontend::Graph,
    shapes: &[&[usize]],
    options: &Options,
    machine: &Machine,
) -> Result<(Interface, Plan), Error> {
    let (interface, canonical, target) = specialize(graph, shapes, options, machine)?;
    let plan = tosajit_lower::lower(&canonical, &target).map_err(Error::from_lower)?;

    let needed = plan.variables.iter().fold(plan.arena_bytes, |bytes, variable| bytes.saturating_add(variable.bytes));
    if needed > options.memory_limit {
        let message = format!("a run needs {needed} bytes of memory, but the limit is {}", options.memory_limit);
        return Err(Error::Resources { message });
    }
    options.check_constants(plan.constants.iter().map(Constant::bytes).sum())?;
    Ok((interface, plan))
}

/// Constants that one of `siblings` has too are shared with it.
pub(crate) fn compile(
    graph: &frontend::Graph,
    shapes: &[&[usize]],
    options: &Options,
    siblings: &[&Program],
) -> Result<Compiled, Error> {
    let machine = options.resolve()?;
    let (interface, plan) = lower(graph, shapes, options, &machine)?;
    let code =
        tosajit_jit::compile(&plan.kernels, &machine.cpu, machine.backend, machine.threads).map_err(Error::from_jit)?;
    let executable = Executable::new(&code, &machine.cpu).map_err(Error::from_jit)?;
    let kernels = code.into_iter().map(|code| (code.generator(), code.bytes().len())).collect();
    let handler = |call: &CustomCall| {
        custom::handler(call, options.custom_operators.get(&(call.domain.clone(), call.name.clone()))?.clone())
    };
    // SAFETY: the entries are this plan's kernels, and a session runs the program only while it holds this `Compiled`, and
    // so the executable.
    let program = unsafe { Program::new(plan, |kernel| executable.entry(kernel), handler, siblings) };
    Ok(Compiled { interface, program: Arc::new(program.map_err(Error::from_runtime)?), executable, kernels })
}
