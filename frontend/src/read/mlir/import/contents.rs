//! Imports every function of a module, and finds what the module holds besides.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::functions::{ENTRY_FUNCTION, Symbols, TENSOR_NAME};
use super::import_function;
use crate::error::Error;
use crate::graph::DeclaredPorts;
use crate::read::budget::Budget;
use crate::read::mlir::syntax::{Attribute, MlirType, Module, Operation};
use crate::read::{Contents, Entry};

pub(in crate::read::mlir) fn import_all(
    module: &Module,
    wanted: Option<&str>,
    budget: &Budget,
) -> Result<Contents, Error> {
    let symbols = Symbols::of(module, budget)?;
    let import = |function, inlined: &mut FxHashSet<_>| {
        let graph = import_function(module, &symbols, function, budget).map(|(graph, callees)| {
            inlined.extend(callees);
            graph
        });
        let (declared, graph) = match function.declared_ports(budget) {
            Ok(declared) => (declared, graph),
            Err(error) => (DeclaredPorts::default(), graph.and(Err(error))),
        };
        Entry { name: function.name.clone(), public: function.is_public(), declared, graph }
    };
    let mut inlined = FxHashSet::default();
    let chosen = match symbols.select(wanted) {
        Ok(function) => Ok(import(function, &mut inlined)),
        Err(error) if wanted.is_none() => Err(error),
        Err(error) => return Err(error),
    };
    let is_other = |name: &str| !chosen.as_ref().is_ok_and(|chosen| chosen.name == name);
    let (public, private): (Vec<_>, Vec<_>) =
        symbols.functions.iter().filter(|function| is_other(&function.name)).partition(|function| function.is_public());
    let mut others = Vec::new();
    for function in public.into_iter().chain(private) {
        if function.is_public() || !inlined.contains(function.name.as_str()) {
            others.push(import(function, &mut inlined));
        }
    }

    let functions = chosen.iter().chain(&others);
    let kept = functions.flat_map(|function| function.declared.iter()).filter_map(|port| port.quantized.as_deref());
    let has_inner_quantization = has_other_quantization(module, &kept.collect());
    let mut annotations = BTreeSet::new();
    find_annotations(&module.operations, &mut annotations, budget)?;
    let annotations = annotations.into_iter().map(str::to_owned).collect();
    Ok(Contents { chosen, others, annotations, has_inner_quantization, has_remarks: module.has_remarks })
}

/// Whether a value has a quantized type that is not among those `kept`.
fn has_other_quantization(module: &Module, kept: &FxHashSet<&str>) -> bool {
    // Many values may share one long type, which is then looked up once.
    let mut seen = FxHashSet::default();
    module.types.iter().any(|ty| match ty {
        MlirType::Value(ty) if ty.element.quantized => {
            ty.quantized.0.as_ref().is_none_or(|text| seen.insert(Arc::as_ptr(text)) && !kept.contains(&**text))
        }
        _ => false,
    })
}

/// Adds the names of the attributes that the importer passes over.
fn find_annotations<'a>(
    operations: &'a [Operation],
    found: &mut BTreeSet<&'a str>,
    budget: &Budget,
) -> Result<(), Error> {
    for operation in operations {
        for (key, value) in &operation.attributes.0 {
            budget.spend(key.len() + value.weight())?;
            match (&**key, value) {
                ("arg_attrs" | "res_attrs", Attribute::Array(ports)) => {
                    for port in ports.iter() {
                        let Attribute::Dictionary(port) = port else { continue };
                        budget.spend(port.0.iter().map(|entry| 1 + entry.0.len()).sum())?;
                        found.extend(port.0.iter().map(|entry| &*entry.0).filter(|&key| key != TENSOR_NAME));
                    }
                }
                (ENTRY_FUNCTION, _) => {}
                (key, _) if key.contains('.') || *operation.name == *"builtin.module" => drop(found.insert(key)),
                _ => {}
            }
        }
        operation.regions.iter().try_for_each(|block| find_annotations(&block.operations, found, budget))?;
    }
    Ok(())
}
