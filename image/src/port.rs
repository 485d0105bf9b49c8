//! The tensors that an image takes and gives.

use minicbor::{Decode, Encode};

#[derive(Clone, Debug, Encode, Decode)]
pub struct Tensor {
    /// The name in MLIR, such as `i8`.
    #[n(0)]
    pub element: String,
    #[n(1)]
    pub shape: Vec<usize>,
    #[n(2)]
    pub bytes: usize,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Port {
    #[n(0)]
    pub name: String,
    #[n(1)]
    pub tensor: Tensor,
    /// The model writes the type as unsigned.
    #[n(2)]
    pub unsigned: bool,
    /// Unsigned data past the signed range would be misread.
    #[n(3)]
    pub read_as_signed: bool,
    #[n(4)]
    pub scale: Option<Scale>,
}

/// An integer `q` stands for `step * (q - zero_point)`.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Scale {
    #[n(0)]
    pub step: f32,
    #[n(1)]
    pub zero_point: i64,
}
