//! The rules that reach beyond one operator: control flow and its regions, and variables.

use rustc_hash::FxHashMap;

use super::infer::{Walk, check_type, unify};
use super::size::{Shape, shape_of};
use super::{Broken, Rule};
use crate::graph::{AttrName, ElementType, Graph, Type, ValueId, Variable};
use crate::operators::{OpKind, TENSOR_TYPES};

impl Walk<'_, '_> {
    pub(super) fn control_flow(
        &mut self,
        graph: &mut Graph,
        index: usize,
        partial: &FxHashMap<ValueId, Shape>,
        depth: usize,
    ) -> Rule {
        let mut regions = std::mem::take(graph.regions_mut(index));
        let op = &graph.ops()[index];
        let (kind, names) = (op.kind, op.kind.signature().regions);
        let arguments = types(graph, op.operands.iter().skip(usize::from(kind == OpKind::CondIf)).copied());
        for (region, name) in regions.iter_mut().zip(names) {
            let inputs: Vec<_> = region.inputs().iter().map(|port| port.value).collect();
            let sound = inputs.iter().try_for_each(|&input| check_type(region.ty(input)));
            let sound = sound.map_err(|broken| broken.about(format_args!("an input of {name}")));
            self.note(op, sound.and_then(|()| unify_list(region, &inputs, &arguments, &format!("input of {name}"))));
            let known = region.captures().iter().filter_map(|c| Some((c.inner, partial.get(&c.outer)?.clone())));
            let known = known.collect();
            region.refresh_captures(graph);
            self.graph(region, known, depth + 1);
        }
        let outputs = |region: &Graph| region.outputs().iter().map(|port| port.value).collect::<Vec<_>>();
        let results = op.results.clone();
        let outcome = if kind == OpKind::CondIf {
            self.note(op, check_condition(graph.ty(op.operands[0])));
            regions.iter().zip(names).try_for_each(|(region, name)| {
                let yielded = types(region, outputs(region));
                unify_list(graph, &results, &yielded, "result").map_err(|broken| broken.about(format!("for {name},")))
            })
        } else {
            let condition = match outputs(&regions[0])[..] {
                [condition] => check_condition(regions[0].ty(condition)),
                ref list => Err(format!("cond_graph must yield 1 value, found {}", list.len()).into()),
            };
            self.note(op, condition);
            let yielded = outputs(&regions[1]);
            self.note(op, unify_types(&types(&regions[1], yielded), &arguments, "output of body_graph"));
            unify_list(graph, &results, &arguments, "result")
        };
        *graph.regions_mut(index) = regions;
        outcome
    }

    pub(super) fn declare_variables(&mut self, graph: &Graph) {
        for variable in graph.variables() {
            if let Err(broken) = self.declare(variable) {
                let broken = broken.about(format_args!("'{}'", variable.name));
                self.findings.faults.push(broken.at(Some(OpKind::Variable), Some(&variable.location)));
            }
        }
    }

    fn declare(&mut self, Variable { name, ty, initial, .. }: &Variable) -> Rule {
        ensure!(!self.variables.contains_key(name), "is declared twice");
        self.variables.insert(name.clone(), ty.clone());
        check_type(ty)?;
        ensure!(TENSOR_TYPES.contains(&ty.element()), format!("must be a tensor, found {ty}"));
        ensure!(ty.rank().is_some(), format!("must have a rank, found {ty}"));
        if let Some(initial) = initial {
            let same = ty.is_static() && (initial.element(), initial.shape()) == (ty.element(), ty.shape());
            ensure!(same, format!("is a {ty}, but its initial value is a {}", initial.ty()));
            initial.check_data().map_err(|rule| format!("has a bad initial value: {rule}"))?;
        }
        Ok(())
    }

    pub(super) fn variable_access(&self, graph: &mut Graph, index: usize) -> Rule {
        let op = &graph.ops()[index];
        let name = op.string(AttrName::Name);
        let ty = self.variables.get(name).ok_or_else(|| format!("no variable '{name}' is declared"))?;
        let (value, reads) = op.results.first().map_or_else(|| (op.operands[0], false), |&result| (result, true));
        let unified = unify(graph.ty(value), ty).map_err(|broken| broken.about(format!("a value of '{name}'")))?;
        if reads {
            graph.set_type(value, unified);
        }
        Ok(())
    }
}

fn types(graph: &Graph, values: impl IntoIterator<Item = ValueId>) -> Vec<Type> {
    values.into_iter().map(|value| graph.ty(value).clone()).collect()
}

/// Makes the types of `values` as exact as the `expected` ones. `role` is what one of them is called.
fn unify_list(graph: &mut Graph, values: &[ValueId], expected: &[Type], role: &str) -> Rule {
    let unified = unify_types(&types(graph, values.iter().copied()), expected, role)?;
    values.iter().zip(unified).for_each(|(&value, ty)| graph.set_type(value, ty));
    Ok(())
}

fn unify_types(found: &[Type], expected: &[Type], role: &str) -> Rule<Vec<Type>> {
    let (noun, owner) = role.split_at(role.find(' ').unwrap_or(role.len()));
    let counts = || format!("the number of {noun}s{owner} must be {}, found {}", expected.len(), found.len());
    ensure!(found.len() == expected.len(), counts());
    let about = |position: usize, broken: Broken| broken.about(format_args!("{noun} {position}{owner}"));
    let pairs = found.iter().zip(expected).enumerate();
    pairs.map(|(position, (found, expected))| unify(found, expected).map_err(|rule| about(position, rule))).collect()
}

fn check_condition(ty: &Type) -> Rule {
    let single = shape_of(ty).iter().flatten().all(|size| size.may(|size| size == 1));
    ensure!(single && ty.element() == ElementType::Bool, format!("the condition must be a single i1, found {ty}"));
    Ok(())
}
