//! Checks an operator against its declaration in the operator table.

use super::{Checker, Rule, join};
use crate::graph::{Attr, AttrKind, ElementType, Type};
use crate::operators::{Parameter, Presence, Rank};

impl Checker<'_> {
    /// The number of operands, the ranks of operands and result, and the data of a constant.
    pub(super) fn check_operands(&self) -> Rule {
        let signature = self.op.kind.signature();
        let (expected, found) = (signature.operands.len(), self.op.operands.len());
        if signature.variadic {
            ensure!(found > 0, "it must have at least 1 operand".to_owned());
        } else if found != expected {
            let names = join(signature.operands.iter().map(|operand| operand.name), ", ");
            return Err(format!("it must have {expected} operands ({names}), found {found}"));
        }
        for (index, &operand) in self.op.operands.iter().enumerate() {
            check_rank(signature.operand(index), self.graph.ty(operand))?;
        }
        check_rank(signature.result(0), self.result())?;
        if self.op.kind.is_constant() {
            self.graph.constant(self.op.result()).ok_or("it has no data")?.check_data()?;
        }
        Ok(())
    }

    pub(super) fn check_element_types(&self) -> Rule {
        let signature = self.op.kind.signature();
        let operands = || self.op.operands.iter().map(|&operand| self.graph.element(operand));
        let acc = match self.op.attributes.get(crate::AttrName::AccType) {
            Some(&Attr::Element(element)) => Some(element),
            _ => None,
        };
        let types = signature.bind(operands(), [self.result().element()].into_iter(), acc);
        if types.is_some_and(|types| {
            signature.rows_with(&types[..types.len() - usize::from(acc.is_some())]).next().is_some()
        }) {
            return Ok(());
        }
        let found = operands().enumerate().map(|(index, element)| format!("{}: {element}", self.operand_name(index)));
        Err(format!("it does not take the element types ({}) -> {}", join(found, ", "), self.result().element()))
    }

    /// That the declared attributes, and no others, are there with values of the right kind.
    pub(super) fn check_attributes(&self) -> Rule {
        let declared = self.op.kind.signature().attributes;
        for (name, presence) in declared {
            let present = self.op.attributes.get(*name).is_some() || matches!(presence, Presence::Implied);
            ensure!(present, format!("the attribute {} is missing", name.name()));
        }
        let element = self.result().element();
        for (name, value) in self.op.attributes.iter() {
            ensure!(declared.iter().any(|entry| entry.0 == name), format!("it has no attribute {}", name.name()));
            let fits = match (name.kind(), value) {
                (AttrKind::Number, Attr::Int(_)) => !element.is_float(),
                (AttrKind::Number, Attr::Float(_)) => element.is_float(),
                (AttrKind::Flag, Attr::Flag(_))
                | (AttrKind::Int, Attr::Int(_))
                | (AttrKind::Ints, Attr::Ints(_))
                | (AttrKind::Element, Attr::Element(_))
                | (AttrKind::RoundingMode, Attr::RoundingMode(_))
                | (AttrKind::NanMode, Attr::NanMode(_))
                | (AttrKind::ResizeMode, Attr::ResizeMode(_)) => true,
                _ => false,
            };
            ensure!(fits, format!("the attribute {} must be {}", name.name(), name.kind().description()));
        }
        Ok(())
    }

    /// The entries of a shape operand, which must be a constant of `count` entries.
    pub(super) fn shape_operand(&self, operand: usize, count: usize) -> Rule<Vec<i64>> {
        debug_assert_eq!(self.element(operand), ElementType::Shape);
        let name = self.operand_name(operand);
        let shape =
            self.graph.constant(self.op.operands[operand]).ok_or_else(|| format!("{name} must be a constant"))?;
        ensure!(shape.len() == count, format!("{name} must have {count} entries, found {}", shape.len()));
        Ok(shape.ints())
    }
}

fn check_rank(parameter: &Parameter, ty: &Type) -> Rule {
    let expected = match parameter.rank {
        Rank::AtLeastOne if ty.shape().is_empty() => "rank 1 or more".to_owned(),
        Rank::Exactly(rank) if ty.shape().len() != rank => format!("rank {rank}"),
        Rank::Single if ty.shape() != [1] => "the shape [1]".to_owned(),
        _ => return Ok(()),
    };
    Err(format!("{} must have {expected}, found {ty}", parameter.name))
}
