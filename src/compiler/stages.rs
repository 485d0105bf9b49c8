//! The way from a verified graph to an image, for one set of input shapes.

use std::sync::{Arc, OnceLock};

use tosajit_base::trim_heap;
use tosajit_frontend::{self as frontend, CanonicalizeOptions};
use tosajit_image::Image;
use tosajit_lower::plan::{Constant, Plan};
use tosajit_lower::{Memo, Sharing, Target};

use super::body::Body;
use super::machine::Machine;
use crate::loaded::Loaded;
use crate::tensor::Interface;
use crate::{Error, Options, TensorInfo};

/// A model with so many bytes of constants takes its memory more seriously than the last few percent of its speed.
const LARGE_MODEL: usize = 32 << 20;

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
    options.check_run(plan.arena_bytes, plan.variables.iter().map(|variable| variable.bytes))?;
    options.check_constants(constant_bytes(&plan))?;
    Ok((interface, plan))
}

fn constant_bytes(plan: &Plan) -> usize {
    plan.constants.iter().map(Constant::bytes).sum()
}

/// For any CPU.
pub(super) fn compile(source: &Source, shapes: &[&[usize]], options: &Options) -> Result<Image, Error> {
    let machine = options.resolve()?;
    let (interface, plan) = lower(source, shapes, options, &machine)?;
    let code =
        tosajit_jit::compile(&plan.kernels, &machine.cpu, machine.backend, machine.threads).map_err(Error::from_jit)?;
    let ports = [interface.inputs, interface.outputs].map(|side| side.iter().map(TensorInfo::to_port).collect());
    let is_large = constant_bytes(&plan) >= LARGE_MODEL;
    let image = tosajit_jit::link(plan, &code, &machine.cpu, ports).map_err(Error::from_jit);
    if is_large {
        trim_heap();
    }
    image
}

pub(super) fn compile_and_load(source: &Source, shapes: &[&[usize]], options: &Options) -> Result<Arc<Loaded>, Error> {
    let image = compile(source, shapes, options)?;
    // SAFETY: the compiler has just made it.
    unsafe { Loaded::new(image, options) }
}

/// A graph with dynamic inputs was valid until it met `shapes`, so they are to blame.
pub(super) fn for_these_shapes(shapes: &[&[usize]]) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::InvalidModel { message } => {
            Error::Buffer { message: format!("the input shapes {shapes:?} do not suit the model: {message}") }
        }
        other => other,
    }
}
