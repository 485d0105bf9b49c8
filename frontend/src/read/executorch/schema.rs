//! What the reader needs of ExecuTorch's `program.fbs` and `scalar_type.fbs`: the numbers of fields and of enum values.

use crate::graph::ElementType::*;
use crate::graph::{Encoding, Type};
use crate::read::flatbuffer::schema::{Field, tables};

/// It changes only with a schema that older readers would misread.
pub(super) const IDENTIFIER: &[u8] = b"ET12";

// A union takes two slots: its tag, then its value.
tables! {
    root "Program" { EXECUTION_PLAN 1, BACKEND_DELEGATE_DATA 3, SEGMENTS 4, CONSTANT_SEGMENT 5 }
    plan "ExecutionPlan" { NAME 0, VALUES 2, INPUTS 3, OUTPUTS 4, CHAINS 5, OPERATORS 6, DELEGATES 7 }
    union "EValue or Instruction" { TYPE 0, VALUE 1 }
    number "Int, Bool or Double" { VALUE 0 }
    tensor "Tensor" {
        SCALAR_TYPE 0, SIZES 2, DIM_ORDER 3, DATA_BUFFER_IDX 5, ALLOCATION_INFO 6, SHAPE_DYNAMISM 8, EXTRA_TENSOR_INFO 9
    }
    extra "ExtraTensorInfo" { LOCATION 2 }
    chain "Chain" { INSTRUCTIONS 2 }
    call "KernelCall or DelegateCall" { INDEX 0, ARGS 1 }
    operator "Operator" { NAME 0, OVERLOAD 1 }
    delegate "BackendDelegate" { ID 0, PROCESSED 1 }
    reference "BackendDelegateDataReference" { LOCATION 0, INDEX 1 }
    inline "BackendDelegateInlineData" { DATA 0 }
    segment "DataSegment" { OFFSET 0, SIZE 1 }
    subsegments "SubsegmentOffsets" { SEGMENT_INDEX 0, OFFSETS 1 }
}

/// The tags of `KernelTypes`.
pub(super) mod value {
    pub const NULL: u8 = 1;
    pub const INT: u8 = 2;
    pub const BOOL: u8 = 3;
    pub const DOUBLE: u8 = 4;
    pub const TENSOR: u8 = 5;
}

/// The tags of `InstructionArguments`.
pub(super) mod instruction {
    pub const KERNEL_CALL: u8 = 1;
    pub const DELEGATE_CALL: u8 = 2;
    pub const MOVE_CALL: u8 = 3;
    pub const JUMP_FALSE_CALL: u8 = 4;
    pub const FREE_CALL: u8 = 5;
}

/// The type of a tensor with this `ScalarType`, if tosajit has such elements.
pub(super) fn tensor_type(scalar_type: u8, shape: &[usize]) -> Option<Type> {
    let (element, encoding) = match scalar_type {
        0 => (I8, Encoding::Unsigned),
        1 => (I8, Encoding::Signless),
        2 => (I16, Encoding::Signless),
        3 => (I32, Encoding::Signless),
        4 => (I64, Encoding::Signless),
        5 => (F16, Encoding::Signless),
        6 => (F32, Encoding::Signless),
        7 => (F64, Encoding::Signless),
        11 => (Bool, Encoding::Signless),
        15 => (BF16, Encoding::Signless),
        23 => (F8E5M2, Encoding::Signless),
        24 => (F8E4M3, Encoding::Signless),
        27 => (I16, Encoding::Unsigned),
        _ => return None,
    };
    Some(Type::new(element, shape).with_encoding(encoding))
}
