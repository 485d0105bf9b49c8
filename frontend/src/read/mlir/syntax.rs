//! MLIR as text and bytecode both decode to it: operations, attributes and types, with no meaning given to them yet.
//!
//! Attributes and types are cheap to clone, since a file may refer to one from many places. What the graph has no use
//! for is kept as `Other`, and is an error only where it is needed.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::graph::{ElementType, Encoding, Location, SharedBytes, Tensor, Type};

/// How deep regions, attributes, types and lists of constants may nest, which bounds the stack.
pub(super) const MAX_DEPTH: usize = 64;
/// The most dimensions of a type that is read. It is twice what any level of TOSA allows.
pub(super) const MAX_DIMENSIONS: usize = 64;

#[derive(Default)]
pub(super) struct Module {
    pub operations: Vec<Operation>,
    /// The type of each value.
    pub types: Vec<MlirType>,
    /// The data that an [`Attribute::Resource`] names.
    pub resources: FxHashMap<Rc<[u8]>, SharedBytes>,
    /// Whether comments or source locations were passed over.
    pub has_remarks: bool,
}

/// An index into [`Module::types`]. An operand is always defined before its use, in the same block or around it.
pub(super) type Value = usize;

pub(super) struct Operation {
    /// With its dialect: `tosa.add`.
    pub name: Rc<str>,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    /// Properties and attributes alike.
    pub attributes: Dictionary,
    pub regions: Vec<Block>,
    pub location: Location,
}

/// A region, which in TOSA has one block.
#[derive(Default)]
pub(super) struct Block {
    pub arguments: Vec<Value>,
    pub operations: Vec<Operation>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Element {
    /// For a quantized type, the type that stores it.
    pub ty: ElementType,
    pub unsigned: bool,
    pub quantized: bool,
}

impl Element {
    pub(super) const fn plain(ty: ElementType) -> Self {
        Self { ty, unsigned: false, quantized: false }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        let signless = name.strip_prefix(['u', 's']).filter(|rest| rest.starts_with('i')).unwrap_or(name);
        Some(Self { ty: ElementType::from_name(signless)?, unsigned: name.starts_with('u'), quantized: false })
    }

    /// The type that a quantized type of `bits` is stored in.
    pub(super) fn storage(bits: u64, unsigned: bool) -> Option<Self> {
        Some(Self { ty: ElementType::from_name(&format!("i{bits}"))?, unsigned, quantized: true })
    }
}

/// A quantized element type with its parameters, as text; none for any other, and for one that cannot be written back.
///
/// Operators do not read the parameters, and they have many spellings, so they take no part in comparing types.
#[derive(Clone, Default)]
pub(super) struct QuantizedText(pub Option<Arc<str>>);

impl PartialEq for QuantizedText {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for QuantizedText {}

/// The type of a tensor or of a shape.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct ValueType {
    pub element: Element,
    /// None for an unranked tensor.
    pub dims: Option<Vec<usize>>,
    /// The type of a block-scaled constant's data holds its scales.
    pub scales: Option<Rc<Tensor>>,
    pub quantized: QuantizedText,
}

impl ValueType {
    /// The constant of this type that has these `values`.
    pub(super) fn constant(&self, values: Tensor) -> Tensor {
        let none = || Tensor::from_bytes(ElementType::F8E8M0, &[0], Vec::new());
        if self.element.ty.is_scaled() {
            values.with_scales(self.scales.as_deref().map_or_else(none, Tensor::clone))
        } else {
            values
        }
    }

    /// The type in the graph.
    pub(super) fn ty(&self) -> Type {
        let encoding = match self.element {
            Element { quantized: true, unsigned, .. } => Encoding::Quantized { unsigned },
            Element { unsigned: true, .. } => Encoding::Unsigned,
            _ => Encoding::Signless,
        };
        let element = self.element.ty;
        self.dims.as_ref().map_or(Type::unranked(element), |dims| Type::new(element, dims)).with_encoding(encoding)
    }
}

#[derive(PartialEq, Eq)]
pub(super) struct FunctionType {
    pub operands: Vec<MlirType>,
    pub results: Vec<MlirType>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum MlirType {
    Element(Element),
    /// A block-scaled element type with the scales of a constant.
    Scaled(Element, Rc<Tensor>),
    Quantized(Element, QuantizedText),
    Value(Rc<ValueType>),
    Function(Rc<FunctionType>),
    /// The name of a type, or of a tensor's element type, that no graph has.
    Other(Rc<str>),
}

impl MlirType {
    pub(super) fn tensor(element: Self, dims: Option<Vec<usize>>) -> Self {
        let value = |element, scales, quantized| Self::Value(Rc::new(ValueType { element, dims, scales, quantized }));
        match element {
            Self::Element(element) => value(element, None, QuantizedText::default()),
            Self::Scaled(element, scales) => value(element, Some(scales), QuantizedText::default()),
            Self::Quantized(element, text) => value(element, None, text),
            Self::Other(_) => element,
            _ => Self::Other("tensor of tensors".into()),
        }
    }
}

impl fmt::Display for MlirType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Element(element) | Self::Scaled(element, _) | Self::Quantized(element, _) => {
                write!(f, "{}{}", if element.unsigned { "u" } else { "" }, element.ty)
            }
            Self::Value(value) => {
                write!(f, "{}{}", if value.element.quantized { "quantized " } else { "" }, value.ty())
            }
            Self::Function(_) => f.write_str("function"),
            Self::Other(name) => f.write_str(name),
        }
    }
}

#[derive(Clone)]
pub(super) enum Attribute {
    /// The bits of a number or of a truth value, sign-extended.
    Number(i64, Element),
    /// A string, a symbol, a bare word, or the `Y` of `#tosa.x<Y>`: the spellings of names and enums.
    Text(Rc<[u8]>),
    Type(MlirType),
    Array(Rc<[Attribute]>),
    /// `array<i64: ...>`.
    Ints(Rc<[i64]>),
    /// `{...}`, or the fields of `#tosa.conv_quant<...>` and its like.
    Dictionary(Rc<Dictionary>),
    Dense(Rc<(Tensor, Element)>),
    /// `dense_resource<name>`. Its data comes at the end of the text.
    Resource(Rc<[u8]>, Rc<ValueType>),
    /// A description of anything else.
    Other(Rc<str>),
}

impl Attribute {
    pub(super) fn int(&self) -> Option<i64> {
        match *self {
            Self::Number(_, element) if element.ty.is_float() => None,
            Self::Number(bits, element) if element.unsigned => i64::try_from(element.ty.zero_extend(bits)).ok(),
            Self::Number(bits, _) => Some(bits),
            _ => None,
        }
    }

    pub(super) fn ints(&self) -> Option<Vec<i64>> {
        match self {
            Self::Ints(values) => Some(values.to_vec()),
            Self::Array(items) => items.iter().map(Self::int).collect(),
            _ => None,
        }
    }

    pub(super) fn flag(&self) -> Option<bool> {
        match *self {
            Self::Number(bits, Element { ty: ElementType::Bool, .. }) => Some(bits != 0),
            _ => None,
        }
    }

    pub(super) fn text(&self) -> Option<String> {
        if let Self::Text(bytes) = self { Some(String::from_utf8_lossy(bytes).into_owned()) } else { None }
    }

    /// The work of converting this attribute.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Text(bytes) => bytes.len(),
            Self::Array(items) => items.len(),
            Self::Ints(values) => values.len(),
            Self::Dictionary(dictionary) => dictionary.0.len(),
            _ => 1,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Dictionary(pub Vec<(Rc<str>, Attribute)>);

impl Dictionary {
    pub(super) fn get(&self, key: &str) -> Option<&Attribute> {
        self.0.iter().find_map(|(found, value)| (**found == *key).then_some(value))
    }

    pub(super) fn text(&self, key: &str) -> Option<String> {
        self.get(key)?.text()
    }

    pub(super) fn insert(&mut self, key: &str, value: Attribute) {
        self.0.push((key.into(), value));
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<Attribute> {
        let index = self.0.iter().position(|(found, _)| **found == *key)?;
        Some(self.0.remove(index).1)
    }
}
