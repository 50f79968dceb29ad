//! An aggregate's slots in a row: where they lie, and how wide they must be.

use super::GroupSpec;
use crate::batch::{Bounds, Layout, Shape};
use crate::error;
use crate::error::Error;
use crate::value::{DataType, Fold};

#[derive(Clone)]
pub struct SlotSpec {
    pub fold: Fold,
    pub inputs: Vec<(DataType, Shape)>,
    pub data_type: DataType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// An integer or a code, or for any fold but `Sum` a float's ordinal.
    Integer(Layout),
    /// A sum that may not fit even 128 bits, so that each addition is checked.
    CheckedSum,
    FloatSum,
    /// A `Buffer`.
    Bytes,
    /// The first so many bytes of [`Moments`](crate::value::Moments).
    Moments(usize),
}

#[derive(Clone)]
pub struct SlotLayout {
    pub spec: SlotSpec,
    pub storage: Storage,
    pub offset: usize,
    /// A byte that is set once a row has been taken in; absent where that goes without saying.
    pub seen: Option<usize>,
    /// Of the result.
    pub shape: Shape,
    /// For a sum that may exceed its type, the type's bounds.
    pub(super) checked: Option<Bounds>,
    /// Whether there are no keys, so that all rows fold into one.
    pub(super) is_global: bool,
}

impl SlotLayout {
    /// Places the slots after what `row` holds, and adds their initial values to it.
    pub(super) fn append_all(group: &GroupSpec, row: &mut Vec<u8>) -> Vec<SlotLayout> {
        let mut slots = Vec::from_iter(group.slots.iter().map(|spec| SlotLayout::new(spec, group)));
        let mut widest_first: Vec<&mut SlotLayout> = slots.iter_mut().collect();
        widest_first.sort_by_key(|slot| std::cmp::Reverse(slot.storage.bytes()));
        for slot in widest_first {
            slot.offset = row.len();
            row.extend(
                slot.initial().to_le_bytes().into_iter().chain([0; 48]).take(slot.storage.bytes()),
            );
        }
        for seen in slots.iter_mut().filter_map(|slot| slot.seen.as_mut()) {
            *seen = row.len();
            row.push(0);
        }
        slots
    }

    fn new(spec: &SlotSpec, group: &GroupSpec) -> SlotLayout {
        let rows = i128::from(group.row_limit);
        let input = spec.inputs.first().map(|(_, shape)| shape);
        let may_stay_empty = group.keys.is_empty() || spec.inputs.iter().any(|(_, i)| i.nullable);
        let of_type = || Shape::of(&spec.data_type, false);
        let exact = |bounds| {
            (
                Storage::Integer(Layout::holding(bounds).max(Layout::I32)),
                Shape::integers(bounds, false),
            )
        };
        let mut checked = None;
        let (storage, shape) = match (spec.fold, input) {
            (Fold::Count, _) | (_, None) => exact((0, rows.min(i64::MAX.into()))),
            (Fold::Moments, Some(input)) => {
                let pairs = spec.inputs.len() == 2 || input.is_bytes();
                (Storage::Moments(if pairs { 64 } else { 32 }), of_type())
            }
            (Fold::Sum, Some(Shape { bounds: None, .. })) => (Storage::FloatSum, of_type()),
            (Fold::Sum, Some(Shape { bounds: Some((min, max)), .. })) => {
                let total = rows.checked_mul(0.min(*min)).zip(rows.checked_mul(0.max(*max)));
                let allowed = spec.data_type.bounds().unwrap_or_default();
                match total {
                    Some(total) if allowed.0 <= total.0 && total.1 <= allowed.1 => exact(total),
                    _ => {
                        checked = Some(allowed);
                        (total.map_or(Storage::CheckedSum, |total| exact(total).0), of_type())
                    }
                }
            }
            (Fold::Append | Fold::User(_), _) => (Storage::Bytes, of_type()),
            (fold, _) if fold.keeps_summary() => (Storage::Bytes, of_type()),
            (Fold::Min | Fold::Max, Some(input)) if input.is_text() => (Storage::Bytes, of_type()),
            (Fold::BitAnd | Fold::BitOr | Fold::BitXor, _) => {
                (Storage::Integer(of_type().layout), of_type())
            }
            (_, Some(input)) => match input.layout {
                Layout::Strings => (Storage::Bytes, of_type()),
                Layout::F32 | Layout::F64 => (Storage::Integer(Layout::I64), input.clone()),
                layout => (Storage::Integer(layout), input.clone()),
            },
        };
        let nullable = spec.fold != Fold::Count && may_stay_empty;
        let compares_text = storage == Storage::Bytes && spec.fold == Fold::Min;
        let seen = (nullable || spec.fold == Fold::First || compares_text).then_some(0);
        SlotLayout {
            spec: spec.clone(),
            storage,
            offset: 0,
            seen,
            shape: Shape { nullable, ..shape },
            checked,
            is_global: group.keys.is_empty(),
        }
    }

    /// What an integer slot holds before any row.
    pub fn initial(&self) -> i128 {
        let Storage::Integer(layout) = self.storage else { return 0 };
        let least = -1_i128 << (layout.width() * 8 - 1);
        match self.spec.fold {
            Fold::Min => !least,
            Fold::Max => least,
            Fold::BitAnd => -1,
            _ => 0,
        }
    }

    /// Whether the slot holds a float's very bits, as it must where -0.0 is to stay -0.0.
    pub fn holds_float_bits(&self) -> bool {
        matches!(self.spec.fold, Fold::First | Fold::Last) && self.spec.data_type.is_floating()
    }

    /// The bytes that `Append` takes of a number.
    pub fn appended_width(&self) -> usize {
        if matches!(self.spec.inputs.last(), Some((DataType::Decimal(_), _))) { 16 } else { 8 }
    }

    pub fn overflow() -> Error {
        error!(ARITHMETIC_OVERFLOW, "A sum is too large for its type. try_sum gives NULL instead.")
    }
}

impl Storage {
    /// The layout of the integers that it holds.
    pub fn layout(self) -> Layout {
        if let Storage::Integer(layout) = self { layout } else { Layout::I128 }
    }

    pub fn bytes(self) -> usize {
        match self {
            Storage::Integer(_) | Storage::CheckedSum => self.layout().width(),
            Storage::FloatSum => 8,
            Storage::Bytes => 24,
            Storage::Moments(bytes) => bytes,
        }
    }
}
