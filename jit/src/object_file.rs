//! A compiled file as an object for a linker, so that its code is executable from the program's start.
//!
//! The one symbol is four words: the address and the length of the file's data, and those of its code.

use std::io::Write;

use object::write::{MachOBuildVersion, Object, Relocation, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, elf, macho,
};
use tosajit_base::memory;
use tosajit_image::abi::ALIGNMENT;
use tosajit_image::file::{Contents, Layout};

use crate::Error;
use crate::cpu::Arch;

/// A program's own references reach no further on x86-64, and Mach-O's offsets have 32 bits.
const MAX_BYTES: usize = 2 << 30;

/// Apple's linker refuses an object that is marked for another of its systems.
#[derive(Clone, Copy)]
pub enum System {
    Elf,
    MacOs,
    Ios,
    IosSimulator,
}

/// The outer error is about what was asked for, and the inner one is `out`'s.
pub fn write_object(
    contents: &Contents,
    (symbol, system): (&str, System),
    out: &mut dyn Write,
) -> Result<std::io::Result<()>, Error> {
    let is_identifier = symbol.starts_with(|c: char| !c.is_ascii_digit())
        && symbol.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_identifier {
        return Err(Error::Object(format!("have the symbol '{symbol}', which is no name in C")));
    }
    let mut object = empty_object(common_arch(contents)?, system);
    let layout = Layout::new(contents);
    if layout.data_bytes() >= MAX_BYTES {
        return Err(Error::Object("hold 2 GiB of constants: map a .tjit file instead".into()));
    }
    let mut data =
        memory::with_capacity(layout.data_bytes()).map_err(|error| Error::Object(format!("be made: {error}")))?;
    let mut code = Vec::new();
    layout.write_data(&mut data).and_then(|()| layout.write_code(&mut code)).expect("a `Vec` takes anything");

    let words = [0, data.len(), 0, code.len()].map(|word| (word as u64).to_le_bytes());
    let mut add = |name: String, section, bytes: Vec<u8>, kind, scope| {
        let (section, size) = (object.section_id(section), bytes.len() as u64);
        object.set_section_data(section, bytes, ALIGNMENT as u64);
        let (name, weak, flags) = (name.into_bytes(), false, SymbolFlags::None);
        let place = SymbolSection::Section(section);
        (section, object.add_symbol(Symbol { name, value: 0, size, kind, scope, weak, section: place, flags }))
    };
    let local = SymbolScope::Compilation;
    let (_, code) = add(format!("{symbol}_code"), StandardSection::Text, code, SymbolKind::Text, local);
    let (_, data) = add(format!("{symbol}_data"), StandardSection::ReadOnlyData, data, SymbolKind::Data, local);
    let (section, _) = add(
        symbol.into(),
        StandardSection::ReadOnlyDataWithRel,
        words.concat(),
        SymbolKind::Data,
        SymbolScope::Dynamic,
    );
    for (offset, symbol) in [(0, data), (16, code)] {
        let flags = RelocationFlags::Generic {
            kind: RelocationKind::Absolute,
            encoding: RelocationEncoding::Generic,
            size: 64,
        };
        let relocation = Relocation { offset, symbol, addend: 0, flags };
        object.add_relocation(section, relocation).map_err(|error| Error::Codegen(error.to_string()))?;
    }
    Ok(object.write_stream(out).map_err(|error| match error.downcast() {
        Ok(refusal) => *refusal,
        Err(other) => std::io::Error::other(other.to_string()),
    }))
}

fn common_arch(contents: &Contents) -> Result<Arch, Error> {
    let mut all = contents.functions.iter().flat_map(|function| &function.images).map(|image| &image.outline.needs);
    let first = all.next().ok_or_else(|| Error::Object("be without a function".into()))?;
    match all.find(|other| other.arch != first.arch) {
        Some(other) => {
            Err(Error::Object(format!("be for both {} and {}, whose architectures differ", first.cpu, other.cpu)))
        }
        None => Ok(first.arch),
    }
}

fn empty_object<'a>(arch: Arch, system: System) -> Object<'a> {
    let architecture = if arch == Arch::Aarch64 { Architecture::Aarch64 } else { Architecture::X86_64 };
    // The oldest versions that Rust builds for on Apple silicon.
    let (platform, oldest) = match system {
        System::MacOs => (macho::PLATFORM_MACOS, 11),
        System::Ios => (macho::PLATFORM_IOS, 10),
        System::IosSimulator => (macho::PLATFORM_IOSSIMULATOR, 14),
        System::Elf => {
            let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
            // One object without these would make the whole program's stack executable, and turn its BTI off.
            object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
            if arch == Arch::Aarch64 {
                object.add_elf_gnu_property_u32(
                    elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
                    elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI,
                );
            }
            return object;
        }
    };
    let (mut object, mut version) =
        (Object::new(BinaryFormat::MachO, architecture, Endianness::Little), MachOBuildVersion::default());
    (version.platform, version.minos) = (platform, macho::Version::new(oldest, 0, 0));
    object.set_macho_build_version(version);
    object
}
