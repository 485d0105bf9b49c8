//! What to tell someone whose array has the wrong type. No advice may change what the values mean.

use tosajit::{ElementType, TensorInfo, internal};
use tosajit_frontend::{float_from_bits, float_to_bits};

use crate::array::Number;

/// The advice for an array of these `values`, if they are numbers, that is given for the tensor `info`.
pub fn advice(values: Option<impl Iterator<Item = Number>>, info: &TensorInfo) -> String {
    let call = call(info);
    match values.map(|values| values.map(|value| loss(value, info)).max().unwrap_or(Loss::Nothing)) {
        Some(Loss::Nothing) => format!("convert it with `array.{call}`"),
        Some(Loss::Precision) => format!("round it with `array.{call}`"),
        Some(Loss::Value) => "a cast would change its values, so scale or quantize them as the model expects".into(),
        None => "save it with the tensor's type".into(),
    }
}

/// What a conversion loses.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Nothing,
    /// A float is rounded to a float of 16 bits or more.
    Precision,
    Value,
}

fn loss(number: Number, info: &TensorInfo) -> Loss {
    let (element, value) = (internal::element(info.element_type()), number.to_f64());
    let whole = match number {
        Number::Int(whole) => Some(whole),
        _ => (value.fract() == 0.0).then_some(value as i128),
    };
    if !element.is_float() {
        let (least, greatest) = element.int_range();
        let (least, greatest) = (i128::from(least), i128::from(greatest));
        let range = if info.is_unsigned() { 0..=greatest - least } else { least..=greatest };
        return if whole.is_some_and(|whole| range.contains(&whole)) { Loss::Nothing } else { Loss::Value };
    }
    match (number, float_to_bits(element, value).and_then(|bits| float_from_bits(element, bits))) {
        (Number::Int(whole), Some(kept)) if kept as i128 == whole && kept.fract() == 0.0 => Loss::Nothing,
        (Number::Int(_), _) => Loss::Value,
        (_, Some(kept)) if kept == value || kept.is_nan() && value.is_nan() => Loss::Nothing,
        (_, Some(kept)) if kept.is_finite() && element.bits() >= 16 => Loss::Precision,
        _ => Loss::Value,
    }
}

/// The call that gives a NumPy array a tensor's type.
pub fn call(info: &TensorInfo) -> String {
    let bits = 8 * info.element_type().bytes();
    match info.element_type() {
        ElementType::Bool => "astype(bool)".into(),
        ElementType::BF16 => "astype(ml_dtypes.bfloat16)".into(),
        ElementType::F8E4M3 => "astype(ml_dtypes.float8_e4m3fn)".into(),
        ElementType::F8E5M2 => "astype(ml_dtypes.float8_e5m2)".into(),
        ElementType::MxInt8 => "dot(64).round().astype(np.int8)".into(),
        ElementType::F8E8M0 => "astype(ml_dtypes.float8_e8m0fnu)".into(),
        ElementType::F6E2M3 => "astype(ml_dtypes.float6_e2m3fn)".into(),
        ElementType::F6E3M2 => "astype(ml_dtypes.float6_e3m2fn)".into(),
        ElementType::F4E2M1 => "astype(ml_dtypes.float4_e2m1fn)".into(),
        ElementType::F16 | ElementType::F32 | ElementType::F64 => format!("astype(np.float{bits})"),
        _ if info.is_unsigned() => format!("astype(np.uint{bits})"),
        _ => format!("astype(np.int{bits})"),
    }
}
