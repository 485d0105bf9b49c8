//! Compiled models on the command line, and what `check` says of one.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use tosajit::{CompiledFile, Options, TensorInfo, internal};
use tosajit_frontend::Escaped;
use tosajit_image::file::Function;
use tosajit_image::{Image, Port};

use crate::verdict::Verdict;

/// A compiled model is native code, so the command goes by its name, which the user sees, and never by its content.
pub fn has_the_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tjit"))
}

/// The inputs and the outputs of a model of `function`, with its states where they stood.
pub fn with_states([inputs, outputs]: [&[TensorInfo]; 2], function: &Function) -> Result<[Vec<TensorInfo>; 2]> {
    let restore = |tensors: &[TensorInfo], mut states: Vec<(usize, &Port)>| {
        let mut all = tensors.to_vec();
        states.sort_by_key(|&(position, _)| position);
        for (position, port) in states {
            all.insert(position, internal::info(port)?);
        }
        anyhow::Ok(all)
    };
    let states = || function.states.iter();
    Ok([
        restore(inputs, states().map(|state| (state.positions.1, &state.input)).collect())?,
        restore(outputs, states().map(|state| (state.positions.0, &state.output)).collect())?,
    ])
}

/// It checks the whole file, and calls none of its code.
pub fn describe(path: &Path, wanted: Option<&str>, out: &mut dyn Write) -> Result<()> {
    // SAFETY: the name is the user's word.
    let file = unsafe { CompiledFile::read_trusted(path) }?;
    writeln!(out, "compiled    native code: run it only if you trust whoever made it")?;
    for name in wanted.map_or(Vec::from_iter(file.functions()), |name| vec![name]) {
        let function = internal::compiled_function(&file, Some(name))?;
        writeln!(out, "function    '{}'", Escaped(name))?;
        for image in internal::images_by_cpu(function).next().unwrap_or_default() {
            print_ports(image, function, out)?;
        }
        for (output, input) in function.states.iter().map(|state| state.positions) {
            writeln!(out, "state       {output}={input}")?;
        }
        for images in internal::images_by_cpu(function) {
            print_cpu(images, out)?;
        }
        match file.model(Some(name), &Options::new()).and_then(|_| internal::native_images(function)) {
            Ok(images) => writeln!(out, "runs        yes, as {}", Escaped(&images[0].outline.needs.cpu))?,
            Err(reason) => Verdict::No(vec![reason.to_string()]).print(out)?,
        }
    }
    Ok(())
}

fn print_ports(image: &Image, function: &Function, out: &mut dyn Write) -> Result<()> {
    let [inputs, outputs] = [&image.outline.inputs, &image.outline.outputs]
        .map(|ports| ports.iter().map(internal::info).collect::<Result<Vec<_>, _>>());
    for (role, tensors) in ["input", "output"].into_iter().zip(with_states([&inputs?, &outputs?], function)?) {
        for info in tensors {
            let sizes: String = info.shape().iter().map(|size| format!("{size}x")).collect();
            let (name, sign) = (Escaped(info.name()), if info.is_unsigned() { "u" } else { "" });
            let scale =
                info.quantization().map(|given| format!(", scale {}, zero point {}", given.scale, given.zero_point));
            writeln!(
                out,
                "{role:<12}'{name}' tensor<{sizes}{sign}{}>{}",
                info.element_type(),
                scale.unwrap_or_default()
            )?;
        }
    }
    Ok(())
}

/// The greatest figures of its shapes.
fn print_cpu(images: &[Image], out: &mut dyn Write) -> Result<()> {
    let most = |of: fn(&Image) -> usize| images.iter().map(of).max().unwrap_or(0);
    let (cpu, kernels) = (Escaped(&images[0].outline.needs.cpu), most(|image| image.outline.kernels.len()));
    let constants = most(|image| image.constants.iter().map(|constant| constant.len()).sum());
    let arena = most(|image| image.outline.arena_bytes);
    Ok(writeln!(out, "cpu         {cpu}, kernels: {kernels}, constants: {constants} bytes, arena: {arena} bytes")?)
}
