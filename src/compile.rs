//! The way from a verified graph to machine code, for one set of input shapes.

use std::sync::{Arc, OnceLock};

use tosajit_frontend::{self as frontend, CanonicalizeOptions};
use tosajit_jit::{Executable, Generator};
use tosajit_lower::plan::{Constant, CustomCall, Plan};
use tosajit_lower::{Memo, Sharing, Target};
use tosajit_runtime::{Program, trim_heap};

use crate::body::Body;
use crate::options::Machine;
use crate::tensor::Interface;
use crate::{Error, Options, custom};

/// A model with so many bytes of constants takes its memory more seriously than the last few percent of its speed.
const LARGE_MODEL: usize = 32 << 20;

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

/// A graph, and what compiling it for one set of shapes leaves for the next.
pub(crate) struct Source<'a> {
    pub(crate) body: &'a Body,
    pub(crate) shared: Option<&'a Shared>,
}

/// The work on a dynamic graph's constants, which no shape changes.
pub(crate) struct Shared {
    folded: Option<frontend::Graph>,
    memo: Memo,
    /// The name and the type of each variable. A session keeps one set of them for all shapes.
    variables: OnceLock<Vec<(String, frontend::Type)>>,
}

impl Shared {
    pub(crate) fn new(body: &Body, options: &Options) -> Self {
        let folding = CanonicalizeOptions { fold_constants: options.fold_constants };
        let folded = body.graph().map(|graph| frontend::canonicalize(graph.clone(), folding));
        Self { folded, memo: Memo::default(), variables: OnceLock::new() }
    }

    fn check_variables(&self, graph: &frontend::Graph) -> Result<(), Error> {
        let own = Vec::from_iter(graph.variables().iter().map(|variable| (variable.name.clone(), variable.ty.clone())));
        match *self.variables.get_or_init(|| own.clone()) == own {
            true => Ok(()),
            false => {
                Err(Error::Unsupported { message: "the model's variables change with the shapes of its inputs".into() })
            }
        }
    }
}

/// What the lowering takes: the canonical graph for these shapes, and the target.
pub(crate) fn specialize(
    &Source { body, shared }: &Source,
    shapes: &[&[usize]],
    options: &Options,
    machine: &Machine,
) -> Result<(Interface, frontend::Graph, Target), Error> {
    let graph = &*body.for_shapes(shapes).map_err(Error::from_frontend)?;
    shared.map_or(Ok(()), |shared| shared.check_variables(graph))?;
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
    let folded = shared.and_then(|shared| shared.folded.as_ref());
    if folded.is_some() {
        // The folded graph may have lost an operator that these shapes do not suit.
        let given: Vec<_> = own.iter().copied().map(Some).collect();
        frontend::with_input_shapes(graph, &given).map_err(Error::from_frontend)?;
    }
    let canonical = frontend::specialize(folded.unwrap_or(graph), &own, &folding).map_err(Error::from_frontend)?;
    let interface = Interface::of(&canonical, graph)?;
    interface.check_shapes(shapes)?;
    let is_static = body.graph().is_some() && graph.inputs().iter().all(|input| graph.ty(input.value).is_static());
    let sharing = match is_static {
        true if graph.constant_bytes() < LARGE_MODEL => Sharing::Nothing,
        true => Sharing::LargeMatrices,
        false => Sharing::Everything,
    };
    Ok((interface, canonical, Target { sharing, ..machine.cpu.target(machine.backend) }))
}

pub(crate) fn lower(
    source: &Source,
    shapes: &[&[usize]],
    options: &Options,
    machine: &Machine,
) -> Result<(Interface, Plan), Error> {
    let (interface, canonical, target) = specialize(source, shapes, options, machine)?;
    let memo = source.shared.map(|shared| shared.memo.clone()).unwrap_or_default();
    let plan = tosajit_lower::lower_with(&canonical, &target, &memo).map_err(Error::from_lower)?;

    let needed = plan.variables.iter().fold(plan.arena_bytes, |bytes, variable| bytes.saturating_add(variable.bytes));
    if needed > options.memory_limit {
        let message = format!("a run needs {needed} bytes of memory, but the limit is {}", options.memory_limit);
        return Err(Error::Resources { message });
    }
    options.check_constants(constant_bytes(&plan))?;
    Ok((interface, plan))
}

fn constant_bytes(plan: &Plan) -> usize {
    plan.constants.iter().map(Constant::bytes).sum()
}

pub(crate) fn compile(source: &Source, shapes: &[&[usize]], options: &Options) -> Result<Compiled, Error> {
    let machine = options.resolve()?;
    let (interface, plan) = lower(source, shapes, options, &machine)?;
    let code =
        tosajit_jit::compile(&plan.kernels, &machine.cpu, machine.backend, machine.threads).map_err(Error::from_jit)?;
    let executable = Executable::new(&code, &machine.cpu).map_err(Error::from_jit)?;
    let kernels = code.into_iter().map(|code| (code.generator(), code.bytes().len())).collect();
    let (handler, is_large) =
        (|call: &CustomCall| custom::handler(call, options), constant_bytes(&plan) >= LARGE_MODEL);
    // SAFETY: the entries are this plan's kernels, and a session runs the program only while it holds this `Compiled`, and
    // so the executable.
    let program = unsafe { Program::new(plan, |kernel| executable.entry(kernel), handler) };
    if is_large {
        trim_heap();
    }
    Ok(Compiled { interface, program: Arc::new(program.map_err(Error::from_runtime)?), executable, kernels })
}
