//! Describes the inputs and outputs of a graph.

use tosajit_frontend as frontend;
use tosajit_image::{Port, Scale, Tensor};
use tosajit_lower::plan::tensor_of;

use super::signs;
use crate::tensor::Interface;
use crate::{ElementType, Error, TensorInfo};

const _: () = assert!(TensorInfo::DYNAMIC == frontend::Type::DYNAMIC);

/// A port whose shape may not be known yet.
struct Declared<'a> {
    name: &'a str,
    ty: &'a frontend::Type,
    unsigned: bool,
    read_as_signed: bool,
    quantization: Option<frontend::Quantization>,
}

impl<'a> Declared<'a> {
    fn plain(name: &'a str, ty: &'a frontend::Type) -> Self {
        Self { name, ty, unsigned: false, read_as_signed: false, quantization: None }
    }

    fn describe(self) -> Result<TensorInfo, Error> {
        use frontend::ElementType::{I4, I8, I16, I32};
        let Self { name, ty, unsigned, read_as_signed, quantization } = self;
        let scale = quantization.filter(|_| matches!(ty.element(), I4 | I8 | I16 | I32));
        let scale = scale.map(|given| Scale { step: given.scale.0 as f32, zero_point: given.zero_point });
        let tensor = if ty.is_static() { tensor_of(ty) } else { tensor_of(&frontend::Type::new(ty.element(), &[])) };
        let info = TensorInfo::of_port(&Port { name: name.into(), tensor, unsigned, read_as_signed, scale })?;
        Ok(if ty.is_static() { info } else { info.opened(ty.rank().map(|_| ty.shape().into())) })
    }
}

impl TensorInfo {
    /// `ty` is of a verified graph.
    pub(crate) fn new(name: &str, ty: &frontend::Type) -> Result<Self, Error> {
        Declared::plain(name, ty).describe()
    }

    /// It must be static.
    pub(super) fn to_port(&self) -> Port {
        let element = ElementType::name(self.element_type()).into();
        Port {
            name: self.name().into(),
            tensor: Tensor { element, shape: self.shape().into(), bytes: self.byte_len() },
            unsigned: self.is_unsigned(),
            read_as_signed: self.is_read_as_signed(),
            scale: self.quantization().map(|given| Scale { step: given.scale, zero_point: given.zero_point }),
        }
    }
}

impl Interface {
    /// That of `graph`, which is `source` or a rewritten form of it. Rewrites keep only what the bits mean, so `source`
    /// says how the inputs are read.
    pub(super) fn of(graph: &frontend::Graph, source: &frontend::Graph) -> Result<Self, Error> {
        // Rewrites may have made two ports of a block-scaled one.
        let signs = source.inputs().iter().zip(signs::read_as_signed(source)).flat_map(|(port, signed)| {
            [signed].into_iter().chain(source.element(port.value).is_scaled().then_some(false))
        });
        let list = |ports: &[frontend::Port], signs: &mut dyn Iterator<Item = bool>| {
            let mut all = Vec::new();
            for (port, scales) in ports.iter().zip(frontend::names_of_scales(graph, ports)) {
                let (ty, read_as_signed) = (graph.ty(port.value), signs.next() == Some(true));
                let (values, unsigned, quantization) =
                    (ty.with_element(ty.element().values()), port.unsigned, port.quantization);
                all.push(
                    Declared { name: &port.name, ty: &values, unsigned, read_as_signed, quantization }.describe()?,
                );
                if let Some(name) = scales {
                    signs.next();
                    all.push(TensorInfo::new(&name, &ty.scales())?);
                }
            }
            Ok::<_, Error>(all)
        };
        Ok(Self {
            inputs: list(graph.inputs(), &mut { signs })?,
            outputs: list(graph.outputs(), &mut std::iter::empty())?,
        })
    }

    /// That of a function whose operators are not known yet. It may read any signed input as signed.
    #[cfg(feature = "tflite")]
    pub(super) fn declared(ports: &frontend::DeclaredPorts) -> Result<Self, Error> {
        use frontend::ElementType::{I8, I16, I32, I64};
        let list = |ports: &[frontend::DeclaredPort], are_inputs: bool| {
            let describe = |frontend::DeclaredPort { name, ty, quantized }: &frontend::DeclaredPort| {
                let read_as_signed = are_inputs && !ty.is_unsigned() && matches!(ty.element(), I8 | I16 | I32 | I64);
                let quantization = quantized.as_deref().and_then(frontend::Quantization::from_mlir);
                Declared { name, ty, unsigned: ty.is_unsigned(), read_as_signed, quantization }.describe()
            };
            ports.iter().map(describe).collect::<Result<_, _>>()
        };
        Ok(Self { inputs: list(&ports.inputs, true)?, outputs: list(&ports.outputs, false)? })
    }

    /// The shapes of the inputs, if all are static.
    pub(super) fn static_shapes(&self) -> Option<Vec<&[usize]>> {
        self.inputs.iter().map(|input| input.is_static().then(|| input.shape())).collect()
    }
}
