//! The `.tjit` file: a header, a catalog in CBOR, and the sections that hold the constants and the code.

mod read;
mod write;

use minicbor::{Decode, Encode};
use tosajit_base::SharedBytes;

pub use read::{Error, read, read_linked};
pub use write::Layout;

use crate::{Image, Port};

/// It has a byte past ASCII and a line end, which a transfer as text would spoil.
const MAGIC: [u8; 8] = *b"\x89TJIT\r\n\x1a";

/// A release opens its own version and every earlier one. Whatever an earlier release would misread needs a new one.
pub const VERSION: u64 = 1;

/// The magic, and four little-endian `u64`: the version, the checksum of the rest of the head, the length of the file,
/// and that of the head. The head is the header, the catalog and their padding.
const HEADER_BYTES: usize = 40;
/// Where the part of the head that has a checksum starts.
const CHECKED_FROM: usize = 24;

fn checksum(bytes: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(bytes)
}

/// All that a file holds.
#[derive(Clone, Encode, Decode)]
pub struct Contents<Bytes = SharedBytes> {
    #[n(0)]
    pub functions: Vec<Function<Bytes>>,
    /// The function of those who name none.
    #[n(1)]
    pub default: Option<usize>,
}

#[derive(Clone, Encode, Decode)]
pub struct Function<Bytes = SharedBytes> {
    #[n(0)]
    pub name: String,
    /// They are the first variables of each image.
    #[n(1)]
    pub states: Vec<State>,
    /// One for each CPU and each set of input shapes.
    #[n(2)]
    pub images: Vec<Image<Bytes>>,
}

/// An output and an input of the model that have become one variable.
#[derive(Clone, Debug, Encode, Decode)]
pub struct State {
    #[n(0)]
    pub output: Port,
    #[n(1)]
    pub input: Port,
    /// Where the two stood among the model's, before any of them became states.
    #[n(2)]
    pub positions: (usize, usize),
}

#[derive(Encode, Decode)]
struct Catalog {
    #[n(0)]
    contents: Contents<usize>,
    /// In the order of the file: the constants, and then the code.
    #[n(1)]
    sections: Vec<Section>,
}

/// At least [`OVERREAD`](crate::abi::OVERREAD) zeros follow each.
#[derive(Clone, Copy, Encode, Decode)]
struct Section {
    /// From the end of the head.
    #[n(0)]
    offset: usize,
    #[n(1)]
    bytes: usize,
    #[n(2)]
    checksum: u64,
}

impl<Bytes> Contents<Bytes> {
    fn images(&self) -> impl Iterator<Item = &Image<Bytes>> {
        self.functions.iter().flat_map(|function| &function.images)
    }

    /// The same, with what `code` and `constant` give for each. None if one of them does.
    fn map<Other>(
        self,
        code: impl Fn(&Bytes) -> Option<Other>,
        constant: impl Fn(&Bytes) -> Option<Other>,
    ) -> Option<Contents<Other>> {
        let image = |image: Image<Bytes>| {
            let constants = image.constants.iter().map(&constant).collect::<Option<_>>()?;
            Some(Image { code: code(&image.code)?, constants, outline: image.outline })
        };
        let function = |Function { name, states, images }| {
            Some(Function { name, states, images: Vec::into_iter(images).map(image).collect::<Option<_>>()? })
        };
        let functions = self.functions.into_iter().map(function).collect::<Option<_>>()?;
        Some(Contents { functions, default: self.default })
    }
}
