//! Reads MLIR text, in the custom and the generic form, by recursive descent. This file has the outer levels: modules
//! and functions.

mod attribute;
mod body;
mod constant;
mod lexer;
mod parser;
mod types;

use self::attribute::{Attribute, Dictionary};
use self::body::Body;
use self::lexer::Kind;
use self::parser::Parser;
use self::types::WrittenType;
use crate::error::Error;
use crate::graph::{Graph, ValueId};

/// The graph of the function `main`, or else of the only function.
pub(super) fn read(source: &[u8]) -> Result<Graph, Error> {
    let mut parser = Parser::new(source)?;
    ensure!(parser.peek().kind != Kind::End, Error::Empty);
    let mut functions = Vec::new();
    while parser.peek().kind != Kind::End {
        parser.item(&mut functions)?;
    }
    let count = functions.len();
    let main = functions.into_iter().find(|function| count == 1 || function.name == "main");
    let missing = || Error::Interface(format!("the file has {count} functions, and none is named 'main'"));
    Ok(main.ok_or_else(missing)?.graph)
}

struct Function {
    name: String,
    graph: Graph,
}

/// What either form of a function says besides its body.
#[derive(Default)]
struct Header<'a> {
    name: String,
    attributes: Dictionary<'a>,
    argument_attributes: Vec<Dictionary<'a>>,
    result_attributes: Vec<Dictionary<'a>>,
    result_types: Vec<WrittenType>,
}

impl<'a> Parser<'a> {
    /// An alias, a module or a function.
    fn item(&mut self, functions: &mut Vec<Function>) -> Result<(), Error> {
        let token = self.peek();
        match (token.kind, token.name()) {
            (Kind::Hash, _) => {
                self.next()?;
                self.expect("=")?;
                return self.attribute().map(drop);
            }
            (_, "module" | "builtin.module") => self.nested(|parser| parser.module(functions))?,
            (_, "func.func") => functions.push(self.function()?),
            (Kind::Word | Kind::String, name) if name.starts_with("tosa.") => return Err(self.unsupported_operator()),
            _ => return Err(self.expected("a module or a function of MLIR")),
        }
        self.skip_location()
    }

    fn module(&mut self, functions: &mut Vec<Function>) -> Result<(), Error> {
        let generic = self.next()?.kind == Kind::String;
        let mut attributes = Dictionary::default();
        if generic {
            self.open_generic_region(&mut attributes)?;
        } else {
            if self.peek().kind == Kind::Symbol {
                self.next()?;
            }
            self.open_custom_region(&mut attributes)?;
        }
        while !self.eat("}")? {
            self.item(functions)?;
        }
        if generic { self.close_generic_region(&mut attributes) } else { Ok(()) }
    }

    /// `attributes {...} {`.
    fn open_custom_region(&mut self, attributes: &mut Dictionary<'a>) -> Result<(), Error> {
        if self.eat("attributes")? {
            self.optional_dictionary(attributes)?;
        }
        self.expect("{")
    }

    /// `() <{...}> ({`.
    fn open_generic_region(&mut self, attributes: &mut Dictionary<'a>) -> Result<(), Error> {
        self.expect("(")?;
        self.expect(")")?;
        self.optional_properties(attributes)?;
        self.expect("(")?;
        self.expect("{")
    }

    /// `) {...} : () -> ()`, after the region's `}`.
    fn close_generic_region(&mut self, attributes: &mut Dictionary<'a>) -> Result<(), Error> {
        self.expect(")")?;
        self.optional_dictionary(attributes)?;
        self.expect(":")?;
        self.function_type().map(drop)
    }

    fn function(&mut self) -> Result<Function, Error> {
        let keyword = self.next()?;
        let mut body = Body::default();
        let (header, returned) = if keyword.kind == Kind::String {
            self.generic_function(&mut body)?
        } else {
            self.custom_function(&mut body)?
        };
        let mut graph = body.graph;
        self.check_types(keyword.start, &graph, &returned, &header.result_types)?;
        let inputs = port_names(&header.attributes, "input", &header.argument_attributes, graph.inputs().len());
        graph.name_inputs(inputs);
        let outputs = port_names(&header.attributes, "output", &header.result_attributes, returned.len());
        for (name, value) in outputs.into_iter().zip(returned) {
            graph.add_output(name, value);
        }
        Ok(Function { name: header.name, graph })
    }

    fn custom_function(&mut self, body: &mut Body<'a>) -> Result<(Header<'a>, Vec<ValueId>), Error> {
        if matches!(self.peek().text, b"public" | b"private" | b"nested") {
            self.next()?;
        }
        let name = self.expect_kind(Kind::Symbol, "the name of a function")?.name().trim_matches(['@', '"']).to_owned();
        let argument_attributes = self.list(["(", ")"], |parser| parser.argument(body))?;
        let mut header = Header { name, argument_attributes, ..Header::default() };
        if self.eat("->")? {
            if self.peek().is("(") {
                let results = self.list(["(", ")"], |parser| {
                    let (ty, mut attributes) = (parser.value_type()?, Dictionary::default());
                    parser.optional_dictionary(&mut attributes)?;
                    Ok((ty, attributes))
                })?;
                (header.result_types, header.result_attributes) = results.into_iter().unzip();
            } else {
                header.result_types.push(self.value_type()?);
            }
        }
        self.open_custom_region(&mut header.attributes)?;
        let returned = self.operators(body)?;
        self.expect("}")?;
        Ok((header, returned))
    }

    fn generic_function(&mut self, body: &mut Body<'a>) -> Result<(Header<'a>, Vec<ValueId>), Error> {
        let mut attributes = Dictionary::default();
        self.open_generic_region(&mut attributes)?;
        if self.peek().kind == Kind::Label {
            self.next()?;
            if self.peek().is("(") {
                self.list(["(", ")"], |parser| parser.argument(body))?;
            }
            self.expect(":")?;
        }
        let returned = self.operators(body)?;
        self.expect("}")?;
        self.close_generic_region(&mut attributes)?;

        let mut header = Header { name: attributes.string("sym_name").unwrap_or_default(), ..Header::default() };
        let dictionaries = |items: Vec<Attribute<'a>>| {
            let dictionary = |item| if let Attribute::Dictionary(found) = item { found } else { Dictionary::default() };
            items.into_iter().map(dictionary).collect()
        };
        for (key, value) in attributes.0 {
            match (key.name(), value) {
                ("function_type", Attribute::Function(ty)) => header.result_types = ty.results,
                ("arg_attrs", Attribute::Array(items)) => header.argument_attributes = dictionaries(items),
                ("res_attrs", Attribute::Array(items)) => header.result_attributes = dictionaries(items),
                (_, value) => header.attributes.0.push((key, value)),
            }
        }
        Ok((header, returned))
    }
}

/// The names of a function's `count` inputs or outputs, as `role` says: from `tosa.tensor_name` on each, else from the
/// function's `tf.entry_function`, else `input_0` and so on.
fn port_names(function: &Dictionary, role: &str, ports: &[Dictionary], count: usize) -> Vec<String> {
    let listed = match function.get("tf.entry_function") {
        Some(Attribute::Dictionary(entry)) => entry.string(&format!("{role}s")).unwrap_or_default(),
        _ => String::new(),
    };
    let listed: Vec<&str> = listed.split(',').filter(|name| !name.is_empty()).collect();
    let name = |index: usize| {
        let own = ports.get(index).and_then(|port| port.string("tosa.tensor_name"));
        let from_list = || (listed.len() == count).then(|| listed[index].to_owned());
        own.or_else(from_list).unwrap_or_else(|| format!("{role}_{index}"))
    };
    (0..count).map(name).collect()
}
