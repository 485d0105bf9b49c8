//! Maximum and average pools.

use tosajit_frontend::{AttrName, Op};

use super::convolutions::sizes;
use super::{Translated, Translator};
use crate::budget::SPENT;
use crate::expr::{Range, Reducer};
use crate::formula::{Formula, range_of};
use crate::ir::{Binary, Elem};
use crate::layout::Layout;
use crate::tensors::{Anchor, AnchorKind, Def, Id, Index, Piece, Slide, Window, elem_of};

/// With more positions than this, the divisors of an average are listed for each kind of row, and not for each row.
const MAX_LISTED_POSITIONS: usize = 1 << 18;

impl Translator<'_, '_> {
    /// The adaptive pools have as their last operands what the others have as attributes.
    fn pool_slides(&self, op: &Op) -> [Slide; 2] {
        let [kernel, stride, pad] =
            [(AttrName::Kernel, 3), (AttrName::Stride, 2), (AttrName::Pad, 1)].map(|(name, from_end)| {
                match op.attributes.get(name) {
                    Some(_) => sizes(op.ints(name)),
                    None => sizes(&self.shape_operand(op.operands[op.operands.len() - from_end])),
                }
            });
        let (input, output) = (self.shape4(op.operands[0]), self.shape4(op.result()));
        [0, 1].map(|axis| Slide {
            input: input[1 + axis],
            stride: stride[axis],
            pad: [pad[2 * axis], pad[2 * axis + 1]],
            ..Slide::plain(output[1 + axis], kernel[axis])
        })
    }

    /// Where a window is longer than the input, the outputs are cut into runs that each need a shorter one.
    fn pool(&mut self, op: &Op, input: Id, reducer: Reducer, fill: i64) -> Translated {
        let ([n, _, _, c], result) = (self.shape4(op.operands[0]), self.shape4(op.result()));
        let (elem, range) = match reducer {
            Reducer::Sum => (self.out[input].elem.computed(), Range::ALL),
            _ => (self.out[input].elem, self.out[input].range),
        };
        let ([rows, columns], mut pieces) = (self.pool_slides(op).map(Slide::clipped), Vec::new());
        for (y, x) in rows.iter().flat_map(|y| columns.iter().map(move |x| (y, x))) {
            let window = Window::new(n, [y.slide, x.slide], [c; 2], fill)?;
            let input = self
                .out
                .view(input, Layout::region(&self.shape4(op.operands[0]), &[0, y.input, x.input, 0], &window.input));
            let def = Def::Anchor(Box::new(Anchor { input, window, kind: AnchorKind::Pool(reducer) }));
            let (pooled, size) = (
                self.out.add(window.output.iter().product(), elem, range, def),
                [n, y.outputs.len(), x.outputs.len(), c],
            );
            let layout = Layout::region(&result, &[0, y.outputs.start, x.outputs.start, 0], &size);
            pieces.push(Piece {
                source: self.out.view(pooled, Layout::broadcast(&window.output, &size)),
                layout,
                index: None,
            });
        }
        Ok(match &pieces[..] {
            [only] => only.source,
            _ => self.out.add(result.iter().product(), elem, range, Def::Assemble { pieces, phased: false }),
        })
    }

    pub fn max_pool2d(&mut self, op: &Op) -> Translated {
        let (input, reducer) = (self.number(op.operands[0]), Reducer::Max(op.nan_mode()));
        self.pool(op, input, reducer, reducer.identity(self.out[input].elem))
    }

    pub fn avg_pool2d(&mut self, op: &Op) -> Translated {
        let (mut input, element) = (self.factor(op.operands[0], op.operands[1]), self.number_type(op.result()));
        let (slides, len) = (self.pool_slides(op), self.graph.shape(op.result()).iter().product());
        // Clipped windows have different numbers of taps, and so of zero points.
        if input.zero_point != 0 && slides.iter().any(Slide::is_clipped) {
            input.id = self.out.centred(input.id, std::mem::take(&mut input.zero_point), Elem::I16);
        }
        let sums = self.pool(op, input.id, Reducer::Sum, input.zero_point.into())?;
        let counts = Counts::of(slides);
        self.out.budget.spend_on_entries(2 * counts.table_len() + counts.rows.len());
        if self.out.budget.is_spent() {
            return Err(SPENT);
        }
        if element.is_float() {
            let table = self.out.floats(elem_of(element), counts.table().map(|count| count as f64));
            let counts = self.at_each_position(op, table, &counts);
            return Ok(self.out.map(element, vec![sums, counts], Formula::Binary(Binary::Div)));
        }
        // The specification's `reciprocal_scale`.
        let bits = |count: i64| i64::from((count as u64).next_power_of_two().trailing_zeros());
        let multipliers = self.out.ints(counts.table().map(|count| (((1 << 30) + 1) << bits(count)) / count));
        let shifts = self.out.ints(counts.table().map(|count| 30 + bits(count)));
        let [multipliers, shifts] = [multipliers, shifts].map(|table| self.at_each_position(op, table, &counts));
        let operands = vec![sums, multipliers, shifts, self.parameter(op.operands[2], len)];
        let excess = input.zero_point.wrapping_mul((slides[0].kernel * slides[1].kernel) as i32);
        Ok(self.out.map(element, operands, Formula::Mean { excess, range: range_of(element) }))
    }

    /// A `table` that has an entry for each of `counts`, in the shape of the result.
    fn at_each_position(&mut self, op: &Op, table: Id, counts: &Counts) -> Id {
        let [n, oh, ow, c] = self.shape4(op.result());
        let Some(kinds) = &counts.kinds else { return self.out.spread(table, n * oh * ow / counts.table_len(), c) };
        let indices = self.out.ints(counts.rows.iter().map(|row| kinds.partition_point(|kind| kind < row) as i64));
        let layout = Layout::forward([(n, 0), (oh, 1), (ow * c, 0)], 0);
        let index = Index { indices, layout, stride: ow, max: kinds.len() - 1, checked: false };
        let layout = Layout::forward([(n * oh, 0), (ow, 1), (c, 0)], 0);
        self.out.add_moved(table, layout.len(), Def::Gather { values: table, layout, index })
    }
}

/// How many inputs lie under each window: the product of a number for its row and one for its column.
struct Counts {
    rows: Vec<i64>,
    columns: Vec<i64>,
    /// The different numbers of the rows, if the table lists those.
    kinds: Option<Vec<i64>>,
}

impl Counts {
    fn of(slides: [Slide; 2]) -> Counts {
        let is_padded = slides.iter().any(|slide| slide.pad != [0; 2]);
        let [rows, columns] = slides.map(|Slide { input, output, kernel, stride, pad: [before, _], .. }| {
            let inside =
                |index: usize| ((index * stride + kernel).min(before + input) - (index * stride).max(before)) as i64;
            (0..if is_padded { output } else { 1 }).map(inside).collect::<Vec<_>>()
        });
        let kinds =
            (rows.len() * columns.len() > MAX_LISTED_POSITIONS || is_padded && slides[0].is_clipped()).then(|| {
                let mut kinds = rows.clone();
                kinds.sort_unstable();
                kinds.dedup();
                kinds
            });
        Counts { rows, columns, kinds }
    }

    fn table_len(&self) -> usize {
        self.kinds.as_ref().unwrap_or(&self.rows).len() * self.columns.len()
    }

    fn table(&self) -> impl Iterator<Item = i64> {
        self.kinds
            .as_ref()
            .unwrap_or(&self.rows)
            .iter()
            .flat_map(|row| self.columns.iter().map(move |column| row * column))
    }
}
