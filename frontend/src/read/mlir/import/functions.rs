//! The functions and variables that a module declares, and the names of a function's inputs and outputs.

use rustc_hash::FxHashMap;

use super::{malformed, unsupported_operator, upgrade, value_type};
use crate::error::Error;
use crate::graph::{DeclaredPort, DeclaredPorts};
use crate::read::budget::Budget;
use crate::read::mlir::syntax::{Attribute, Block, Dictionary, FunctionType, MlirType, Module, Operation};
use crate::read::no_such_function;

/// The attributes that name a port, and all the ports of a function.
pub(super) const TENSOR_NAME: &str = "tosa.tensor_name";
pub(super) const SIGNATURE_NAME: &str = "tf_saved_model.index_path";
pub(super) const ENTRY_FUNCTION: &str = "tf.entry_function";

pub(super) struct Function<'a> {
    pub name: String,
    pub ty: &'a FunctionType,
    pub operation: &'a Operation,
}

#[derive(Default)]
pub(super) struct Symbols<'a> {
    pub functions: Vec<Function<'a>>,
    positions: FxHashMap<String, usize>,
    pub variables: Vec<&'a Operation>,
    pub pre_1_0: Option<bool>,
}

impl<'a> Symbols<'a> {
    pub(super) fn of(module: &'a Module, budget: &Budget) -> Result<Self, Error> {
        let mut symbols = Self { pre_1_0: upgrade::is_pre_1_0(&module.operations), ..Self::default() };
        symbols.collect(&module.operations, budget)?;
        Ok(symbols)
    }

    fn collect(&mut self, operations: &'a [Operation], budget: &Budget) -> Result<(), Error> {
        for operation in operations {
            let Operation { name, attributes, regions, location, .. } = operation;
            match &**name {
                "builtin.module" => regions.iter().try_for_each(|block| self.collect(&block.operations, budget))?,
                "tosa.variable" => self.variables.push(operation),
                "func.func" => {
                    let (Some(name), Some(Attribute::Type(MlirType::Function(ty)))) =
                        (attributes.text("sym_name"), attributes.get("function_type"))
                    else {
                        return Err(malformed(location, "a function must have a name and a type"));
                    };
                    budget.spend(name.len())?;
                    let fresh = self.positions.insert(name.clone(), self.functions.len()).is_none();
                    ensure!(fresh, malformed(location, format!("the function '{name}' is defined twice")));
                    self.functions.push(Function { name, ty, operation });
                }
                name if name.starts_with("tosa.") => {
                    return Err(malformed(location, format!("{name} is outside any function")));
                }
                name => return Err(unsupported_operator(name, location.clone())),
            }
        }
        Ok(())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Function<'a>> {
        self.positions.get(name).map(|&position| &self.functions[position])
    }

    /// The function that is `wanted`; by default `main`, or else the only one, or else the only public one.
    pub(super) fn select(&self, wanted: Option<&str>) -> Result<&Function<'a>, Error> {
        let only = || {
            let mut public = self.functions.iter().filter(|function| self.functions.len() == 1 || function.is_public());
            public.next().filter(|_| wanted.is_none() && public.next().is_none())
        };
        let names = || self.functions.iter().map(|function| function.name.as_str());
        self.get(wanted.unwrap_or("main")).or_else(only).ok_or_else(|| no_such_function(wanted, names()))
    }
}

impl<'a> Function<'a> {
    pub(super) fn is_public(&self) -> bool {
        !matches!(self.operation.attributes.get("sym_visibility"), Some(Attribute::Text(text)) if **text != *b"public")
    }

    pub(super) fn body(&self) -> Result<&'a Block, Error> {
        let body = self.operation.regions.first().filter(|body| !body.operations.is_empty());
        body.ok_or_else(|| malformed(&self.operation.location, format!("the function '{}' has no body", self.name)))
    }

    pub(super) fn declared_ports(&self, budget: &Budget) -> Result<DeclaredPorts, Error> {
        let port = |(name, ty): (String, &MlirType)| {
            let quantized = if let MlirType::Value(value) = ty { value.quantized.0.clone() } else { None };
            budget.spend(quantized.as_deref().map_or(0, str::len))?;
            Ok(DeclaredPort { name, ty: value_type(ty, &self.operation.location)?, quantized })
        };
        let ports = |role, types: &[MlirType]| -> Result<_, Error> {
            self.port_names(role, types.len(), budget)?.into_iter().zip(types).map(port).collect()
        };
        Ok(DeclaredPorts { inputs: ports("input", &self.ty.operands)?, outputs: ports("output", &self.ty.results)? })
    }

    /// The names of the `count` inputs or outputs, as `role` says: from `tosa.tensor_name` on each, else from its
    /// `tf_saved_model.index_path`, else from the function's `tf.entry_function`, else `input_0` and so on.
    pub(super) fn port_names(&self, role: &str, count: usize, budget: &Budget) -> Result<Vec<String>, Error> {
        let attributes = &self.operation.attributes;
        let listed = match attributes.get(ENTRY_FUNCTION) {
            Some(Attribute::Dictionary(entry)) => entry.text(&format!("{role}s")).unwrap_or_default(),
            _ => String::new(),
        };
        let listed: Vec<&str> = listed.split(',').filter(|name| !name.is_empty()).collect();
        let ports = match attributes.get(if role == "input" { "arg_attrs" } else { "res_attrs" }) {
            Some(Attribute::Array(ports)) => &ports[..],
            _ => &[],
        };
        let name = |index: usize| {
            let own = match ports.get(index) {
                Some(Attribute::Dictionary(port)) => budget.spend(port.0.len()).map(|()| own_name(port))?,
                _ => None,
            };
            let from_list = || (listed.len() == count).then(|| listed[index].to_owned());
            let name = own.or_else(from_list).unwrap_or_else(|| format!("{role}_{index}"));
            budget.spend(name.len()).map(|()| name)
        };
        (0..count).map(name).collect()
    }
}

fn own_name(port: &Dictionary) -> Option<String> {
    port.text(TENSOR_NAME).or_else(|| match port.get(SIGNATURE_NAME)? {
        Attribute::Array(path) if path.len() == 1 => path[0].text(),
        _ => None,
    })
}
