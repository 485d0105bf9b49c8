//! A graph of one operator, written in one line: `name | operands | attributes | results`.
//!
//! `2x3xi8` is a tensor, which as an operand is an input. `1xi8=5` is a constant, and `[2,3]` a shape.

use tosajit_frontend::{Conformance, Fault, Graph, validate};

use crate::support::read;

#[derive(Clone, Debug)]
pub struct Line {
    pub name: String,
    pub operands: Vec<String>,
    pub attributes: String,
    pub results: Vec<String>,
}

pub fn line(text: &str) -> Line {
    let [name, operands, attributes, results] = text.split('|').collect::<Vec<_>>()[..] else { panic!("{text}") };
    let list = |words: &str| words.split_whitespace().map(String::from).collect();
    Line { name: name.trim().into(), operands: list(operands), attributes: attributes.into(), results: list(results) }
}

pub fn is_shape(word: &str) -> bool {
    word.starts_with('[')
}

pub fn type_of(word: &str) -> String {
    match word.split_once('=') {
        None if is_shape(word) => format!("!tosa.shape<{}>", word.split(',').count()),
        split => format!("tensor<{}>", split.map_or(word, |split| split.0)),
    }
}

impl Line {
    pub fn graph(&self) -> Graph {
        let (mut arguments, mut body) = (Vec::new(), String::new());
        for (index, word) in self.operands.iter().enumerate() {
            let (ty, count) = (type_of(word), word.split(',').count());
            let (name, values) = match word.split_once('=') {
                Some((_, values)) => ("const", format!("dense<{values}> : {ty}")),
                None if is_shape(word) => ("const_shape", format!("dense<{word}> : tensor<{count}xindex>")),
                None => {
                    arguments.push(format!("%a{index}: {ty}"));
                    continue;
                }
            };
            body += &format!("%a{index} = tosa.{name} {{values = {values}}} : () -> {ty}\n");
        }
        let names =
            |prefix, words: &[String]| (0..words.len()).map(|n| format!("%{prefix}{n}")).collect::<Vec<_>>().join(",");
        let types = |words: &[String]| words.iter().map(|word| type_of(word)).collect::<Vec<_>>().join(",");
        let Self { name, operands, attributes, results } = self;
        let (returned, returned_types) = (names('r', results), types(results));
        read(format!(
            "func.func @main({}) -> ({returned_types}) {{\n{body}{returned}{} \"tosa.{name}\"({}) {{{attributes}}} \
                : ({}) -> ({returned_types})\n\"func.return\"({returned}) : ({returned_types}) -> () }}",
            arguments.join(","),
            if results.is_empty() { "" } else { " =" },
            names('a', operands),
            types(operands),
        ))
    }

    pub fn faults(&self, conformance: &Conformance) -> Vec<Fault> {
        validate(&self.graph(), conformance).err().unwrap_or_default()
    }
}
