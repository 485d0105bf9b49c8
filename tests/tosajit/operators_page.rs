//! `docs/operators.md` is the operator table in words. `UPDATE_DOCS=1 cargo test operators_page` writes it.

use std::fmt::Write;
use std::{env, fs};

use tosajit_frontend::{ElementType, OpKind, Row, Signature, TENSOR_TYPES};

const PAGE: &str = "docs/operators.md";

const INTRODUCTION: &str = "# Operators

tosajit compiles every row of this table, for every CPU and on both back ends. A row allows each combination of the types
in it.

- *Needs* is what `tosajit check` asks of an implementation: the version, one of the profiles, and any extension. The types
  i4, i48, i64, bf16, f8E4M3FN and f8E5M2 each need their own extension too, as do those of
  [block scaling](block-scaling.md).
- *blocks* stands for the six block-scaled types, and *any* for all others.
- A row marked *run only* is not in the specification, but exporters write it. `run` and `opt` take it, and `check` does not.
- Shape operators are worked out when the input shapes are known, and leave no code.

This page is generated from the operator table: `UPDATE_DOCS=1 cargo test operators_page`.

| Operator | Types | Needs |
|---|---|---|
";

fn types(signature: &Signature, row: &Row) -> String {
    let set = |(name, set): (&&str, &&[ElementType])| {
        let (scaled, plain): (Vec<ElementType>, Vec<_>) = set.iter().partition(|element| element.is_scaled());
        let mut names: Vec<&str> = plain.iter().map(|element| element.name()).collect();
        if plain.iter().eq(TENSOR_TYPES.iter().filter(|element| !element.is_scaled())) {
            names = vec!["any"];
        }
        names.extend((!scaled.is_empty()).then_some("blocks"));
        format!("{name}: {}", names.join(" "))
    };
    signature.type_variables().iter().zip(row.types).map(set).collect::<Vec<_>>().join("; ")
}

fn needs(signature: &Signature, row: &Row) -> String {
    let Some(needs) = row.requirement(&[]) else { return "run only".into() };
    let profiles = needs.profiles.iter().map(|profile| profile.name()).collect::<Vec<_>>().join(" or ");
    let extensions = needs.extensions.iter().map(|extension| extension.name());
    [needs.since.max(signature.since).name(), &profiles].into_iter().chain(extensions).collect::<Vec<_>>().join(", ")
}

#[test]
fn the_operators_page_is_current() {
    let mut page = INTRODUCTION.to_owned();
    let mut kinds = OpKind::ALL.to_vec();
    kinds.retain(|&kind| kind != OpKind::CastToParts);
    kinds.sort_by_key(|kind| kind.name());
    for kind in kinds {
        for (index, row) in kind.signature().rows().enumerate() {
            let name = if index == 0 { format!("`{}`", kind.name()) } else { String::new() };
            writeln!(page, "| {name} | {} | {} |", types(kind.signature(), row), needs(kind.signature(), row)).unwrap();
        }
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == page, "{PAGE} is out of date: run this test with UPDATE_DOCS=1");
}
