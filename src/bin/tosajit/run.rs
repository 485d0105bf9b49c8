//! `tosajit run`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tosajit_runtime::Side;

use crate::array::{self, Array};
use crate::compare::Tolerance;
use crate::loading::Loading;
use crate::shapes::Shapes;
use crate::tensors::Files;
use crate::{npy, output};

#[derive(Args)]
pub struct Run {
    /// An input, in the model's order or by name, or a .npz file of them. An integer tensor takes signed or unsigned data of
    /// its width, unless the graph would misread a value. A quantized one also takes floats
    #[arg(long = "input", value_name = "[NAME=]X.npy")]
    inputs: Vec<PathBuf>,
    /// Write output_0.npy, output_1.npy and so on to this folder, instead of printing a summary
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Give quantized outputs as the floats that they stand for
    #[arg(long)]
    dequantize: bool,
    /// Fail unless an output agrees with this. By default integers must be equal, and each float within 1e-4 of the
    /// sum of its expected magnitude and a typical one
    #[arg(long = "expect", value_name = "[NAME=]Y.npy")]
    expected: Vec<PathBuf>,
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    loading: Loading,
}

impl Run {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let (loaded, files) = self.loading.load((&self.inputs, &Shapes::default()), Files::require_all)?;
        let expected = Files::open(Side::Output, &loaded.outputs, &self.expected)?;
        let read = [
            ("model", vec![self.loading.source.model.clone()]),
            ("input", files.paths.clone()),
            ("expected output", expected.paths.clone()),
        ];
        let names = |folder: &PathBuf| {
            (0..loaded.outputs.len()).map(|index| folder.join(format!("output_{index}.npy"))).collect()
        };
        let paths: Vec<PathBuf> = self.output_dir.as_ref().map(names).unwrap_or_default();
        spare_all(&paths, &read)?;
        let inputs: Vec<Array> = files.decode(&loaded.inputs)?.into_iter().flatten().collect();
        let shown = |info| if self.dequantize { array::as_floats(info) } else { Ok(info.clone()) };
        let expected = expected.decode(&loaded.outputs.iter().map(shown).collect::<Result<Vec<_>>>()?)?;

        let mut outputs = loaded.model.outputs().iter().map(Array::zeros).collect::<Result<Vec<_>>>()?;
        let mut session = loaded.model.session()?;
        let inputs = loaded.start(&mut session, inputs)?;
        session.run(
            &inputs.iter().map(Array::as_input).collect::<Vec<_>>(),
            &mut outputs.iter_mut().map(Array::as_output).collect::<Vec<_>>(),
        )?;
        let shown = |array: Array| if self.dequantize { array.dequantized() } else { Ok(array) };
        let outputs = loaded.finish(&session, outputs)?.into_iter().map(shown).collect::<Result<Vec<_>>>()?;

        if let Some(folder) = &self.output_dir {
            fs::create_dir_all(folder).with_context(|| format!("cannot create '{}'", folder.display()))?;
            // Until now a path through a new folder, such as `new/../old`, led nowhere.
            spare_all(&paths, &read)?;
            let writers = outputs.iter().map(|array| |out: &mut dyn Write| npy::write(out, array));
            output::replace_together(paths.into_iter().zip(writers))?;
        } else {
            for (index, output) in outputs.iter().enumerate() {
                writeln!(out, "output {index}: {}", output.info)?;
                output.print(out)?;
            }
        }

        let mut faults = Vec::new();
        for (index, (output, expected)) in outputs.iter().zip(&expected).enumerate() {
            match expected.as_ref().map(|expected| self.tolerance.difference(output, expected)) {
                Some(Some(difference)) => faults.push(format!("output {index} is not as expected: {difference}")),
                Some(None) => writeln!(out, "output {index} is as expected")?,
                None => {}
            }
        }
        ensure!(faults.is_empty(), faults.join("; "));
        Ok(())
    }
}

/// Refuses `outputs` that are among the files that are `read`, which come by their roles.
fn spare_all(outputs: &[PathBuf], read: &[(&str, Vec<PathBuf>)]) -> Result<()> {
    outputs.iter().try_for_each(|path| read.iter().try_for_each(|(role, files)| output::spare(path, role, files)))
}
