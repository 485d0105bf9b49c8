//! Prints MLIR text.

mod attributes;
mod literal;

use std::fmt::{self, Display};
use std::io::Write;

use rustc_hash::FxHashMap;

use self::attributes::attributes;
use self::literal::{Dense, Quoted, Symbol, element_name, joined};
use super::WriteError;
use crate::graph::{
    AttrName, DeclaredPort, DeclaredPorts, ElementType, Function, Graph, Op, Port, Tensor, Type, ValueId, Variable,
};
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
    let main = Definition { name: "main", public: true, graph, declared: &DeclaredPorts::default() };
    write_module(&[main], syntax, out)
}

/// Writes a module of verified functions, whose inputs and outputs get the element types that they were declared with.
pub fn write_functions(functions: &[Function], syntax: Syntax, out: &mut dyn Write) -> Result<(), WriteError> {
    let definitions = functions.iter().map(|Function { name, public, graph, declared }| Definition {
        name,
        public: *public,
        graph,
        declared,
    });
    write_module(&definitions.collect::<Vec<_>>(), syntax, out)
}

/// A borrowed [`Function`].
struct Definition<'a> {
    name: &'a str,
    public: bool,
    graph: &'a Graph,
    declared: &'a DeclaredPorts,
}

fn write_module(functions: &[Definition], syntax: Syntax, out: &mut dyn Write) -> Result<(), WriteError> {
    let too_new = || WriteError::Inexpressible("LLVM 22 has no block-scaled types: write for LLVM 24".into());
    let is_scaled = |function: &Definition| function.graph.has_type(|ty| ty.element().is_scaled());
    ensure!(syntax != Syntax::Llvm22 || !functions.iter().any(is_scaled), too_new());
    let mut printer = Printer { out, syntax, indent: 0, arguments: 0, results: 0 };
    let generic = syntax == Syntax::Generic;
    printer.open(if generic { "\"builtin.module\"() ({" } else { "module {" })?;
    // Each graph has its own copy of the variables that the functions share.
    let mut variables = FxHashMap::<&str, &Variable>::default();
    for variable in functions.iter().flat_map(|function| function.graph.variables()) {
        match variables.insert(&variable.name, variable) {
            None => printer.variable(variable)?,
            Some(other) => {
                let clash = || format!("two functions have different variables named '{}'", variable.name);
                ensure!(
                    other.ty == variable.ty && other.initial == variable.initial,
                    WriteError::Inexpressible(clash())
                );
            }
        }
    }
    for function in functions {
        // Functions and variables share their names.
        let mut name = function.name.to_owned();
        while variables.contains_key(&*name) {
            name.push('_');
        }
        printer.function(&Definition { name: &name, ..*function })?;
    }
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
        function_type(&self.types(operands), &self.types(results), results.len())
    }

    /// `%arg0: type`.
    fn argument(&self, port: &Port) -> String {
        format!("{}: {}", self.names[port.value.index()], self.graph.ty(port.value))
    }
}

/// From the two lists of types, and the length of the second.
fn function_type(operands: &str, results: &str, count: usize) -> String {
    if count == 1 { format!("({operands}) -> {results}") } else { format!("({operands}) -> ({results})") }
}

/// The type of each of the `ports` of `graph`, with the element type that it was `declared` with, if it was.
fn port_types(graph: &Graph, ports: &[Port], declared: &[DeclaredPort]) -> Vec<String> {
    let spelled = |(index, port): (usize, &Port)| {
        let own = graph.ty(port.value);
        let Some(declared) = declared.get(index) else { return own.to_string() };
        let ty = own.clone().with_encoding(declared.ty.encoding());
        let (text, storage) = (ty.to_string(), format!("{}>", element_name(&ty)));
        match (&declared.quantized, text.strip_suffix(&storage)) {
            (Some(quantized), Some(shape)) => format!("{shape}{quantized}>"),
            _ => text,
        }
    };
    ports.iter().enumerate().map(spelled).collect()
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

    fn function(&mut self, function: &Definition) -> Result<(), WriteError> {
        let Definition { graph, declared, .. } = *function;
        (self.arguments, self.results) = (0, 0);
        let mut scope = self.scope(graph);
        let inputs = port_types(graph, graph.inputs(), &declared.inputs);
        let outputs = port_types(graph, graph.outputs(), &declared.outputs);
        self.function_header(function, &scope, &inputs, &outputs)?;
        self.indent += 1;
        for (Port { value, .. }, declared) in graph.inputs().iter().zip(&inputs) {
            let name = &mut scope.names[value.index()];
            *name = self.reinterpret(name, declared, &graph.ty(*value).to_string())?;
        }
        graph.ops().iter().try_for_each(|op| self.operator(&mut scope, op))?;
        let mut returned = Vec::new();
        for (Port { value, .. }, declared) in graph.outputs().iter().zip(&outputs) {
            returned.push(self.reinterpret(&scope.names[value.index()], &graph.ty(*value).to_string(), declared)?);
        }
        self.terminator("func.return", &joined(returned), &joined(outputs))?;
        self.close(if self.syntax == Syntax::Generic { "}) : () -> ()" } else { "}" })
    }

    /// All that comes before a function's first operator. `inputs` and `outputs` are the types of its ports.
    fn function_header(
        &mut self,
        function: &Definition,
        scope: &Scope,
        inputs: &[String],
        outputs: &[String],
    ) -> Result<(), WriteError> {
        let Definition { name, public, graph, .. } = *function;
        let arguments =
            graph.inputs().iter().zip(inputs).map(|(port, ty)| format!("{}: {ty}", scope.names[port.value.index()]));
        let (input_names, output_names) =
            (port_attributes(graph.inputs(), "input"), port_attributes(graph.outputs(), "output"));
        if self.syntax == Syntax::Generic {
            let list = |key: &str, ports: Vec<Option<String>>| match ports.iter().any(Option::is_some) {
                true => format!("{key} = [{}], ", joined(ports.iter().map(|port| port.as_deref().unwrap_or("{}")))),
                false => String::new(),
            };
            let (before, after) = (list("arg_attrs", input_names), list("res_attrs", output_names));
            let ty = function_type(&joined(inputs), &joined(outputs), outputs.len());
            let (name, visibility) =
                (Quoted(name.as_bytes()), if public { "" } else { ", sym_visibility = \"private\"" });
            self.line(format_args!(
                "\"func.func\"() <{{{before}function_type = {ty}, {after}sym_name = {name}{visibility}}}> ({{"
            ))?;
            return self.label(&joined(arguments));
        }
        let annotate = |(text, attribute): (String, Option<String>)| match attribute {
            Some(attribute) => format!("{text} {attribute}"),
            None => text,
        };
        let inputs = joined(arguments.zip(input_names).map(annotate));
        let outputs = joined(outputs.iter().cloned().zip(output_names).map(annotate));
        let visibility = if public { "" } else { "private " };
        self.line(format_args!("func.func {visibility}{}({inputs}) -> ({outputs}) {{", Symbol(name)))
    }

    /// The name of a value that has the bits of `value` and the type `to`.
    fn reinterpret(&mut self, value: &str, from: &str, to: &str) -> Result<String, WriteError> {
        const CAST: &str = "builtin.unrealized_conversion_cast";
        if from == to {
            return Ok(value.into());
        }
        let result = self.new_name();
        match self.syntax {
            Syntax::Generic => self.line(format_args!("{result} = \"{CAST}\"({value}) : ({from}) -> {to}"))?,
            _ => self.line(format_args!("{result} = {CAST} {value} : {from} to {to}"))?,
        }
        Ok(result)
    }

    fn label(&mut self, arguments: &str) -> Result<(), WriteError> {
        if arguments.is_empty() { Ok(()) } else { self.line(format_args!("^bb0({arguments}):")) }
    }

    fn region(&mut self, mut scope: Scope) -> Result<(), WriteError> {
        self.label(&joined(scope.graph.inputs().iter().map(|port| scope.argument(port))))?;
        self.indent += 1;
        scope.graph.ops().iter().try_for_each(|op| self.operator(&mut scope, op))?;
        let outputs = values(scope.graph.outputs());
        self.terminator("tosa.yield", &scope.names(&outputs), &scope.types(&outputs))?;
        self.indent -= 1;
        Ok(())
    }

    fn terminator(&mut self, operation: &str, names: &str, types: &str) -> Result<(), WriteError> {
        match (self.syntax, operation.trim_start_matches("func.")) {
            (Syntax::Generic, _) => self.line(format_args!("\"{operation}\"({names}) : ({types}) -> ()")),
            (_, keyword) if names.is_empty() => self.line(keyword),
            (_, keyword) => self.line(format_args!("{keyword} {names} : {types}")),
        }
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
                self.region(inner)?;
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
