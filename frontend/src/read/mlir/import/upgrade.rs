//! Rewrites the operators of TOSA before 1.0, as LLVM 19 to 21 spell them, in today's terms.
//!
//! LLVM changed one operator at a time, so each upgrade looks at what its operator has, not at a version.

use std::rc::Rc;

use super::{Draft, Importer};
use crate::error::Error;
use crate::graph::{Attributes, ElementType, Encoding, Tensor, Type, ValueId, float_from_bits, float_to_bits};
use crate::operators::OpKind;
use crate::read::mlir::syntax::{Attribute, Element, MAX_DIMENSIONS, Operation};

pub(super) const FULLY_CONNECTED: &str = "tosa.fully_connected";

/// The entry of a shape operand that stands for "whatever fits".
const INFERRED: i64 = -1;

/// The operator that an operation of this name is, or becomes.
pub(super) fn kind(name: &str) -> Option<OpKind> {
    match name {
        "arith.constant" => Some(OpKind::Const),
        "tensor.cast" | "builtin.unrealized_conversion_cast" => Some(OpKind::Identity),
        "tosa.div" | "tosa.int_div" => Some(OpKind::Intdiv),
        "tosa.reduce_prod" => Some(OpKind::ReduceProduct),
        "tosa.variable.read" => Some(OpKind::VariableRead),
        "tosa.variable.write" => Some(OpKind::VariableWrite),
        FULLY_CONNECTED => Some(OpKind::Conv2d),
        _ => OpKind::from_name(name.strip_prefix("tosa.")?),
    }
}

/// Whether the operations are from before 1.0; none if nothing in them shows their age.
pub(super) fn is_pre_1_0(operations: &[Operation]) -> Option<bool> {
    let age = |operation: &Operation| match &*operation.name {
        "tosa.const" => Some(operation.attributes.get("value").is_some()),
        "tosa.mul" => Some(operation.operands.len() == 2),
        "tosa.const_shape" => operation.attributes.get("values").map(|_| false),
        _ => operation.regions.iter().map(|block| is_pre_1_0(&block.operations)).max().flatten(),
    };
    operations.iter().map(age).max().flatten()
}

fn flag(value: bool) -> Attribute {
    Attribute::Number(value.into(), Element::plain(ElementType::Bool))
}

impl Draft<'_> {
    /// Removes the attribute `key`, if it is there, and gives it as `convert` reads it.
    fn take<T>(&mut self, key: &str, convert: impl Fn(&Attribute) -> Option<T>) -> Result<Option<T>, Error> {
        let value = self.attributes.remove(key);
        value
            .map(|value| convert(&value).ok_or_else(|| self.invalid(format!("'{key}' has the wrong type"))))
            .transpose()
    }

    fn require<T>(&mut self, key: &str, convert: impl Fn(&Attribute) -> Option<T>) -> Result<T, Error> {
        self.take(key, convert)?.ok_or_else(|| self.invalid(format!("it has neither '{key}' nor an operand for it")))
    }

    /// Makes the fields of `quantization_info` attributes, as they were for a while.
    fn spread_quantization_info(&mut self) -> Result<(), Error> {
        let fields = |value: &Attribute| if let Attribute::Dictionary(all) = value { Some(all.clone()) } else { None };
        if let Some(fields) = self.take("quantization_info", fields)? {
            self.attributes.0.extend(fields.0.iter().cloned());
        }
        Ok(())
    }
}

impl Importer<'_> {
    pub(super) fn upgrade(&mut self, draft: &mut Draft) -> Result<(), Error> {
        use OpKind::*;
        let (Some(&first), [result]) = (draft.operands.first(), &draft.results[..]) else { return Ok(()) };
        let (input, result) = (self.ty(first), result.clone());
        draft.spread_quantization_info()?;
        if self.pre_1_0 != Some(false) {
            self.equalize_ranks(draft);
        }
        match (draft.kind, &draft.operands[..]) {
            (Conv2d | Conv3d | DepthwiseConv2d | TransposeConv2d, &[_, weight, _]) => {
                self.append_scalar(draft, "input_zp", &input)?;
                self.append_scalar(draft, "weight_zp", &self.ty(weight))?;
            }
            (Matmul, &[_, b]) => {
                self.append_scalar(draft, "a_zp", &input)?;
                self.append_scalar(draft, "b_zp", &self.ty(b))?;
            }
            (AvgPool2d | Negate, [_]) => {
                let key = if draft.attributes.get("input1_zp").is_some() { "input1_zp" } else { "input_zp" };
                self.append_scalar(draft, key, &input)?;
                self.append_scalar(draft, "output_zp", &result)?;
            }
            (Mul, [_, _]) => self.append_scalar(draft, "shift", &Type::unranked(ElementType::I8))?,
            (Reshape, [_]) => self.append_sizes(draft, "new_shape", &result)?,
            (Slice, [_]) => {
                self.append_shape(draft, "start")?;
                self.append_sizes(draft, "size", &result)?;
            }
            (Tile, [_]) => self.append_shape(draft, "multiples")?,
            (Resize, [_]) => ["scale", "offset", "border"].iter().try_for_each(|key| self.append_shape(draft, key))?,
            (Transpose, &[_, perms]) => {
                let perms = self.known(draft, perms, "perms")?;
                draft.attributes.insert("perms", Attribute::Ints(perms.into()));
                draft.operands.pop();
            }
            (Pad, [_, _] | [_, _, _]) => self.pad(draft, &input)?,
            (Rescale, [_] | [_, _, _]) => self.rescale(draft, &input, &result)?,
            (Clamp, _) if draft.attributes.get("min_int").is_some() => clamp(draft, &result)?,
            _ => {}
        }
        if draft.kind == TransposeConv2d { out_shape(draft, &result) } else { Ok(()) }
    }

    fn ty(&self, value: ValueId) -> Type {
        self.nest.graph().ty(value).clone()
    }

    fn shape(&mut self, entries: &[i64], draft: &Draft) -> ValueId {
        let tensor = Tensor::from_ints(ElementType::Shape, &[entries.len()], entries.iter().copied());
        self.nest.graph_mut().push_constant(tensor, draft.location.clone())
    }

    /// The entries of an operand that has become an attribute or a shape.
    fn known(&self, draft: &Draft, operand: ValueId, name: &str) -> Result<Vec<i64>, Error> {
        let usable = |tensor: &&Tensor| !tensor.element().is_float() && tensor.len() <= 2 * MAX_DIMENSIONS;
        let tensor = self.nest.graph().constant(operand).filter(usable);
        Ok(tensor.ok_or_else(|| draft.invalid(format!("{name} must be a short constant of integers")))?.ints())
    }

    /// Appends a constant of `values`, of the element type of `like`.
    fn append(&mut self, draft: &mut Draft, key: &str, values: &[i64], like: &Type) -> Result<(), Error> {
        let element = like.element();
        if !element.is_float() {
            let (min, max) = int_range(like);
            if let Some(value) = values.iter().find(|value| !(min..=max).contains(value)) {
                return Err(draft.invalid(format!("{key} must be from {min} to {max}, found {value}")));
            }
        }
        let tensor = Tensor::from_ints(element, &[values.len()], values.iter().copied());
        let encoding = if like.is_unsigned() { Encoding::Unsigned } else { Encoding::Signless };
        draft.operands.push(self.nest.graph_mut().push_encoded_constant(tensor, encoding, draft.location.clone()));
        Ok(())
    }

    /// Makes an operand of the attribute `key`, which is 0 if it is left out.
    fn append_scalar(&mut self, draft: &mut Draft, key: &str, like: &Type) -> Result<(), Error> {
        let value = draft.take(key, Attribute::int)?.unwrap_or(0);
        self.append(draft, key, &[value], like)
    }

    fn append_shape(&mut self, draft: &mut Draft, key: &str) -> Result<(), Error> {
        let entries = draft.require(key, Attribute::ints)?;
        draft.operands.push(self.shape(&entries, draft));
        Ok(())
    }

    /// Like `append_shape`, for the sizes of `result`, which gives those that the attribute leaves open.
    fn append_sizes(&mut self, draft: &mut Draft, key: &str, result: &Type) -> Result<(), Error> {
        let mut entries = draft.require(key, Attribute::ints)?;
        for (axis, entry) in
            entries.iter_mut().enumerate().filter(|(_, entry)| matches!(entry, &&mut (INFERRED | i64::MIN)))
        {
            *entry = result.shape().get(axis).map_or(INFERRED, |&size| size_entry(size));
        }
        draft.operands.push(self.shape(&entries, draft));
        Ok(())
    }

    fn reshape(&mut self, value: ValueId, dims: &[usize], draft: &Draft) -> ValueId {
        let from = self.ty(value);
        let (ty, location) = (Type::new(from.element(), dims).with_encoding(from.encoding()), draft.location.clone());
        if let Some(tensor) = self.nest.graph().constant(value).filter(|_| ty.is_static()) {
            let tensor = tensor.reshaped(dims);
            return self.nest.graph_mut().push_encoded_constant(tensor, ty.encoding(), location);
        }
        let shape = self.shape(&dims.iter().copied().map(size_entry).collect::<Vec<_>>(), draft);
        self.nest.graph_mut().push_op(OpKind::Reshape, vec![value, shape], Attributes::new(), ty, location)
    }

    /// An elementwise operator once broadcast an operand of lower rank, as NumPy does.
    fn equalize_ranks(&mut self, draft: &mut Draft) {
        use OpKind::*;
        let count = match draft.kind {
            Select => 3,
            Add | Sub | Mul | Intdiv | Pow | Maximum | Minimum | Equal | Greater | GreaterEqual => 2,
            BitwiseAnd | BitwiseOr | BitwiseXor | LogicalAnd | LogicalOr | LogicalXor => 2,
            ArithmeticRightShift | LogicalLeftShift | LogicalRightShift => 2,
            _ => 0,
        };
        let types: Vec<Type> = draft.operands.iter().take(count).map(|&operand| self.ty(operand)).collect();
        let rank = types.iter().filter_map(Type::rank).max().unwrap_or(0);
        for (index, ty) in types.iter().enumerate().filter(|(_, ty)| ty.rank().is_some_and(|own| own < rank)) {
            let dims = [&vec![1; rank - ty.shape().len()], ty.shape()].concat();
            draft.operands[index] = self.reshape(draft.operands[index], &dims, draft);
        }
    }

    /// The padding was a tensor of pairs. The value was of rank 0, or left out to mean the zero point.
    fn pad(&mut self, draft: &mut Draft, input: &Type) -> Result<(), Error> {
        let old_padding = self.ty(draft.operands[1]).element() != ElementType::Shape;
        if old_padding {
            let entries = self.known(draft, draft.operands[1], "padding")?;
            draft.operands[1] = self.shape(&entries, draft);
        }
        let Some(&value) = draft.operands.get(2) else { return self.append_scalar(draft, "input_zp", input) };
        let had_zero_point = draft.take("input_zp", Attribute::int)?.is_some();
        if (old_padding || had_zero_point || self.pre_1_0 == Some(true)) && self.ty(value).rank() == Some(0) {
            draft.operands[2] = self.reshape(value, &[1], draft);
        }
        Ok(())
    }

    fn rescale(&mut self, draft: &mut Draft, input: &Type, result: &Type) -> Result<(), Error> {
        if draft.operands.len() == 1 {
            let scale32 = draft.attributes.get("scale32").and_then(Attribute::flag) != Some(false);
            let multiplier = if scale32 { ElementType::I32 } else { ElementType::I16 };
            for (key, element) in [("multiplier", multiplier), ("shift", ElementType::I8)] {
                let values = draft.require(key, Attribute::ints)?;
                self.append(draft, key, &values, &Type::unranked(element))?;
            }
        }
        for (zero_point, key, ty) in [("input_zp", "input_unsigned", input), ("output_zp", "output_unsigned", result)] {
            // The type alone could say that a side is unsigned.
            let unsigned = draft.take(key, Attribute::flag)?.unwrap_or(false) || ty.is_unsigned();
            draft.attributes.insert(key, flag(unsigned));
            let encoding = if unsigned { Encoding::Unsigned } else { Encoding::Signless };
            let value = draft.require(zero_point, Attribute::int)?;
            let (min, max) = int_range(&ty.clone().with_encoding(encoding));
            let outside = || format!("{zero_point} must be from {min} to {max}, found {value}");
            ensure!((min..=max).contains(&value), draft.invalid(outside()));
            self.append(draft, zero_point, &[ty.element().wrap(value)], &Type::unranked(ty.element()))?;
        }
        if let Some(double) = draft.take("double_round", Attribute::flag)? {
            let mode = if double { "DOUBLE_ROUND" } else { "SINGLE_ROUND" };
            draft.attributes.insert("rounding_mode", Attribute::Text(mode.as_bytes().into()));
        }
        Ok(())
    }

    /// `fully_connected` is a convolution of images of one pixel.
    pub(super) fn fully_connected(&mut self, mut draft: Draft) -> Result<ValueId, Error> {
        let location = draft.location;
        let invalid =
            |rule: String| Error::InvalidOperator { name: "fully_connected", location: location.clone(), rule };
        let (&[input, weight, _], [result]) = (&draft.operands[..], &draft.results[..]) else {
            return Err(invalid("it must have 3 operands and 1 result".into()));
        };
        let (input_type, weight_type, result) = (self.ty(input), self.ty(weight), result.clone());
        let (&[batch, channels], &[outputs, inputs]) = (input_type.shape(), weight_type.shape()) else {
            return Err(invalid(format!("input and weight must have rank 2, found {input_type} and {weight_type}")));
        };
        let agree = |a: usize, b: usize| a == b || a == Type::DYNAMIC || b == Type::DYNAMIC;
        let fits = result.rank().is_none()
            || matches!(*result.shape(), [rows, columns] if agree(rows, batch) && agree(columns, outputs));
        let mismatch = || format!("{input_type} times the transpose of {weight_type} is not a {result}");
        ensure!(fits && agree(channels, inputs), invalid(mismatch()));

        // The unknown size is the greatest, so the least of two is the one that is known.
        let channels = channels.min(inputs);
        draft.operands[0] = self.reshape(input, &[batch, 1, 1, channels], &draft);
        draft.operands[1] = self.reshape(weight, &[outputs, 1, 1, inputs], &draft);
        draft.results[0] = Type::new(result.element(), &[batch, 1, 1, outputs]).with_encoding(result.encoding());
        for (key, values) in [("pad", &[0; 4][..]), ("stride", &[1; 2]), ("dilation", &[1; 2])] {
            draft.attributes.insert(key, Attribute::Ints(Rc::from(values)));
        }
        self.upgrade(&mut draft)?;
        let shape = self.shape(&[size_entry(batch), size_entry(outputs)], &draft);
        let product = self.add(draft, Vec::new())?[0];
        let graph = self.nest.graph_mut();
        Ok(graph.push_op(OpKind::Reshape, vec![product, shape], Attributes::new(), result, location.clone()))
    }
}

fn size_entry(size: usize) -> i64 {
    i64::try_from(size).unwrap_or(INFERRED)
}

/// The least and the greatest value of an integer type, read as its encoding says.
fn int_range(ty: &Type) -> (i64, i64) {
    let (min, max) = ty.element().int_range();
    if ty.is_unsigned() { (0, max.saturating_mul(2).saturating_add(1)) } else { (min, max) }
}

/// There were bounds for integers and for floats, each of a wide type.
fn clamp(draft: &mut Draft, result: &Type) -> Result<(), Error> {
    let element = Element { unsigned: result.is_unsigned(), ..Element::plain(result.element()) };
    let float = |value: &Attribute| match *value {
        Attribute::Number(bits, written) => float_from_bits(written.ty, bits),
        _ => None,
    };
    for (int_key, float_key, key) in [("min_int", "min_fp", "min_val"), ("max_int", "max_fp", "max_val")] {
        let (int, float) = (draft.require(int_key, Attribute::int)?, draft.require(float_key, float)?);
        let bits = float_to_bits(element.ty, float).unwrap_or_else(|| {
            let (min, max) = int_range(result);
            element.ty.wrap(int.clamp(min, max))
        });
        draft.attributes.insert(key, Attribute::Number(bits, element));
    }
    Ok(())
}

/// `out_shape` repeated the shape of the result, with -1 for what it did not know.
fn out_shape(draft: &mut Draft, result: &Type) -> Result<(), Error> {
    let Some(entries) = draft.take("out_shape", Attribute::ints)? else { return Ok(()) };
    let differs = |(&entry, &size): (&i64, &usize)| entry >= 0 && size != Type::DYNAMIC && entry != size_entry(size);
    let fits = !entries.iter().zip(result.shape()).any(differs);
    ensure!(fits, draft.invalid(format!("out_shape is {entries:?}, but the result is a {result}")));
    Ok(())
}
