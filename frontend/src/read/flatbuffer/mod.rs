//! Reads `.tosa` flatbuffers of TOSA 1.0 and 1.1.
//!
//! A block declares its tensors and shapes by name, and lists its operators in any order.

mod schema;
mod table;

use std::cell::Cell;

use rustc_hash::FxHashMap;

use self::schema::{Field, block, enum_value, operator, region, root, shape, tensor, version};
use self::table::{Bytes, List, Table};
use crate::error::Error;
use crate::graph::{
    Attr, AttrKind, Attributes, Dims, ElementType, Graph, Location, NanMode, ResizeMode, RoundingMode, SharedBytes,
    Tensor, Type, ValueId, element_count, float_from_bits, sign_extended,
};
use crate::operators::OpKind;

/// Tables may share a string or a vector, so a small file can name a vast graph. Reading stops once it has visited
/// this many times the file's size.
const MAX_EXPANSION: usize = 32;

pub(super) fn read(file: &SharedBytes) -> Result<Graph, Error> {
    let root = Table::root(file)?;
    check_version(root)?;
    let mut reader = Reader {
        file,
        budget: Cell::new(file.len().saturating_mul(MAX_EXPANSION)),
        names: FxHashMap::default(),
        declarations: Vec::new(),
        operators: Vec::new(),
        graph: Graph::new(),
    };
    let block = reader.main_block(root)?;
    reader.declare(block)?;
    for input in reader.lookup(block, block::INPUTS)? {
        reader.add_input(input)?;
    }
    reader.list_operators(block)?;
    reader.add_operators()?;
    for output in reader.lookup(block, block::OUTPUTS)? {
        let output = &reader.declarations[output];
        reader.graph.add_output(output.name, output.value.ok_or_else(|| output.undefined())?);
    }
    Ok(reader.graph)
}

fn check_version(root: Table) -> Result<(), Error> {
    let version: Table = root.get(root::VERSION)?.ok_or_else(|| Error::Malformed("it has no version".into()))?;
    let major: i32 = version.get(version::MAJOR)?.unwrap_or(-1);
    let minor: i32 = version.get(version::MINOR)?.unwrap_or(-1);
    if major != 1 {
        return Err(Error::Unsupported(format!("the flatbuffer is of TOSA {major}.{minor}; tosajit reads TOSA 1.x")));
    }
    Ok(())
}

/// A tensor or a shape of the block.
struct Declaration<'a> {
    name: &'a str,
    ty: Type,
    /// Where the data of a constant is in the file.
    data: std::ops::Range<usize>,
    producer: Option<usize>,
    /// Set once it is in the graph.
    value: Option<ValueId>,
}

impl Declaration<'_> {
    fn undefined(&self) -> Error {
        Error::Malformed(format!("'{}' is neither an input nor the output of an operator", self.name))
    }

    fn defined_twice(&self) -> Error {
        Error::Malformed(format!("'{}' is defined twice", self.name))
    }
}

/// An operator of the block. `inputs` and `output` index the declarations.
struct Operator<'a> {
    table: Table<'a>,
    kind: OpKind,
    inputs: Vec<usize>,
    output: usize,
}

struct Reader<'a> {
    file: &'a SharedBytes,
    budget: Cell<usize>,
    names: FxHashMap<&'a str, usize>,
    declarations: Vec<Declaration<'a>>,
    operators: Vec<Operator<'a>>,
    graph: Graph,
}

impl<'a> Reader<'a> {
    fn spend(&self, bytes: usize) -> Result<(), Error> {
        let left = self.budget.get().checked_sub(bytes);
        let problem = || Error::Malformed(format!("its tables expand to over {MAX_EXPANSION} times its size"));
        self.budget.set(left.ok_or_else(problem)?);
        Ok(())
    }

    fn list(&self, table: Table<'a>, field: Field) -> Result<List<'a>, Error> {
        let list: List = table.get_or_default(field)?;
        self.spend(list.range().len())?;
        Ok(list)
    }

    fn string(&self, table: Table<'a>, field: Field) -> Result<&'a str, Error> {
        let string: &str = table.get_or_default(field)?;
        self.spend(string.len())?;
        Ok(string)
    }

    /// The first block of the region `main`, or else of the first region.
    fn main_block(&self, root: Table<'a>) -> Result<Table<'a>, Error> {
        let mut main = None;
        for region in self.list(root, root::REGIONS)?.iter() {
            let region = region?;
            if main.is_none() || self.string(region, region::NAME)? == "main" {
                main = Some(region);
            }
        }
        let main = main.ok_or_else(|| Error::Malformed("it has no region".into()))?;
        let block = self.list(main, region::BLOCKS)?.iter().next();
        block.ok_or_else(|| Error::Malformed("its main region has no block".into()))?
    }

    fn declare(&mut self, block: Table<'a>) -> Result<(), Error> {
        for table in self.list(block, block::TENSORS)?.iter() {
            self.declarations.push(self.tensor(table?)?);
        }
        for table in self.list(block, block::SHAPES)?.iter() {
            let table = table?;
            let name = self.string(table, shape::NAME)?;
            let ty = Type::new(ElementType::Shape, &[table.get_or_default::<u32>(shape::RANK)? as usize]);
            let data = table.get_or_default::<Bytes>(shape::DATA)?.range();
            self.declarations.push(Declaration { name, ty, data, producer: None, value: None });
        }
        self.names.reserve(self.declarations.len());
        for (index, declaration) in self.declarations.iter().enumerate() {
            if self.names.insert(declaration.name, index).is_some() {
                return Err(Error::Malformed(format!("'{}' is declared twice", declaration.name)));
            }
        }
        Ok(())
    }

    fn tensor(&self, table: Table<'a>) -> Result<Declaration<'a>, Error> {
        let name = self.string(table, tensor::NAME)?;
        let number = table.get_or_default(tensor::TYPE)?;
        let element = enum_value(schema::ELEMENT_TYPES, number)
            .ok_or_else(|| Error::Unsupported(format!("tensor '{name}' has the unknown element type {number}")))?;
        if table.get_or_default::<u32>(tensor::SCALE_TYPE)? != 0 {
            return Err(Error::Unsupported(format!("tensor '{name}' is block-scaled, which is not supported")));
        }
        if table.get_or_default(tensor::VARIABLE)? {
            return Err(Error::Unsupported(format!("tensor '{name}' is a variable, which is not supported")));
        }
        let ty = if table.get_or_default(tensor::IS_UNRANKED)? {
            Type::unranked(element)
        } else {
            let dims = self.list(table, tensor::SHAPE)?.iter::<i32>();
            let dims = dims.map(|dim| Ok(usize::try_from(dim?).unwrap_or(Type::DYNAMIC)));
            Type::new(element, &dims.collect::<Result<Dims, Error>>()?)
        };
        let data = match table.get_or_default::<u64>(tensor::OFFSET)? as usize {
            0 | 1 => table.get_or_default::<Bytes>(tensor::DATA)?.range(),
            offset => offset..offset.saturating_add(table.get_or_default::<u64>(tensor::SIZE)? as usize),
        };
        Ok(Declaration { name, ty, data, producer: None, value: None })
    }

    /// The declarations that a list of names refers to.
    fn lookup(&self, table: Table<'a>, field: Field) -> Result<Vec<usize>, Error> {
        let find = |name: Result<&str, Error>| {
            let name = name?;
            self.spend(name.len())?;
            self.names.get(name).copied().ok_or_else(|| Error::Malformed(format!("'{name}' is used but not declared")))
        };
        self.list(table, field)?.iter().map(find).collect()
    }

    fn add_input(&mut self, input: usize) -> Result<(), Error> {
        let input = &mut self.declarations[input];
        match input.value.replace(self.graph.push_input(input.name.into(), input.ty.clone())) {
            Some(_) => Err(input.defined_twice()),
            None => Ok(()),
        }
    }

    fn location(&self, index: usize, output: Option<usize>) -> Location {
        let results = output.iter().map(|&output| self.declarations[output].name.into()).collect();
        Location::Binary { index, names: crate::TensorNames { operands: Vec::new(), results }.into() }
    }

    fn list_operators(&mut self, block: Table<'a>) -> Result<(), Error> {
        for (index, table) in self.list(block, block::OPERATORS)?.iter().enumerate() {
            let table = table?;
            let outputs = self.lookup(table, operator::OUTPUTS)?;
            let location = || self.location(index, outputs.first().copied());
            let number = table.get_or_default(operator::OP)?;
            let name = enum_value(schema::OPERATORS, number);
            let Some(kind) = name.and_then(OpKind::from_name) else {
                let name = name.map_or_else(|| format!("number {number}"), String::from);
                return Err(Error::UnsupportedOperator { name, location: location() });
            };
            let invalid = |rule| Error::InvalidOperator { name: kind.name(), location: location(), rule };
            let tag = u32::from(table.get_or_default::<u8>(operator::ATTRIBUTE_TYPE)?);
            if tag != number && !kind.signature().attributes.is_empty() {
                return Err(invalid("its attributes are missing or belong to another operator".into()));
            }
            let [output] = outputs[..] else {
                return Err(invalid(format!("it must have 1 result, found {}", outputs.len())));
            };
            let declaration = &mut self.declarations[output];
            if declaration.value.is_some() || declaration.producer.replace(index).is_some() {
                return Err(declaration.defined_twice());
            }
            self.operators.push(Operator { table, kind, inputs: self.lookup(table, operator::INPUTS)?, output });
        }
        Ok(())
    }

    /// Adds each operator after those that it depends on, keeping the file's order where that allows.
    fn add_operators(&mut self) -> Result<(), Error> {
        let mut visited = vec![false; self.operators.len()];
        // Each entry is an operator, and how many of its inputs are in the graph.
        let mut stack = Vec::new();
        for first in 0..self.operators.len() {
            if !std::mem::replace(&mut visited[first], true) {
                stack.push((first, 0));
            }
            while let Some((index, ready)) = stack.pop() {
                let Some(&input) = self.operators[index].inputs.get(ready) else {
                    self.add_operator(index)?;
                    continue;
                };
                stack.push((index, ready + 1));
                let input = &self.declarations[input];
                if input.value.is_none() {
                    let producer = input.producer.ok_or_else(|| input.undefined())?;
                    if std::mem::replace(&mut visited[producer], true) {
                        return Err(Error::Malformed(format!("'{}' depends on itself", input.name)));
                    }
                    stack.push((producer, 0));
                }
            }
        }
        Ok(())
    }

    fn add_operator(&mut self, index: usize) -> Result<(), Error> {
        let operator = &self.operators[index];
        let output = &self.declarations[operator.output];
        let location = self.location(index, Some(operator.output));
        let value = if operator.kind.is_constant() && operator.inputs.is_empty() {
            let tensor = self.constant(output)?;
            self.graph.push_constant(tensor, location)
        } else {
            let operands = operator.inputs.iter().filter_map(|&input| self.declarations[input].value).collect();
            let attributes = self.attributes(operator, output.ty.element())?;
            self.graph.push_op(operator.kind, operands, attributes, output.ty.clone(), location)
        };
        self.declarations[operator.output].value = Some(value);
        Ok(())
    }

    fn constant(&self, declaration: &Declaration) -> Result<Tensor, Error> {
        let Declaration { name, ty, data, .. } = declaration;
        let (element, shape) = (ty.element(), ty.shape());
        let count = element_count(shape);
        let bits = match element.bits() {
            packed @ (4 | 48) => packed as usize,
            _ => 8 * element.bytes(),
        };
        let size = count.saturating_mul(bits).div_ceil(8);
        let stored = self.file.slice(data.clone());
        let stored = stored.ok_or_else(|| Error::Truncated("the data of a constant lies past its end".into()))?;
        self.spend(stored.len().saturating_sub(size))?;
        let data = stored.slice(0..size).filter(|data| ty.is_static() && is_filler(&stored[size..], data));
        let wrong_size = || Error::Malformed(format!("constant '{name}' is a {ty}, but has {} bytes", stored.len()));
        let data = data.ok_or_else(wrong_size)?;
        if bits == 8 * element.bytes() {
            return Ok(Tensor::from_shared(element, shape, data));
        }
        self.spend(size)?;
        Ok(if bits == 4 {
            let nibbles = data.iter().flat_map(|&byte| [byte, byte >> 4]).take(count);
            Tensor::from_bits(element, shape, nibbles.map(|nibble| element.wrap(nibble.into())))
        } else {
            Tensor::from_bits(element, shape, data.chunks_exact(bits / 8).map(sign_extended))
        })
    }

    fn attributes(&self, operator: &Operator<'a>, element: ElementType) -> Result<Attributes, Error> {
        let mut attributes = Attributes::new();
        let Some(table) = operator.table.get::<Table>(operator::ATTRIBUTE)? else { return Ok(attributes) };
        for (slot, (name, _)) in operator.kind.signature().attributes.iter().enumerate() {
            let field = Field { table: "attribute table", name: name.name(), slot };
            let value = match name.kind() {
                AttrKind::Flag => Some(Attr::Flag(table.get_or_default(field)?)),
                AttrKind::Int => Some(Attr::Int(table.get_or_default::<i32>(field)?.into())),
                AttrKind::Ints => {
                    let values = self.list(table, field)?.iter::<i32>();
                    Some(Attr::Ints(values.map(|value| value.map(i64::from)).collect::<Result<_, _>>()?))
                }
                AttrKind::Number => {
                    let bytes: &[u8] = table.get_or_default(field)?;
                    let bits = bytes.get(..element.bytes()).map(sign_extended);
                    bits.map(|bits| float_from_bits(element, bits).map_or(Attr::Int(bits), Attr::from))
                }
                AttrKind::Element => enum_attribute(table, field, schema::ELEMENT_TYPES)?,
                AttrKind::RoundingMode => enum_attribute(table, field, RoundingMode::ALL)?,
                AttrKind::NanMode => enum_attribute(table, field, NanMode::ALL)?,
                AttrKind::ResizeMode => enum_attribute(table, field, ResizeMode::ALL)?,
                AttrKind::String => Some(self.string(table, field)?.into()),
                AttrKind::Bytes => Some(table.get_or_default::<&[u8]>(field)?.into()),
            };
            if let Some(value) = value {
                attributes.set(*name, value);
            }
        }
        Ok(attributes)
    }
}

/// Whether the bytes stored after a constant's `data` can be ignored without loss. Writers pad with zeros, and
/// ExecuTorch repeats a weight's one zero point for each channel.
fn is_filler(surplus: &[u8], data: &[u8]) -> bool {
    surplus.iter().all(|&byte| byte == 0) || (!data.is_empty() && surplus.chunks(data.len()).all(|copy| copy == data))
}

/// An enum field; none if it is `UNKNOWN`, as writers leave those that do not matter.
fn enum_attribute<T: Copy + Into<Attr>>(table: Table, field: Field, values: &[T]) -> Result<Option<Attr>, Error> {
    let number = table.get_or_default(field)?;
    match enum_value(values, number) {
        None if number != 0 => Err(Error::Malformed(format!("a {} has the unknown value {number}", field.name))),
        value => Ok(value.map(Into::into)),
    }
}
