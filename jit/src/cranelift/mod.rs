//! The Cranelift back end, which compiles every kernel for every CPU in 128-bit registers.

mod arithmetic;
mod machine;
mod matrix;
mod translator;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use target_lexicon::{Aarch64Architecture, Architecture, Triple};
use tosajit_image::Generator;
use tosajit_lower::ir::Kernel;

use crate::code::MachineCode;
use crate::cpu::Cpu;
use crate::cpu::{Arch, Feature};
use crate::error::Error;
use crate::walk::walk;
use translator::Translator;

/// The Cranelift IR of a kernel, as text.
pub fn clif(kernel: &Kernel, cpu: &Cpu) -> Result<String, Error> {
    let mut compiler = Compiler::new(cpu)?;
    compiler.translate(kernel)?;
    Ok(compiler.context.func.display().to_string())
}

/// Compiles kernels one after another, reusing its memory.
pub struct Compiler<'a> {
    cpu: &'a Cpu,
    isa: OwnedTargetIsa,
    context: Context,
    builder_context: FunctionBuilderContext,
}

impl Compiler<'_> {
    pub fn new(cpu: &Cpu) -> Result<Compiler<'_>, Error> {
        Ok(Compiler { cpu, isa: isa(cpu)?, context: Context::new(), builder_context: FunctionBuilderContext::new() })
    }

    /// `declined` is why the direct back end did not.
    pub fn compile(&mut self, kernel: &Kernel, declined: Option<&'static str>) -> Result<MachineCode, Error> {
        self.translate(kernel)?;
        let compiled = self.context.compile(&*self.isa, &mut ControlPlane::default());
        let compiled = compiled.map_err(|error| Error::Codegen(format!("{:?}", error.inner)))?;
        if !compiled.buffer.relocs().is_empty() {
            return Err(Error::Codegen("a kernel calls a library function".to_owned()));
        }
        Ok(MachineCode {
            bytes: compiled.code_buffer().to_vec(),
            arch: self.cpu.arch,
            generator: Generator::Cranelift,
            declined,
        })
    }

    fn translate(&mut self, kernel: &Kernel) -> Result<(), Error> {
        self.context.clear();
        self.context.func.signature = signature();
        let builder = FunctionBuilder::new(&mut self.context.func, &mut self.builder_context);
        let mut translator = Translator::new(builder, self.cpu);
        walk(kernel, &mut translator).map_err(|declined| Error::Codegen(declined.0.to_owned()))?;
        translator.builder.finalize(self.isa.frontend_config());
        Ok(())
    }
}

/// `(buffers, begin, end)`, in the calling convention of System V or of Arm, whatever the host.
fn signature() -> Signature {
    let (params, returns) = (vec![AbiParam::new(types::I64); 3], vec![AbiParam::new(types::I32)]);
    Signature { params, returns, call_conv: CallConv::SystemV }
}

fn isa(cpu: &Cpu) -> Result<OwnedTargetIsa, Error> {
    let failed = |error: &dyn std::error::Error| Error::Codegen(error.to_string());
    let mut shared = settings::builder();
    // The lowering has already hoisted and merged what it wants to. Cranelift's optimizer would reorder the tiles,
    // which makes them spill.
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    let choices = [
        ("opt_level", "none"),
        ("enable_verifier", verify),
        ("unwind_info", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ];
    for (name, value) in choices {
        shared.set(name, value).map_err(|error| failed(&error))?;
    }

    let (architecture, baseline): (_, &[&str]) = match cpu.arch {
        Arch::X86_64 => (Architecture::X86_64, &["x86-64-v2"]),
        Arch::Aarch64 => (Architecture::Aarch64(Aarch64Architecture::Aarch64), &["use_bti"]),
    };
    let extensions = [
        (Feature::Avx2, "x86-64-v3"),
        (Feature::Avx2, "has_avx"),
        (Feature::AvxVnni, "has_avx_vnni"),
        (Feature::Avx512, "x86-64-v4"),
        (Feature::Avx512, "has_avx512f"),
        (Feature::Avx512Vnni, "has_avx512vnni"),
        (Feature::Avx512Vbmi, "has_avx512vbmi"),
        (Feature::DotProd, "has_dotprod"),
        (Feature::I8mm, "has_i8mm"),
    ];
    let mut builder = isa::lookup(Triple { architecture, ..Triple::unknown() }).map_err(|error| failed(&error))?;
    let present = extensions.iter().filter(|(feature, _)| cpu.has(*feature)).map(|(_, flag)| flag);
    for flag in baseline.iter().chain(present) {
        builder.enable(flag).map_err(|error| failed(&error))?;
    }
    builder.finish(settings::Flags::new(shared)).map_err(|error| failed(&error))
}
