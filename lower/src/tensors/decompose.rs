//! Walks a TOSA graph and turns each operator into primitives.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tosajit_frontend::{self as frontend, AttrName, ElementType, Graph, Op, OpKind, ValueId};

use super::elementwise::ByteFunction;
use super::{Def, Id, Tensor, Tensors, Window, immediate_values};
use crate::expr::Range;
use crate::formula::range_of;
use crate::ir::Elem;
use crate::layout::Layout;
use crate::{Error, Target};

/// Padding is stored, so it is limited. This keeps all arithmetic on addresses far from overflow.
const MAX_BYTES: usize = 1 << 34;

pub fn decompose<'a>(graph: &'a Graph, target: &'a Target) -> Result<Tensors<'a>, Error> {
    let mut users = vec![Users::None; graph.value_count()];
    for op in graph.ops() {
        for operand in &op.operands {
            let user = &mut users[operand.index()];
            *user = if matches!(user, Users::None) { Users::One(op) } else { Users::Many };
        }
    }
    graph.outputs().iter().for_each(|port| users[port.value.index()] = Users::Many);
    let mut decomposer = Decomposer {
        graph,
        target,
        users,
        tensors: Tensors::default(),
        ids: vec![None; graph.value_count()],
        byte_functions: FxHashMap::default(),
        origin: None,
    };

    for (index, port) in graph.inputs().iter().enumerate() {
        let id = decomposer.add_like(port.value, Def::Input(index));
        decomposer.ids[port.value.index()] = Some(id);
        decomposer.tensors.inputs.push(id);
    }
    for op in graph.ops().iter().filter(|op| graph.constant(op.result()).is_none()) {
        decomposer.origin = Some(op);
        let id = decomposer.operator(op)?;
        decomposer.ids[op.result().index()] = Some(id);
        // A table that reached past a shared tensor would only be one more reader of what came before it.
        if matches!(decomposer.users[op.result().index()], Users::Many) && decomposer.tensors[id].elem == Elem::I8 {
            decomposer.byte_functions.remove(&id);
        }
    }
    decomposer.origin = None;
    let mut is_output = rustc_hash::FxHashSet::default();
    for port in graph.outputs() {
        let mut id = decomposer.id(port.value);
        if matches!(decomposer.tensors[id].def, Def::Input(_) | Def::Constant { .. }) || !is_output.insert(id) {
            id = decomposer.add_like(port.value, Def::Map { operands: vec![id], formula: Rc::new(|_, x| x[0]) });
        }
        decomposer.tensors.outputs.push(id);
    }
    Ok(decomposer.tensors)
}

#[derive(Clone, Copy)]
pub(super) enum Users<'a> {
    None,
    One(&'a Op),
    Many,
}

pub(super) struct Decomposer<'a> {
    pub graph: &'a Graph,
    pub target: &'a Target,
    pub users: Vec<Users<'a>>,
    pub tensors: Tensors<'a>,
    pub byte_functions: FxHashMap<Id, ByteFunction>,
    ids: Vec<Option<Id>>,
    origin: Option<&'a Op>,
}

pub(super) fn elem_of(element: ElementType) -> Elem {
    match element {
        ElementType::Bool | ElementType::I8 => Elem::I8,
        ElementType::I16 => Elem::I16,
        ElementType::I32 => Elem::I32,
        ElementType::F32 => Elem::F32,
        _ => Elem::I64,
    }
}

impl<'a> Decomposer<'a> {
    fn operator(&mut self, op: &'a Op) -> Result<Id, Error> {
        self.check_types(op)?;
        match op.kind {
            OpKind::Identity | OpKind::Reshape => Ok(self.id(op.operands[0])),
            OpKind::Reverse | OpKind::Slice | OpKind::Tile | OpKind::Transpose => Ok(self.rearrange(op)),
            OpKind::Concat => Ok(self.concat(op)),
            OpKind::Pad => Ok(self.pad(op)),
            OpKind::Gather | OpKind::RowGather => Ok(self.gather(op)),
            OpKind::Scatter => Ok(self.scatter(op)),
            OpKind::Resize => Ok(self.resize(op)),
            OpKind::Conv2d => self.conv2d(op),
            OpKind::DepthwiseConv2d => self.depthwise_conv2d(op),
            OpKind::Matmul => self.matmul(op),
            OpKind::AvgPool2d => self.avg_pool2d(op),
            OpKind::MaxPool2d => self.max_pool2d(op),
            OpKind::Argmax => Ok(self.argmax(op)),
            OpKind::ReduceAll
            | OpKind::ReduceAny
            | OpKind::ReduceMax
            | OpKind::ReduceMin
            | OpKind::ReduceProduct
            | OpKind::ReduceSum => Ok(self.reduction(op)),
            OpKind::Rescale => Ok(self.rescale(op)),
            OpKind::Table => Ok(self.table(op)),
            _ => self.elementwise(op),
        }
    }

    /// Kernels move 64-bit elements, and convert between them and narrower integers, but do not compute with them.
    fn check_types(&self, op: &Op) -> Result<(), Error> {
        use ElementType::{Bool, F32, I32, I48, I64};
        use OpKind::*;
        let (input, output) = (self.graph.element(op.operands[0]), self.graph.element(op.result()));
        let supported = match op.kind {
            _ if input == I48 => false,
            Identity | Reshape | Reverse | Slice | Tile | Transpose | Concat | Pad | Gather | RowGather | Scatter => {
                true
            }
            Argmax => input != I64,
            Cast if op.flag(AttrName::InputUnsigned) && (input, output) == (I32, I64) => false,
            Cast => !matches!((input, output), (I64, Bool | F32) | (F32, I64)),
            _ => input != I64 && output != I64,
        };
        if supported { Ok(()) } else { Err(Error::unsupported(op, "arithmetic wider than 32 bits is not supported")) }
    }

    pub fn id(&mut self, value: ValueId) -> Id {
        self.ids[value.index()].unwrap_or_else(|| {
            let data = self.graph.constant(value).expect("other values are decomposed before their uses");
            let id = self.constant(data.clone(), false);
            self.ids[value.index()] = Some(id);
            id
        })
    }

    pub fn add(&mut self, len: usize, elem: Elem, range: Range, def: Def<'a>) -> Id {
        let origin = self.origin.filter(|_| !matches!(def, Def::Constant { .. }));
        self.tensors.all.push(Tensor { len, elem, range, def, origin });
        Id(self.tensors.all.len() - 1)
    }

    /// Adds a tensor with the type of `value`.
    pub fn add_like(&mut self, value: ValueId, def: Def<'a>) -> Id {
        let element = self.graph.element(value);
        self.add(self.graph.shape(value).iter().product(), elem_of(element), range_of(element), def)
    }

    /// Adds a tensor with the elements of `like`.
    pub fn add_moved(&mut self, like: Id, len: usize, def: Def<'a>) -> Id {
        self.add(len, self.tensors[like].elem, self.tensors[like].range, def)
    }

    pub fn constant(&mut self, data: frontend::Tensor, parameter: bool) -> Id {
        self.add(data.len(), elem_of(data.element()), range_of(data.element()), Def::Constant { data, parameter })
    }

    pub fn ints(&mut self, values: impl IntoIterator<Item = i64>) -> Id {
        let values: Vec<i64> = values.into_iter().collect();
        self.constant(frontend::Tensor::from_ints(ElementType::I32, &[values.len()], values), true)
    }

    pub fn floats(&mut self, values: impl IntoIterator<Item = f64>) -> Id {
        let values: Vec<f64> = values.into_iter().collect();
        self.constant(frontend::Tensor::from_floats(ElementType::F32, &[values.len()], values), true)
    }

    /// The data of `value` if it is a constant, or a reshaped one.
    pub fn data(&mut self, value: ValueId) -> Option<frontend::Tensor> {
        let id = self.id(value);
        if let Def::Constant { data, .. } = &self.tensors[id].def { Some(data.clone()) } else { None }
    }

    /// The entries of a shape operand, which verification has found constant.
    pub fn shape_operand(&self, value: ValueId) -> Vec<i64> {
        self.graph.constant(value).expect("shape operands are constant").ints()
    }

    /// An operand such as a bias or a multiplier, repeated along the last axis of a tensor of `len` elements.
    pub fn parameter(&mut self, value: ValueId, len: usize) -> Id {
        let id = match self.data(value) {
            Some(data) => self.constant(data, true),
            None => self.id(value),
        };
        self.repeated(id, len)
    }

    /// `id`, over and over until there are `len` elements.
    pub fn repeated(&mut self, id: Id, len: usize) -> Id {
        self.spread(id, len / self.tensors[id].len, 1)
    }

    /// `id` as the middle axis of a tensor of shape `[outer, _, inner]`.
    pub fn spread(&mut self, id: Id, outer: usize, inner: usize) -> Id {
        self.view(id, Layout::new([(outer, 0), (self.tensors[id].len, 1), (inner, 0)], 0))
    }

    pub fn view(&mut self, source: Id, layout: Layout) -> Id {
        let len = layout.len();
        match &self.tensors[source].def {
            _ if layout == Layout::dense(self.tensors[source].len) => source,
            Def::Constant { data, .. } if data.is_splat() || data.len() == 1 => {
                self.constant(data.splat(&[len]), false)
            }
            _ => self.add_moved(source, len, Def::View { source, layout }),
        }
    }

    pub fn zero_point(&mut self, op: &Op, operand: usize) -> Result<i32, Error> {
        let data = self
            .data(op.operands[operand])
            .ok_or_else(|| Error::unsupported(op, "its zero points must be constant"))?;
        // A float zero point is zero, of either sign.
        Ok(if data.element().is_float() { 0 } else { immediate_values(&data)[0] })
    }

    pub fn shape4(&self, value: ValueId) -> [usize; 4] {
        std::array::from_fn(|axis| self.graph.shape(value)[axis])
    }

    /// The window of a pool or a convolution.
    pub fn window(&self, op: &Op, kernel: [usize; 2], fill: i32) -> Result<Window, Error> {
        let dilated = op.attributes.get(AttrName::Dilation).is_some();
        let window = Window {
            input: self.shape4(op.operands[0]),
            output: self.shape4(op.result()),
            kernel,
            stride: sizes(op.ints(AttrName::Stride)),
            dilation: if dilated { sizes(op.ints(AttrName::Dilation)) } else { [1, 1] },
            pad: sizes(op.ints(AttrName::Pad)),
            fill,
        };
        let [n, h, w, _] = window.padded_shape();
        match [n, h, w, window.input[3].max(window.output[3])].into_iter().try_fold(4, usize::checked_mul) {
            Some(..=MAX_BYTES) => Ok(window),
            _ => Err(Error::unsupported(op, "its padded input has more than 2^32 elements")),
        }
    }
}

pub(super) fn sizes<const N: usize>(values: &[i64]) -> [usize; N] {
    std::array::from_fn(|index| values[index] as usize)
}
