//! The text form of the loop IR, for people to read.

use std::fmt::{self, Display, Formatter};

use super::{Address, Elem, Kernel, Op, Stmt, Type, Value, Var};
use crate::text::{joined, snake_case};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Var {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "i{}", self.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", snake_case(self.elem), self.lanes)
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.buffer {
            Address::MATRIX => write!(f, "matrix[{}", self.offset)?,
            buffer => write!(f, "b{buffer}[{}", self.offset)?,
        }
        for term in &*self.terms {
            write!(f, " + {}*{}", term.stride, term.var)?;
            if term.pullback != 0 {
                write!(f, " - {}*last({})", term.pullback, term.var)?;
            }
        }
        write!(f, "]")
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let buffers = self.buffers.iter().enumerate().map(|(index, buffer)| {
            format!("b{index}: {}{} bytes", if buffer.written { "out " } else { "" }, buffer.bytes)
        });
        writeln!(f, "kernel({}) {{", buffers.collect::<Vec<_>>().join(", "))?;
        block(f, self, &self.body, 2)?;
        writeln!(f, "}}")
    }
}

fn block(f: &mut Formatter<'_>, kernel: &Kernel, body: &[Stmt], indent: usize) -> fmt::Result {
    for stmt in body {
        write!(f, "{:indent$}", "")?;
        match stmt {
            Stmt::Let(value, op) => {
                let ty = kernel.type_of(*value);
                writeln!(f, "{value}: {ty} = {}", operation(op, ty))?;
            }
            Stmt::Store { address, stride, value } => {
                writeln!(f, "store {address}{}, {value}", unless_dense(*stride, kernel.type_of(*value)))?;
            }
            Stmt::Prefetch(address) => writeln!(f, "prefetch {address}")?,
            Stmt::Index { var, address } => writeln!(f, "{var} = index {address} max {}", kernel.var_max[var.0])?,
            Stmt::Check { indices, max } => writeln!(f, "check {indices} max {max}")?,
            Stmt::ClearMatrix => writeln!(f, "clear matrix")?,
            Stmt::OuterProduct { quarter, a, b, subtracts } => {
                writeln!(f, "matrix quarter {quarter} {}= outer_product {a}, {b}", if *subtracts { '-' } else { '+' })?;
            }
            Stmt::MatrixRow { value, row } => writeln!(f, "{value}: {} = {row}", kernel.type_of(*value))?,
            Stmt::Loop(inner) => {
                let parallel = if inner.parallel { "parallel " } else { "" };
                write!(f, "{parallel}for {} in 0..{}", inner.var, kernel.var_max[inner.var.0] + 1)?;
                let carried: Vec<_> = inner.carried.iter().map(|c| format!("{} = {}", c.value, c.initial)).collect();
                if !carried.is_empty() {
                    write!(f, " carrying {}", carried.join(", "))?;
                }
                writeln!(f, " {{")?;
                block(f, kernel, &inner.body, indent + 2)?;
                if !carried.is_empty() {
                    writeln!(f, "{:indent$}  next {}", "", list(inner.carried.iter().map(|carried| carried.next)))?;
                }
                writeln!(f, "{:indent$}}}", "")?;
            }
        }
    }
    Ok(())
}

fn operation(op: &Op, ty: Type) -> String {
    let operands = list(op.operands());
    match op {
        Op::Splat(bits) if ty.elem == Elem::F32 => format!("splat {:?}", f32::from_bits(*bits as u32)),
        Op::Splat(bits) if ty.elem == Elem::F64 => format!("splat {:?}", f64::from_bits(*bits as u64)),
        Op::Splat(bits) => format!("splat {bits}"),
        Op::Load { address, stride } => format!("load {address}{}", unless_dense(*stride, ty)),
        Op::LoadRepeated { address, period } => format!("load_repeated {address} period {period}"),
        Op::Gather { address, stride, max, .. } => format!("gather {address}, {operands} stride {stride} max {max}"),
        Op::LoadTable(address) => format!("load_table {address}"),
        Op::Lookup { .. } => format!("lookup {operands}"),
        Op::Repeat { first, period, .. } => format!("repeat {operands}[{first}..{}]", first + period),
        Op::Extract { first, .. } => format!("extract {operands}[{first}..{}]", first + ty.lanes),
        Op::Concat(_) => format!("concat {operands}"),
        Op::Fill { .. } => format!("fill {operands}"),
        Op::Interleave { unit, .. } => format!("interleave {operands} unit {unit}"),
        Op::Shuffle { picks, .. } => format!("shuffle {operands} picks {picks:?}"),
        Op::Demote(_) => format!("demote {operands}"),
        Op::Round(half, _) => format!("round_to_{} {operands}", snake_case(half)),
        Op::Bitcast(_) => format!("bitcast {operands}"),
        Op::Widen(_) => format!("widen {operands}"),
        Op::Narrow { .. } => format!("narrow_sat {operands}"),
        Op::Unary(op, _) => format!("{} {operands}", snake_case(op)),
        Op::Binary(op, ..) => format!("{} {operands}", snake_case(op)),
        Op::Select { compare, .. } => format!("select_{} {operands}", snake_case(compare)),
        Op::Dot { .. } => format!("dot {operands}"),
        Op::PairSums(..) => format!("pair_sums {operands}"),
        Op::MatrixDot { .. } => format!("matrix_dot {operands}"),
    }
}

fn unless_dense(stride: i64, ty: Type) -> String {
    if stride == ty.elem.bytes() as i64 { String::new() } else { format!(" stride {stride}") }
}

fn list(values: impl IntoIterator<Item = Value>) -> String {
    joined(values, ", ")
}
