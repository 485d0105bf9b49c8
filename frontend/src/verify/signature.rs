//! Checks an operator against its declaration in the operator table.

use super::{Checker, Rule, join};
use crate::graph::{Attr, AttrKind, AttrName, ElementType, Graph, Op, Type, ValueId};
use crate::operators::{Binding, OpKind, Parameter, Rank};

impl Checker<'_> {
    /// The number of operands, results and regions, and the data of a constant.
    pub(super) fn check_counts(&self) -> Rule {
        let (op, signature) = (self.op, self.op.kind.signature());
        ensure!(op.kind != OpKind::Variable, "a variable must be declared outside the function");
        let (expected, found) = (signature.operands.len(), op.operands.len());
        if signature.variadic {
            let least = expected - usize::from(signature.variadic_results);
            ensure!(found >= least, format!("it must have at least {least} operand"));
        } else if found != expected {
            let names = join(signature.operands.iter().map(|operand| operand.name), ", ");
            return Err(format!("it must have {expected} operands ({names}), found {found}").into());
        }
        let (expected, found) = (signature.results.len(), op.results.len());
        let plural = if expected == 1 { "" } else { "s" };
        let wrong = || format!("it must have {expected} result{plural}, found {found}");
        ensure!(signature.variadic_results || found == expected, wrong());
        let (expected, found) = (signature.regions.len(), op.regions.len());
        ensure!(found == expected, format!("it must have {expected} regions, found {found}"));
        if op.kind.is_constant() {
            let tensor = self.graph.constant(op.result()).ok_or("it has no data")?;
            ensure!(self.result().is_static(), format!("its shape must be static, found {}", self.result()));
            tensor.check_data()?;
        }
        Ok(())
    }

    pub(super) fn check_ranks(&self) -> Rule {
        let signature = self.op.kind.signature();
        for (index, &operand) in self.op.operands.iter().enumerate() {
            check_rank(signature.operand(index), self.graph.ty(operand))?;
        }
        for (index, &result) in self.op.results.iter().enumerate() {
            check_rank(signature.result(index), self.graph.ty(result))?;
        }
        Ok(())
    }

    pub(super) fn check_element_types(&self) -> Rule {
        let signature = self.op.kind.signature();
        let types = binding(self.graph, self.op);
        if types.as_ref().is_some_and(|types| signature.rows_with(types).next().is_some()) {
            return Ok(());
        }
        // If the accumulator alone is at fault, say so.
        if let Some(Attr::Element(found)) = self.op.attributes.get(AttrName::AccType)
            && let Some([others @ .., _]) = types.as_deref()
            && signature.rows_with(others).next().is_some()
        {
            let mut allowed: Vec<_> = signature.rows_with(others).flat_map(|row| row.types[others.len()]).collect();
            allowed.sort();
            allowed.dedup();
            return Err(format!("acc_type must be {}, found {found}", join(allowed, " or ")).into());
        }
        Err(format!("it does not take the element types {}", element_types(self.graph, self.op)).into())
    }

    /// That the declared attributes, and no others, are there with values of the right kind.
    pub(super) fn check_attributes(&self) -> Rule {
        let declared = self.op.kind.signature().attributes;
        for (name, _) in declared {
            ensure!(self.op.attributes.get(*name).is_some(), format!("the attribute {} is missing", name.name()));
        }
        for (name, value) in self.op.attributes.iter() {
            ensure!(declared.iter().any(|entry| entry.0 == name), format!("it has no attribute {}", name.name()));
            let fits = match (name.kind(), value) {
                (AttrKind::Number, Attr::Int(_)) => !self.result().element().is_float(),
                (AttrKind::Number, Attr::Float(_)) => self.result().element().is_float(),
                (AttrKind::Flag, Attr::Flag(_))
                | (AttrKind::Int, Attr::Int(_))
                | (AttrKind::Ints, Attr::Ints(_))
                | (AttrKind::Element, Attr::Element(_))
                | (AttrKind::RoundingMode, Attr::RoundingMode(_))
                | (AttrKind::NanMode, Attr::NanMode(_))
                | (AttrKind::ResizeMode, Attr::ResizeMode(_))
                | (AttrKind::BlockSize, Attr::BlockSize(_))
                | (AttrKind::String, Attr::String(_))
                | (AttrKind::Bytes, Attr::Bytes(_)) => true,
                _ => false,
            };
            ensure!(fits, format!("the attribute {} must be {}", name.name(), name.kind().description()));
        }
        Ok(())
    }
}

/// The types of the type variables of an operator that has the right number of operands and results.
pub(crate) fn binding(graph: &Graph, op: &Op) -> Option<Binding> {
    let element = |&value: &ValueId| graph.element(value);
    let signature = op.kind.signature();
    let accumulator = match op.attributes.get(AttrName::AccType) {
        Some(&Attr::Element(element)) => Some(element),
        _ => None,
    };
    let accumulator = accumulator.filter(|_| signature.attributes.iter().any(|entry| entry.0 == AttrName::AccType));
    signature.bind(op.operands.iter().map(element), op.results.iter().map(element), accumulator)
}

/// `(input1: i8, input2: i8) -> i32`.
pub(crate) fn element_types(graph: &Graph, op: &Op) -> String {
    let name = |value: ValueId| match graph.element(value) {
        ElementType::Shape => "shape",
        element => element.name(),
    };
    let operand = |(index, &value)| format!("{}: {}", op.kind.signature().operand(index).name, name(value));
    let operands = join(op.operands.iter().enumerate().map(operand), ", ");
    match op.results[..] {
        [] => format!("({operands})"),
        _ => format!("({operands}) -> {}", join(op.results.iter().map(|&value| name(value)), ", ")),
    }
}

fn check_rank(parameter: &Parameter, ty: &Type) -> Rule {
    let expected = match (parameter.rank, ty.rank()) {
        (Rank::AtLeast(least), Some(rank)) if rank < least => format!("rank {least} or more"),
        (Rank::Exactly(expected), Some(rank)) if rank != expected => format!("rank {expected}"),
        (Rank::Single, Some(_)) if !matches!(ty.shape(), [1 | Type::DYNAMIC]) => "the shape [1]".to_owned(),
        _ => return Ok(()),
    };
    Err(format!("{} must have {expected}, found {ty}", parameter.name).into())
}
