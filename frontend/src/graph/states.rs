//! Turns tensors that a graph passes from one run's outputs to the next one's inputs into variables.

use rustc_hash::FxHashSet;

use super::{AttrName, Attributes, Graph, Location, Op, Rebuild, Variable};
use crate::operators::OpKind::{VariableRead, VariableWrite};

impl Graph {
    /// Each of `pairs` has the positions of an output and an input of one static type, which no other pair has. Both
    /// go, and a variable takes their place. These come first among the variables, in order, and start as zeros.
    #[must_use]
    pub fn with_states(self, pairs: &[(usize, usize)]) -> Graph {
        let mut rebuild = Rebuild::without_inputs(self);
        let is_state = |index: &usize| pairs.iter().any(|(_, input)| input == index);
        (0..rebuild.old.inputs.len()).filter(|index| !is_state(index)).for_each(|index| rebuild.keep_input(index));
        let mut taken: FxHashSet<String> = rebuild.new.variables.iter().map(|known| known.name.clone()).collect();
        let location = rebuild.new.location.clone().unwrap_or(Location::Built { index: 0 });
        let access = |kind, operands, name: &str| {
            Op::new(kind, operands, Attributes::new().with(AttrName::Name, name), location.clone())
        };
        let mut states = Vec::new();
        for &(_, input) in pairs {
            let port = rebuild.old.inputs[input].clone();
            let (ty, mut name) = (rebuild.old.ty(port.value).clone(), port.name);
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            let read = rebuild.new.push(access(VariableRead, Vec::new(), &name), [ty.clone()])[0];
            rebuild.define(port.value, read);
            states.push(Variable { name, ty, initial: None, location: location.clone() });
        }
        let mut graph = rebuild.finish();
        for (&(output, _), state) in pairs.iter().zip(&states) {
            graph.push(access(VariableWrite, vec![graph.outputs[output].value], &state.name), []);
        }
        graph.retain_outputs(|index| pairs.iter().all(|&(output, _)| output != index));
        graph.variables.splice(0..0, states);
        graph
    }
}
