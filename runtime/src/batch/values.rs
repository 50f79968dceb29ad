//! Physical types: how values lie in memory, apart from what they mean in SQL.

use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, ScalarBuffer};

use super::{Bounds, Rows, Strings};
use crate::memory::Reservation;
use crate::value::DataType;

/// Integer layouts come first, narrowest to widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layout {
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
    Strings,
}

impl Layout {
    /// The layout in which kernels see a type. A vector may hold it in any that fits its values.
    pub fn of(data_type: &DataType) -> Layout {
        match data_type {
            DataType::Float => Layout::F32,
            DataType::Double => Layout::F64,
            DataType::Decimal(_) => Layout::I128,
            _ => data_type.bounds().map_or(Layout::Strings, Layout::holding),
        }
    }

    /// The narrowest integers that hold all of `bounds`.
    pub fn holding((min, max): Bounds) -> Layout {
        let magnitude = max.max(!min).max(0);
        match 129 - magnitude.leading_zeros() {
            ..=8 => Layout::I8,
            9..=16 => Layout::I16,
            17..=32 => Layout::I32,
            33..=64 => Layout::I64,
            _ => Layout::I128,
        }
    }

    /// Bytes per value; for strings, per offset.
    pub fn width(self) -> usize {
        match self {
            Layout::I8 => 1,
            Layout::I16 => 2,
            Layout::I32 | Layout::F32 => 4,
            Layout::I64 | Layout::F64 | Layout::Strings => 8,
            Layout::I128 => 16,
        }
    }

    pub fn is_integer(self) -> bool {
        self <= Layout::I128
    }
}

/// Booleans are `I8`, 0 or 1.
#[derive(Clone, Debug)]
pub enum Values {
    I8(ScalarBuffer<i8>),
    I16(ScalarBuffer<i16>),
    I32(ScalarBuffer<i32>),
    I64(ScalarBuffer<i64>),
    I128(ScalarBuffer<i128>),
    F32(ScalarBuffer<f32>),
    F64(ScalarBuffer<f64>),
    Strings(Arc<Strings>),
}

/// The element type of a fixed-width layout.
pub trait Native: ArrowNativeType + bytemuck::Pod {
    const LAYOUT: Layout;
    fn wrap(buffer: ScalarBuffer<Self>) -> Values;
    fn unwrap(values: &Values) -> Option<&ScalarBuffer<Self>>;
}

pub trait Integer: Native + Ord + Into<i128> {
    const MIN: Self;
    const MAX: Self;
    fn truncate(value: i128) -> Self;

    #[inline(always)]
    fn to_word(self) -> i64 {
        self.into() as i64
    }
}

macro_rules! natives {
    ($($native:ident $variant:ident),*) => {$(
        impl Native for $native {
            const LAYOUT: Layout = Layout::$variant;
            fn wrap(buffer: ScalarBuffer<Self>) -> Values {
                Values::$variant(buffer)
            }
            #[inline]
            fn unwrap(values: &Values) -> Option<&ScalarBuffer<Self>> {
                if let Values::$variant(buffer) = values { Some(buffer) } else { None }
            }
        }
    )*};
}
natives!(i8 I8, i16 I16, i32 I32, i64 I64, i128 I128, f32 F32, f64 F64);

macro_rules! integers {
    ($($native:ident),*) => {$(
        impl Integer for $native {
            const MIN: Self = $native::MIN;
            const MAX: Self = $native::MAX;
            #[inline(always)]
            fn truncate(value: i128) -> Self {
                value as Self
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, i128);

/// Matches [`Values`] once for all integer widths: `match_integers!(values, ints => .., _ => ..)`.
#[macro_export]
macro_rules! match_integers {
    ($values:expr, $buffer:ident => $body:expr, $($rest:tt)+) => {
        match $values {
            $crate::batch::Values::I8($buffer) => $body,
            $crate::batch::Values::I16($buffer) => $body,
            $crate::batch::Values::I32($buffer) => $body,
            $crate::batch::Values::I64($buffer) => $body,
            $crate::batch::Values::I128($buffer) => $body,
            $($rest)+
        }
    };
}

/// Matches [`Values`] once for all fixed widths, then for strings.
#[macro_export]
macro_rules! match_fixed {
    ($values:expr, $buffer:ident => $body:expr, $strings:pat => $otherwise:expr $(,)?) => {
        $crate::match_integers!($values, $buffer => $body,
            $crate::batch::Values::F32($buffer) => $body,
            $crate::batch::Values::F64($buffer) => $body,
            $crate::batch::Values::Strings($strings) => $otherwise,
        )
    };
}

/// Matches a [`Layout`] once for all integer widths, naming the element type.
#[macro_export]
macro_rules! match_integer_layout {
    ($layout:expr, $T:ident => $body:expr, $($rest:tt)+) => {
        match $layout {
            $crate::batch::Layout::I8 => { type $T = i8; $body }
            $crate::batch::Layout::I16 => { type $T = i16; $body }
            $crate::batch::Layout::I32 => { type $T = i32; $body }
            $crate::batch::Layout::I64 => { type $T = i64; $body }
            $crate::batch::Layout::I128 => { type $T = i128; $body }
            $($rest)+
        }
    };
}

/// Matches a [`Layout`] once for all fixed widths, naming the element type, then for strings.
#[macro_export]
macro_rules! match_layout {
    ($layout:expr, $T:ident => $body:expr, Strings => $otherwise:expr $(,)?) => {
        $crate::match_integer_layout!($layout, $T => $body,
            $crate::batch::Layout::F32 => { type $T = f32; $body },
            $crate::batch::Layout::F64 => { type $T = f64; $body },
            $crate::batch::Layout::Strings => $otherwise,
        )
    };
}

impl Values {
    pub fn layout(&self) -> Layout {
        fn of<T: Native>(_: &ScalarBuffer<T>) -> Layout {
            T::LAYOUT
        }
        match_fixed!(self, buffer => of(buffer), _ => Layout::Strings)
    }

    pub fn len(&self) -> usize {
        match_fixed!(self, buffer => buffer.len(), strings => strings.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values as `T`, if that is their layout.
    #[inline]
    pub fn as_slice<T: Native>(&self) -> Option<&[T]> {
        T::unwrap(self).map(|buffer| &buffer[..])
    }

    /// Integers of any width as `T`, which must hold them. Free if they are `T` already.
    pub fn integers<T: Integer>(&self) -> ScalarBuffer<T> {
        fn convert<S: Integer, T: Integer>(ints: &[S]) -> ScalarBuffer<T> {
            ints.iter().map(|&int| T::truncate(int.into())).collect::<Vec<T>>().into()
        }
        T::unwrap(self).cloned().unwrap_or_else(
            || match_integers!(self, ints => convert(ints), _ => unreachable!("not integers")),
        )
    }

    /// Integers in another width. Other values have one layout, and stay as they are.
    pub fn to_layout(&self, layout: Layout) -> Values {
        match_integer_layout!(layout, T => T::wrap(self.integers()), _ => self.clone())
    }

    #[inline]
    pub fn int(&self, row: usize) -> i128 {
        match_integers!(self, ints => Into::into(ints[row]), _ => unreachable!("not integers"))
    }

    /// The same values, which keep `reservation` alive for as long as any slice of them is.
    pub fn holding(&self, reservation: Reservation) -> Values {
        match_fixed!(self,
            buffer => Native::wrap(reservation.attach(buffer)),
            strings => strings.holding(reservation).into(),
        )
    }

    pub fn take(&self, rows: &Rows) -> Values {
        match_fixed!(self, buffer => Native::wrap(take(buffer, rows)), strings => match rows {
            Rows::Range(range) => strings.slice(range.clone()).into(),
            Rows::Selected(rows) => strings.gather(rows).into(),
        })
    }
}

pub(super) fn take<T: ArrowNativeType>(buffer: &ScalarBuffer<T>, rows: &Rows) -> ScalarBuffer<T> {
    let values: &[T] = buffer;
    match rows {
        Rows::Range(range) => buffer.slice(range.start, range.len()),
        Rows::Selected(rows) => {
            rows.iter().map(|&row| values[row as usize]).collect::<Vec<T>>().into()
        }
    }
}

impl<T: Native> From<Vec<T>> for Values {
    fn from(values: Vec<T>) -> Values {
        T::wrap(values.into())
    }
}

impl From<Strings> for Values {
    fn from(strings: Strings) -> Values {
        Values::Strings(Arc::new(strings))
    }
}
