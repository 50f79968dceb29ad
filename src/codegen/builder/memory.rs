//! Loads and stores. An address is a word.

use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, types};
use wholestage_runtime::abi::Field;
use wholestage_runtime::batch::Layout;

use super::{Builder, Kind, Operand, State, Val, Word};

const CHANGING: MemFlagsData = MemFlagsData::new().with_notrap();
/// Such a load sinks to where its value is first used, or rises out of a loop: even above the test
/// that guards it, so its address must be valid on every path.
const CONSTANT: MemFlagsData = CHANGING.with_readonly().with_can_move();

fn machine_type(layout: Layout) -> ir::Type {
    match layout {
        Layout::I8 => types::I8,
        Layout::I16 => types::I16,
        Layout::I32 => types::I32,
        Layout::I64 | Layout::Strings => types::I64,
        Layout::I128 => types::I128,
        Layout::F32 => types::F32,
        Layout::F64 => types::F64,
    }
}

impl<'b> Builder<'b> {
    /// The address of scratch space on the stack.
    pub fn stack(self, bytes: usize) -> Val<'b, Word> {
        self.emit(|ir| {
            let slot = ir.create_sized_stack_slot(StackSlotData::new(
                StackSlotKind::ExplicitSlot,
                bytes as u32,
                3,
            ));
            ir.ins().stack_addr(types::I64, slot, 0)
        })
    }
}

impl<'b> Val<'b, Word> {
    /// The address of element `index` of the array that starts here.
    pub fn element(self, index: Val<'b, Word>, width: usize) -> Val<'b, Word> {
        self + index * width as i64
    }

    /// Loads a value of `layout`, widened to `T`.
    pub fn load<T: Kind>(self, offset: usize, layout: Layout) -> Val<'b, T> {
        self.load_with(CHANGING, offset, layout)
    }

    /// [`Val::load`] from memory that is always there and never changes.
    pub fn constant<T: Kind>(self, offset: usize, layout: Layout) -> Val<'b, T> {
        self.load_with(CONSTANT, offset, layout)
    }

    fn load_with<T: Kind>(self, flags: MemFlagsData, offset: usize, layout: Layout) -> Val<'b, T> {
        let held = machine_type(layout);
        self.builder.emit(|ir| {
            let value = ir.ins().load(held, flags, self.value, offset as i32);
            match layout {
                _ if held == T::TYPE => value,
                Layout::F32 => ir.ins().fpromote(T::TYPE, value),
                _ => ir.ins().sextend(T::TYPE, value),
            }
        })
    }

    pub fn field(self, field: Field) -> Val<'b, Word> {
        self.load(field.0, Layout::I64)
    }

    pub fn constant_field(self, field: Field) -> Val<'b, Word> {
        self.constant(field.0, Layout::I64)
    }

    /// Stores `value`, narrowed to `layout`.
    pub fn store<T: Kind>(self, offset: usize, layout: Layout, value: Val<'b, T>) {
        let narrow = value.narrow(layout);
        self.builder
            .with(|state| state.ir.ins().store(CHANGING, narrow, self.value, offset as i32));
    }

    pub fn set_field(self, field: Field, value: impl Operand<'b, Word>) {
        self.store(field.0, Layout::I64, value.into_val(self.builder));
    }

    /// Adds to an integer in memory, in one instruction where the processor has it.
    pub fn add_in_place(self, offset: usize, layout: Layout, term: Val<'b, Word>) {
        let term = term.narrow(layout);
        self.builder.with(|State { ir, .. }| {
            let old = ir.ins().load(machine_type(layout), CHANGING, self.value, offset as i32);
            let sum = ir.ins().iadd(old, term);
            ir.ins().store(CHANGING, sum, self.value, offset as i32);
        });
    }
}

impl<T: Kind> Val<'_, T> {
    fn narrow(self, layout: Layout) -> ir::Value {
        let held = machine_type(layout);
        self.builder.with(|state| match layout {
            _ if held == T::TYPE => self.value,
            Layout::F32 => state.ir.ins().fdemote(held, self.value),
            _ => state.ir.ins().ireduce(held, self.value),
        })
    }
}
