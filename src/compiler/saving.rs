//! Compiles models ahead of time, and saves them.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::str::FromStr;
use std::{fmt, slice};

use tosajit_base::{Escaped, memory};
use tosajit_image::file::{Contents, Function, Layout};
use tosajit_runtime::with_default_float_mode;

use super::stages::{Shared, Source, compile, for_these_shapes};
use crate::{Error, Graph, Options};

/// Compiles graphs for any CPUs, on any machine, into one [compiled file](crate::CompiledFile).
///
/// Weights that are laid out alike for several CPUs, shapes or functions are stored once.
///
/// ```
/// use tosajit::{CompiledFile, Compiler, Graph, Options};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("digits.tjit");
/// let mut compiler = Compiler::new(&Options::new(), &["cortex-a53", "neoverse-n1", "x86-64-v2"])?;
/// compiler.add("main", &Graph::load("examples/digits/model.mlir")?, &[])?;
/// compiler.save(&path)?;
///
/// // SAFETY: we have made it.
/// let model = unsafe { CompiledFile::read_trusted(&path) }?.model(None, &Options::new())?;
/// assert_eq!(model.outputs()[0].name(), "digits");
/// # Ok::<(), tosajit::Error>(())
/// ```
pub struct Compiler {
    /// For each CPU.
    options: Vec<Options>,
    pub(crate) contents: Contents,
}

/// What an object file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum System {
    /// ELF, which also suits Android.
    Linux,
    /// Mach-O, as the next two are.
    MacOs,
    /// A device that runs iOS or iPadOS.
    Ios,
    /// Their simulator.
    IosSimulator,
}

impl System {
    pub(crate) const NAMES: [(&str, Self); 5] = [
        ("linux", Self::Linux),
        ("android", Self::Linux),
        ("macos", Self::MacOs),
        ("ios", Self::Ios),
        ("ios-simulator", Self::IosSimulator),
    ];
}

/// From `linux`, `android`, `macos`, `ios` or `ios-simulator`.
impl FromStr for System {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::NAMES.into_iter().find_map(|(known, system)| (known == name).then_some(system)).ok_or_else(|| {
            let names = Self::NAMES.map(|(name, _)| name).join(", ");
            Error::Unsupported { message: format!("unknown system '{}'; the names are {names}", Escaped(name)) }
        })
    }
}

impl Compiler {
    /// Compiles with `options`, for each of the `cpus`. They have the names of [`Options::cpu`], which is the CPU if there are none.
    ///
    /// # Errors
    /// [`Error::Cpu`] if a name is unknown.
    pub fn new(options: &Options, cpus: &[&str]) -> Result<Self, Error> {
        let own = options.cpu.as_str();
        let cpus = if cpus.is_empty() { slice::from_ref(&own) } else { cpus };
        let options = Vec::from_iter(distinct(cpus).map(|&cpu| options.clone().cpu(cpu)));
        options.iter().try_for_each(|options| options.resolve().map(drop))?;
        Ok(Self { options, contents: Contents { functions: Vec::new(), default: None } })
    }

    /// Compiles `graph`, with its [states](Graph::with_states), as the function `name`. The default function is `main`, or
    /// else the only one.
    ///
    /// Each of `shapes` has a shape for each input. A graph with dynamic inputs needs at least one, and will run with just those.
    /// Custom operators need their implementations only when the file is loaded.
    ///
    /// # Errors
    /// [`Error::Buffer`] if the shapes are missing or do not suit the graph, [`Error::InvalidModel`] if the name is taken, or an
    /// error of [`Graph::compile`]. The compiler is then as it was.
    pub fn add(&mut self, name: &str, graph: &Graph, shapes: &[&[&[usize]]]) -> Result<(), Error> {
        if self.contents.functions.iter().any(|function| function.name == name) {
            return Err(Error::InvalidModel { message: format!("there is a function '{}' already", Escaped(name)) });
        }
        shapes.iter().try_for_each(|shapes| graph.interface.check_shapes(shapes))?;
        if let Some(open) = graph.inputs().iter().find(|input| !input.is_static() && shapes.is_empty()) {
            return Err(Error::Buffer { message: format!("the input {open} is dynamic, so its shapes must be given") });
        }
        let mut images = Vec::new();
        for options in &self.options {
            with_default_float_mode(|| match graph.interface.static_shapes() {
                Some(own) => compile(&graph.source(), &own, options).map(|image| images.push(image)),
                None => {
                    let source = Source { body: &graph.body, shared: Some(&Shared::new(&graph.body, options)) };
                    distinct(shapes).try_for_each(|shapes| {
                        compile(&source, shapes, options)
                            .map(|image| images.push(image))
                            .map_err(for_these_shapes(shapes))
                    })
                }
            })?;
        }
        let Contents { functions, default } = &mut self.contents;
        functions.push(Function { name: name.into(), states: graph.states.to_vec(), images });
        *default =
            functions.iter().position(|function| function.name == "main").or((functions.len() == 1).then_some(0));
        Ok(())
    }

    /// Writes the file, whose name should end in `.tjit`. An old one is replaced whole, and whoever has mapped it keeps it.
    ///
    /// # Errors
    /// [`Error::Save`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        replace(path.as_ref(), |out| Ok(Layout::new(&self.contents).write(out)))
    }

    /// What [`Compiler::save`] would write.
    ///
    /// # Errors
    /// [`Error::Resources`].
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let layout = Layout::new(&self.contents);
        let mut bytes = memory::with_capacity(layout.bytes()).map_err(Error::from_memory)?;
        layout.write(&mut bytes).expect("a `Vec` takes anything");
        Ok(bytes)
    }

    /// Writes an object file that defines `symbol` as a [`LinkedFile`](crate::LinkedFile).
    ///
    /// # Errors
    /// [`Error::Save`]; [`Error::Unsupported`] if the CPUs are of two architectures, the symbol is no name in C, or there are
    /// 2 GiB of constants.
    pub fn save_object(&self, path: impl AsRef<Path>, symbol: &str, system: System) -> Result<(), Error> {
        replace(path.as_ref(), |out| self.write_object(symbol, system, out))
    }

    pub(crate) fn write_object(
        &self,
        symbol: &str,
        system: System,
        out: &mut dyn Write,
    ) -> Result<io::Result<()>, Error> {
        let system = match system {
            System::Linux => tosajit_jit::System::Elf,
            System::MacOs => tosajit_jit::System::MacOs,
            System::Ios => tosajit_jit::System::Ios,
            System::IosSimulator => tosajit_jit::System::IosSimulator,
        };
        tosajit_jit::write_object(&self.contents, (symbol, system), out).map_err(Error::from_jit)
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").field("options", &self.options).finish_non_exhaustive()
    }
}

fn distinct<T: PartialEq>(all: &[T]) -> impl Iterator<Item = &T> {
    all.iter().enumerate().filter(|(index, item)| !all[..*index].contains(item)).map(|(_, item)| item)
}

/// Replaces the regular file at `path`, or the one that it links to, by a synced temporary one.
fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<io::Result<()>, Error>) -> Result<(), Error> {
    let failed = |cause| Error::Save { path: path.into(), cause };
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(failed(io::Error::other("it is not a regular file")));
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
    // `tempfile_in` would keep the file from other users, and hide the system's error.
    let temporary =
        tempfile::Builder::new().make_in(target.with_file_name(""), |path| File::create_new(path)).map_err(failed)?;
    old.map_or(Ok(()), |old| temporary.as_file().set_permissions(old.permissions())).map_err(failed)?;
    let mut out = BufWriter::new(temporary.as_file());
    write(&mut out)?.and_then(|()| out.into_inner()?.sync_all()).map_err(failed)?;
    temporary.persist(target).map(drop).map_err(|error| failed(error.error))
}
