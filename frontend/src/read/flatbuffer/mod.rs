//! Reads `.tosa` flatbuffers of TOSA 1.0 and 1.1.
//!
//! A file is a list of named regions. One is the graph, and `cond_if` and `while_loop` name the others.

mod attributes;
mod block;
pub(crate) mod schema;
pub mod table;
mod tensor;

use rustc_hash::{FxHashMap, FxHashSet};

use self::schema::{Field, compatibility, region, root, version};
use self::table::{List, Table};
use super::budget::Budget;
use super::{Contents, Entry, no_such_function};
use crate::error::Error;
use crate::graph::{DeclaredPorts, Graph, SharedBytes, Variable};
use crate::operators::Version;

pub(super) fn read(file: &SharedBytes, wanted: Option<&str>, budget: &Budget) -> Result<Graph, Error> {
    let (mut reader, names) = Reader::open(file, budget)?;
    reader.chosen(wanted, &names)?.graph
}

pub(super) fn read_all(file: &SharedBytes, wanted: Option<&str>, budget: &Budget) -> Result<Contents, Error> {
    let (mut reader, names) = Reader::open(file, budget)?;
    let (chosen, mut others) = (reader.chosen(wanted, &names)?, Vec::new());
    for name in names {
        if name != chosen.name && !reader.used.contains(name) {
            others.push(reader.entry(name, reader.blocks[name]));
        }
    }
    Ok(Contents {
        chosen: Ok(chosen),
        others,
        annotations: Vec::new(),
        has_inner_quantization: false,
        has_remarks: false,
    })
}

fn declared_version(root: Table) -> Result<Version, Error> {
    let version: Table = root.get(root::VERSION)?.ok_or_else(|| Error::Malformed("it has no version".into()))?;
    // The schemas before 1.0 left out a major version of 0.
    let major: i32 = version.get_or_default(version::MAJOR)?;
    let minor: Option<i32> = version.get(version::MINOR)?;
    if major != 1 {
        let number = format!("{major}.{}", minor.map_or("x".into(), |minor| minor.to_string()));
        let advice = match major {
            ..1 => ", whose schema differs from that of 1.0: export the model again, or give tosajit its MLIR",
            _ => "; tosajit reads TOSA 1.x",
        };
        return Err(Error::Unsupported(format!("the flatbuffer is of TOSA {number}{advice}")));
    }
    if let Some(table) = root.get::<Table>(root::COMPATIBILITY)? {
        let unknown = table.get_or_default::<u64>(compatibility::FEATURES)? & !schema::KNOWN_FEATURES;
        let newer = || format!("the flatbuffer needs features of a newer schema than tosajit's (bits {unknown:#x})");
        ensure!(unknown == 0, Error::Unsupported(newer()));
    }
    Ok(if minor > Some(0) { Version::V1_1 } else { Version::V1_0 })
}

struct Reader<'a> {
    file: &'a SharedBytes,
    budget: &'a Budget,
    version: Version,
    /// The first block of each region by the region's name, and any other block by its own.
    blocks: FxHashMap<&'a str, Table<'a>>,
    /// The names of those that an operator has as a region.
    used: FxHashSet<&'a str>,
    /// Each block declares every variable again.
    variables: Vec<Variable>,
    variable_names: FxHashSet<&'a str>,
}

impl<'a> Reader<'a> {
    /// A reader, and the names of the file's regions.
    fn open(file: &'a SharedBytes, budget: &'a Budget) -> Result<(Self, Vec<&'a str>), Error> {
        let root = Table::root(file)?;
        let version = declared_version(root)?;
        let (blocks, used, variables, variable_names) = Default::default();
        let mut reader = Self { file, budget, version, blocks, used, variables, variable_names };
        reader.index_regions(root).map(|names| (reader, names))
    }

    /// The region that is `wanted`; by default `main`, or else the first of the `names`.
    fn chosen(&mut self, wanted: Option<&str>, names: &[&str]) -> Result<Entry, Error> {
        let name = wanted.or_else(|| names.contains(&"main").then_some("main")).or(names.first().copied());
        let found = name.and_then(|name| Some((name, *self.blocks.get(name)?)));
        let (name, block) = found.ok_or_else(|| no_such_function(wanted, names.iter().copied()))?;
        Ok(self.entry(name, block))
    }

    fn entry(&mut self, name: &str, block: Table<'a>) -> Entry {
        (self.variables, self.variable_names) = Default::default();
        let graph = self.graph(block, 0).map(|mut graph| {
            self.variables.drain(..).for_each(|variable| graph.add_variable(variable));
            graph.declared_version = Some(self.version);
            graph
        });
        Entry { name: name.into(), public: true, declared: DeclaredPorts::default(), graph }
    }

    fn list(&self, table: Table<'a>, field: Field) -> Result<List<'a>, Error> {
        let list: List = table.get_or_default(field)?;
        self.budget.spend(list.range().len())?;
        Ok(list)
    }

    fn string(&self, table: Table<'a>, field: Field) -> Result<&'a str, Error> {
        let string: &str = table.get_or_default(field)?;
        self.budget.spend(string.len())?;
        Ok(string)
    }

    /// Fills `blocks`, and gives the names of the regions.
    fn index_regions(&mut self, root: Table<'a>) -> Result<Vec<&'a str>, Error> {
        let mut names = Vec::new();
        for region in self.list(root, root::REGIONS)?.iter() {
            let region = region?;
            for (index, block) in self.list(region, region::BLOCKS)?.iter().enumerate() {
                let block = block?;
                let name = if index == 0 {
                    self.string(region, region::NAME)?
                } else {
                    self.string(block, schema::block::NAME)?
                };
                names.extend((index == 0).then_some(name));
                let fresh = self.blocks.insert(name, block).is_none();
                ensure!(fresh, Error::Malformed(format!("two regions are named '{name}'")));
            }
        }
        Ok(names)
    }
}
