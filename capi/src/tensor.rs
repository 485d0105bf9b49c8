//! The types and shapes of tensors.

use std::ptr;

use tosajit::TensorInfo;

/// The type and shape of an input or output. Its elements are dense, row-major and little-endian.
pub struct Tensor(TensorInfo);

/// The type of a tensor's elements. Integers are signless, as in TOSA. Later releases may add more.
#[repr(C)]
#[expect(non_camel_case_types, reason = "these are the names in C")]
pub enum Type {
    TOSAJIT_TYPE_UNKNOWN = 0,
    /// A byte that is 0 or 1.
    TOSAJIT_TYPE_BOOL = 1,
    /// Sign-extended to a byte.
    TOSAJIT_TYPE_I4 = 2,
    TOSAJIT_TYPE_I8 = 3,
    TOSAJIT_TYPE_I16 = 4,
    TOSAJIT_TYPE_I32 = 5,
    /// Sign-extended to 8 bytes.
    TOSAJIT_TYPE_I48 = 6,
    TOSAJIT_TYPE_I64 = 7,
    TOSAJIT_TYPE_F8E4M3 = 8,
    TOSAJIT_TYPE_F8E5M2 = 9,
    TOSAJIT_TYPE_F16 = 10,
    TOSAJIT_TYPE_BF16 = 11,
    TOSAJIT_TYPE_F32 = 12,
    TOSAJIT_TYPE_F64 = 13,
    /// The scale of a block of 32 values. This type and the next four follow the draft of TOSA 1.1.
    TOSAJIT_TYPE_F8E8M0 = 14,
    /// Zero-extended to a byte, as the next two are.
    TOSAJIT_TYPE_F6E2M3 = 15,
    TOSAJIT_TYPE_F6E3M2 = 16,
    TOSAJIT_TYPE_F4E2M1 = 17,
    /// A signed byte that counts 64ths.
    TOSAJIT_TYPE_MXINT8 = 18,
}

// The header defines `TOSAJIT_DYNAMIC` by hand.
/// cbindgen:ignore
const _: () = assert!(TensorInfo::DYNAMIC == usize::MAX);

impl Tensor {
    pub(crate) fn handle(info: Option<&TensorInfo>) -> *const Self {
        // cbindgen would look through `repr(transparent)`. A field of the struct's own size starts where that does.
        const { assert!(size_of::<Self>() == size_of::<TensorInfo>() && align_of::<Self>() == align_of::<TensorInfo>()) };
        info.map_or(ptr::null(), |info| ptr::from_ref(info).cast())
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_tensor_type(tensor: Option<&Tensor>) -> Type {
    use tosajit::ElementType::*;
    match tensor.map(|tensor| tensor.0.element_type()) {
        Some(Bool) => Type::TOSAJIT_TYPE_BOOL,
        Some(I4) => Type::TOSAJIT_TYPE_I4,
        Some(I8) => Type::TOSAJIT_TYPE_I8,
        Some(I16) => Type::TOSAJIT_TYPE_I16,
        Some(I32) => Type::TOSAJIT_TYPE_I32,
        Some(I48) => Type::TOSAJIT_TYPE_I48,
        Some(I64) => Type::TOSAJIT_TYPE_I64,
        Some(F8E4M3) => Type::TOSAJIT_TYPE_F8E4M3,
        Some(F8E5M2) => Type::TOSAJIT_TYPE_F8E5M2,
        Some(F16) => Type::TOSAJIT_TYPE_F16,
        Some(BF16) => Type::TOSAJIT_TYPE_BF16,
        Some(F32) => Type::TOSAJIT_TYPE_F32,
        Some(F64) => Type::TOSAJIT_TYPE_F64,
        Some(F8E8M0) => Type::TOSAJIT_TYPE_F8E8M0,
        Some(F6E2M3) => Type::TOSAJIT_TYPE_F6E2M3,
        Some(F6E3M2) => Type::TOSAJIT_TYPE_F6E3M2,
        Some(F4E2M1) => Type::TOSAJIT_TYPE_F4E2M1,
        Some(MxInt8) => Type::TOSAJIT_TYPE_MXINT8,
        _ => Type::TOSAJIT_TYPE_UNKNOWN,
    }
}

/// Whether the model writes the type as unsigned, such as ui8.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_tensor_is_unsigned(tensor: Option<&Tensor>) -> bool {
    tensor.is_some_and(|tensor| tensor.0.is_unsigned())
}

/// The number of dimensions, or TOSAJIT_DYNAMIC if that is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_tensor_rank(tensor: Option<&Tensor>) -> usize {
    tensor.map_or(0, |tensor| tensor.0.rank().unwrap_or(TensorInfo::DYNAMIC))
}

/// The dimensions, outermost first. Some may be TOSAJIT_DYNAMIC. There are none if the rank is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_tensor_shape(tensor: Option<&Tensor>) -> *const usize {
    tensor.map_or(ptr::null(), |tensor| tensor.0.shape().as_ptr())
}

/// The length of the tensor's buffer, or 0 while its shape is dynamic.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_tensor_bytes(tensor: Option<&Tensor>) -> usize {
    tensor.map_or(0, |tensor| tensor.0.byte_len())
}
