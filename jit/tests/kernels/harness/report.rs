//! Finds the first wrong element, and describes the graph that gave it.

use tosajit_frontend::{ElementType, Graph, Tensor};

use crate::case::{Approximation, Case, parts};
use crate::operators::functions::format;

pub fn compare(case: &Case, expected: &[Tensor], outputs: Vec<Vec<u8>>) -> Result<(), String> {
    let numbered = |(output, tensor)| parts(tensor).map(move |part| (output, part));
    let expected: Vec<(usize, Tensor)> = expected.iter().enumerate().flat_map(numbered).collect();
    assert_eq!(outputs.len(), expected.len());
    for (&(output, ref expected), bytes) in expected.iter().zip(outputs) {
        assert_eq!(bytes.len(), expected.len() * expected.element().bytes());
        let found = Tensor::from_bytes(expected.element(), expected.shape(), bytes);
        let float = expected.element().is_float();
        let exact = case.approximation(output, 0).is_none();
        if exact && found == *expected {
            continue;
        }
        let signed_zeros = case.fixes_zero_signs(case.graph().outputs()[output].value);
        let agrees = |index: usize| match case.approximation(output, index) {
            Some(approximation) => is_within(expected.element(), found.float(index), approximation),
            None if float => {
                let (found, expected) = (found.float(index), expected.float(index));
                let same_sign = found.is_sign_negative() == expected.is_sign_negative();
                found == expected && (same_sign || !signed_zeros) || found.is_nan() && expected.is_nan()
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

/// The specification's check of a float against a bound: a result may overflow, or be flushed to zero, if the bound
/// reaches that far. An infinite reference must be met.
fn is_within(element: ElementType, found: f64, Approximation { reference, bound }: Approximation) -> bool {
    if !reference.is_finite() {
        return found == reference || found.is_nan() && reference.is_nan();
    }
    let (found, reference) = (found * reference.signum(), reference.abs());
    let (_, least_normal, greatest_finite) = format(element);
    let overflowed = |limit: f64| if limit > greatest_finite { f64::INFINITY } else { limit };
    let (mut least, mut greatest) = (overflowed(reference - bound), overflowed(reference + bound));
    if least < least_normal {
        (least, greatest) = (least.min(0.0), greatest.max(least_normal));
    }
    if found == 0.0 { least <= 0.0 } else { (least..=greatest).contains(&found) }
}

/// One line for each input, operator and output.
pub fn listing(graph: &Graph) -> String {
    let inputs = graph.inputs().iter().map(|port| format!("%{} = input {}", port.value.index(), graph.ty(port.value)));
    let ops = graph.ops().iter().map(|op| {
        let results: String =
            op.results.iter().map(|&result| format!("%{}: {} ", result.index(), graph.ty(result))).collect();
        let operands = op.operands.iter().map(|operand| format!(" %{}", operand.index()));
        let attributes = op.attributes.iter().map(|(name, value)| format!(" {}={value:?}", name.name()));
        let regions = op.regions.iter().map(|region| format!(" {{\n{}  }}", listing(region)));
        match op.results.first().and_then(|&result| graph.constant(result)) {
            Some(data) => format!("%{} = {:.160}", op.result().index(), format!("{data:?}")),
            None => format!(
                "{results}= {}{}",
                op.kind.name(),
                operands.chain(attributes).chain(regions).collect::<String>()
            ),
        }
    });
    let outputs = graph.outputs().iter().map(|port| format!("output %{}", port.value.index()));
    inputs.chain(ops).chain(outputs).map(|line| format!("  {line}\n")).collect()
}
