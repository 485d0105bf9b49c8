//! The operands of an LSTM.

use super::present;
use crate::error::Result;
use crate::legalize::{Arg, Node};
use crate::tosa::Val;

/// The order of the gates among the operands.
pub(super) const INPUT: usize = 0;
pub(super) const FORGET: usize = 1;
pub(super) const CELL: usize = 2;
pub(super) const OUTPUT: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Gate<'a> {
    pub index: usize,
    pub input: Arg<'a>,
    pub recurrent: Arg<'a>,
    pub peephole: Option<Arg<'a>>,
    pub norm: Option<Arg<'a>>,
    pub bias: Option<Arg<'a>>,
}

pub(super) struct Lstm<'a> {
    /// Without the input gate if that is 1 less the forget gate.
    pub gates: Vec<Gate<'a>>,
    pub projection: Option<Arg<'a>>,
    pub projection_bias: Option<Arg<'a>>,
    /// The last output, and the cell.
    pub state: [Arg<'a>; 2],
    pub activation: i8,
    /// Of the cell and of the projection. 0 is none.
    pub clips: [f32; 2],
}

/// Where the operands of one direction start.
pub(super) struct Places {
    pub weights: usize,
    pub state: usize,
    pub norms: Option<usize>,
}

pub(super) const ONE_WAY: Places = Places { weights: 1, state: 18, norms: Some(20) };

impl<'a> Lstm<'a> {
    pub fn read(node: &Node<'a>, places: Places, activation: i8, clips: [f32; 2]) -> Result<Self> {
        let (first, mut gates) = (places.weights, Vec::new());
        for (index, peephole) in [(INPUT, Some(8)), (FORGET, Some(9)), (CELL, None), (OUTPUT, Some(10))] {
            let at = |place: Option<usize>| place.map_or(Ok(None), |place| present(node, place));
            if index != INPUT || present(node, first)?.is_some() {
                gates.push(Gate {
                    index,
                    input: node.arg(first + index)?,
                    recurrent: node.arg(first + 4 + index)?,
                    peephole: at(peephole.map(|place| first + place))?,
                    norm: at(places.norms.map(|place| place + index))?,
                    bias: present(node, first + 11 + index)?,
                });
            }
        }
        let (projection, projection_bias) = (present(node, first + 15)?, present(node, first + 16)?);
        Ok(Self {
            gates,
            projection,
            projection_bias,
            state: [node.arg(places.state)?, node.arg(places.state + 1)?],
            activation,
            clips,
        })
    }

    /// The gate, and what the input gives it at one step, out of what it gives them all.
    pub fn gate(&self, index: usize, step: &[Val<'a>]) -> Option<(Gate<'a>, Val<'a>)> {
        self.gates.iter().copied().zip(step.iter().copied()).find(|(gate, _)| gate.index == index)
    }
}
