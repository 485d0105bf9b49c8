//! The types and shapes of tensors.

use std::ffi::c_void;
use std::ptr;

use tosajit::TensorInfo;

use crate::pointers::{array, array_mut, required};
use crate::status::{Status, guard};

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

/// An integer q of a quantized tensor stands for scale * (q - zero_point). The scale of any other tensor is 0.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_tensor_scale(tensor: Option<&Tensor>) -> f32 {
    tensor.and_then(|tensor| tensor.0.quantization()).map_or(0.0, |quantization| quantization.scale)
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_tensor_zero_point(tensor: Option<&Tensor>) -> i64 {
    tensor.and_then(|tensor| tensor.0.quantization()).map_or(0, |quantization| quantization.zero_point)
}

/// Rounds `count` floats to the integers of a quantized tensor, as TensorFlow Lite does. `data` has `bytes` for them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_tensor_quantize(
    tensor: Option<&Tensor>,
    floats: *const f32,
    count: usize,
    data: *mut c_void,
    bytes: usize,
) -> Status {
    guard(|| {
        // SAFETY: the header's rules.
        let (floats, room) = unsafe { (array(floats, count, "floats")?, array_mut(data.cast(), bytes, "data")?) };
        Ok(required(tensor, "tensor")?.0.quantize(floats, room)?)
    })
}

/// Gives the `count` floats that the `bytes` of a quantized tensor's `data` stand for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_tensor_dequantize(
    tensor: Option<&Tensor>,
    data: *const c_void,
    bytes: usize,
    floats: *mut f32,
    count: usize,
) -> Status {
    guard(|| {
        // SAFETY: the header's rules.
        let (data, room) = unsafe { (array(data.cast(), bytes, "data")?, array_mut(floats, count, "floats")?) };
        Ok(required(tensor, "tensor")?.0.dequantize(data, room)?)
    })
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
