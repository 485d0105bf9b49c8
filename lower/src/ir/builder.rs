//! Builds kernels. Each operation is made once, in the outermost loop that it can stand in.

use rustc_hash::FxHashMap;

use super::{Address, Binary, Buffer, Carried, Kernel, Loop, Op, Stmt, Type, Value, Var};

pub struct Builder {
    kernel: Kernel,
    /// The kernel's body, then that of each open loop.
    blocks: Vec<Block>,
    /// For each value and each variable, the depth of the block that defines it.
    value_depth: Vec<usize>,
    var_depth: Vec<usize>,
    splats: FxHashMap<Value, i64>,
}

#[derive(Default)]
struct Block {
    body: Vec<Stmt>,
    known: FxHashMap<(Type, Op), Value>,
    /// Operations made from now on stay at this depth or deeper.
    floor: usize,
    header: Option<Loop>,
}

impl Default for Builder {
    fn default() -> Builder {
        Builder {
            kernel: Kernel::default(),
            blocks: vec![Block::default()],
            value_depth: Vec::new(),
            var_depth: Vec::new(),
            splats: FxHashMap::default(),
        }
    }
}

impl Builder {
    pub fn type_of(&self, value: Value) -> Type {
        self.kernel.type_of(value)
    }

    /// How many loops are open.
    pub fn depth(&self) -> usize {
        self.blocks.len() - 1
    }

    /// Stops operations from being hoisted out of the current loop, where they would take up registers.
    pub fn stop_hoisting(&mut self) {
        let depth = self.depth();
        self.blocks[depth].floor = depth;
    }

    /// Makes later operations anew, so that no earlier value of the current loop is kept alive for them.
    pub fn forget(&mut self) {
        let depth = self.depth();
        self.blocks[depth].known.clear();
    }

    pub fn op(&mut self, ty: Type, op: Op) -> Value {
        match op {
            Op::Bitcast(value)
            | Op::Widen(value)
            | Op::Narrow { value, .. }
            | Op::Fill { value, .. }
            | Op::Extract { value, .. }
                if self.type_of(value) == ty =>
            {
                return value;
            }
            Op::Concat(ref sources) | Op::Interleave { ref sources, .. } if sources.len() == 1 => return sources[0],
            Op::Extract { value, .. } if self.splats.contains_key(&value) => {
                return self.splat(ty, self.splats[&value]);
            }
            _ => {}
        }
        let operands = op.operands().into_iter().map(|operand| self.value_depth[operand.0]);
        let needed = operands.chain(op.address().map(|address| self.address_depth(address))).max().unwrap_or(0);
        let depth = needed.max(self.blocks[self.depth()].floor);
        let key = (ty, op);
        if let Some(&value) = self.blocks[needed..=depth].iter().find_map(|block| block.known.get(&key)) {
            return value;
        }
        let value = self.new_value(ty, depth);
        if let Op::Splat(bits) = key.1 {
            self.splats.insert(value, bits);
        }
        self.blocks[depth].body.push(Stmt::Let(value, key.1.clone()));
        self.blocks[depth].known.insert(key, value);
        value
    }

    /// Repeats the operation that made `value`, here, into a value of its own.
    pub fn again(&mut self, value: Value) -> Value {
        let definition = self.blocks[self.value_depth[value.0]].body.iter().find_map(|stmt| match stmt {
            Stmt::Let(defined, op) if *defined == value => Some(op.clone()),
            _ => None,
        });
        let (op, depth) = (definition.expect("an operation made it"), self.depth());
        let copy = self.new_value(self.type_of(value), depth);
        self.blocks[depth].body.push(Stmt::Let(copy, op));
        copy
    }

    pub fn splat(&mut self, ty: Type, bits: i64) -> Value {
        self.op(ty, Op::Splat(bits))
    }

    /// Loads lanes that are `stride` bytes apart; a stride of 0 repeats one element.
    pub fn load(&mut self, ty: Type, address: Address, stride: i64) -> Value {
        match stride {
            _ if ty.lanes == 1 => self.op(ty, Op::Load { address, stride: ty.elem.bytes() as i64 }),
            0 => self.op(ty, Op::LoadRepeated { address, period: 1 }),
            _ => self.op(ty, Op::Load { address, stride }),
        }
    }

    pub fn load_dense(&mut self, ty: Type, address: Address) -> Value {
        self.load(ty, address, ty.elem.bytes() as i64)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.op(self.type_of(a), Op::Binary(op, a, b))
    }

    pub fn dot(&mut self, sum: Value, a: Value, b: Value) -> Value {
        self.op(self.type_of(sum), Op::Dot { sum, a, b })
    }

    pub fn extract(&mut self, value: Value, first: usize, lanes: usize) -> Value {
        self.op(self.type_of(value).elem.times(lanes), Op::Extract { value, first })
    }

    pub fn concat(&mut self, sources: &[Value]) -> Value {
        let lanes = sources.iter().map(|&source| self.type_of(source).lanes).sum();
        self.op(self.type_of(sources[0]).elem.times(lanes), Op::Concat(sources.into()))
    }

    pub fn interleave(&mut self, sources: &[Value], unit: usize) -> Value {
        let ty = self.type_of(sources[0]);
        self.op(ty.elem.times(ty.lanes * sources.len()), Op::Interleave { sources: sources.into(), unit })
    }

    pub fn shuffle(&mut self, sources: &[Value], picks: Vec<(usize, usize)>) -> Value {
        self.op(self.type_of(sources[0]).elem.times(picks.len()), Op::Shuffle { sources: sources.into(), picks })
    }

    pub fn store(&mut self, address: Address, stride: i64, value: Value) {
        let ty = self.type_of(value);
        let stride = if ty.lanes == 1 { ty.elem.bytes() as i64 } else { stride };
        self.push(Stmt::Store { address, stride, value });
    }

    fn push(&mut self, stmt: Stmt) {
        let depth = self.depth();
        self.blocks[depth].body.push(stmt);
    }

    pub fn prefetch(&mut self, address: Address) {
        self.push(Stmt::Prefetch(address));
    }

    /// Checks them once, where they are made.
    pub fn check(&mut self, indices: Value, max: usize) {
        let (check, body) = (Stmt::Check { indices, max }, &mut self.blocks[self.value_depth[indices.0]].body);
        if !body.contains(&check) {
            body.push(check);
        }
    }

    pub fn clear_matrix(&mut self, side: usize) {
        self.kernel.matrix_side = Some(side);
        self.push(Stmt::ClearMatrix);
    }

    pub fn outer_product(&mut self, quarter: usize, [a, b]: [Value; 2], subtracts: bool) {
        self.push(Stmt::OuterProduct { quarter, a, b, subtracts });
    }

    pub fn matrix_row(&mut self, ty: Type, row: Address) -> Value {
        let value = self.new_value(ty, self.depth());
        self.push(Stmt::MatrixRow { value, row });
        value
    }

    /// A variable that holds the i32 at `address`, clamped to `0..=max`.
    pub fn index(&mut self, address: Address, max: usize) -> Var {
        let depth = self.address_depth(&address);
        let known = self.blocks[depth].body.iter().find_map(|stmt| match stmt {
            Stmt::Index { var, address: at } if *at == address && self.kernel.var_max[var.0] == max => Some(*var),
            _ => None,
        });
        known.unwrap_or_else(|| {
            let var = self.new_var(max, depth);
            self.blocks[depth].body.push(Stmt::Index { var, address });
            var
        })
    }

    /// Opens a loop of `count` iterations, and returns its variable and the values that it carries.
    pub fn open_loop(&mut self, count: usize, parallel: bool, initial: &[Value]) -> (Var, Vec<Value>) {
        let depth = self.depth() + 1;
        let var = self.new_var(count - 1, depth);
        let values: Vec<Value> = initial.iter().map(|&value| self.new_value(self.type_of(value), depth)).collect();
        let carried = values.iter().zip(initial).map(|(&value, &initial)| Carried { value, initial, next: value });
        let header = Loop { var, parallel, carried: carried.collect(), body: Vec::new() };
        let floor = self.blocks[depth - 1].floor;
        self.blocks.push(Block { floor, header: Some(header), ..Block::default() });
        (var, values)
    }

    /// Closes the innermost loop, and returns the final values of what it carries.
    pub fn close_loop(&mut self, next: &[Value]) -> Vec<Value> {
        let block = self.blocks.pop().expect("the kernel's body is a block");
        let mut header = block.header.expect("a loop is open");
        let depth = self.depth();
        for (carried, &next) in header.carried.iter_mut().zip(next) {
            carried.next = next;
            self.value_depth[carried.value.0] = depth;
        }
        let values = header.carried.iter().map(|carried| carried.value).collect();
        self.blocks[depth].body.push(Stmt::Loop(Loop { body: block.body, ..header }));
        values
    }

    /// Closes loops that carry nothing until `depth` are open.
    pub fn close_to(&mut self, depth: usize) {
        while self.depth() > depth {
            self.close_loop(&[]);
        }
    }

    pub fn finish(mut self, buffers: Vec<Buffer>) -> Kernel {
        self.close_to(0);
        Kernel { buffers, body: std::mem::take(&mut self.blocks[0].body), ..self.kernel }
    }

    fn address_depth(&self, address: &Address) -> usize {
        address.terms.iter().map(|term| self.var_depth[term.var.0]).max().unwrap_or(0)
    }

    fn new_value(&mut self, ty: Type, depth: usize) -> Value {
        self.kernel.types.push(ty);
        self.value_depth.push(depth);
        Value(self.kernel.types.len() - 1)
    }

    fn new_var(&mut self, max: usize, depth: usize) -> Var {
        self.kernel.var_max.push(max);
        self.var_depth.push(depth);
        Var(self.kernel.var_max.len() - 1)
    }
}
