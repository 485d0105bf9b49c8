//! MLIR text.
#![no_main]

mod pipeline;

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|file: &[u8]| -> Corpus {
    if std::str::from_utf8(file).is_ok() { pipeline::exercise(file) } else { Corpus::Reject }
});
