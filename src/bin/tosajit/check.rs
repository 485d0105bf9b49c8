//! `tosajit check`.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use annotate_snippets::{self as snippets, AnnotationKind, Group, Origin, Renderer, Snippet};
use anyhow::{Result, bail};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tosajit::{ModelFile, internal};
use tosajit_frontend::{
    self as frontend, Conformance, Contents, DeclaredPorts, Encoding, Entry, Error, Escaped, Extension, Fault,
    FaultKind, Graph, Level, Location, Profile, Quantization, Summary, Type, Version,
};

use crate::compiled;
use crate::verdict::Verdict;

#[derive(Args)]
pub struct Check {
    /// TensorFlow Lite (.tflite), ExecuTorch (.pte), a TOSA flatbuffer (.tosa), MLIR text (.mlir) or MLIR bytecode (.mlirbc), or a compiled model (.tjit)
    model: PathBuf,
    /// The function, signature or method to take, if not `main`, `forward` or the only one
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The version of the specification; 1.1 is a draft
    #[arg(long, value_name = "VERSION", default_value = "1.1", value_parser = one_of(Version::ALL, Version::name))]
    spec: Version,
    /// The profiles that the graph may use
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true, default_value = "pro_int,pro_fp")]
    #[arg(value_parser = one_of(Profile::ALL, Profile::name))]
    profiles: Vec<Profile>,
    /// The extensions that the graph may use [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true, value_parser = extension_or_none())]
    extensions: Vec<Option<Extension>>,
    /// The level whose limits the graph must keep to
    #[arg(long, ignore_case = true, default_value = "none", value_parser = one_of(Level::ALL, Level::name))]
    level: Level,
}

fn one_of<T: Copy + Send + Sync>(all: &'static [T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|&value| name(value))).map(move |given| {
        *all.iter().find(|&&value| name(value).eq_ignore_ascii_case(&given)).expect("one of the possible values")
    })
}

fn extension_or_none() -> impl TypedValueParser<Value = Option<Extension>> {
    let names = Extension::ALL.iter().map(|extension| extension.name()).chain(["none"]);
    PossibleValuesParser::new(names).map(|given| Extension::from_name(&given.to_ascii_lowercase()))
}

impl Check {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        if compiled::has_the_name(&self.model) {
            return compiled::describe(&self.model, self.function.as_deref(), out);
        }
        let extensions = match self.extensions[..] {
            [] => Extension::ALL.to_vec(),
            ref listed => listed.iter().flatten().copied().collect(),
        };
        let conformance =
            Conformance { version: self.spec, profiles: self.profiles.clone(), extensions, level: self.level };
        let file = ModelFile::read(&self.model)?;
        let is_tflite = frontend::is_tflite(file.bytes());
        let (entries, is_default) = match internal::contents(&file, self.function.as_deref()) {
            // No signature is the main one.
            Ok(Contents { chosen: Ok(entry), others, .. })
                if is_tflite && self.function.is_none() && !others.is_empty() =>
            {
                ([entry].into_iter().chain(others).collect(), false)
            }
            Ok(Contents { chosen: Ok(entry), .. }) => (vec![entry], true),
            Ok(Contents { mut others, .. }) if others.iter().any(|entry| entry.public) => {
                others.retain(|entry| entry.public);
                (others, false)
            }
            Ok(Contents { chosen: Err(error), .. }) | Err(error) => {
                return self.report(&file, &[Report::of_error(error)?], false);
            }
        };
        let (mut reports, mut all_run) = (Vec::new(), true);
        for entry in entries {
            if !is_default {
                writeln!(out, "function    '{}', which --function chooses", Escaped(&entry.name))?;
            }
            let is_open = is_tflite && entry.declared.inputs.iter().any(|input| !input.ty.is_static());
            let open = is_open.then(|| Verdict::of(tosajit::Graph::from_file(&file, Some(&entry.name))));
            let verdict = describe(entry, open, &conformance, out, &mut reports)?;
            verdict.print(out)?;
            all_run &= matches!(verdict, Verdict::Yes(_));
        }
        out.flush()?;
        self.report(&file, &reports.into_iter().collect::<Result<Vec<_>, _>>()?, all_run)
    }

    /// Shows the faults, and fails if there are any.
    fn report(&self, file: &ModelFile, reports: &[Report], runs: bool) -> Result<()> {
        if reports.is_empty() {
            return Ok(());
        }
        let quotes = reports.iter().any(|report| matches!(report.location, Some(Location::Text { .. })));
        let text = if quotes { file.bytes() } else { &[] };
        let path = Escaped(&self.model.to_string_lossy()).to_string();
        for report in reports {
            // The status tells of the faults even if nobody reads this.
            let _ = writeln!(anstream::stderr(), "{}\n", report.render(&path, text));
        }
        let plural = if reports.len() == 1 { "" } else { "s" };
        let comfort = if runs { " by the specification, but tosajit can run it" } else { "" };
        bail!("'{}' has {} fault{plural}{comfort}", self.model.display(), reports.len())
    }
}

/// Prints what is known of a function, and adds its faults to `reports`. An error that has no place is added as it is.
/// If its operators depend on the shapes of its inputs, the graph is that for the usual ones, and `open` judges it.
fn describe(
    entry: Entry,
    open: Option<Verdict>,
    conformance: &Conformance,
    out: &mut dyn Write,
    reports: &mut Vec<Result<Report, Error>>,
) -> Result<Verdict> {
    let graph = match entry.graph {
        Ok(graph) => graph,
        Err(error) => {
            print_declared(out, &entry.declared)?;
            let verdict = open.unwrap_or_else(|| Verdict::No(vec![error.to_string()]));
            reports.extend(matches!(verdict, Verdict::No(_)).then(|| Report::of_error(error)));
            return Ok(verdict);
        }
    };
    let summary = frontend::validate(&graph, conformance);
    let inferred =
        summary.as_ref().map(|summary| summary.graph.clone()).or_else(|_| frontend::infer_shapes(graph.clone()));
    let inferred = inferred.as_ref().unwrap_or(&graph);
    if open.is_some() {
        print_declared(out, &entry.declared)?
    } else {
        print_ports(out, inferred)?
    }
    print_contents(out, inferred)?;
    match summary {
        Ok(summary) => print_needs(out, &summary)?,
        Err(faults) => reports.extend(faults.into_iter().map(Report::of_fault).map(Ok)),
    }
    Ok(open.unwrap_or_else(|| Verdict::of(internal::graph(graph))))
}

fn print_port(
    out: &mut dyn Write,
    role: &str,
    name: &str,
    ty: &Type,
    quantization: Option<Quantization>,
) -> Result<()> {
    let describe = |given: Quantization| format!(", scale {}, zero point {}", given.scale.0 as f32, given.zero_point);
    Ok(writeln!(out, "{role:<12}'{}' {ty}{}", Escaped(name), quantization.map(describe).unwrap_or_default())?)
}

fn print_declared(out: &mut dyn Write, ports: &DeclaredPorts) -> Result<()> {
    for (role, ports) in [("input", &ports.inputs), ("output", &ports.outputs)] {
        for port in ports {
            print_port(out, role, &port.name, &port.ty, port.quantized.as_deref().and_then(Quantization::from_mlir))?;
        }
    }
    Ok(())
}

fn print_ports(out: &mut dyn Write, graph: &Graph) -> Result<()> {
    for (role, ports) in [("input", graph.inputs()), ("output", graph.outputs())] {
        for port in ports {
            let ty = graph.ty(port.value);
            let ty =
                if port.unsigned && !ty.is_unsigned() { &ty.clone().with_encoding(Encoding::Unsigned) } else { ty };
            print_port(out, role, &port.name, ty, port.quantization)?;
        }
    }
    Ok(())
}

fn print_contents(out: &mut dyn Write, graph: &Graph) -> Result<()> {
    for variable in graph.variables() {
        print_port(out, "variable", &variable.name, &variable.ty, None)?;
    }
    let mut counts = BTreeMap::new();
    count_operators(graph, &mut counts);
    writeln!(out, "operators   {}", counts.values().sum::<usize>())?;
    for (name, count) in counts {
        writeln!(out, "  {count:>8}  {name}")?;
    }
    Ok(())
}

fn print_needs(out: &mut dyn Write, Summary { needs, level, .. }: &Summary) -> Result<()> {
    let list = |names: Vec<&str>, empty: &str| if names.is_empty() { empty.into() } else { names.join(",") };
    writeln!(out, "version     {}", needs.version.name())?;
    writeln!(out, "profiles    {}", list(needs.profiles.iter().map(|p| p.name()).collect(), "pro_int or pro_fp"))?;
    writeln!(out, "extensions  {}", list(needs.extensions.iter().map(|e| e.name()).collect(), "none"))?;
    Ok(writeln!(out, "level       {}", level.name())?)
}

fn count_operators(graph: &Graph, counts: &mut BTreeMap<&str, usize>) {
    for op in graph.ops() {
        *counts.entry(op.kind.name()).or_default() += 1;
        op.regions.iter().for_each(|region| count_operators(region, counts));
    }
}

/// One fault, ready to be shown. Its text is escaped.
struct Report {
    class: &'static str,
    title: String,
    location: Option<Location>,
}

impl Report {
    fn of_fault(Fault { kind, operator, location, rule }: Fault) -> Self {
        let class = match kind {
            FaultKind::Invalid => "invalid",
            FaultKind::Unpredictable => "unpredictable",
            FaultKind::Level => "level",
            FaultKind::Unavailable => "unavailable",
            FaultKind::Nonstandard => "nonstandard",
            FaultKind::Unsupported => "unsupported",
        };
        let subject = operator.map(|operator| format!("{}: ", operator.name())).unwrap_or_default();
        Self { class, title: format!("{subject}{}", Escaped(&rule)), location }
    }

    /// For a reader's error that has a place; any other is passed on.
    fn of_error(error: Error) -> Result<Self, Error> {
        let (class, title, location) = match error {
            Error::Syntax { line, column, message } => ("syntax", message, Location::Text { line, column, span: 0..0 }),
            Error::InvalidOperator { name, location, rule } => ("invalid", format!("{name}: {rule}"), location),
            Error::UnsupportedOperator { name, location } => {
                ("unsupported", format!("unsupported operator '{name}'"), location)
            }
            other => return Err(other),
        };
        Ok(Self { class, title: Escaped(&title).to_string(), location: Some(location) })
    }

    fn render(&self, path: &str, text: &[u8]) -> String {
        let group = Group::with_title(snippets::Level::ERROR.primary_title(&self.title).id(self.class));
        let note = |text: String| snippets::Level::NOTE.message(text);
        let group = match &self.location {
            Some(Location::Text { line, column, span }) => match excerpt(text, *line, *column, span) {
                Some((source, span)) => {
                    let snippet = Snippet::source(source).line_start(*line).path(path);
                    group.element(snippet.annotation(AnnotationKind::Primary.span(span)))
                }
                None => group.element(Origin::path(path).line(*line).char_column(*column)),
            },
            Some(Location::Binary { index, names }) => {
                let lists = [("operands", &names.operands), ("results", &names.results)];
                let lists = lists.into_iter().filter(|(_, names)| !names.is_empty()).map(|(role, names)| {
                    let quoted: Vec<_> = names.iter().map(|name| format!("'{}'", Escaped(name))).collect();
                    note(format!("{role}: {}", quoted.join(", ")))
                });
                group.element(Origin::path(format!("{path}, operator {index}"))).elements(lists)
            }
            Some(Location::Built { .. }) | None => group.element(Origin::path(path)),
        };
        Renderer::styled().render(&[group])
    }
}

/// The start of a line, and what to underline in it: `span` of the text, or if that is empty the character at `column`.
/// A line can hold megabytes of weights, so none is given for a place far into one.
fn excerpt<'a>(text: &'a [u8], line: usize, column: usize, span: &Range<usize>) -> Option<(&'a str, Range<usize>)> {
    const MAX_BYTES: usize = 1000;
    let is_break = |byte: &u8| *byte == b'\n';
    let start = if span.is_empty() {
        text.split_inclusive(is_break).take(line - 1).map(<[u8]>::len).sum()
    } else {
        let before = text.get(span.start.saturating_sub(MAX_BYTES)..span.start)?;
        span.start - before.rsplit(is_break).next()?.len()
    };
    let bytes = text[start..text.len().min(start + MAX_BYTES)].split(is_break).next()?;
    let source = bytes.utf8_chunks().next()?.valid().trim_start_matches('\u{feff}').trim_end();
    // The renderer makes ASCII's control characters harmless, but not the others.
    let source = source.split(|c: char| c.is_control() && !c.is_ascii()).next()?;
    let (from, first) = source.char_indices().nth(column - 1)?;
    Some((source, from..source.floor_char_boundary(from + span.len().max(first.len_utf8()))))
}
