//! Encodes allocated instructions as a System V function.

use iced_x86::Code::{self, *};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand, OpKind, Register};

use super::selector::{Arg, CONSTANT_MASKS, Op, R64, YMM, ZMM};
use crate::direct::allocate::{Allocated, Allocation};
use crate::direct::pool::Pool;
use crate::direct::program::{Class, Constant};
use crate::machine::{Declined, Emitted};

/// `rbx`, `rbp` and `r12` to `r15`.
const CALLEE_SAVED: [u8; 6] = [3, 5, 12, 13, 14, 15];
/// The stack grows by a guard page, which a larger frame must not step over.
const PAGE: usize = 4096;

pub fn encode(allocation: Allocation<Op>, avx512: bool, masks: &[u64]) -> Emitted<Vec<u8>> {
    let (encoder, pool) = (Encoder::new(64), Pool::default());
    let mut assembler = Assembler { encoder, length: 0, avx512, labels: Vec::new(), pool, pool_references: Vec::new() };
    assembler.function(allocation, masks).map_err(|_| Declined("an instruction that cannot be encoded"))?;
    let mut code = assembler.encoder.take_buffer();
    let start = assembler.pool.append_to(&mut code);
    for (end, offset) in assembler.pool_references {
        code[end - 4..end].copy_from_slice(&((start + offset - end) as u32).to_le_bytes());
    }
    Ok(code)
}

/// For a fused multiply-add that replaces its sum, the one that replaces a factor.
fn overwriting_a_factor(code: Code) -> Option<Code> {
    Some(match code {
        VEX_Vfmadd231ps_ymm_ymm_ymmm256 => VEX_Vfmadd213ps_ymm_ymm_ymmm256,
        VEX_Vfmadd231pd_ymm_ymm_ymmm256 => VEX_Vfmadd213pd_ymm_ymm_ymmm256,
        EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er => EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er,
        EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er => EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er,
        _ => return None,
    })
}

struct Assembler {
    encoder: Encoder,
    length: usize,
    avx512: bool,
    labels: Vec<usize>,
    pool: Pool,
    /// The ends of instructions whose last four bytes are the distance to an offset in the pool.
    pool_references: Vec<(usize, usize)>,
}

impl Assembler {
    fn function(&mut self, Allocation { code, slots, used }: Allocation<Op>, masks: &[u64]) -> Result<(), IcedError> {
        let saved = CALLEE_SAVED
            .into_iter()
            .filter(|reg| used[Class::Int as usize] & 1 << reg != 0)
            .map(|reg| R64 + u32::from(reg));
        for register in saved.clone() {
            self.put(Instruction::with1(Push_r64, register)?)?;
        }
        for (&bits, mask) in masks.iter().zip(CONSTANT_MASKS) {
            self.put(Instruction::with2(Mov_r64_imm64, Register::RAX, bits)?)?;
            self.put(Instruction::with2(VEX_Kmovq_kr_r64, mask, Register::RAX)?)?;
        }
        // From the aligned stack pointer up: the vector slots, the integer slots, and the caller's stack pointer.
        let slot = |class: Class, slot: usize| {
            let offset = if class == Class::Vector { 64 * slot } else { 64 * slots[Class::Vector as usize] + 8 * slot };
            MemoryOperand::with_base_displ(Register::RSP, offset as i64)
        };
        let callers = (slots != [0, 0]).then(|| slot(Class::Int, slots[Class::Int as usize]));
        if let Some(callers) = callers {
            let frame = callers.displacement as usize + 8;
            for depth in (PAGE..frame + 64).step_by(PAGE) {
                self.put(Instruction::with2(
                    Test_rm32_r32,
                    MemoryOperand::with_base_displ(Register::RSP, -(depth as i64)),
                    Register::EAX,
                )?)?;
            }
            self.put(Instruction::with2(Mov_r64_rm64, Register::RAX, Register::RSP)?)?;
            self.put(Instruction::with2(Sub_rm64_imm32, Register::RSP, frame as i32)?)?;
            self.put(Instruction::with2(And_rm64_imm8, Register::RSP, -64)?)?;
            self.put(Instruction::with2(Mov_rm64_r64, callers, Register::RAX)?)?;
        }

        for inst in code {
            let instruction = match inst {
                Allocated::Op(op, regs) => match (overwriting_a_factor(op.code), &regs[..]) {
                    (Some(other), &[to, a, b, sum]) => self.multiply_add(to, [a, b], sum, [op.code, other])?,
                    _ => self.instruction(&op, &regs),
                },
                Allocated::Label(label) => {
                    self.labels.resize(self.labels.len().max(label + 1), 0);
                    self.labels[label] = self.length;
                    continue;
                }
                Allocated::Move { class, to, from } => {
                    Instruction::with2(self.moves(class).0, self.whole(class, to), self.whole(class, from))?
                }
                Allocated::Reload { class, reg, slot: index } => {
                    Instruction::with2(self.moves(class).0, self.whole(class, reg), slot(class, index))?
                }
                Allocated::Spill { class, reg, slot: index } => {
                    Instruction::with2(self.moves(class).1, slot(class, index), self.whole(class, reg))?
                }
                Allocated::Constant { reg, constant } => {
                    self.constant(reg, &constant)?;
                    continue;
                }
            };
            self.put(instruction)?;
        }

        if let Some(callers) = callers {
            self.put(Instruction::with2(Mov_r64_rm64, Register::RSP, callers)?)?;
        }
        for register in saved.rev() {
            self.put(Instruction::with1(Pop_r64, register)?)?;
        }
        // The caller may run SSE code, which is slow while the upper halves are in use.
        self.put(Instruction::with(VEX_Vzeroupper))?;
        self.put(Instruction::with(Retnq))
    }

    /// `to = a * b + sum`, by one of the instructions that replace the sum or a factor.
    fn multiply_add(&mut self, to: u8, [a, b]: [u8; 2], sum: u8, codes: [Code; 2]) -> Result<Instruction, IcedError> {
        let [to, a, b, sum] = [to, a, b, sum].map(|reg| self.whole(Class::Vector, reg));
        if to == a || to == b {
            return Instruction::with3(codes[1], to, if to == a { b } else { a }, sum);
        }
        if to != sum {
            self.put(Instruction::with2(self.moves(Class::Vector).0, to, sum)?)?;
        }
        Instruction::with3(codes[0], to, a, b)
    }

    fn put(&mut self, instruction: Instruction) -> Result<(), IcedError> {
        self.length += self.encoder.encode(&instruction, self.length as u64)?;
        Ok(())
    }

    fn whole(&self, class: Class, reg: u8) -> Register {
        (if class == Class::Int {
            R64
        } else if self.avx512 {
            ZMM
        } else {
            YMM
        }) + u32::from(reg)
    }

    /// The load and the store of a whole register.
    fn moves(&self, class: Class) -> (Code, Code) {
        match class {
            Class::Int => (Mov_r64_rm64, Mov_rm64_r64),
            Class::Vector if self.avx512 => (EVEX_Vmovdqa32_zmm_k1z_zmmm512, EVEX_Vmovdqa32_zmmm512_k1z_zmm),
            Class::Vector => (VEX_Vmovdqa_ymm_ymmm256, VEX_Vmovdqa_ymmm256_ymm),
        }
    }

    fn constant(&mut self, reg: u8, constant: &Constant) -> Result<(), IcedError> {
        let (code, offset) = match constant {
            Constant::Splat(0) => {
                let (code, low) = (
                    if reg < 16 { VEX_Vpxor_xmm_xmm_xmmm128 } else { EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32 },
                    Register::XMM0 + u32::from(reg),
                );
                return self.put(Instruction::with3(code, low, low, low)?);
            }
            Constant::Splat(bits) if self.avx512 => {
                (EVEX_Vpbroadcastd_zmm_k1z_xmmm32, self.pool.place(&bits.to_le_bytes()))
            }
            Constant::Splat(bits) => (VEX_Vpbroadcastd_ymm_xmmm32, self.pool.place(&bits.to_le_bytes())),
            Constant::Bytes(bytes) => (self.moves(Class::Vector).0, self.pool.place(bytes)),
        };
        self.put(Instruction::with2(
            code,
            self.whole(Class::Vector, reg),
            MemoryOperand::with_base_displ(Register::RIP, 0),
        )?)?;
        self.pool_references.push((self.length, offset));
        Ok(())
    }

    fn instruction(&self, op: &Op, regs: &[u8]) -> Instruction {
        let mut instruction = Instruction::default();
        instruction.set_code(op.code);
        let mut regs = regs.iter();
        let mut next =
            |family: Register| family + u32::from(*regs.next().expect("each virtual register has a real one"));
        for (operand, arg) in (0..).zip(&op.args) {
            let kind = match *arg {
                Arg::Reg(_, _, family) => {
                    instruction.set_op_register(operand, next(family));
                    OpKind::Register
                }
                Arg::Fixed(register) => {
                    instruction.set_op_register(operand, register);
                    OpKind::Register
                }
                Arg::Memory { index, offset, .. } => {
                    instruction.set_memory_base(next(R64));
                    instruction.set_memory_displacement64(i64::from(offset) as u64);
                    // The encoder takes the shortest form that fits.
                    instruction.set_memory_displ_size(u32::from(offset != 0));
                    if let Some((_, family, scale)) = index {
                        instruction.set_memory_index(next(family));
                        instruction.set_memory_index_scale(scale.into());
                    }
                    OpKind::Memory
                }
                Arg::Imm8(value) => {
                    instruction.set_immediate8(value);
                    OpKind::Immediate8
                }
                Arg::Imm32(value) => {
                    instruction.set_immediate32to64(value.into());
                    OpKind::Immediate32to64
                }
                Arg::Label(label) => {
                    instruction.set_near_branch64(self.labels[label] as u64);
                    OpKind::NearBranch64
                }
                Arg::Mask(mask, zeroing) => {
                    instruction.set_op_mask(mask);
                    instruction.set_zeroing_masking(zeroing);
                    continue;
                }
            };
            instruction.set_op_kind(operand, kind);
        }
        instruction
    }
}
