//! Judges a graph as it is written, for an implementation of a given version, profiles, extensions and level.
//!
//! This is the verifier's walk, with more asked of each operator: `support` says what it needs of an implementation,
//! and `levels` measures it. The constants of a graph that tosajit can read are then evaluated, for their REQUIREs.

mod levels;
mod support;

pub use self::support::Smallest;
use self::support::{Need, Needs};
use crate::graph::{Graph, Location};
use crate::operators::{Extension, Level, OpKind, Profile, Version};
use crate::requires::constant_faults;
use crate::verify::{Broken, Fault, FaultKind, Findings, infer, infer_shapes};

/// What an implementation of the specification offers. The default is everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conformance {
    pub version: Version,
    pub profiles: Vec<Profile>,
    pub extensions: Vec<Extension>,
    pub level: Level,
}

impl Default for Conformance {
    fn default() -> Self {
        Self {
            version: Version::V1_1,
            profiles: Profile::ALL.to_vec(),
            extensions: Extension::ALL.to_vec(),
            level: Level::None,
        }
    }
}

/// What [`validate`] learns of a valid graph.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The graph, with each type as exact as inference makes it.
    pub graph: Graph,
    pub needs: Smallest,
    pub level: Level,
}

/// Gives every fault, in the order of the source, or else a summary. tosajit's own limits on sizes do not count here.
pub fn validate(graph: &Graph, conformance: &Conformance) -> Result<Summary, Vec<Fault>> {
    let mut judge = Judge { conformance, faults: Vec::new(), needs: Needs::default(), fits_8k: true };
    for port in graph.inputs() {
        let about = |broken: Broken| broken.about(format_args!("input '{}'", port.name));
        let ty = graph.ty(port.value);
        let level = |level| levels::of_type(ty, level).map(about).into_iter().collect();
        judge.judge(None, graph.location.as_ref(), support::of_type(ty).map_err(about), level);
    }
    for variable in graph.variables() {
        let about = |broken: Broken| broken.about(format_args!("'{}'", variable.name));
        let level = |level| levels::of_type(&variable.ty, level).map(about).into_iter().collect();
        let needs = support::of_variable(&variable.ty).map_err(about);
        judge.judge(Some(OpKind::Variable), Some(&variable.location), needs, level);
    }
    let mut graph = graph.clone();
    let Findings { mut faults, undefined_shapes } = infer(&mut graph, &mut |graph, op, depth| {
        let level = |level| levels::of_operator(graph, op, depth, level);
        judge.judge(Some(op.kind), Some(&op.location), support::of_operator(graph, op), level);
    });
    faults.extend(undefined_shapes.into_iter().chain(judge.faults));
    faults.extend(infer_shapes(graph.clone()).map(constant_faults).unwrap_or_default());
    if faults.is_empty() {
        let level = if judge.fits_8k { Level::EightK } else { Level::None };
        return Ok(Summary { graph, needs: judge.needs.smallest(), level });
    }
    faults.sort_by_key(|fault| match &fault.location {
        Some(Location::Text { span, .. }) => Some(span.start),
        Some(Location::Binary { index, .. } | Location::Built { index }) => Some(*index),
        None => None,
    });
    Err(faults)
}

struct Judge<'a> {
    conformance: &'a Conformance,
    faults: Vec<Fault>,
    needs: Needs,
    fits_8k: bool,
}

impl Judge<'_> {
    /// Notes what one input, variable or operator needs, and which limits of a level it is past.
    fn judge(
        &mut self,
        operator: Option<OpKind>,
        location: Option<&Location>,
        needs: Result<Vec<Need>, Broken>,
        past: impl Fn(Level) -> Vec<Broken>,
    ) {
        let mut broken = past(Level::EightK);
        self.fits_8k &= broken.is_empty();
        if self.conformance.level != Level::EightK && !broken.is_empty() {
            broken = past(self.conformance.level);
        }
        for need in needs.map_err(|nonstandard| broken.push(nonstandard)).unwrap_or_default() {
            broken.extend(need.unmet(self.conformance).map(|rule| Broken(FaultKind::Unavailable, rule)));
            self.needs.add(need);
        }
        self.faults.extend(broken.into_iter().map(|broken| broken.at(operator, location)));
    }
}
