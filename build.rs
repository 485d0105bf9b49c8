//! Sets `cfg(compiler)`. A build without features has the compiler, and so has one in which any crate asks for it.

fn main() {
    let has = |feature| std::env::var_os(format!("CARGO_FEATURE_{feature}")).is_some();
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(compiler)");
    if has("COMPILER") || !has("RUNTIME_ONLY") {
        println!("cargo::rustc-cfg=compiler");
    }
}
