//! Gets a model ready for `run` or `bench`: compiles a graph, or loads a compiled model.

use std::iter::zip;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tosajit::{CompiledFile, Graph, Model, ModelFile, Session, TensorInfo, internal};
use tosajit_runtime::Side;

use crate::array::Array;
use crate::shapes::{self, Shapes};
use crate::states::States;
use crate::tensors::Files;
use crate::{BackendName, Source, compiled};

#[derive(Args)]
pub struct Loading {
    /// Map the model's file, which must not change meanwhile. The weights of a compiled model are then not copied, and
    /// only 8 MiB of them are checked
    #[arg(long)]
    map: bool,
    #[command(flatten)]
    states: States,
    #[command(flatten)]
    pub source: Source,
}

/// A static model, and all its inputs and outputs as the command line counts them.
pub struct Loaded {
    pub model: Model,
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
    pairs: Vec<(usize, usize)>,
}

impl Loading {
    /// For the shapes of the files at `paths`, which `vet` sees first, and otherwise for `shapes`.
    pub fn load(
        &self,
        (paths, shapes): (&[PathBuf], &Shapes),
        vet: impl FnOnce(&Files, &[TensorInfo]) -> Result<()>,
    ) -> Result<(Loaded, Files)> {
        let open = |inputs: &[TensorInfo]| {
            let files = Files::open(Side::Input, inputs, paths)?;
            vet(&files, inputs).map(|()| files)
        };
        let path = &self.source.model;
        // SAFETY: the flag is the user's word.
        let mapped = self.map.then(|| unsafe { ModelFile::map(path) }).transpose()?;
        match (compiled::has_the_name(path), mapped) {
            // SAFETY: so is the name.
            (true, Some(file)) => self.take(unsafe { CompiledFile::from_trusted_file(&file) }?, shapes, open),
            // SAFETY: likewise.
            (true, None) => self.take(unsafe { CompiledFile::read_trusted(path) }?, shapes, open),
            (false, Some(file)) => {
                self.compile(Graph::from_file(&file, self.source.function.as_deref())?, shapes, open)
            }
            (false, None) => self.compile(self.source.load()?, shapes, open),
        }
    }

    fn compile(
        &self,
        graph: Graph,
        shapes: &Shapes,
        open: impl FnOnce(&[TensorInfo]) -> Result<Files>,
    ) -> Result<(Loaded, Files)> {
        let options = &self.source.options();
        // What is wrong with the model matters more than what is wrong with its inputs.
        let stateless = self.states.is_empty().then(|| graph.compile(options)).transpose()?;
        let files = open(graph.inputs())?;
        let shapes = shapes.resolve(&graph, &files.files)?;
        let Some(model) = stateless else {
            let (graph, pairs) =
                (shapes::with_shapes(&graph, &shapes)?, self.states.pairs_in(graph.outputs(), graph.inputs())?);
            let model = graph.with_states(&pairs)?.compile(options)?;
            return Ok((
                Loaded { model, inputs: graph.inputs().into(), outputs: graph.outputs().into(), pairs },
                files,
            ));
        };
        drop(graph);
        let model = model.specialize(&shapes::as_slices(&shapes))?;
        Ok((Loaded { inputs: model.inputs().into(), outputs: model.outputs().into(), model, pairs: Vec::new() }, files))
    }

    fn take(
        &self,
        file: CompiledFile,
        shapes: &Shapes,
        open: impl FnOnce(&[TensorInfo]) -> Result<Files>,
    ) -> Result<(Loaded, Files)> {
        let (name, settings) = (self.source.function.as_deref(), &self.source.compilation.settings);
        ensure!(
            !settings.no_fold && settings.backend == BackendName::Auto,
            "the model is compiled already: give --backend and --no-fold to `tosajit compile`"
        );
        let (model, function) = (file.model(name, &self.source.options())?, internal::compiled_function(&file, name)?);
        let pairs = Vec::from_iter(function.states.iter().map(|state| state.positions));
        let [inputs, outputs] = compiled::with_states([model.inputs(), model.outputs()], function)?;
        if let Some((output, input)) =
            self.states.pairs_in(&outputs, &inputs)?.iter().find(|pair| !pairs.contains(pair))
        {
            anyhow::bail!("the model was compiled without --state {output}={input}");
        }
        let files = open(&inputs)?;
        let given = shapes.given(&inputs, &files.files)?.into_iter().enumerate();
        let given = Vec::from_iter(
            given.filter(|(index, _)| pairs.iter().all(|pair| pair.1 != *index)).map(|(_, shape)| shape),
        );
        // The first set that has the given shapes says what the others are. Failing that, the model names its sets.
        let sets = Vec::from_iter(function.images.iter().map(|image| &image.outline.inputs));
        let fits = |set: &&&Vec<_>| {
            zip(&given, **set).all(|(given, port): (_, &tosajit_image::Port)| {
                given.as_ref().is_none_or(|shape| *shape == port.tensor.shape)
            })
        };
        let set = sets.iter().find(fits).unwrap_or(&sets[0]);
        let model = model.specialize(&Vec::from_iter(
            zip(&given, *set).map(|(given, port)| &given.as_ref().unwrap_or(&port.tensor.shape)[..]),
        ))?;
        let [inputs, outputs] = compiled::with_states([model.inputs(), model.outputs()], function)?;
        Ok((Loaded { model, inputs, outputs, pairs }, files))
    }
}

impl Loaded {
    /// Gives the states their first values, and returns the other `inputs`.
    pub fn start(&self, session: &mut Session, inputs: Vec<Array>) -> Result<Vec<Array>> {
        for (state, &(_, input)) in self.pairs.iter().enumerate() {
            session.set_state(state, &inputs[input].as_input())?;
        }
        let is_passed = |(index, _): &(usize, Array)| self.pairs.iter().all(|(_, input)| input != index);
        Ok(inputs.into_iter().enumerate().filter(is_passed).map(|(_, array)| array).collect())
    }

    /// The `outputs` of a run, with the states in their places.
    pub fn finish(&self, session: &Session, outputs: Vec<Array>) -> Result<Vec<Array>> {
        let mut outputs = outputs.into_iter();
        let output = |(index, info): (usize, &TensorInfo)| match self.pairs.iter().position(|pair| pair.0 == index) {
            Some(state) => {
                let mut array = Array::zeros(info)?;
                array.bytes.copy_from_slice(session.state(state)?);
                Ok(array)
            }
            None => outputs.next().context("an output is missing"),
        };
        self.outputs.iter().enumerate().map(output).collect()
    }
}
