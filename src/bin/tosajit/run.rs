//! `tosajit run`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tosajit_runtime::Side;

use crate::array::{Array, Number};
use crate::tensors::{Files, Shapes};
use crate::{Source, npy, tensors};

/// How far a float may be from the expected one, as a share of the largest expected magnitude.
const TOLERANCE: f64 = 1e-4;

#[derive(Args)]
pub struct Run {
    /// An input, in the model's order or by name. An integer tensor takes signed or unsigned data of its width
    #[arg(long = "input", value_name = "[NAME=]X.npy")]
    inputs: Vec<PathBuf>,
    /// Write output_0.npy, output_1.npy and so on to this folder, instead of printing a summary
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Fail unless an output equals this: integers exactly, floats within 1e-4 of the largest expected magnitude
    #[arg(long = "expect", value_name = "[NAME=]Y.npy")]
    expected: Vec<PathBuf>,
    #[command(flatten)]
    source: Source,
}

impl Run {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let graph = self.source.load()?;
        let model = graph.compile(&self.source.options())?;
        drop(graph);
        let files = Files::open(Side::Input, model.inputs(), &self.inputs)?;
        ensure!(files.is_complete(), tensors::wrong_count(Side::Input, model.inputs(), self.inputs.len()));
        let mut shapes = Shapes::default().resolve(model.inputs())?;
        files.fill_in(model.inputs(), &mut shapes);
        let model = model.specialize(&tensors::as_slices(&shapes))?;
        let inputs: Vec<Array> = files.decode(model.inputs())?.into_iter().flatten().collect();
        let expected = Files::open(Side::Output, model.outputs(), &self.expected)?.decode(model.outputs())?;

        let mut outputs = model.outputs().iter().map(Array::zeros).collect::<Result<Vec<_>>>()?;
        model.session()?.run(
            &inputs.iter().map(Array::as_input).collect::<Vec<_>>(),
            &mut outputs.iter_mut().map(Array::as_output).collect::<Vec<_>>(),
        )?;

        for (index, output) in outputs.iter().enumerate() {
            if let Some(folder) = &self.output_dir {
                fs::create_dir_all(folder).with_context(|| format!("cannot create '{}'", folder.display()))?;
                npy::write(&folder.join(format!("output_{index}.npy")), output)?;
            } else {
                writeln!(out, "output {index}: {}", output.info)?;
                output.print(out)?;
            }
        }

        let mut faults = Vec::new();
        for (index, (output, expected)) in outputs.iter().zip(&expected).enumerate() {
            match expected.as_ref().map(|expected| difference(output, expected)) {
                Some(Some(difference)) => faults.push(format!("output {index} is not as expected: {difference}")),
                Some(None) => writeln!(out, "output {index} is as expected")?,
                None => {}
            }
        }
        ensure!(faults.is_empty(), faults.join("; "));
        Ok(())
    }
}

/// How two arrays of one type and shape differ, if they do.
fn difference(output: &Array, expected: &Array) -> Option<String> {
    let magnitudes = expected.numbers().map(|number| number.to_f64().abs());
    let tolerance = TOLERANCE * magnitudes.filter(|magnitude| magnitude.is_finite()).fold(0.0, f64::max);
    let agree = |got: Number, want: Number| match (want, got.to_f64(), want.to_f64()) {
        (Number::Int(_), ..) => got == want,
        (_, got, want) => got == want || (got - want).abs() <= tolerance || (got.is_nan() && want.is_nan()),
    };
    let mut wrong = output.numbers().zip(expected.numbers()).enumerate().filter(|&(_, (got, want))| !agree(got, want));
    let (position, (got, want)) = wrong.next()?;
    let (count, total, at) = (1 + wrong.count(), output.info.element_count(), output.coordinates(position));
    Some(format!("{count} of {total} values differ; the first, at {at:?}, is {got} and not {want}"))
}
