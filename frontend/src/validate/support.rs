//! What an operator needs of an implementation: a version, a profile and extensions.

use super::Conformance;
use crate::graph::{Attr, AttrName, ElementType, Encoding, Graph, Op, RoundingMode, Type};
use crate::operators::{Extension, OpKind, Profile, Requirement, Version};
use crate::verify::{Broken, FaultKind, Rule, binding, element_types, join};

/// Something in the graph, and the ways in which an implementation can support it.
pub(super) struct Need {
    what: String,
    ways: Vec<Requirement>,
}

impl Need {
    fn extension(what: String, extension: Extension) -> Self {
        let way = Requirement { since: extension.since(), profiles: Profile::ALL, extensions: vec![extension] };
        Self { what, ways: vec![way] }
    }

    fn draft(what: impl Into<String>) -> Self {
        let way = Requirement { since: Version::V1_1, profiles: Profile::ALL, extensions: Vec::new() };
        Self { what: what.into(), ways: vec![way] }
    }

    /// What `conformance` lacks for each of the ways, in words; none if it has all of one.
    pub(super) fn unmet(&self, conformance: &Conformance) -> Option<String> {
        let mut choices = Vec::new();
        for way in &self.ways {
            let mut lacks = Vec::new();
            if way.since > conformance.version {
                lacks.push(format!("version {}", way.since.name()));
            }
            if !way.profiles.iter().any(|profile| conformance.profiles.contains(profile)) {
                lacks.push(format!("the profile {}", join(way.profiles.iter().map(|profile| profile.name()), " or ")));
            }
            let absent = way.extensions.iter().filter(|extension| !conformance.extensions.contains(extension));
            lacks.extend(absent.map(|extension| format!("the extension {}", extension.name())));
            let lacks = Some(lacks.join(" and ")).filter(|lacks| !lacks.is_empty())?;
            if !choices.contains(&lacks) {
                choices.push(lacks);
            }
        }
        Some(format!("{} needs {}", self.what, choices.join(", or ")))
    }
}

/// The least that an implementation must offer to take a graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Smallest {
    pub version: Version,
    /// Empty if any one profile will do.
    pub profiles: Vec<Profile>,
    pub extensions: Vec<Extension>,
}

/// The distinct needs of a graph, of which there are only as many as the operator table allows.
#[derive(Default)]
pub(super) struct Needs(Vec<Vec<Requirement>>);

impl Needs {
    pub(super) fn add(&mut self, need: Need) {
        if !self.0.contains(&need.ways) {
            self.0.push(need.ways);
        }
    }

    /// The earliest version, then the fewest profiles with it, then the fewest extensions with those.
    pub(super) fn smallest(&self) -> Smallest {
        let earliest = self.0.iter().filter_map(|ways| ways.iter().map(|way| way.since).min());
        let version = earliest.max().unwrap_or(Version::V1_0);
        let extensions_with = |profiles: &[Profile]| {
            let open = |way: &&Requirement| way.since <= version && way.profiles.iter().any(|p| profiles.contains(p));
            let mut extensions = Vec::new();
            for ways in &self.0 {
                extensions.extend(&ways.iter().filter(open).min_by_key(|way| way.extensions.len())?.extensions);
            }
            extensions.sort();
            extensions.dedup();
            Some(extensions)
        };
        let (profiles, extensions) = match (extensions_with(&[Profile::Int]), extensions_with(&[Profile::Fp])) {
            (Some(int), Some(fp)) if int == fp => (Vec::new(), int),
            (Some(int), _) => (vec![Profile::Int], int),
            (None, Some(fp)) => (vec![Profile::Fp], fp),
            (None, None) => (Profile::ALL.to_vec(), extensions_with(Profile::ALL).unwrap_or_default()),
        };
        Smallest { version, profiles, extensions }
    }
}

fn nonstandard(rule: String) -> Broken {
    Broken(FaultKind::Nonstandard, rule)
}

/// For the type of an input or a result. The rule lacks its subject.
pub(super) fn of_type(ty: &Type) -> Rule<Vec<Need>> {
    let spelling = match ty.encoding() {
        Encoding::Signless if ty.element() == ElementType::F64 => "has the element type f64",
        Encoding::Signless => {
            let mut needs = Vec::new();
            needs.extend((!ty.is_static()).then(|| Need::draft(format!("the dynamic shape of {ty}"))));
            return Ok(needs);
        }
        Encoding::Unsigned => "has an unsigned element type",
        Encoding::Quantized { .. } => "has a quantized element type",
    };
    Err(nonstandard(format!("{spelling}, which the specification lacks")))
}

pub(super) fn of_variable(ty: &Type) -> Rule<Vec<Need>> {
    let mut needs = of_type(ty)?;
    let ways = OpKind::Variable.signature().requirements(&[ty.element()]);
    ensure!(!ways.is_empty(), nonstandard(format!("is a {ty}, but no profile has variables of {}", ty.element())));
    needs.push(Need { what: format!("a variable of {}", ty.element()), ways });
    Ok(needs)
}

/// For an operator that matches its declaration.
pub(super) fn of_operator(graph: &Graph, op: &Op) -> Rule<Vec<Need>> {
    let signature = op.kind.signature();
    let types = binding(graph, op).unwrap_or_default();
    let ways = signature.requirements(&types);
    let accumulator = match op.attributes.get(AttrName::AccType) {
        Some(Attr::Element(element)) => format!(" with acc_type {element}"),
        _ => String::new(),
    };
    let described = || format!("{}{accumulator}", element_types(graph, op));
    ensure!(!ways.is_empty(), nonstandard(format!("no profile has the element types {}", described())));
    let what = if types.is_empty() { "the operator".into() } else { described() };
    let mut needs = vec![Need { what, ways }];
    // A shape that stays dynamic comes from an input, which says so once, or from one of these.
    let makes_up_shapes = op.kind == OpKind::Custom || op.kind.row_count().is_some();
    for &result in &op.results {
        let of_result = of_type(graph.ty(result)).map_err(|broken| broken.about("the result"))?;
        needs.extend(of_result.into_iter().filter(|_| makes_up_shapes));
    }
    for (index, &operand) in op.operands.iter().enumerate() {
        let parameter = signature.operand(index);
        let is_input_shape = graph.element(operand) == ElementType::Shape && graph.producer(operand).is_none();
        if (parameter.constant || is_input_shape) && graph.constant(operand).is_none() {
            needs.push(Need::extension(format!("{}, which is not a constant,", parameter.name), Extension::Dynamic));
        }
    }
    for (region, name) in op.regions.iter().zip(signature.regions) {
        let captured = || format!("{name} uses values from outside itself; they must be passed as operands");
        ensure!(region.captures().is_empty(), nonstandard(captured()));
    }
    needs.extend(of_modes(graph, op)?);
    Ok(needs)
}

/// What the attributes and shapes of an operator need, beyond its types.
fn of_modes(graph: &Graph, op: &Op) -> Rule<Option<Need>> {
    Ok(match op.kind {
        OpKind::Rescale => {
            let extension = match op.rounding_mode() {
                RoundingMode::SingleRound => return Ok(None),
                RoundingMode::InexactRound => Extension::InexactRound,
                RoundingMode::DoubleRound => Extension::DoubleRound,
            };
            Some(Need::extension(op.rounding_mode().name().into(), extension))
        }
        OpKind::ArithmeticRightShift if op.flag(AttrName::Round) => {
            let way = Requirement { since: Version::V1_0, profiles: &[Profile::Int], extensions: Vec::new() };
            Some(Need { what: "round".into(), ways: vec![way] })
        }
        OpKind::Cast if op.flag(AttrName::InputUnsigned) => {
            let integer = graph.element(op.operands[0]) != ElementType::Bool;
            ensure!(integer, nonstandard("input_unsigned needs an integer input, found i1".into()));
            Some(Need::draft("input_unsigned"))
        }
        OpKind::Matmul => {
            let types = [op.operands[0], op.operands[1], op.result()].map(|value| graph.ty(value));
            let batches = types.iter().filter_map(|ty| ty.shape().first()).filter(|&&size| size != Type::DYNAMIC);
            let plain =
                types.iter().all(|ty| ty.rank().is_none_or(|rank| rank == 3)) && batches.clone().min() == batches.max();
            (!plain).then(|| Need::draft("a rank other than 3, or a batch that is broadcast,"))
        }
        OpKind::Reshape | OpKind::ReshapeBlockScaled | OpKind::ReshapeUnscaled | OpKind::Slice => {
            let index = op.operands.len() - 1;
            let inferred = graph.constant(op.operands[index]).is_some_and(|shape| shape.stored_ints().any(|n| n == -1));
            let name = op.kind.signature().operand(index).name;
            ensure!(!inferred, nonstandard(format!("{name} holds -1, but the specification needs every size given")));
            None
        }
        _ => None,
    })
}
