//! Converts the attributes of an operator to those of the graph.

use super::Draft;
use crate::error::Error;
use crate::graph::{
    Attr, AttrKind, AttrName, Attributes, BlockSize, ElementType, NanMode, ResizeMode, RoundingMode, Type,
    float_from_bits,
};
use crate::read::mlir::syntax::{Attribute, MlirType};

pub(super) fn convert(draft: &Draft) -> Result<Attributes, Error> {
    let mut attributes = Attributes::new();
    // A name with a dialect's prefix is an annotation. Any other could change the meaning, so it must be known.
    for (key, value) in draft.attributes.0.iter().filter(|(key, _)| !key.contains('.')) {
        let (operator, location) = (draft.kind.name(), draft.location);
        let unknown = || format!("the attribute '{key}' of {operator} at {location} is not supported");
        let name = AttrName::from_name(key).ok_or_else(|| Error::Unsupported(unknown()))?;
        ensure!(attributes.get(name).is_none(), draft.invalid(format!("'{key}' is given twice")));
        let wrong = || draft.invalid(format!("'{key}' must be {}", name.kind().description()));
        attributes.set(name, convert_value(value, name.kind(), draft.results.first()).ok_or_else(wrong)?);
    }
    Ok(attributes)
}

/// The attribute that `value` spells in an operator that gives `result`; none if it is no `kind`.
fn convert_value(value: &Attribute, kind: AttrKind, result: Option<&Type>) -> Option<Attr> {
    match (kind, value) {
        (AttrKind::Flag, _) => value.flag().map(Attr::Flag),
        (AttrKind::Int, _) => value.int().map(Attr::Int),
        (AttrKind::Ints, _) => value.ints().map(Attr::from),
        (AttrKind::Number, &Attribute::Number(bits, written)) => {
            result.filter(|result| result.element() == written.ty).map(|_| number(written.ty, bits))
        }
        (AttrKind::Element, Attribute::Type(MlirType::Element(element))) => Some(element.ty.into()),
        (AttrKind::RoundingMode, _) => RoundingMode::from_name(&value.text()?).map(Attr::from),
        (AttrKind::NanMode, _) => NanMode::from_name(&value.text()?).map(Attr::from),
        (AttrKind::ResizeMode, _) => ResizeMode::from_name(&value.text()?).map(Attr::from),
        (AttrKind::BlockSize, _) => BlockSize::from_name(&value.text()?).map(Attr::from),
        (AttrKind::String, _) => Some(value.text()?.as_str().into()),
        (AttrKind::Bytes, Attribute::Text(bytes)) => Some(bytes[..].into()),
        _ => None,
    }
}

fn number(element: ElementType, bits: i64) -> Attr {
    float_from_bits(element, bits).map_or(Attr::Int(bits), Attr::from)
}
