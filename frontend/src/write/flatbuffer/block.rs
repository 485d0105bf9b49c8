//! Regions, and the tensors and shapes that their blocks declare.

use std::collections::BTreeMap;

use super::Writer;
use super::encoder::{Offset, Value, int};
use crate::graph::{AttrName, BLOCK, ElementType, Graph, Op, Tensor, Type, ValueId};
use crate::operators::OpKind;
use crate::read::flatbuffer::schema::{self, Field, block, enum_number, region, shape, tensor};
use crate::write::WriteError;

/// A block that is being written.
pub(super) struct Block<'g> {
    pub graph: &'g Graph,
    /// The name of each value that has one yet.
    names: Vec<Option<Offset>>,
    pub operators: Vec<Offset>,
    tensors: Vec<Offset>,
    shapes: Vec<Offset>,
    /// The declarations of the variables that it uses.
    variables: BTreeMap<&'g str, Offset>,
}

impl Block<'_> {
    pub(super) fn names(&self, values: &[ValueId]) -> Vec<Offset> {
        values.iter().filter_map(|value| self.names[value.index()]).collect()
    }
}

impl<'g> Writer<'g> {
    pub(super) fn main_region(&mut self) -> Result<(), WriteError> {
        let graph = self.graph;
        // The ports choose their names first, since a caller knows them.
        let ports = self.port_names(graph, true)?;
        for variable in graph.variables() {
            let (name, own) = (self.unique_name("variable")?, self.encoder.string(&variable.name)?);
            let marks = [(tensor::VARIABLE, Value::Byte(1)), (tensor::VARIABLE_NAME, Value::Offset(own))];
            let table = self.tensor(name, &variable.ty, variable.initial.as_ref(), &marks)?;
            self.variables.insert(&variable.name, (name, table));
        }
        let name = self.encoder.string("main")?;
        let variables = self.variables.iter().map(|(&name, &(_, table))| (name, table)).collect();
        self.region(graph, name, ports, variables)
    }

    /// Writes a region of an operator, and gives its name.
    pub(super) fn inner_region(&mut self, graph: &'g Graph, role: &str) -> Result<Offset, WriteError> {
        let (name, ports) = (self.unique_name(role)?, self.port_names(graph, false)?);
        self.region(graph, name, ports, BTreeMap::new()).map(|()| name)
    }

    /// The names of the inputs and then of the outputs. Ports that are one value under one name stay so.
    fn port_names(&mut self, graph: &Graph, own: bool) -> Result<Vec<Offset>, WriteError> {
        let mut named = BTreeMap::new();
        let mut names = Vec::new();
        for port in graph.inputs().iter().chain(graph.outputs()) {
            let wanted = if own { port.name.as_str() } else { "port" };
            let name = named.get(&(port.value, wanted)).map_or_else(|| self.unique_name(wanted), |&name| Ok(name))?;
            named.insert((port.value, wanted), name);
            names.push(name);
        }
        Ok(names)
    }

    fn region(
        &mut self,
        graph: &'g Graph,
        name: Offset,
        ports: Vec<Offset>,
        variables: BTreeMap<&'g str, Offset>,
    ) -> Result<(), WriteError> {
        let captures = || WriteError::Inexpressible("a flatbuffer's regions cannot use values from outside".into());
        ensure!(graph.captures().is_empty(), captures());
        let (operators, tensors, shapes) = Default::default();
        let mut block = Block { graph, names: vec![None; graph.value_count()], operators, tensors, shapes, variables };
        // A value has one name, so a port that wants another one for it needs a copy.
        let mut copies = BTreeMap::new();
        for (port, &name) in graph.inputs().iter().chain(graph.outputs()).zip(&ports) {
            if *block.names[port.value.index()].get_or_insert(name) != name {
                copies.insert(name.value(), (port.value, name));
            }
        }
        for input in graph.inputs() {
            self.declare(&mut block, input.value)?;
        }
        for op in graph.ops() {
            op.results.iter().try_for_each(|&result| self.declare(&mut block, result))?;
            self.operator(&mut block, op)?;
        }
        for (value, name) in copies.into_values() {
            let shape = || WriteError::Inexpressible("a flatbuffer cannot give one shape two names".into());
            ensure!(graph.element(value) != ElementType::Shape, shape());
            block.tensors.push(self.tensor(name, graph.ty(value), None, &[])?);
            block.operators.push(self.copy(OpKind::Identity, &block.names(&[value]), &[name])?);
        }

        block.tensors.extend(block.variables.values());
        let (inputs, outputs) = ports.split_at(graph.inputs().len());
        let fields = [
            (block::NAME, Value::Offset(name)),
            (block::OPERATORS, self.encoder.offsets(&block.operators)?),
            (block::TENSORS, self.encoder.offsets(&block.tensors)?),
            (block::INPUTS, self.encoder.offsets(inputs)?),
            (block::OUTPUTS, self.encoder.offsets(outputs)?),
            (block::SHAPES, self.encoder.offsets(&block.shapes)?),
        ];
        let block = self.encoder.table(&fields);
        let blocks = self.encoder.offsets(&[block])?;
        self.regions.push(self.encoder.table(&[(region::NAME, Value::Offset(name)), (region::BLOCKS, blocks)]));
        Ok(())
    }

    /// The name of the tensor of the variable that `op` reads or writes, which `block` then declares.
    pub(super) fn variable(&mut self, block: &mut Block<'g>, op: &'g Op) -> Offset {
        let variable = op.string(AttrName::Name);
        let (name, table) = self.variables[variable];
        block.variables.insert(variable, table);
        name
    }

    fn declare(&mut self, block: &mut Block<'g>, value: ValueId) -> Result<(), WriteError> {
        let name = block.names[value.index()].map_or_else(|| self.unique_name("value"), Ok)?;
        block.names[value.index()] = Some(name);
        let (ty, data) = (block.graph.ty(value), block.graph.constant(value));
        if let (ElementType::Shape, &[rank]) = (ty.element(), ty.shape()) {
            let mut fields = vec![(shape::NAME, Value::Offset(name)), (shape::RANK, Value::Int(int(rank as i64)?))];
            if let Some(data) = data {
                fields.push((shape::DATA, self.encoder.data(data)?));
            }
            block.shapes.push(self.encoder.table(&fields));
        } else {
            block.tensors.push(self.tensor(name, ty, data, &[])?);
        }
        Ok(())
    }

    fn tensor(
        &mut self,
        name: Offset,
        ty: &Type,
        data: Option<&Tensor>,
        more: &[(Field, Value)],
    ) -> Result<Offset, WriteError> {
        let element = enum_number(schema::ELEMENT_TYPES, &ty.element().values()).filter(|_| !ty.is_unsigned());
        let lacking = || WriteError::Inexpressible(format!("a flatbuffer has no type for a {ty}: write MLIR text"));
        let mut fields = vec![
            (tensor::NAME, Value::Offset(name)),
            (tensor::TYPE, Value::Int(element.ok_or_else(lacking)?)),
            // An unknown size becomes -1.
            (tensor::SHAPE, self.encoder.ints(ty.shape().iter().map(|&size| size as i64))?),
        ];
        fields.extend(ty.rank().is_none().then_some((tensor::IS_UNRANKED, Value::Byte(1))));
        if ty.element().is_scaled() {
            self.features |= schema::MXFP;
            let scale = enum_number(schema::ELEMENT_TYPES, &ElementType::F8E8M0).expect("the schema has it");
            fields.extend([(tensor::SCALE_TYPE, Value::Int(scale)), (tensor::BLOCK_SHAPE, Value::Int(BLOCK as i32))]);
        }
        let parts = [(data.cloned(), schema::DATA_FIELDS), (data.and_then(Tensor::scales), schema::SCALE_FIELDS)];
        for (part, names) in parts {
            fields.extend(part.map(|part| self.data_fields(part, names)).transpose()?.into_iter().flatten());
        }
        fields.extend(more);
        Ok(self.encoder.table(&fields))
    }
}
