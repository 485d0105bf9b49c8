//! Machine code as text.

use std::fmt::Write;

use disarm64::InsnDisplay;
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, Mnemonic};

use crate::code::MachineCode;
use crate::cpu::Arch;

impl MachineCode {
    /// One line for each instruction, decoded from the bytes and led by its offset.
    pub fn disassemble(&self) -> String {
        let instructions = match self.arch {
            Arch::X86_64 => x86_instructions(&self.bytes),
            Arch::Aarch64 => aarch64_instructions(&self.bytes),
        };
        instructions.into_iter().fold(String::new(), |mut text, (offset, instruction)| {
            let _ = writeln!(text, "{offset:6x}:  {instruction}");
            text
        })
    }
}

fn x86_instructions(bytes: &[u8]) -> Vec<(u64, String)> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    let mut lines = Vec::new();
    for instruction in Decoder::new(64, bytes, DecoderOptions::NONE) {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        lines.push((instruction.ip(), text));
        if instruction.mnemonic() == Mnemonic::Ret {
            break;
        }
    }
    lines
}

fn aarch64_instructions(bytes: &[u8]) -> Vec<(u64, String)> {
    const RET: u32 = 0xd65f_03c0;
    let mut lines = Vec::new();
    for (offset, word) in (0..).step_by(4).zip(bytes.as_chunks::<4>().0.iter().map(|word| u32::from_le_bytes(*word))) {
        let text = match disarm64::decoder::decode(word) {
            Some(instruction) => instruction.display_at(offset).to_string(),
            None => format!(".word {word:#010x}"),
        };
        lines.push((offset, text.split_whitespace().collect::<Vec<_>>().join(" ")));
        if word == RET {
            break;
        }
    }
    lines
}
