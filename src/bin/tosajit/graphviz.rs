//! A plan in Graphviz's DOT language. Solid edges give the order of a run, in which steps side by side may run at once;
//! dashed ones lead from the inputs and to the outputs.

use std::io::{self, Write};

use tosajit::Graph;
use tosajit_frontend::Escaped;
use tosajit_lower::plan::{Flow, Pipeline, Place, Plan};

pub fn write(plan: &Plan, graph: &Graph, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "digraph plan {{")?;
    let mut drawing = Drawing { plan, out, others: 0 };
    for (index, input) in graph.inputs().iter().enumerate() {
        drawing.node(&Place::Input(index).to_string(), "ellipse", &[input.name()])?;
    }
    for (index, output) in graph.outputs().iter().enumerate() {
        drawing.node(&Place::Output(index).to_string(), "ellipse", &[output.name()])?;
    }
    drawing.flow(&plan.flow, Vec::new())?;
    writeln!(out, "}}")
}

/// An edge that has yet to reach what runs next: the node that it leaves, and its label.
type Loose = (String, &'static str);

struct Drawing<'a> {
    plan: &'a Plan,
    out: &'a mut dyn Write,
    /// The nodes that are not steps.
    others: usize,
}

impl Drawing<'_> {
    /// Draws `flow` at the end of the `loose` edges, and gives those that leave it.
    fn flow(&mut self, flow: &[Flow], mut loose: Vec<Loose>) -> io::Result<Vec<Loose>> {
        for part in flow {
            loose = match part {
                Flow::Steps(steps) | Flow::Pipeline(Pipeline { steps, .. }) => {
                    let steps: Vec<usize> = steps.clone().collect();
                    for stage in steps.chunk_by(|_, &next| self.plan.steps[next].overlaps_previous) {
                        loose =
                            stage.iter().map(|&step| Ok((self.step(step, &loose)?, ""))).collect::<io::Result<_>>()?;
                    }
                    loose
                }
                Flow::If { condition, then, otherwise } => {
                    let branch = self.branch("if", *condition, &loose)?;
                    [self.flow(then, vec![(branch.clone(), "true")])?, self.flow(otherwise, vec![(branch, "false")])?]
                        .concat()
                }
                Flow::While { test, condition, body } => {
                    let head = self.other("oval", "loop", &loose)?;
                    let tested = self.flow(test, vec![(head.clone(), "")])?;
                    let branch = self.branch("while", *condition, &tested)?;
                    let repeats = self.flow(body, vec![(branch.clone(), "true")])?;
                    self.join(&repeats, &head)?;
                    vec![(branch, "false")]
                }
                Flow::Custom { call, places } => {
                    let node = self.other("hexagon", &format!("custom {}.{}", call.domain, call.name), &loose)?;
                    self.ports(
                        &node,
                        places.iter().enumerate().map(|(index, &place)| (place, index >= call.inputs.len())),
                    )?;
                    vec![(node, "")]
                }
            };
        }
        Ok(loose)
    }

    fn step(&mut self, index: usize, loose: &[Loose]) -> io::Result<String> {
        let (step, node) = (&self.plan.steps[index], format!("step{index}"));
        let numbers = format!("step {index}, kernel {}, tasks: {}", step.kernel, step.tasks);
        self.node(&node, "box", &[&step.summary.operators, &step.summary.shapes, &numbers])?;
        self.join(loose, &node)?;
        let written = self.plan.kernels[step.kernel].buffers.iter().map(|buffer| buffer.written);
        self.ports(&node, step.arguments.iter().copied().zip(written))?;
        Ok(node)
    }

    fn branch(&mut self, word: &str, condition: Place, loose: &[Loose]) -> io::Result<String> {
        let node = self.other("diamond", word, loose)?;
        self.ports(&node, [(condition, false)])?;
        Ok(node)
    }

    fn other(&mut self, shape: &str, label: &str, loose: &[Loose]) -> io::Result<String> {
        let node = format!("flow{}", self.others);
        self.others += 1;
        self.node(&node, shape, &[label])?;
        self.join(loose, &node)?;
        Ok(node)
    }

    fn node(&mut self, node: &str, shape: &str, lines: &[&str]) -> io::Result<()> {
        // Graphviz reads backslashes and HTML entities in a label.
        let literal =
            |line: &&str| Escaped(line).to_string().replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
        let label = lines.iter().map(literal).collect::<Vec<_>>().join(r"\n");
        writeln!(self.out, "  {node} [shape={shape}, label=\"{label}\"]")
    }

    fn join(&mut self, loose: &[Loose], node: &str) -> io::Result<()> {
        loose.iter().try_for_each(|(from, label)| match *label {
            "" => writeln!(self.out, "  {from} -> {node}"),
            _ => writeln!(self.out, "  {from} -> {node} [label=\"{label}\"]"),
        })
    }

    /// Joins a node to the inputs and outputs among its `places`, each with whether it is written.
    fn ports(&mut self, node: &str, places: impl IntoIterator<Item = (Place, bool)>) -> io::Result<()> {
        places.into_iter().try_for_each(|(place, written)| match place {
            Place::Output(_) if written => writeln!(self.out, "  {node} -> {place} [style=dashed]"),
            Place::Input(_) | Place::Output(_) => writeln!(self.out, "  {place} -> {node} [style=dashed]"),
            _ => Ok(()),
        })
    }
}
