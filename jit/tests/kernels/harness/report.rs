//! Finds the first wrong element, and describes the graph that gave it.

use tosajit_frontend::{Graph, Tensor};

use crate::case::{Approximation, Case};

pub fn compare(case: &Case, expected: &[Tensor], outputs: Vec<Vec<u8>>) -> Result<(), String> {
    assert_eq!(outputs.len(), expected.len());
    for (output, (expected, bytes)) in expected.iter().zip(outputs).enumerate() {
        assert_eq!(bytes.len(), expected.len() * expected.element().bytes());
        let found = Tensor::from_bytes(expected.element(), expected.shape(), bytes);
        let float = expected.element().is_float();
        let exact = case.approximation(output, 0).is_none();
        if exact && found == *expected {
            continue;
        }
        let agrees = |index: usize| match case.approximation(output, index) {
            Some(approximation) => is_within(found.float(index), approximation),
            None if float => {
                let (found, expected) = (found.float(index), expected.float(index));
                found == expected || found.is_nan() && expected.is_nan()
            }
            None => found.int(index) == expected.int(index),
        };
        let wrong: Vec<usize> = (0..expected.len()).filter(|&index| !agrees(index)).collect();
        if let Some(&index) = wrong.first() {
            let show = |of: &Tensor| if float { format!("{:e}", of.float(index)) } else { of.int(index).to_string() };
            let wanted = case.approximation(output, index).map_or(show(expected), |near| format!("{near:?}"));
            let (ty, count, found) = (expected.ty(), wrong.len(), show(&found));
            return Err(format!(
                "output {output}, a {ty}, has {count} wrong; element {index} is {found}, not {wanted}"
            ));
        }
    }
    Ok(())
}

/// The specification's check of an f32 against a bound: a result may overflow, or be flushed to zero, if the bound
/// reaches that far. An infinite reference must be met.
fn is_within(found: f64, Approximation { reference, bound }: Approximation) -> bool {
    if !reference.is_finite() {
        return found == reference || found.is_nan() && reference.is_nan();
    }
    let (found, reference) = (found * reference.signum(), reference.abs());
    let overflowed = |limit: f64| if limit > f32::MAX.into() { f64::INFINITY } else { limit };
    let (least, greatest) = (overflowed(reference - bound), overflowed(reference + bound));
    if found == 0.0 { least < f32::MIN_POSITIVE.into() } else { (least..=greatest).contains(&found) }
}

/// One line for each input, operator and output.
pub fn listing(graph: &Graph) -> String {
    let inputs = graph.inputs().iter().map(|port| format!("%{} = input {}", port.value.index(), graph.ty(port.value)));
    let ops = graph.ops().iter().map(|op| {
        let (result, ty) = (op.result().index(), graph.ty(op.result()));
        let operands = op.operands.iter().map(|operand| format!(" %{}", operand.index()));
        let attributes = op.attributes.iter().map(|(name, value)| format!(" {}={value:?}", name.name()));
        match graph.constant(op.result()) {
            Some(data) => format!("%{result} = {:.160}", format!("{data:?}")),
            None => format!("%{result} = {}{} -> {ty}", op.kind.name(), operands.chain(attributes).collect::<String>()),
        }
    });
    let outputs = graph.outputs().iter().map(|port| format!("output %{}", port.value.index()));
    inputs.chain(ops).chain(outputs).map(|line| format!("  {line}\n")).collect()
}
