//! Fills the border of a padded buffer. The arena is shared, so this is done in every run.

use super::Call;
use super::frame::Frame;
use super::site::Position;
use crate::fuse::{Padding, Storage};
use crate::ir::Builder;
use crate::plan::Summary;
use crate::target::Target;
use crate::tensors::{padded_shape, storage_bias};

/// The top, the sides and the bottom of a large buffer each get a kernel, so that tiles can flow through them.
pub fn fill<'a>(storage: &Storage, buffer: usize, frame: impl Fn() -> Frame<'a>, target: &Target) -> Vec<Call> {
    let Padding { shape: shape @ [batches, height, width, channels], pad, fill } =
        storage.padding.expect("it has a border");
    let ([top, bottom, left, right], [_, padded_height, padded_width, _]) = (pad, padded_shape(shape, pad));
    let size = storage.elem.bytes() as i64;
    let pixel = channels as i64 * size;

    // In pixels: where a run starts, how long it is, and on how many rows. One row's right side adjoins the next's left.
    let mut runs = vec![
        (0, top * padded_width + left, 1),
        (top * padded_width + left + width, right + left, height - 1),
        ((top + height) * padded_width - right, right + bottom * padded_width, 1),
    ];
    runs.retain(|&(_, pixels, rows)| pixels * rows > 0);
    let call = |runs: &[(usize, usize, usize)]| {
        let (mut frame, mut builder) = (frame(), Builder::default());
        let mut image = frame.write(buffer);
        Position::tiles(&mut builder, batches, 1, false)
            .apply(&mut image, (padded_height * padded_width) as i64 * pixel);
        for &(start, pixels, rows) in runs {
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
    };
    runs.chunks(if target.tuning.outgrows_cache(storage.bytes()) { 1 } else { runs.len() }).map(call).collect()
}
