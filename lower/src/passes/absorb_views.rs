//! Has a product read its weights through the strides of a view, so that a transposed, sliced or tiled matrix is not
//! made first. One matrix for all batches lets their rows share a tile.

use super::rewrite::Rewritten;
use crate::budget::Budget;
use crate::domain::{Domain, Walk};
use crate::pack::Strides;
use crate::tensors::{AnchorKind, Def, Id, Matrix, Tensors, Weights};

pub fn absorb_views<'a>(mut tensors: Tensors<'a>, _: &Budget) -> Rewritten<'a> {
    for id in tensors.ids() {
        while let Def::Anchor(anchor) = &tensors[id].def
            && let AnchorKind::Contraction(product) = &anchor.kind
            && let Weights::Matrix { id: weights, matrix } = product.weights
            && let Some((source, matrix)) = through_view(&tensors, weights, matrix)
            && let Def::Anchor(anchor) = &mut tensors.all[id.0].def
        {
            anchor
                .product_mut()
                .into_iter()
                .for_each(|product| product.weights = Weights::Matrix { id: source, matrix });
        }
    }
    Ok(tensors)
}

fn through_view(tensors: &Tensors, id: Id, matrix: Matrix) -> Option<(Id, Matrix)> {
    let Def::View { source, layout } = &tensors[id].def else { return None };
    let Matrix { batches, positions, channels, strides: Strides { batch, position, channel }, offset } = matrix;
    let mut domain = Domain::new(&[batches, positions, channels], true);
    let strides = [batch, position, channel].map(|stride| stride as i64).to_vec();
    let own = domain.intern(Walk { strides, offset: offset as i64 });
    let access = domain.compose(own, layout)?;
    let Walk { strides, offset } = domain.walk(access);
    let [batch, position, channel] = [0, 1, 2].map(|axis| usize::try_from(strides[axis]).ok());
    let strides = Strides { batch: batch?, position: position?, channel: channel? };
    let batches = if strides.batch == 0 { 1 } else { batches };
    // A constant that is repeated in any other way would be packed at its full size, and so is left to a kernel.
    let absorbed = Matrix { batches, strides, offset: *offset as usize, ..matrix };
    let is_constant = tensors.data(*source).is_some();
    (!is_constant || absorbed.is_dense(tensors[*source].len)).then_some((*source, absorbed))
}
