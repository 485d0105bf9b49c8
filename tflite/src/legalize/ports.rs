//! The inputs and outputs of a signature. They keep the order of its subgraph.

use rustc_hash::FxHashMap;
use tosajit_frontend::{Budget, DeclaredPort, DeclaredPorts, Encoding, FloatBits, Quantization, Type};

use crate::error::Result;
use crate::file::{Declared, File, List, Signature, Subgraph, schema, text};

pub struct Ports {
    pub declared: DeclaredPorts,
    pub usual_shapes: Vec<Vec<usize>>,
}

impl Ports {
    pub fn of(file: File, signature: Signature, budget: &Budget) -> Result<Self> {
        let subgraph = file.subgraph(signature.subgraph)?;
        let (inputs, outputs) = (subgraph.table.inputs()?, subgraph.table.outputs()?);
        let declared = DeclaredPorts {
            inputs: side(subgraph, "input", inputs, signature.table.inputs()?, budget)?,
            outputs: side(subgraph, "output", outputs, signature.table.outputs()?, budget)?,
        };
        let usual_shapes = inputs.iter().map(|index| subgraph.tensor(index?)?.shape()).collect::<Result<_>>()?;
        Ok(Self { declared, usual_shapes })
    }
}

fn side(
    subgraph: Subgraph,
    role: &str,
    tensors: List<i32>,
    names: List<schema::TensorMap>,
    budget: &Budget,
) -> Result<Vec<DeclaredPort>> {
    budget.spend_on_values(tensors.count() + names.count())?;
    // One tensor may be several outputs, each with a name.
    let mut named: FxHashMap<i64, Vec<&[u8]>> = FxHashMap::default();
    for entry in names.iter().collect::<Result<Vec<_>>>()?.into_iter().rev() {
        named.entry(entry.tensor_index()?.into()).or_default().push(entry.name()?);
    }
    let port = |(position, index): (usize, Result<i32>)| {
        let tensor = subgraph.tensor(index?)?;
        let name = named.get_mut(&tensor.index.into()).and_then(Vec::pop).unwrap_or(tensor.table.name()?);
        budget.spend(name.len())?;
        let name = if name.is_empty() { format!("{role}_{position}") } else { text(name) };
        ensure!(!tensor.is_complex(), unsupported!("the {role} '{name}' is complex, as no tensor of TOSA can be"));
        let encoding = if tensor.is_unsigned() { Encoding::Unsigned } else { Encoding::Signless };
        let (element, shape) = (tensor.element()?, tensor.open_shape()?);
        // Writers leave out the shapes of outputs that they do not know.
        let is_unranked = role == "output" && shape.is_empty() && !tensor.table.has_rank()?;
        let ty = if is_unranked { Type::unranked(element) } else { Type::new(element, &shape) }.with_encoding(encoding);
        let quantized = quantization(tensor)?.map(|quantization| quantization.to_mlir(&ty).into());
        Ok(DeclaredPort { name, ty, quantized })
    };
    tensors.iter().enumerate().map(port).collect()
}

fn quantization(tensor: Declared) -> Result<Option<Quantization>> {
    if !tensor.is_quantized()? || tensor.table.quantization()?.scale()?.count() != 1 {
        return Ok(None);
    }
    let affine = tensor.affine()?;
    Ok(Some(Quantization { scale: FloatBits(affine.scale.into()), zero_point: affine.zero_point - tensor.bias() }))
}
