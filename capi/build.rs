//! Gives the shared library the name by which programs look for it, which `install.sh` also gives its file.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtosajit.so.0"),
        // Android packages only libraries whose names end in .so, and its newer devices have pages of 16 KiB.
        Ok("android") => println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtosajit.so,-z,max-page-size=16384"),
        Ok("macos" | "ios") => println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libtosajit.dylib"),
        _ => {}
    }
}
