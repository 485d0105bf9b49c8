//! Branches and loops. A region may use any tensor from around it.

use tosajit_frontend::ElementType::I32;
use tosajit_frontend::{Attributes, Graph, OpKind, Type};

use super::{Builder, Val};
use crate::error::Result;

pub type Vals<'b> = Vec<Val<'b>>;

fn types(values: &[Val]) -> Vec<Type> {
    values.iter().map(|value| value.ty()).collect()
}

fn listed(types: &[Type]) -> String {
    types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

impl Builder<'_> {
    /// The region, and the types of what it yields.
    fn region<'b>(
        &'b self,
        arguments: &[Type],
        body: impl FnOnce(Vals<'b>) -> Result<Vals<'b>>,
    ) -> Result<(Graph, Vec<Type>)> {
        self.state.borrow_mut().nest.open_region()?;
        self.state.borrow_mut().weights.push(Default::default());
        let input = |(index, ty): (usize, &Type)| self.input(format!("input_{index}"), ty.clone());
        let results = body(arguments.iter().enumerate().map(input).collect::<Result<_>>()?)?;
        results.iter().enumerate().try_for_each(|(index, &result)| self.output(format!("output_{index}"), result))?;
        self.state.borrow_mut().weights.pop();
        let region = self.state.borrow_mut().nest.close_region();
        Ok((region, types(&results)))
    }

    /// `arm` builds what follows if the condition is what it is given.
    pub fn branch<'b>(&'b self, condition: Val<'b>, arm: &dyn Fn(bool) -> Result<Vals<'b>>) -> Result<Vals<'b>> {
        let condition = condition.reshape(&[])?;
        if let Some(known) = condition.known() {
            return arm(known.int(0) != 0);
        }
        let ((then, yielded), (otherwise, other)) =
            (self.region(&[], |_| arm(true))?, self.region(&[], |_| arm(false))?);
        ensure!(
            yielded == other,
            unsupported!("one branch gives {}, and the other {}", listed(&yielded), listed(&other))
        );
        let op = self.draft(OpKind::CondIf, &[condition], Attributes::new())?;
        Ok(self.effect(op.with_regions(vec![then, otherwise]), yielded))
    }

    pub fn repeat<'b>(
        &'b self,
        initial: &[Val<'b>],
        test: impl FnOnce(Vals<'b>) -> Result<Val<'b>>,
        body: impl FnOnce(Vals<'b>) -> Result<Vals<'b>>,
    ) -> Result<Vals<'b>> {
        let carried = types(initial);
        let (test, _) = self.region(&carried, |state| Ok(vec![test(state)?.reshape(&[])?]))?;
        let (body, next) = self.region(&carried, body)?;
        ensure!(next == carried, unsupported!("a turn of the loop makes {} of {}", listed(&next), listed(&carried)));
        let op = self.draft(OpKind::WhileLoop, initial, Attributes::new())?;
        Ok(self.effect(op.with_regions(vec![test, body]), carried))
    }

    /// Runs `turn` for each of `steps`, or from the last to the first. From its step and the state, it gives the next
    /// state, and then tensors of the types of `slices`. The result has the last state, and then those, stacked.
    pub fn scan<'b>(
        &'b self,
        (steps, backwards): (usize, bool),
        state: &[Val<'b>],
        slices: &[Type],
        turn: impl FnOnce(Val<'b>, &[Val<'b>]) -> Result<Vals<'b>>,
    ) -> Result<Vals<'b>> {
        let (zero, carried) = (self.splat(I32, &[], 0)?, 1 + state.len());
        let whole = |slice: &Type| [&[steps], slice.shape()].concat();
        if steps == 1 {
            let mut results = turn(zero, state)?;
            for (result, slice) in results[state.len()..].iter_mut().zip(slices) {
                *result = result.reshape(&whole(slice))?;
            }
            return Ok(results);
        }
        let sequences = slices.iter().map(|slice| self.splat(slice.element(), &whole(slice), 0));
        let initial = [&[zero][..], state, &sequences.collect::<Result<Vec<_>>>()?].concat();
        let body = |all: Vals<'b>| {
            let step = if backwards { all[0].sub_from(steps as i64 - 1)? } else { all[0] };
            let mut next = [vec![all[0].add(1)?], turn(step, &all[1..carried])?].concat();
            for (slice, sequence) in next.iter_mut().zip(all).skip(carried) {
                *slice = sequence.put(0, step, *slice)?;
            }
            Ok(next)
        };
        Ok(self.repeat(&initial, |all| all[0].lt(steps as i64), body)?.split_off(1))
    }
}
