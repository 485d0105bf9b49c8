//! Prints MLIR text.

mod attributes;
mod literal;

use std::fmt::{self, Display};
use std::io::Write;

use self::attributes::attributes;
use self::literal::{Dense, Quoted, Symbol, element_name, joined};
use super::WriteError;
use crate::graph::{AttrName, ElementType, Graph, Op, Port, Tensor, Type, ValueId, Variable};
use crate::operators::OpKind;

/// A spelling of the TOSA dialect. LLVM 22 and 24 do not read each other's; both read the generic form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Llvm22,
    Llvm24,
    Generic,
}

/// Writes a module whose one function is the verified `graph`.
pub fn write_text(graph: &Graph, syntax: Syntax, out: &mut dyn Write) -> Result<(), WriteError> {
    let too_new = || WriteError::Inexpressible("LLVM 22 has no block-scaled types: write for LLVM 24".into());
    ensure!(syntax != Syntax::Llvm22 || !graph.has_type(|ty| ty.element().is_scaled()), too_new());
    let mut printer = Printer { out, syntax, indent: 0, arguments: 0, results: 0 };
    let generic = syntax == Syntax::Generic;
    printer.open(if generic { "\"builtin.module\"() ({" } else { "module {" })?;
    graph.variables().iter().try_for_each(|variable| printer.variable(variable))?;
    printer.function(graph)?;
    printer.close(if generic { "}) : () -> ()" } else { "}" })
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    syntax: Syntax,
    indent: usize,
    /// How many of each are named so far.
    arguments: usize,
    results: usize,
}

/// A graph or a region, and the names of its values.
struct Scope<'a> {
    graph: &'a Graph,
    names: Vec<String>,
}

impl Scope<'_> {
    fn names(&self, values: &[ValueId]) -> String {
        joined(values.iter().map(|value| &self.names[value.index()]))
    }

    fn types(&self, values: &[ValueId]) -> String {
        joined(values.iter().map(|&value| self.graph.ty(value)))
    }

    fn function_type(&self, operands: &[ValueId], results: &[ValueId]) -> String {
        match results {
            [_] => format!("({}) -> {}", self.types(operands), self.types(results)),
            _ => format!("({}) -> ({})", self.types(operands), self.types(results)),
        }
    }

    /// `%arg0: type`.
    fn argument(&self, port: &Port) -> String {
        format!("{}: {}", self.names[port.value.index()], self.graph.ty(port.value))
    }
}

fn values(ports: &[Port]) -> Vec<ValueId> {
    ports.iter().map(|port| port.value).collect()
}

/// For each port, the attribute that names it, unless it has the name that a reader would give it.
fn port_attributes(ports: &[Port], role: &str) -> Vec<Option<String>> {
    let attribute = |(index, port): (usize, &Port)| {
        (port.name != format!("{role}_{index}"))
            .then(|| format!("{{tosa.tensor_name = {}}}", Quoted(port.name.as_bytes())))
    };
    ports.iter().enumerate().map(attribute).collect()
}

impl Printer<'_> {
    fn line(&mut self, text: impl Display) -> Result<(), WriteError> {
        Ok(writeln!(self.out, "{:1$}{text}", "", 2 * self.indent)?)
    }

    fn open(&mut self, text: impl Display) -> Result<(), WriteError> {
        self.line(text)?;
        self.indent += 1;
        Ok(())
    }

    fn close(&mut self, text: impl Display) -> Result<(), WriteError> {
        self.indent -= 1;
        self.line(text)
    }

    fn new_name(&mut self) -> String {
        self.results += 1;
        format!("%{}", self.results - 1)
    }

    fn scope<'g>(&mut self, graph: &'g Graph) -> Scope<'g> {
        let mut names = vec![String::new(); graph.value_count()];
        for input in graph.inputs() {
            names[input.value.index()] = format!("%arg{}", self.arguments);
            self.arguments += 1;
        }
        Scope { graph, names }
    }

    fn variable(&mut self, variable: &Variable) -> Result<(), WriteError> {
        let Variable { name, ty, initial, .. } = variable;
        let initial = initial.as_ref().map(|tensor| Dense(tensor, ty));
        // LLVM's custom form takes the type from the data, which for blocks would include their scales.
        if self.syntax != Syntax::Generic && !ty.element().is_scaled() {
            return match initial {
                Some(initial) => self.line(format_args!("tosa.variable {} = {initial}", Symbol(name))),
                None => self.line(format_args!("tosa.variable {} : {ty}", Symbol(name))),
            };
        }
        let initial = fmt::from_fn(|f| initial.iter().try_for_each(|initial| write!(f, "initial_value = {initial}, ")));
        let dims = ty.shape().iter().map(|&size| size as i64);
        let shape = Tensor::from_ints(ElementType::Shape, &[dims.len()], dims);
        self.line(format_args!(
            "\"tosa.variable\"() <{{{initial}sym_name = {}, type = {}, var_shape = {}}}> : () -> ()",
            Quoted(name.as_bytes()),
            element_name(ty),
            Dense(&shape, &shape.ty()),
        ))
    }

    fn function(&mut self, graph: &Graph) -> Result<(), WriteError> {
        // Functions and variables share their names.
        let mut name = String::from("main");
        while graph.variables().iter().any(|variable| variable.name == name) {
            name.push('_');
        }
        let scope = self.scope(graph);
        let (inputs, outputs) = (port_attributes(graph.inputs(), "input"), port_attributes(graph.outputs(), "output"));
        if self.syntax == Syntax::Generic {
            let list = |key: &str, ports: Vec<Option<String>>| match ports.iter().any(Option::is_some) {
                true => format!("{key} = [{}], ", joined(ports.iter().map(|port| port.as_deref().unwrap_or("{}")))),
                false => String::new(),
            };
            let (inputs, outputs) = (list("arg_attrs", inputs), list("res_attrs", outputs));
            let ty = scope.function_type(&values(graph.inputs()), &values(graph.outputs()));
            self.line(format_args!(
                "\"func.func\"() <{{{inputs}function_type = {ty}, {outputs}sym_name = \"{name}\"}}> ({{"
            ))?;
            self.labelled_block(scope, "func.return")?;
            return self.line("}) : () -> ()");
        }
        let annotate = |(text, attribute): (String, Option<String>)| match attribute {
            Some(attribute) => format!("{text} {attribute}"),
            None => text,
        };
        let inputs = joined(graph.inputs().iter().map(|port| scope.argument(port)).zip(inputs).map(annotate));
        let outputs =
            joined(graph.outputs().iter().map(|port| graph.ty(port.value).to_string()).zip(outputs).map(annotate));
        self.line(format_args!("func.func @{name}({inputs}) -> ({outputs}) {{"))?;
        self.block(scope, "func.return")?;
        self.line("}")
    }

    fn labelled_block(&mut self, scope: Scope, terminator: &str) -> Result<(), WriteError> {
        if !scope.graph.inputs().is_empty() {
            self.line(format_args!("^bb0({}):", joined(scope.graph.inputs().iter().map(|port| scope.argument(port)))))?;
        }
        self.block(scope, terminator)
    }

    fn block(&mut self, mut scope: Scope, terminator: &str) -> Result<(), WriteError> {
        self.indent += 1;
        scope.graph.ops().iter().try_for_each(|op| self.operator(&mut scope, op))?;
        let outputs = values(scope.graph.outputs());
        let (names, types) = (scope.names(&outputs), scope.types(&outputs));
        match (self.syntax, terminator.trim_start_matches("func.")) {
            (Syntax::Generic, _) => self.line(format_args!("\"{terminator}\"({names}) : ({types}) -> ()"))?,
            (_, keyword) if outputs.is_empty() => self.line(keyword)?,
            (_, keyword) => self.line(format_args!("{keyword} {names} : {types}"))?,
        }
        self.indent -= 1;
        Ok(())
    }

    fn operator(&mut self, scope: &mut Scope, op: &Op) -> Result<(), WriteError> {
        if op.kind == OpKind::Cast && self.syntax == Syntax::Llvm22 && op.flag(AttrName::InputUnsigned) {
            return self.unsigned_cast(scope, op);
        }
        op.results.iter().for_each(|result| scope.names[result.index()] = self.new_name());
        let results = if op.results.is_empty() { String::new() } else { format!("{} = ", scope.names(&op.results)) };
        let (name, operands) = (op.kind.name(), scope.names(&op.operands));
        let (result, ty) =
            (op.results.first().map(|&result| scope.graph.ty(result)), scope.function_type(&op.operands, &op.results));
        if let Some((tensor, result)) = op.results.first().and_then(|&value| scope.graph.constant(value)).zip(result) {
            return self.constant(&results, tensor, result);
        }
        if !op.regions.is_empty() {
            // Every version reads the generic form of these, and no two agree on a custom one.
            self.line(format_args!("{results}\"tosa.{name}\"({operands}) ({{"))?;
            for (index, region) in op.regions.iter().enumerate() {
                let mut inner = self.scope(region);
                for capture in region.captures() {
                    inner.names[capture.inner.index()].clone_from(&scope.names[capture.outer.index()]);
                }
                self.labelled_block(inner, "tosa.yield")?;
                if index + 1 < op.regions.len() {
                    self.line("}, {")?;
                }
            }
            return self.line(format_args!("}}) : {ty}"));
        }
        let (variable, attributes) = (|| Symbol(op.string(AttrName::Name)), attributes(op, result, self.syntax));
        match (self.syntax, op.kind) {
            (Syntax::Generic, _) => self.line(format_args!("{results}\"tosa.{name}\"({operands}){attributes} : {ty}")),
            (_, OpKind::VariableRead) => {
                self.line(format_args!("{results}tosa.{name} {} : {}", variable(), scope.types(&op.results)))
            }
            (_, OpKind::VariableWrite) => {
                self.line(format_args!("tosa.{name} {}, {operands} : {}", variable(), scope.types(&op.operands)))
            }
            _ => self.line(format_args!("{results}tosa.{name} {operands}{attributes} : {ty}")),
        }
    }

    fn constant(&mut self, results: &str, tensor: &Tensor, ty: &Type) -> Result<(), WriteError> {
        let (values, is_shape) = (Dense(tensor, ty), ty.element() == ElementType::Shape);
        let name = if is_shape { "tosa.const_shape" } else { "tosa.const" };
        match self.syntax {
            Syntax::Llvm24 => self.line(format_args!("{results}{name} values({values}) : () -> {ty}")),
            Syntax::Llvm22 if is_shape => self.line(format_args!("{results}{name} {{values = {values}}} : () -> {ty}")),
            _ => self.line(format_args!("{results}\"{name}\"() <{{values = {values}}}> : () -> {ty}")),
        }
    }

    /// LLVM 22 would ignore `input_unsigned` on a cast. This widens the input and masks its sign away instead.
    fn unsigned_cast(&mut self, scope: &mut Scope, op: &Op) -> Result<(), WriteError> {
        let (input, output) = (scope.graph.ty(op.operands[0]), scope.graph.ty(op.result()));
        let element =
            [ElementType::I32, ElementType::I64].into_iter().find(|wide| wide.bits() > input.element().bits());
        let (Some(element), Some(rank)) = (element, input.rank()) else {
            let problem =
                format!("LLVM 22 has no cast from an unsigned {input}, as at {}: write for LLVM 24", op.location);
            return Err(WriteError::Inexpressible(problem));
        };
        let mask = Tensor::from_ints(element, &vec![1; rank], [input.element().zero_extend(-1) as i64]);
        let (wide, mask_type, operand) = (Type::new(element, input.shape()), mask.ty(), scope.names(&op.operands));
        let [widened, mask_name, mut result] = [(); 3].map(|()| self.new_name());
        self.line(format_args!("{widened} = tosa.cast {operand} : ({input}) -> {wide}"))?;
        self.constant(&format!("{mask_name} = "), &mask, &mask_type)?;
        let masked = if output.element() == element { output } else { &wide };
        self.line(format_args!(
            "{result} = tosa.bitwise_and {widened}, {mask_name} : ({wide}, {mask_type}) -> {masked}"
        ))?;
        if output.element() != element {
            let masked = std::mem::replace(&mut result, self.new_name());
            self.line(format_args!("{result} = tosa.cast {masked} : ({wide}) -> {output}"))?;
        }
        scope.names[op.result().index()] = result;
        Ok(())
    }
}
