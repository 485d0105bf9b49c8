//! A signature of a file, as a function that can be legalized for any shapes of its inputs.

use tosajit_frontend::{Budget, Contents, DeclaredPorts, Entry, Error, Graph, SharedBytes, no_such_function};

use crate::file::{File, Signature, text};
use crate::legalize::{self, Ports};
use crate::operators::rule_for;
use crate::survey::Survey;

pub struct Function {
    file: SharedBytes,
    subgraph: i64,
    ports: Ports,
    survey: Survey,
}

impl Function {
    /// The signature of this name. The default is that of the first subgraph.
    pub fn read(bytes: &SharedBytes, name: Option<&str>) -> Result<Self, Error> {
        let (file, budget) = (File::new(bytes)?, &Budget::for_file(bytes));
        let signatures = file.signatures(budget)?;
        let signature = signatures[choose(&signatures, name)?];
        Self::new(bytes, signature, Ports::of(file, signature, budget)?, budget)
    }

    fn new(bytes: &SharedBytes, signature: Signature, ports: Ports, budget: &Budget) -> Result<Self, Error> {
        let survey = Survey::of(File::new(bytes)?.subgraph(signature.subgraph)?, budget)?;
        Ok(Self { file: bytes.clone(), subgraph: signature.subgraph, ports, survey })
    }

    /// With their dynamic dimensions.
    pub fn ports(&self) -> &DeclaredPorts {
        &self.ports.declared
    }

    /// The shapes that the file gives its inputs until they are resized.
    pub fn usual_shapes(&self) -> &[Vec<usize>] {
        &self.ports.usual_shapes
    }

    /// Whether an input has dynamic dimensions.
    pub fn is_open(&self) -> bool {
        self.ports().inputs.iter().any(|input| !input.ty.is_static())
    }

    pub fn has_variables(&self) -> bool {
        self.survey.has_variables
    }

    /// The names of those that become a `tosa.custom`.
    pub fn custom_operators(&self) -> impl Iterator<Item = &str> {
        self.survey.custom.iter().map(String::as_str)
    }

    pub fn legalize(&self, shapes: &[impl AsRef<[usize]>]) -> Result<Graph, Error> {
        self.legalize_within(shapes, &Budget::for_file(&self.file))
    }

    fn legalize_within(&self, shapes: &[impl AsRef<[usize]>], budget: &Budget) -> Result<Graph, Error> {
        let shapes = Vec::from_iter(shapes.iter().map(AsRef::as_ref));
        Ok(legalize::function(
            rule_for,
            File::new(&self.file)?.subgraph(self.subgraph)?,
            self.ports(),
            &shapes,
            budget,
        )?)
    }
}

fn choose(signatures: &[Signature], name: Option<&str>) -> Result<usize, Error> {
    let found = match name {
        Some(name) => signatures.iter().position(|signature| signature.key == name.as_bytes()),
        None => signatures.iter().position(|signature| signature.subgraph == 0).or(Some(0)),
    };
    found.ok_or_else(|| {
        let names = Vec::from_iter(signatures.iter().map(|signature| text(signature.key)));
        no_such_function(name, names.iter().map(String::as_str))
    })
}

/// Every signature, for the [usual shapes](Function::usual_shapes) of its inputs.
pub fn read_contents(bytes: &SharedBytes, name: Option<&str>) -> Result<Contents, Error> {
    let (file, budget) = (File::new(bytes)?, &Budget::for_file(bytes));
    let signatures = file.signatures(budget)?;
    let chosen = choose(&signatures, name)?;
    let entry = |&signature: &Signature| {
        let ports = Ports::of(file, signature, budget)?;
        let declared = ports.declared.clone();
        let graph = Function::new(bytes, signature, ports, budget)
            .and_then(|function| function.legalize_within(function.usual_shapes(), budget));
        Ok(Entry { name: text(signature.key), public: true, declared, graph })
    };
    let mut others: Vec<Entry> = signatures.iter().map(entry).collect::<Result<_, Error>>()?;
    let annotations = Vec::from_iter(file.has_metadata()?.then(|| "metadata".to_owned()));
    let chosen = Ok(others.remove(chosen));
    Ok(Contents { chosen, others, annotations, has_inner_quantization: false, has_remarks: false })
}
