//! ExecuTorch programs.
#![no_main]

mod pipeline;

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|file: &[u8]| -> Corpus {
    if file.get(4..8) == Some(b"ET12") { pipeline::exercise(file) } else { Corpus::Reject }
});
