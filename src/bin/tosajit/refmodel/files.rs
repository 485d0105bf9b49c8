//! The test's description, and which file goes with which tensor.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tosajit_frontend::{Graph, Port};

pub fn read_description(path: &Path) -> Result<Value> {
    let bytes = fs::read(path).with_context(|| format!("cannot read '{}'", path.display()))?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(json).with_context(|| format!("'{}' is not JSON", path.display()))
}

/// The names and the files of one side, from the flags or else the description.
pub fn named(description: &Value, side: &str, flags: [&[String]; 2]) -> Result<Vec<(String, PathBuf)>> {
    let list = |key: &str, flag: &[String]| match &description[format!("{side}_{key}")] {
        _ if flag.iter().any(|entry| !entry.is_empty()) => Ok(flag.to_vec()),
        Value::Null => Ok(Vec::new()),
        listed => serde_json::from_value::<Vec<String>>(listed.clone())
            .with_context(|| format!("{side}_{key} is not a list of strings")),
    };
    let (names, files) = (list("name", flags[0])?, list("file", flags[1])?);
    ensure!(names.len() == files.len(), "{side}_name has {} entries, but {side}_file has {}", names.len(), files.len());
    Ok(names.into_iter().zip(files.into_iter().map(PathBuf::from)).collect())
}

/// Where a port is among a model's tensors, in which the scales of a block-scaled one follow it.
pub fn position(graph: &Graph, ports: &[Port], port: usize) -> usize {
    port + ports[..port].iter().filter(|port| graph.element(port.value).is_scaled()).count()
}

/// Each tensor that is named, as its position and its file. The scales of a block-scaled `x.npy` are in `x_scale.npy`.
pub fn pair(
    description: &Value,
    side: &str,
    flags: [&[String]; 2],
    graph: &Graph,
    ports: &[Port],
) -> Result<Vec<(usize, PathBuf)>> {
    let mut pairs = Vec::new();
    for (name, file) in named(description, side, flags)? {
        let port = ports.iter().position(|port| port.name == name);
        let port = port.with_context(|| format!("{side}_name has '{name}', which the graph lacks"))?;
        let index = position(graph, ports, port);
        if graph.element(ports[port].value).is_scaled() {
            let stem = format!("{}_scale", file.file_stem().unwrap_or_default().display());
            pairs.push((
                index + 1,
                file.with_file_name(stem).with_added_extension(file.extension().unwrap_or_default()),
            ));
        }
        pairs.push((index, file));
    }
    Ok(pairs)
}
