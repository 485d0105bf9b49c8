//! Decodes the tables of a program, and finds the data that lies in the segments after them.

use super::schema::{
    self, call, chain, delegate, extra, inline, instruction, number, operator, plan, reference, root, segment,
    subsegments, tensor, union, value,
};
use crate::error::Error;
use crate::graph::{SharedBytes, Type};
use crate::read::budget::Budget;
use crate::read::flatbuffer::table::{Bytes, Decode, Field, List, Table, Vector};

pub(super) struct Program<'a> {
    file: &'a SharedBytes,
    pub budget: &'a Budget,
    root: Table<'a>,
}

/// A method that is not decoded yet, after its name.
pub(super) type NamedPlan<'a> = (&'a str, Table<'a>);

/// Every index in it is that of one of its `values`.
pub(super) struct Method<'a> {
    pub name: &'a str,
    pub values: Vec<Value>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub instructions: Vec<Instruction<'a>>,
}

pub(super) enum Value {
    None,
    Int(i64),
    Bool(bool),
    Double(f64),
    Tensor(TensorValue),
    /// A string or a list.
    Other,
}

pub(super) struct TensorValue {
    /// With the logical shape, or its upper bound. An error has the number of a `ScalarType` that tosajit lacks.
    pub ty: Result<Type, u8>,
    pub is_dynamic: bool,
    /// Each axis once, from the outermost in memory to the innermost.
    pub order: Vec<usize>,
    pub storage: Storage,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storage {
    /// An input, a result, or a mutable buffer without a first value.
    Written,
    /// A mutable buffer with one.
    Initialized,
    /// With its place among the program's constants.
    Constant(usize),
    /// In a `.ptd` file.
    External,
}

/// The `arguments` of a call are its inputs and then its outputs.
pub(super) enum Instruction<'a> {
    Kernel { name: &'a str, overload: &'a str, arguments: Vec<usize> },
    Delegate { backend: &'a str, table: Table<'a>, arguments: Vec<usize> },
    ControlFlow,
}

impl<'a> Program<'a> {
    /// A program, and its methods.
    pub(super) fn open(file: &'a SharedBytes, budget: &'a Budget) -> Result<(Self, Vec<NamedPlan<'a>>), Error> {
        let [found, known] = [&file[4..8], schema::IDENTIFIER].map(<[u8]>::escape_ascii);
        let other = || format!("the ExecuTorch program is of the format {found}; tosajit reads {known}");
        ensure!(file[4..].starts_with(schema::IDENTIFIER), Error::Unsupported(other()));
        let program = Self { file, budget, root: Table::root(file)? };
        let methods =
            program.each(program.root, root::EXECUTION_PLAN, |plan| Ok((program.string(plan, plan::NAME)?, plan)))?;
        Ok((program, methods))
    }

    pub(super) fn method(&self, name: &'a str, plan: Table<'a>) -> Result<Method<'a>, Error> {
        let values = self.each(plan, plan::VALUES, |value| self.value(value))?;
        let chains = self.each(plan, plan::CHAINS, |chain| {
            self.each(chain, chain::INSTRUCTIONS, |instruction| self.instruction(plan, instruction, values.len()))
        })?;
        Ok(Method {
            name,
            inputs: self.indices(plan, plan::INPUTS, values.len())?,
            outputs: self.indices(plan, plan::OUTPUTS, values.len())?,
            instructions: chains.into_iter().flatten().flatten().collect(),
            values,
        })
    }

    /// What a back end has made of its partition.
    pub(super) fn blob(&self, delegate: Table<'a>) -> Result<SharedBytes, Error> {
        let reference: Table = delegate.get_or_default(delegate::PROCESSED)?;
        let index = reference.get_or_default(reference::INDEX)?;
        if reference.get_or_default::<u8>(reference::LOCATION)? != 0 {
            return self.segment(index);
        }
        let data: Bytes = item(self.root, root::BACKEND_DELEGATE_DATA, index)?.get_or_default(inline::DATA)?;
        Ok(self.file.slice(data.range()).expect("a vector lies within its file"))
    }

    pub(super) fn constant(&self, index: usize, bytes: usize) -> Result<SharedBytes, Error> {
        let table: Table = self.root.get_or_default(root::CONSTANT_SEGMENT)?;
        let segment = self.segment(table.get_or_default(subsegments::SEGMENT_INDEX)?)?;
        let offset = table.get_or_default::<Vector<8>>(subsegments::OFFSETS)?.get::<u64>(index).transpose()?;
        let data = offset.and_then(|start| segment.slice(start as usize..(start as usize).saturating_add(bytes)));
        data.ok_or_else(|| Error::Executorch(format!("constant {index} is not in its segment")))
    }

    fn segment(&self, index: u32) -> Result<SharedBytes, Error> {
        // The extended header follows the identifier: its own, its length, the size of the tables, and this.
        let base = self.file[8..].starts_with(b"eh00").then(|| u64::decode(self.file, 24).ok()).flatten();
        let base = base.ok_or_else(|| Error::Executorch("it has no header that says where its segments are".into()))?;
        let segment = item(self.root, root::SEGMENTS, index)?;
        let start = base.saturating_add(segment.get_or_default(segment::OFFSET)?);
        let (end, size) = (start.saturating_add(segment.get_or_default(segment::SIZE)?), self.file.len());
        let short = || Error::Executorch(format!("segment {index} ends at byte {end}, but the file has only {size}"));
        self.file.slice(start as usize..end as usize).ok_or_else(short)
    }

    fn value(&self, value: Table<'a>) -> Result<Value, Error> {
        let table: Table = value.get_or_default(union::VALUE)?;
        Ok(match value.get_or_default(union::TYPE)? {
            value::NULL => Value::None,
            value::INT => Value::Int(table.get_or_default(number::VALUE)?),
            value::BOOL => Value::Bool(table.get_or_default(number::VALUE)?),
            value::DOUBLE => Value::Double(table.get_or_default(number::VALUE)?),
            value::TENSOR => Value::Tensor(self.tensor(table)?),
            _ => Value::Other,
        })
    }

    fn tensor(&self, table: Table<'a>) -> Result<TensorValue, Error> {
        let negative = |size| Error::Executorch(format!("a tensor has the size {size}"));
        let sizes = self.each(table, tensor::SIZES, |size: i32| usize::try_from(size).map_err(|_| negative(size)))?;
        let order: &[u8] = table.get_or_default(tensor::DIM_ORDER)?;
        let has_axis = |axis| order.iter().any(|&listed| usize::from(listed) == axis);
        // Bytes list at most 256 axes, so this soon ends.
        let is_permutation = order.len() == sizes.len() && (0..sizes.len()).all(has_axis);
        ensure!(is_permutation, Error::Executorch("a tensor's dim_order does not list each axis once".into()));
        let is_external = table.get_or_default::<Table>(tensor::EXTRA_TENSOR_INFO)?.get_or_default(extra::LOCATION)?;
        let storage = match table.get_or_default::<u32>(tensor::DATA_BUFFER_IDX)? {
            _ if is_external => Storage::External,
            0 => Storage::Written,
            _ if table.get::<Table>(tensor::ALLOCATION_INFO)?.is_some() => Storage::Initialized,
            index => Storage::Constant(index as usize),
        };
        let scalar_type = table.get_or_default(tensor::SCALAR_TYPE)?;
        Ok(TensorValue {
            ty: schema::tensor_type(scalar_type, &sizes).ok_or(scalar_type),
            is_dynamic: table.get_or_default(tensor::SHAPE_DYNAMISM)?,
            order: order.iter().map(|&axis| axis.into()).collect(),
            storage,
        })
    }

    /// None if it only frees memory.
    fn instruction(&self, plan: Table<'a>, table: Table<'a>, values: usize) -> Result<Option<Instruction<'a>>, Error> {
        let call: Table = table.get_or_default(union::VALUE)?;
        let callee = |list| item(plan, list, call.get_or_default(call::INDEX)?);
        let arguments = || self.indices(call, call::ARGS, values);
        Ok(Some(match table.get_or_default(union::TYPE)? {
            instruction::KERNEL_CALL => {
                let table = callee(plan::OPERATORS)?;
                let (name, overload) = (self.string(table, operator::NAME)?, self.string(table, operator::OVERLOAD)?);
                Instruction::Kernel { name, overload, arguments: arguments()? }
            }
            instruction::DELEGATE_CALL => {
                let table = callee(plan::DELEGATES)?;
                Instruction::Delegate { backend: self.string(table, delegate::ID)?, table, arguments: arguments()? }
            }
            instruction::MOVE_CALL | instruction::JUMP_FALSE_CALL => Instruction::ControlFlow,
            instruction::FREE_CALL => return Ok(None),
            tag => return Err(Error::Executorch(format!("an instruction is of the unknown kind {tag}"))),
        }))
    }

    /// A list of indices of a method's values, of which there are `count`.
    fn indices(&self, table: Table<'a>, field: Field, count: usize) -> Result<Vec<usize>, Error> {
        self.each(table, field, |index: i32| {
            let lacking = || Error::Executorch(format!("a method names value {index}, but has {count}"));
            usize::try_from(index).ok().filter(|&index| index < count).ok_or_else(lacking)
        })
    }

    fn each<I: Decode<'a>, T>(
        &self,
        table: Table<'a>,
        field: Field,
        decode: impl Fn(I) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let list: List = table.get_or_default(field)?;
        self.budget.spend_on_values(list.count())?;
        list.iter().map(|item| decode(item?)).collect()
    }

    fn string(&self, table: Table<'a>, field: Field) -> Result<&'a str, Error> {
        let string: &str = table.get_or_default(field)?;
        self.budget.spend(string.len()).map(|()| string)
    }
}

fn item(table: Table<'_>, field: Field, index: u32) -> Result<Table<'_>, Error> {
    let lacking = || Error::Executorch(format!("its list '{}' has no item {index}", field.name.to_lowercase()));
    table.get_or_default::<List>(field)?.get(index as usize).ok_or_else(lacking)?
}
