//! One element of a map whose lanes run along some dimension.

use crate::target::Prices;

pub struct LaneAxis<'a> {
    /// The part of a vector instruction that falls to one element.
    pub share: f64,
    /// Of each read, and of the store.
    pub movements: &'a [Movement],
    pub operations: usize,
    /// How often, for each element, the lanes of a register are combined into one.
    pub folds: f64,
}

/// How lanes get between memory and a register.
#[derive(Clone, Copy)]
pub enum Movement {
    /// In so many loads, stores and shuffles of whole registers.
    Registers(usize),
    OneByOne {
        indexed: bool,
    },
}

impl LaneAxis<'_> {
    pub(super) fn cost(&self, prices: &Prices) -> f64 {
        let movement = |movement: &Movement| match *movement {
            Movement::Registers(instructions) => self.share * instructions as f64,
            Movement::OneByOne { indexed } => prices.lane + if indexed { prices.lane_index } else { 0.0 },
        };
        // One more instruction counts the loop.
        let computing = (self.operations + 1) as f64 * self.share;
        self.movements.iter().map(movement).sum::<f64>() + computing + self.folds * prices.fold
    }
}
