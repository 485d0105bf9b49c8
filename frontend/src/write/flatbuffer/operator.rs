//! Operators, and their tables of attributes.

use super::Writer;
use super::block::Block;
use super::encoder::{Offset, Value, int};
use crate::graph::{Attr, AttrKind, AttrName, ElementType, NanMode, Op, ResizeMode, RoundingMode, Tensor};
use crate::operators::OpKind;
use crate::read::flatbuffer::schema::{self, Field, enum_number, operator};
use crate::write::WriteError;

impl<'g> Writer<'g> {
    pub(super) fn operator(&mut self, block: &mut Block<'g>, op: &'g Op) -> Result<(), WriteError> {
        let (inputs, outputs) = (block.names(&op.operands), block.names(&op.results));
        let table = match op.kind {
            OpKind::VariableRead => {
                let variable = self.variable(block, op);
                self.copy(op.kind, &[variable], &outputs)?
            }
            OpKind::VariableWrite => {
                let variable = self.variable(block, op);
                self.copy(op.kind, &inputs, &[variable])?
            }
            _ => {
                let element = op.results.first().map_or(ElementType::I8, |&result| block.graph.element(result));
                let attributes = self.attributes(op, element)?;
                self.operator_table([op.kind; 2], &attributes, &inputs, &outputs)?
            }
        };
        block.operators.push(table);
        Ok(())
    }

    /// An `identity` with the attributes of `role`, which is also how Arm's tools read and write a variable.
    pub(super) fn copy(&mut self, role: OpKind, from: &[Offset], to: &[Offset]) -> Result<Offset, WriteError> {
        self.operator_table([OpKind::Identity, role], &[], from, to)
    }

    /// `kinds` are those of the operator and of its attributes.
    fn operator_table(
        &mut self,
        kinds: [OpKind; 2],
        attributes: &[(Field, Value)],
        inputs: &[Offset],
        outputs: &[Offset],
    ) -> Result<Offset, WriteError> {
        let [number, tag] = kinds.map(|kind| enum_field(schema::OPERATORS, kind.name(), kind.name()));
        let fields = [
            (operator::OP, Value::Int(number?)),
            (operator::ATTRIBUTE_TYPE, Value::Byte(tag? as u8)),
            (operator::ATTRIBUTE, Value::Offset(self.encoder.table(attributes))),
            (operator::INPUTS, self.encoder.offsets(inputs)?),
            (operator::OUTPUTS, self.encoder.offsets(outputs)?),
        ];
        Ok(self.encoder.table(&fields))
    }

    /// The fields of the attribute table of an operator that gives `element`s.
    fn attributes(&mut self, op: &'g Op, element: ElementType) -> Result<Vec<(Field, Value)>, WriteError> {
        let (signature, mut fields) = (op.kind.signature(), Vec::new());
        for (slot, (role, region)) in signature.regions.iter().zip(&op.regions).enumerate() {
            fields.push((Field::attribute(role, slot), Value::Offset(self.inner_region(region, role)?)));
        }
        for (slot, &(name, _)) in signature.attributes.iter().enumerate() {
            if let Some(value) = op.attributes.get(name) {
                fields.push((Field::attribute(name.name(), slot), self.attribute(name, value, element)?));
            }
        }
        if op.kind == OpKind::Cast && op.flag(AttrName::InputUnsigned) {
            self.features |= schema::CAST_INPUT_UNSIGNED;
        }
        Ok(fields)
    }

    fn attribute(&mut self, name: AttrName, value: &Attr, element: ElementType) -> Result<Value, WriteError> {
        Ok(match value {
            Attr::Flag(flag) => Value::Byte((*flag).into()),
            Attr::Int(value) if name.kind() == AttrKind::Number => {
                self.encoder.data(&Tensor::from_ints(element, &[], [*value]))?
            }
            Attr::Float(value) => self.encoder.data(&Tensor::from_floats(element, &[], [value.0]))?,
            Attr::Int(value) => Value::Int(int(*value)?),
            Attr::Ints(values) => self.encoder.ints(values.iter().copied())?,
            Attr::Element(ty) => Value::Int(enum_field(schema::ELEMENT_TYPES, *ty, ty.name())?),
            Attr::RoundingMode(mode) => Value::Int(enum_field(RoundingMode::ALL, *mode, mode.name())?),
            Attr::NanMode(mode) => Value::Int(enum_field(NanMode::ALL, *mode, mode.name())?),
            Attr::ResizeMode(mode) => Value::Int(enum_field(ResizeMode::ALL, *mode, mode.name())?),
            Attr::BlockSize(size) => Value::Int(size.count() as i32),
            Attr::String(text) => Value::Offset(self.encoder.string(text)?),
            Attr::Bytes(bytes) => self.encoder.bytes(bytes)?,
        })
    }
}

fn enum_field<T: PartialEq>(values: &[T], value: T, name: &str) -> Result<i32, WriteError> {
    enum_number(values, &value)
        .ok_or_else(|| WriteError::Inexpressible(format!("a flatbuffer has no {name}: write MLIR text")))
}
