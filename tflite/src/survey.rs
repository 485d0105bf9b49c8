//! What a subgraph and those that it calls need, whatever the shapes of the inputs.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use tosajit_frontend::Budget;

use crate::error::Result;
use crate::file::schema::builtin_operator::*;
use crate::file::{Subgraph, options, schema, text};
use crate::operators::{is_host_operator, rule_for};

#[derive(Default)]
pub struct Survey {
    pub has_variables: bool,
    pub custom: BTreeSet<String>,
}

impl Survey {
    /// Its error names every operator that has no rule.
    pub fn of(first: Subgraph, budget: &Budget) -> Result<Self> {
        let (mut survey, mut lacking) = (Self::default(), BTreeSet::new());
        let (mut waiting, mut seen) = (vec![first], FxHashSet::from_iter([first.index]));
        while let Some(subgraph) = waiting.pop() {
            budget.spend(4 * (subgraph.table.tensors()?.count() + subgraph.table.operators()?.count()))?;
            for tensor in subgraph.table.tensors()?.iter() {
                survey.has_variables |= tensor?.is_variable()?;
            }
            for operator in subgraph.table.operators()?.iter() {
                let operator = operator?;
                let (code, custom) = first.file.code_of(operator)?;
                budget.spend(custom.len())?;
                survey.has_variables |= code == VAR_HANDLE;
                survey.custom.extend(is_host_operator(code, custom).then(|| text(custom)));
                if rule_for(code, custom).is_none() {
                    lacking.insert(name(code).map_or_else(|| format!("builtin {code}"), str::to_owned));
                }
                for callee in callees(code, operator, budget)? {
                    if seen.insert(callee.into()) {
                        waiting.push(first.file.subgraph(callee)?);
                    }
                }
            }
        }
        let lacking = Vec::from_iter(lacking).join(", ");
        ensure!(lacking.is_empty(), unsupported!("these operators of TensorFlow Lite are not supported: {lacking}"));
        Ok(survey)
    }
}

fn callees(code: i32, operator: schema::Operator, budget: &Budget) -> Result<Vec<i32>> {
    Ok(match code {
        IF => {
            let options: schema::IfOptions = options(operator)?;
            vec![options.then_subgraph_index()?, options.else_subgraph_index()?]
        }
        WHILE => {
            let options: schema::WhileOptions = options(operator)?;
            vec![options.cond_subgraph_index()?, options.body_subgraph_index()?]
        }
        CALL_ONCE => vec![options::<schema::CallOnceOptions>(operator)?.init_subgraph_index()?],
        STABLEHLO_COMPOSITE => {
            vec![options::<schema::StableHLOCompositeOptions>(operator)?.decomposition_subgraph_index()?]
        }
        STABLEHLO_CASE => {
            let branches = options::<schema::StablehloCaseOptions>(operator)?.branch_subgraph_indices()?;
            budget.spend(4 * branches.count())?;
            branches.iter().collect::<Result<_>>()?
        }
        _ => Vec::new(),
    })
}
