//! Models that were compiled ahead of time.

use std::cmp::Reverse;
use std::iter::zip;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, slice};

use tosajit_base::{Escaped, SharedBytes};
use tosajit_image::Image;
use tosajit_image::file::{self, Contents, Function};

use crate::loaded::{Loaded, Specializer};
use crate::model::Form;
use crate::tensor::Interface;
use crate::{Error, Model, ModelFile, Options, TensorInfo};

/// A `.tjit` file, which `tosajit compile` or a [`Compiler`](crate::Compiler) has made.
///
/// **It is native code, and can do whatever your program can.** Open only a file that you would run as a program. Its checksums
/// find damage, and not forgery.
///
/// Its models share their weights with it. Once it is dropped, what they do not use is freed.
///
/// ```no_run
/// use tosajit::{CompiledFile, Options};
///
/// // SAFETY: it is shipped with this program.
/// let file = unsafe { CompiledFile::read_trusted("model.tjit") }?;
/// let mut session = file.model(None, &Options::new().threads(2))?.session()?;
/// # Ok::<(), tosajit::Error>(())
/// ```
#[derive(Clone)]
pub struct CompiledFile(pub(crate) Arc<Contents>);

/// What the symbol of [an object file](crate::Compiler::save_object) is.
///
/// ```ignore
/// unsafe extern "C" {
///     static model_tjit: tosajit::LinkedFile;
/// }
/// // SAFETY: the build has made `model.o`.
/// let file = unsafe { tosajit::CompiledFile::from_trusted_object(&model_tjit) }?;
/// ```
#[derive(Debug)]
#[repr(C)]
pub struct LinkedFile {
    data: *const u8,
    data_bytes: usize,
    code: *const u8,
    code_bytes: usize,
}

impl CompiledFile {
    /// Reads a file into memory, and checks all of it. It may change or go afterwards.
    ///
    /// # Safety
    /// tosajit must have made the file. It may have been damaged since, but not forged.
    ///
    /// # Errors
    /// [`Error::InvalidModel`] if it is truncated, damaged or something else; [`Error::Unsupported`] if it is in the format of a
    /// newer release; [`Error::Io`] or [`Error::Resources`].
    pub unsafe fn read_trusted(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(file::read(&SharedBytes::read_at_once(path.as_ref()).map_err(Error::from_file)?))
    }

    /// Likewise for the content of a file.
    ///
    /// If that is [mapped](ModelFile::map), the weights are used where they lie, and processes share their pages. Only 8 MiB of
    /// them are then checked, the smallest first.
    ///
    /// # Safety
    /// That of [`CompiledFile::read_trusted`].
    ///
    /// # Errors
    /// Likewise.
    pub unsafe fn from_trusted_file(file: &ModelFile) -> Result<Self, Error> {
        Self::new(file::read(&file.0))
    }

    /// Likewise for a file that is linked into the program. Its models need no executable memory. Its weights are checked as
    /// if they were mapped.
    ///
    /// # Safety
    /// `object` must be the symbol of an object file that tosajit has made, and stay in the process while its models do.
    ///
    /// # Errors
    /// Those of [`CompiledFile::read_trusted`].
    pub unsafe fn from_trusted_object(object: &LinkedFile) -> Result<Self, Error> {
        let parts = [(object.data, object.data_bytes), (object.code, object.code_bytes)];
        // SAFETY: the caller's word.
        let [data, code] = parts.map(|(start, bytes)| unsafe { slice::from_raw_parts(start, bytes) });
        Self::new(file::read_linked(data, code))
    }

    fn new(contents: Result<Contents, file::Error>) -> Result<Self, Error> {
        contents.map(|contents| Self(Arc::new(contents))).map_err(Error::from_image)
    }

    /// The names of its functions, unescaped.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.functions.iter().map(|function| function.name.as_str())
    }

    /// The model of a function, or of the default one.
    ///
    /// Of the CPUs that this machine can stand in for, it takes the one with the most extensions, unless [`Options::cpu`] names
    /// one. The options that concern only compiling are ignored. If the function was compiled for several shapes, the
    /// dimensions that differ are dynamic.
    ///
    /// # Errors
    /// [`Error::InvalidModel`] if there is no such function, [`Error::Cpu`], [`Error::Resources`], or [`Error::Unsupported`] if
    /// a custom operator has no implementation.
    pub fn model(&self, function: Option<&str>, options: &Options) -> Result<Model, Error> {
        let function = self.function(function)?;
        // SAFETY: each way to make `self` vouches for that.
        let load = |image: &Image| unsafe { Loaded::new(image.clone(), options) };
        let all = images_for(function, &options.cpu)?.iter().map(load).collect::<Result<Vec<_>, _>>()?;
        let form = match &all[..] {
            [only] => Form::Static(only.clone()),
            _ => Form::Dynamic(Arc::new(common_interface(&all)), Arc::new(Shapes(all))),
        };
        Model::new(form, &function.states, options)
    }

    pub(crate) fn function(&self, name: Option<&str>) -> Result<&Function, Error> {
        let index = name.map_or(self.0.default, |name| self.functions().position(|own| own == name));
        index.and_then(|index| self.0.functions.get(index)).ok_or_else(|| {
            let names = Vec::from_iter(self.functions().map(|name| format!("'{}'", Escaped(name)))).join(", ");
            let wanted = name.map_or("default function".into(), |name| format!("function '{}'", Escaped(name)));
            Error::InvalidModel { message: format!("the compiled model has no {wanted}: choose among ({names})") }
        })
    }
}

impl fmt::Debug for CompiledFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompiledFile").field("functions", &Vec::from_iter(self.functions())).finish_non_exhaustive()
    }
}

/// The images of each CPU. None of the lists is empty.
pub(crate) fn by_cpu(function: &Function) -> impl Iterator<Item = &[Image]> {
    function.images.chunk_by(|a, b| a.outline.needs.cpu == b.outline.needs.cpu)
}

/// Those of the CPU with this name or, for `native`, of the best one that this machine can run.
pub(crate) fn images_for<'a>(function: &'a Function, cpu: &str) -> Result<&'a [Image], Error> {
    let is_wanted = |images: &&[Image]| cpu == "native" || images[0].outline.needs.cpu == cpu;
    let mut refusals = Vec::new();
    let runs = |images: &&[Image]| {
        images.iter().try_for_each(|image| image.outline.needs.check()).map_err(|why| refusals.push(why)).is_ok()
    };
    let runnable = by_cpu(function).filter(is_wanted).filter(runs);
    if let Some(images) = runnable.min_by_key(|images| Reverse(images[0].outline.needs.features.len())) {
        return Ok(images);
    }
    if refusals.is_empty() {
        let names = Vec::from_iter(by_cpu(function).map(|images| images[0].outline.needs.cpu.as_str())).join(", ");
        let message = format!("the model was not compiled for {cpu}, only for {names}");
        return Err(Error::Cpu { message: Escaped(&message).to_string() });
    }
    Err(Error::from_runtime(tosajit_runtime::Error::ForeignCpu(refusals.join(", nor for "))))
}

/// The one whose dimensions are dynamic wherever theirs differ.
fn common_interface(all: &[Arc<Loaded>]) -> Interface {
    let widen = |known: TensorInfo, other: &TensorInfo| {
        let size = |(&a, &b): (&usize, &usize)| if a == b { a } else { TensorInfo::DYNAMIC };
        let shape = (known.rank() == other.rank()).then(|| Vec::from_iter(zip(known.shape(), other.shape()).map(size)));
        if shape.as_deref() == Some(other.shape()) { known } else { known.opened(shape) }
    };
    let side = |of: fn(&Interface) -> &Vec<TensorInfo>| {
        let sides = all.iter().map(|loaded| of(&loaded.interface));
        sides.fold(of(&all[0].interface).clone(), |known, other| zip(known, other).map(|(a, b)| widen(a, b)).collect())
    };
    Interface { inputs: side(|interface| &interface.inputs), outputs: side(|interface| &interface.outputs) }
}

/// A function for each set of shapes that it was compiled for.
struct Shapes(Vec<Arc<Loaded>>);

impl Specializer for Shapes {
    fn for_shapes(&self, shapes: &[&[usize]], _: &Options) -> Result<Arc<Loaded>, Error> {
        self.0.iter().find(|loaded| loaded.takes(shapes)).cloned().ok_or_else(|| {
            let list = |loaded: &Arc<Loaded>| {
                format!("{:?}", Vec::from_iter(loaded.interface.inputs.iter().map(TensorInfo::shape)))
            };
            let known = Vec::from_iter(self.0.iter().map(list)).join(", ");
            Error::Buffer {
                message: format!("the model was not compiled for the input shapes {shapes:?}, only for {known}"),
            }
        })
    }

    fn has_variables(&self) -> bool {
        self.0.iter().any(|loaded| !loaded.program.outline().variables.is_empty())
    }
}
