//! The attributes of an operator, in each syntax.

use super::Syntax;
use super::literal::{Quoted, element_name, joined, number};
use crate::graph::{Attr, AttrKind, AttrName, Op, Type, float_to_bits};
use crate::operators::{OpKind, Presence};

/// What stands between an operator's operands and its type, with a space before it. `result` is its first.
pub(super) fn attributes(op: &Op, result: Option<&Type>, syntax: Syntax) -> String {
    let mut stated = stated(op);
    if syntax == Syntax::Llvm24 {
        let inline = |(name, value): (AttrName, &Attr)| {
            let is_enum =
                matches!(value, Attr::RoundingMode(_) | Attr::NanMode(_) | Attr::ResizeMode(_) | Attr::BlockSize(_));
            let [open, close] = if is_enum { ['<', '>'] } else { ['(', ')'] };
            format!(" {}{open}{}{close}", name.name(), value_text(name, value, result, syntax))
        };
        return stated.into_iter().map(inline).collect();
    }
    stated.sort_by_key(|entry| entry.0.name());
    let entry =
        |(name, value): (AttrName, &Attr)| format!("{} = {}", name.name(), value_text(name, value, result, syntax));
    match joined(stated.into_iter().map(entry)) {
        entries if entries.is_empty() => entries,
        entries if syntax == Syntax::Generic => format!(" <{{{entries}}}>"),
        entries => format!(" {{{entries}}}"),
    }
}

/// The attributes to write, in the order that LLVM 24 wants: the declaration's, with the optional ones last.
fn stated(op: &Op) -> Vec<(AttrName, &Attr)> {
    let mut declared: Vec<_> = op.kind.signature().attributes.iter().collect();
    declared.sort_by_key(|(_, presence)| matches!(presence, Presence::Default(_)));
    let needed = |(name, presence): &(AttrName, Presence)| {
        let value = op.attributes.get(*name)?;
        // LLVM has no defaults for rescale.
        let implied = op.kind != OpKind::Rescale && matches!(presence, Presence::Default(default) if default == value);
        (!implied).then_some((*name, value))
    };
    declared.into_iter().filter_map(needed).collect()
}

fn value_text(name: AttrName, value: &Attr, result: Option<&Type>, syntax: Syntax) -> String {
    let case = |attribute: &str, case: &str| match syntax {
        Syntax::Generic => format!("#tosa.{attribute}<{case}>"),
        _ => case.to_owned(),
    };
    let bound = |bits: Option<i64>| {
        result.zip(bits).map(|(ty, bits)| format!("{} : {}", number(ty, bits), element_name(ty))).unwrap_or_default()
    };
    match value {
        Attr::Flag(flag) => flag.to_string(),
        Attr::Int(value) if name.kind() == AttrKind::Number => bound(Some(*value)),
        Attr::Float(value) => bound(result.and_then(|ty| float_to_bits(ty.element(), value.0))),
        Attr::Int(value) if syntax == Syntax::Llvm24 => value.to_string(),
        Attr::Int(value) => format!("{value} : i32"),
        Attr::Ints(values) if syntax == Syntax::Llvm24 => format!("[{}]", joined(values)),
        Attr::Ints(values) => {
            format!("array<{}: {}>", if name == AttrName::Perms { "i32" } else { "i64" }, joined(values))
        }
        Attr::Element(element) => element.to_string(),
        Attr::RoundingMode(mode) => case("rounding_mode", mode.name()),
        Attr::NanMode(mode) => case("nan_mode", mode.name()),
        Attr::ResizeMode(mode) => case("resize_mode", mode.name()),
        Attr::BlockSize(size) => case("block_size", size.name()),
        Attr::String(text) => Quoted(text.as_bytes()).to_string(),
        Attr::Bytes(bytes) => Quoted(bytes).to_string(),
    }
}
