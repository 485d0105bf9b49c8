//! Fills the border of a padded buffer. The arena is shared, so this is done in every run.

use super::Call;
use super::frame::Frame;
use super::site::Position;
use crate::fuse::{Padding, Storage};
use crate::ir::Builder;
use crate::plan::Summary;
use crate::target::Target;
use crate::tensors::{padded_shape, storage_bias};

pub fn fill(storage: &Storage, buffer: usize, mut frame: Frame, target: &Target) -> Call {
    let Padding { shape: shape @ [batches, height, width, channels], pad, fill } =
        storage.padding.expect("it has a border");
    let ([top, bottom, left, right], [_, padded_height, padded_width, _]) = (pad, padded_shape(shape, pad));
    let (size, mut builder) = (storage.elem.bytes() as i64, Builder::default());
    let pixel = channels as i64 * size;
    let mut image = frame.write(buffer);
    Position::tiles(&mut builder, batches, 1, false).apply(&mut image, (padded_height * padded_width) as i64 * pixel);

    // In pixels: where a run starts, how long it is, and on how many rows. One row's right side adjoins the next's left.
    let runs = [
        (0, top * padded_width + left, 1),
        (top * padded_width + left + width, right + left, height - 1),
        ((top + height) * padded_width - right, right + bottom * padded_width, 1),
    ];
    for (start, pixels, rows) in runs.into_iter().filter(|&(_, pixels, rows)| pixels * rows > 0) {
        let (depth, mut address) = (builder.depth(), image.plus(start as i64 * pixel));
        let lanes = (pixels * channels).min(4 * target.isa.vector_bytes / size as usize);
        Position::tiles(&mut builder, rows, 1, false).apply(&mut address, padded_width as i64 * pixel);
        Position::tiles(&mut builder, pixels * channels, lanes, false).apply(&mut address, size);
        let value = builder.splat(storage.elem.times(lanes), fill + i64::from(storage_bias(storage.elem)));
        builder.store(address, size, value);
        builder.close_to(depth);
    }
    let shapes =
        format!("{batches}x{height}x{width}x{channels} -> {batches}x{padded_height}x{padded_width}x{channels}");
    frame.finish(builder, Summary { operators: "border".to_owned(), shapes, ..Summary::default() })
}
