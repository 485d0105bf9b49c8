//! What lasts from run to run: resource variables, and the tensors in which recurrent layers keep their state.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use tosajit_frontend::ElementType::Bool;
use tosajit_frontend::{AttrName, Attributes, OpKind, Variable};

use crate::error::Result;
use crate::file::schema::tensor_type::INT8;
use crate::file::{Declared, text};
use crate::tosa::{Builder, Val};

#[derive(Default)]
pub struct Variables {
    numbers: RefCell<FxHashMap<Key, usize>>,
    /// By number: a name, and the variable once its first use has given it a type.
    list: RefCell<Vec<(String, Option<Variable>)>>,
    /// The subgraph of the `CALL_ONCE` that is being walked.
    initializer: Cell<Option<i32>>,
    has_computed_initials: Cell<bool>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Resource { container: Vec<u8>, name: Vec<u8> },
    Tensor { subgraph: i64, index: i32 },
    HasRun { initializer: i32 },
}

impl Variables {
    pub fn into_list(self) -> Vec<Variable> {
        self.list.into_inner().into_iter().filter_map(|(_, variable)| variable).collect()
    }

    pub fn resource(&self, container: &[u8], name: &[u8]) -> usize {
        self.number(Key::Resource { container: container.to_vec(), name: name.to_vec() }, &text(name))
    }

    fn number(&self, key: Key, name: &str) -> usize {
        *self.numbers.borrow_mut().entry(key).or_insert_with(|| {
            let mut list = self.list.borrow_mut();
            let unique = format!("{name}_{}", list.len());
            list.push((unique, None));
            list.len() - 1
        })
    }

    /// Gives the variable its type and its initial value, unless it has them.
    fn declare(&self, number: usize, initial: Val) -> Variable {
        let (name, variable) = &mut self.list.borrow_mut()[number];
        let location = initial.b.location();
        let new = || Variable { name: name.clone(), ty: initial.ty(), initial: initial.known(), location };
        variable.get_or_insert_with(new).clone()
    }

    /// `unset` is its value, should this be its first use.
    pub fn read<'a>(&self, number: usize, unset: Val<'a>) -> Result<Val<'a>> {
        let Variable { name, ty, .. } = self.declare(number, unset);
        let op = unset.b.draft(OpKind::VariableRead, &[], Attributes::new().with(AttrName::Name, name.as_str()))?;
        Ok(unset.b.effect(op, [ty])[0])
    }

    pub fn write(&self, number: usize, value: Val) -> Result<()> {
        let (b, is_new) = (value.b, self.list.borrow()[number].1.is_none());
        let zeros = b.splat(value.element(), &value.shape(), 0)?;
        let value = match self.initializer.get() {
            Some(_) if is_new && value.known().is_some() => {
                self.declare(number, value);
                return Ok(());
            }
            Some(initializer) => {
                self.has_computed_initials.set(true);
                let has_run = self.read(self.has_run(initializer), b.splat(Bool, &[], 0)?)?;
                value.unless(has_run, self.read(number, zeros)?)?
            }
            None => value,
        };
        let Variable { name, ty, .. } = self.declare(number, zeros);
        ensure!(ty == value.ty(), unsupported!("a variable of {ty} cannot become {}", value.ty()));
        b.effect(b.draft(OpKind::VariableWrite, &[value], Attributes::new().with(AttrName::Name, name.as_str()))?, []);
        Ok(())
    }

    fn has_run(&self, initializer: i32) -> usize {
        self.number(Key::HasRun { initializer }, "has_run")
    }

    /// What `walk` writes is written only in the first run. Constants simply become the initial values.
    pub fn initialize(&self, b: &Builder, initializer: i32, walk: impl FnOnce() -> Result<()>) -> Result<()> {
        ensure!(self.initializer.replace(Some(initializer)).is_none(), "it is within another");
        walk()?;
        self.initializer.set(None);
        match self.has_computed_initials.take() {
            true => self.write(self.has_run(initializer), b.splat(Bool, &[], 1)?),
            false => Ok(()),
        }
    }

    fn of_tensor(&self, tensor: Declared) -> usize {
        self.number(Key::Tensor { subgraph: tensor.subgraph.index, index: tensor.index }, "state")
    }

    pub fn read_tensor<'a>(&self, b: &'a Builder, tensor: Declared) -> Result<Val<'a>> {
        // LiteRT starts only int8 at its zero point.
        let zero = if tensor.kind == INT8 { tensor.zero()? } else { tensor.bias() };
        self.read(self.of_tensor(tensor), b.splat(tensor.element()?, &tensor.shape()?, zero)?)
    }

    pub fn write_tensor(&self, tensor: Declared, value: Val) -> Result<()> {
        self.write(self.of_tensor(tensor), value)
    }
}
