//! Keeps a constant table of 4-bit values with two in a byte, and has its gathers take the bytes apart.
//!
//! The low nibbles hold the first half of each block and the high ones the second, so that lanes stay in order.

use rustc_hash::FxHashMap;
use tosajit_frontend::{self as frontend, BLOCK, ElementType};

use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::formula::Formula;
use crate::ir::Binary;
use crate::layout::Layout;
use crate::tensors::{Builder, Def, Id, Index, Tensors, fit_nibbles};

const HALF: usize = BLOCK / 2;
/// A smaller table of integers stays in the cache, and is faster as it is.
const MIN_INTEGERS: usize = 1 << 16;

pub fn pack_nibbles<'a>(tensors: Tensors<'a>, budget: &Budget) -> Rewritten<'a> {
    let mut packed_tables = FxHashMap::default();
    rewrite(tensors, budget, |out, _, tensor| {
        if let Def::Gather { values, layout, index } = &tensor.def
            && let Some(table) = out.data(*values)
            && !table.is_splat()
            && takes_whole_blocks(layout, index)
            && let Some(base) = base_of(&table, budget)
            && budget.affords(table.len())
        {
            let packed = || budget.memo.recall(&[&table], "nibbles", &[], || packed(&table, base));
            let bytes = *packed_tables.entry(*values).or_insert_with(|| out.constant(packed(), false));
            let nibbles = gather_nibbles(out, bytes, layout, index);
            return out.map_within(tensor.elem, tensor.range, vec![nibbles], Formula::With(Binary::Add, base.into()));
        }
        out.push(tensor)
    })
}

/// What to subtract from a table to leave four bits, if that is worth it.
fn base_of(table: &frontend::Tensor, budget: &Budget) -> Option<i32> {
    match table.element() {
        ElementType::F4E2M1 => Some(0),
        ElementType::I4 | ElementType::I8 if table.len() >= MIN_INTEGERS => {
            Some(budget.memo.extremes(table, false)).filter(|&extremes| fit_nibbles(extremes)).map(|(least, _)| least)
        }
        _ => None,
    }
}

fn takes_whole_blocks(layout: &Layout, index: &Index) -> bool {
    let is_whole = |count: i64| count % BLOCK as i64 == 0;
    let has_rows = |layout: &Layout, stride| {
        layout.axes.last().is_some_and(|last| last.stride == stride && is_whole(last.extent as i64))
    };
    let starts = layout.axes.iter().rev().skip(1).map(|axis| axis.stride).chain([index.stride as i64]);
    has_rows(layout, 1) && has_rows(&index.layout, 0) && layout.offset == 0 && starts.into_iter().all(is_whole)
}

fn packed(table: &frontend::Tensor, base: i32) -> frontend::Tensor {
    let nibble = |byte: u8| byte.wrapping_sub(base as u8);
    let blocks = table.stored_bytes().as_chunks::<BLOCK>().0.iter();
    let bytes = blocks
        .flat_map(|block| std::array::from_fn::<u8, HALF, _>(|at| nibble(block[at]) | nibble(block[HALF + at]) << 4));
    frontend::Tensor::from_bytes(ElementType::I8, &[table.len() / 2], bytes.collect())
}

fn gather_nibbles(out: &mut Builder, values: Id, layout: &Layout, index: &Index) -> Id {
    // The innermost axis of either layout spans whole rows.
    let halved = |layout: &Layout, outer: fn(i64) -> i64| {
        let (last, rest) = layout.axes.split_last().expect("a row has a block");
        Layout::new(
            rest.iter().map(|axis| (axis.extent, outer(axis.stride))).chain([(last.extent / 2, last.stride)]),
            0,
        )
    };
    let index = Index { layout: halved(&index.layout, |stride| stride), stride: index.stride / 2, ..index.clone() };
    let (layout, len) = (halved(layout, |stride| stride / 2), layout.len());
    let bytes = out.add_moved(values, len / 2, Def::Gather { values, layout, index });
    let bytes = out.view(bytes, Layout::forward([(len / BLOCK, HALF), (2, 0), (HALF, 1)], 0));
    let is_high = out.ints([0, 1]);
    let is_high = out.spread(is_high, len / BLOCK, HALF);
    out.map(ElementType::F4E2M1, vec![bytes, is_high], Formula::Nibble)
}
