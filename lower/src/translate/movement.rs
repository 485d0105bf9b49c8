//! Operators that move elements: as index maps, as pieces of a result, or by indices.

use tosajit_frontend::{AttrName, ElementType, Op, OpKind, ResizeMode};

use super::Translator;
use crate::formula::Formula;
use crate::layout::{Layout, dense_strides};
use crate::tensors::{Def, Id, Index, Piece, elem_of};

impl Translator<'_, '_> {
    pub fn rearrange(&mut self, op: &Op) -> Id {
        let (shape, result) = (self.graph.shape(op.operands[0]), self.graph.shape(op.result()));
        let mut axes: Vec<(usize, i64)> = shape.iter().copied().zip(dense_strides(shape)).collect();
        let layout = match op.kind {
            OpKind::Reverse => {
                let (extent, stride) = axes[op.axis()];
                axes[op.axis()].1 = -stride;
                Layout::new(axes, (extent as i64 - 1) * stride)
            }
            OpKind::Slice => {
                let start: Vec<usize> =
                    self.shape_operand(op.operands[1]).into_iter().map(|start| start as usize).collect();
                Layout::region(shape, &start, result)
            }
            OpKind::Tile => {
                Layout::new(axes.iter().zip(result).flat_map(|(&axis, tiled)| [(tiled / axis.0, 0), axis]), 0)
            }
            _ => Layout::new(op.ints(AttrName::Perms).iter().map(|&axis| axes[axis as usize]), 0),
        };
        let source = self.id(op.operands[0]);
        self.out.view(source, layout)
    }

    pub fn concat(&mut self, op: &Op) -> Id {
        let result = self.graph.shape(op.result());
        let mut start = vec![0; result.len()];
        let mut piece = |&value| {
            let shape = self.graph.shape(value);
            let layout = Layout::region(result, &start, shape);
            start[op.axis()] += shape[op.axis()];
            Piece { source: self.id(value), layout, index: None }
        };
        let pieces = op.operands.iter().map(&mut piece).collect();
        self.add_like(op.result(), Def::Assemble { pieces, phased: false })
    }

    pub fn pad(&mut self, op: &Op) -> Id {
        let (input, fill) = (self.id(op.operands[0]), self.id(op.operands[2]));
        let start: Vec<usize> =
            self.shape_operand(op.operands[1]).into_iter().step_by(2).map(|before| before as usize).collect();
        self.out.surrounded(input, fill, self.graph.shape(op.result()), &start, self.graph.shape(op.operands[0]))
    }

    pub fn gather(&mut self, op: &Op) -> Id {
        let (values, count) = (self.id(op.operands[0]), self.graph.shape(op.operands[1])[1]);
        let rows = self.graph.shape(op.result())[1] / count;
        let (layout, index) = self.indexed_rows(op, rows);
        self.add_like(op.result(), Def::Gather { values, layout, index })
    }

    pub fn scatter(&mut self, op: &Op) -> Id {
        let (old, new) = (self.id(op.operands[0]), self.id(op.operands[2]));
        let (layout, index) = self.indexed_rows(op, 1);
        let whole = Piece { source: old, layout: Layout::dense(self.out[old].len), index: None };
        let pieces = vec![whole, Piece { source: new, layout, index: Some(index) }];
        self.add_like(op.result(), Def::Assemble { pieces, phased: false })
    }

    /// Where runs of `rows` rows lie in the first operand, at the indices in the second.
    fn indexed_rows(&mut self, op: &Op, rows: usize) -> (Layout, Index) {
        let (shape, count) = (self.graph.shape(op.operands[0]), self.graph.shape(op.operands[1])[1]);
        let (batches, height, width) = (shape[0], shape[1], shape[2]);
        let layout = Layout::new([(batches, (height * width) as i64), (count, 0), (rows * width, 1)], 0);
        let index = Index {
            indices: self.id(op.operands[1]),
            layout: Layout::new([(batches * count, 1), (rows * width, 0)], 0),
            stride: width,
            max: height - rows,
            checked: true,
        };
        (layout, index)
    }

    /// Resizes the rows and then the columns. In integers that is exact, since the weights are products.
    pub fn resize(&mut self, op: &Op) -> Id {
        let ([n, ih, iw, c], [_, oh, ow, _]) = (self.shape4(op.operands[0]), self.shape4(op.result()));
        let input = if op.resize_mode() == ResizeMode::Bilinear {
            self.number(op.operands[0])
        } else {
            self.id(op.operands[0])
        };
        let rows = self.resize_axis(op, 0, input, [n, ih, iw * c], oh);
        self.resize_axis(op, 1, rows, [n * oh, iw, c], ow)
    }

    fn resize_axis(
        &mut self,
        op: &Op,
        axis: usize,
        values: Id,
        [outer, extent, inner]: [usize; 3],
        count: usize,
    ) -> Id {
        let (scale, offset) = (self.shape_operand(op.operands[1]), self.shape_operand(op.operands[2])[axis]);
        let (unit, step) = (scale[2 * axis], scale[2 * axis + 1]);
        let positions = (0..count as i64).map(|index| index * step + offset);
        let mut sample = |nudge: i64| {
            let indices =
                self.out.ints(positions.clone().map(|at| (at + nudge).div_euclid(unit).clamp(0, extent as i64 - 1)));
            let layout = Layout::new([(outer, 0), (count, 1), (inner, 0)], 0);
            let index = Index { indices, layout, stride: inner, max: extent - 1, checked: false };
            let layout = Layout::new([(outer, (extent * inner) as i64), (count, 0), (inner, 1)], 0);
            self.out.add_moved(values, layout.len(), Def::Gather { values, layout, index })
        };
        if op.resize_mode() == ResizeMode::NearestNeighbor {
            return sample(unit / 2);
        }
        let (before, after) = (sample(0), sample(unit));
        let fractions = positions.map(|at| at.rem_euclid(unit));
        let element = self.number_type(op.result());
        if element.is_float() {
            let weights =
                self.out.floats(self.out[values].elem, fractions.map(|fraction| fraction as f64 / unit as f64));
            let weights = self.out.spread(weights, outer, inner);
            return self.out.map(element, vec![before, after, weights], Formula::BlendFloats);
        }
        let weights = self.out.ints(fractions);
        let weights = self.out.spread(weights, outer, inner);
        // Along one axis, even i16 stay within 32 bits.
        let element = if axis == 0 { ElementType::I32 } else { element };
        self.out.map(element, vec![before, after, weights], Formula::BlendIntegers { unit, elem: elem_of(element) })
    }
}
