//! MLIR bytecode.
#![no_main]

mod pipeline;

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|file: &[u8]| -> Corpus {
    if file.starts_with(b"ML\xEFR") { pipeline::exercise(file) } else { Corpus::Reject }
});
