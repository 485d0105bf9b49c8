//! The properties of operations, which bytecode stores without their names.
//!
//! They are the operation's own attributes in the order of the alphabet, each as its index, with a flag if it may be
//! absent. Which attributes an operation has depends on the LLVM that wrote it, and the file does not reliably say.
//! The layouts of one operation differ in length or in the kinds of their attributes, so at most one fits.

use super::Decoder;
use super::cursor::Cursor;
use crate::error::Error;
use crate::graph::Location;
use crate::read::mlir::syntax::{Attribute, Dictionary};

/// The layouts of an operation in LLVM 19 to 24, the longest first. `?` marks what may be absent.
fn layouts(operation: &str) -> &'static [&'static str] {
    match operation.strip_prefix("tosa.").unwrap_or(operation) {
        "func.func" => &[
            "arg_attrs? function_type no_inline? res_attrs? sym_name sym_visibility?",
            "arg_attrs? function_type res_attrs? sym_name sym_visibility?",
        ],
        "func.call" => &["arg_attrs? callee no_inline? res_attrs?", "arg_attrs? callee res_attrs?", "callee"],
        "arith.constant" => &["value"],
        "const" | "const_shape" => &["values"],
        "argmax" | "argmin" | "reduce_max" | "reduce_min" => &["axis nan_mode?", "axis"],
        "reduce_all" | "reduce_any" | "reduce_prod" | "reduce_product" | "reduce_sum" => &["axis"],
        "concat" | "reverse" | "dim" => &["axis"],
        "avg_pool2d" => &["acc_type kernel pad quantization_info? stride", "acc_type kernel pad stride"],
        "avg_pool2d_adaptive" => &["acc_type"],
        "max_pool2d" => &["kernel nan_mode? pad stride", "kernel pad stride"],
        "maximum" | "minimum" | "max_pool2d_adaptive" => &["nan_mode?"],
        "conv2d" | "conv3d" | "depthwise_conv2d" => &[
            "acc_type dilation local_bound? pad quantization_info? stride",
            "acc_type dilation local_bound? pad stride",
            "dilation local_bound? pad quantization_info? stride",
        ],
        "transpose_conv2d" => &[
            "acc_type local_bound? out_pad out_shape quantization_info? stride",
            "local_bound? out_pad out_shape quantization_info? stride",
            "acc_type local_bound? out_pad stride",
        ],
        "fully_connected" | "matmul" | "negate" | "pad" => &["quantization_info?"],
        "fft2d" => &["inverse local_bound?"],
        "rfft2d" => &["local_bound?"],
        "clamp" => {
            &["max_fp max_int min_fp min_int nan_mode?", "max_fp max_int min_fp min_int", "max_val min_val nan_mode?"]
        }
        "arithmetic_right_shift" => &["round"],
        "mul" => &["shift"],
        "reshape" => &["new_shape"],
        "slice" => &["size start"],
        "tile" => &["multiples"],
        "transpose" => &["perms"],
        "resize" => &["border mode offset scale", "mode"],
        "cast" => &["input_unsigned?"],
        "rescale" => &[
            "double_round input_unsigned? input_zp multiplier output_unsigned? output_zp per_channel scale32 shift",
            "double_round input_zp multiplier output_zp per_channel scale32 shift",
            "input_unsigned output_unsigned per_channel rounding_mode scale32",
        ],
        "custom" => &["domain_name implementation_attrs operator_name"],
        "variable" => &[
            "initial_value? sym_name sym_visibility? type var_shape",
            "initial_value? sym_name type var_shape",
            "initial_value? sym_name type",
        ],
        "variable_read" | "variable_write" | "variable.read" | "variable.write" => &["name"],
        "assert_equal_shape" => &["allow_broadcast"],
        name if name.ends_with("_block_scaled") => &["block_size"],
        _ => &[],
    }
}

/// Whether a property of this name can have this value.
fn suits(name: &str, value: &Attribute) -> bool {
    match name {
        "acc_type" | "function_type" | "type" => matches!(value, Attribute::Type(_)),
        "sym_name" | "callee" | "nan_mode" => matches!(value, Attribute::Text(_)),
        "dilation" | "kernel" | "out_pad" | "pad" | "stride" => matches!(value, Attribute::Ints(_)),
        "local_bound" => value.flag().is_some(),
        _ => true,
    }
}

/// More than any layout has, with room for what later versions add.
const MAX_PROPERTIES: usize = 16;

impl Decoder<'_> {
    /// Adds the properties of an operation to its `attributes`. It has no `encoding` if its writer did not know it.
    pub(super) fn properties(
        &mut self,
        operation: &str,
        encoding: Option<Cursor>,
        location: &Location,
        attributes: &mut Dictionary,
    ) -> Result<(), Error> {
        let layouts = layouts(operation);
        // The importer refuses such an operation by its name, or takes it only if it has no attribute.
        if layouts.is_empty() {
            if operation.starts_with("tosa.") {
                attributes.insert("properties", Attribute::Other("unknown".into()));
            }
            return Ok(());
        }
        if let Some(mut cursor) = encoding {
            let mut fields = Vec::new();
            while !cursor.is_empty() && fields.len() < MAX_PROPERTIES {
                fields.push(cursor.index()?);
            }
            for layout in layouts.iter().filter(|_| cursor.is_empty()) {
                if let Some(properties) = self.fit(layout, &fields, &cursor)? {
                    attributes.0.extend(properties.0);
                    return Ok(());
                }
            }
        }
        Err(Error::Unsupported(format!(
            "the attributes of {operation} at {location} are not stored as LLVM 19 to 24 store them; \
             write the model as text, with the tool that made it"
        )))
    }

    /// The properties, if the `fields` are of this layout. Fields past it must be absent ones.
    fn fit(&mut self, layout: &str, fields: &[usize], from: &Cursor) -> Result<Option<Dictionary>, Error> {
        let (mut fields, mut properties) = (fields.iter().copied(), Dictionary::default());
        for name in layout.split(' ') {
            let (name, index) = match (name.strip_suffix('?'), fields.next()) {
                (Some(_), Some(0)) => continue,
                (Some(name), Some(field)) if field & 1 == 1 => (name, field >> 1),
                (None, Some(field)) => (name, field),
                _ => return Ok(None),
            };
            if index >= self.attributes.len() {
                return Ok(None);
            }
            let value = self.attribute_at(from, index)?;
            if !suits(name, &value) {
                return Ok(None);
            }
            properties.insert(name, value);
        }
        Ok(fields.all(|field| field == 0).then_some(properties))
    }
}
