//! Custom operators that become a `tosa.custom`, for code of the host to run.

use std::iter::zip;
use std::sync::Arc;

use tosajit_detection::{self as detection, DOMAIN};
use tosajit_frontend::ElementType::F32;
use tosajit_frontend::{Attr, AttrName, Attributes, OpKind, Type};

use crate::error::Result;
use crate::file::text;
use crate::legalize::Node;
use crate::tosa::{Val, Vals, check_size};

fn call<'a>(node: &Node<'a>, operands: &[Val<'a>], results: Vec<Type>) -> Result<Vals<'a>> {
    let (name, options) = (node.walk.file.code_of(node.table)?.1, node.walk.file.custom_options(node.table)?);
    node.b.budget.spend(name.len() + options.len())?;
    results.iter().try_for_each(|ty| check_size(ty.element(), ty.shape()))?;
    let attributes = Attributes::new()
        .with(AttrName::OperatorName, text(name).as_str())
        .with(AttrName::DomainName, DOMAIN)
        .with(AttrName::ImplementationAttrs, Attr::Bytes(Arc::from(options)));
    node.b.ops(OpKind::Custom, operands, attributes, &results)
}

/// The handler sees the bytes that LiteRT would give it. Its results have the shapes that the file says.
pub fn for_handler<'a>(node: &Node<'a>) -> Result<Vals<'a>> {
    let given = (0..node.operands.len()).filter_map(|index| node.optional(index).transpose());
    let operands = given.map(|operand| operand?.bits()).collect::<Result<Vec<_>>>()?;
    let results = node.results.iter().map(|out| Ok(Type::new(out.element()?, &out.shape()?))).collect::<Result<_>>()?;
    zip(&node.results, call(node, &operands, results)?).map(|(out, bits)| out.flip(bits)).collect()
}

pub fn detection<'a>(node: &Node<'a>) -> Result<Vals<'a>> {
    let operands = [node.arg(0)?.real()?, node.arg(1)?.real()?, node.arg(2)?.real()?];
    let (options, shapes) = (node.walk.file.custom_options(node.table)?, operands.map(Val::shape));
    let detection = detection::Detection::new(options, shapes.each_ref().map(Vec::as_slice))
        .map_err(|cause| invalid!("{cause}"))?;
    call(node, &operands, detection.result_shapes().iter().map(|shape| Type::new(F32, shape)).collect())
}
