//! One column of a batch.

use std::sync::Arc;

use arrow_buffer::ScalarBuffer;

use super::{Bounds, Integer, Layout, Native, Rows, Shape, Strings, Values, values};
use crate::value::{DataType, Value, ValueRef};
use crate::{match_integer_layout, match_integers};

#[derive(Clone, Debug)]
pub struct Vector {
    /// Under a NULL lies an arbitrary value, but a valid code.
    pub values: Values,
    /// If present, `values` are integer codes into it.
    pub dictionary: Option<Arc<Strings>>,
    /// A byte per row: 1 for NULL, else 0.
    pub nulls: Option<ScalarBuffer<u8>>,
}

impl Vector {
    pub fn new(values: impl Into<Values>) -> Vector {
        Vector { values: values.into(), dictionary: None, nulls: None }
    }

    pub fn coded(codes: impl Into<Values>, dictionary: Arc<Strings>) -> Vector {
        Vector { values: codes.into(), dictionary: Some(dictionary), nulls: None }
    }

    pub fn with_nulls(self, nulls: Option<ScalarBuffer<u8>>) -> Vector {
        Vector { nulls, ..self }
    }

    pub fn from_values(data_type: &DataType, cells: &[Value]) -> Vector {
        let floats = cells.iter().map(|cell| cell.as_float().unwrap_or(0.0));
        let values: Values = match_integer_layout!(Layout::of(data_type),
            T => Vec::from_iter(cells.iter().map(|c| T::truncate(c.as_int().unwrap_or(0)))).into(),
            Layout::F32 => Vec::from_iter(floats.map(|float| float as f32)).into(),
            Layout::F64 => Vec::from_iter(floats).into(),
            Layout::Strings => {
                Strings::from_iter(cells.iter().map(|c| c.as_bytes().unwrap_or_default())).into()
            }
        );
        let nulls = || cells.iter().map(|cell| u8::from(cell.is_null())).collect();
        Vector::new(values).with_nulls(cells.iter().any(Value::is_null).then(nulls))
    }

    pub fn repeat(data_type: &DataType, value: &Value, len: usize) -> Vector {
        let once = Vector::from_values(data_type, std::slice::from_ref(value));
        once.take(&Rows::Selected(&vec![0; len]))
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Roughly the memory that it takes, without a dictionary.
    pub fn size(&self) -> usize {
        let text = match &self.values {
            Values::Strings(strings) => strings.joined().len(),
            _ => 0,
        };
        self.len() * (self.values.layout().width() + usize::from(self.nulls.is_some())) + text
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls[row] != 0)
    }

    /// Whether it holds byte strings, plain or coded.
    pub fn is_bytes(&self) -> bool {
        self.dictionary.is_some() || self.values.layout() == Layout::Strings
    }

    #[inline]
    pub fn bytes(&self, row: usize) -> &[u8] {
        match (&self.values, &self.dictionary) {
            (Values::Strings(strings), _) => strings.get(row),
            (codes, Some(dictionary)) => dictionary.get(codes.int(row) as usize),
            _ => unreachable!("not byte strings"),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> ValueRef<'_> {
        match &self.values {
            _ if self.is_null(row) => ValueRef::Null,
            _ if self.is_bytes() => ValueRef::Bytes(self.bytes(row)),
            Values::F32(floats) => ValueRef::Float(floats[row].into()),
            Values::F64(floats) => ValueRef::Float(floats[row]),
            ints => ValueRef::Int(ints.int(row)),
        }
    }

    pub fn value(&self, row: usize) -> Value {
        self.get(row).to_value()
    }

    /// No string is copied: selected ones become codes into the vector they came from.
    pub fn take(&self, rows: &Rows) -> Vector {
        let nulls = self.nulls.as_ref().map(|nulls| values::take(nulls, rows));
        match (&self.values, rows) {
            (Values::Strings(strings), Rows::Selected(rows)) => {
                let codes: &[i32] = bytemuck::cast_slice(rows);
                Vector::coded(codes.to_vec(), strings.clone()).with_nulls(nulls)
            }
            _ => Vector {
                values: self.values.take(rows),
                dictionary: self.dictionary.clone(),
                nulls,
            },
        }
    }

    /// The given rows, laid out as `shape` says.
    pub fn take_as(&self, rows: &Rows, shape: &Shape) -> Vector {
        match rows {
            Rows::Range(range) if self.is_dictionary_of(shape) => {
                self.take(&Rows::Selected(&Vec::from_iter(range.start as u32..range.end as u32)))
            }
            _ => self.take(rows),
        }
        .conform(shape)
    }

    /// Whether `shape` codes these very strings, so that a row's number is its code.
    pub fn is_dictionary_of(&self, shape: &Shape) -> bool {
        matches!((&self.values, &shape.dictionary), (Values::Strings(a), Some(b)) if Arc::ptr_eq(a, b))
    }

    /// Whether it is laid out as `shape` says.
    pub fn conforms(&self, shape: &Shape) -> bool {
        let (held, wanted) = (self.dictionary.as_ref(), shape.dictionary.as_ref());
        self.values.layout() == shape.layout
            && held.map(Arc::as_ptr) == wanted.map(Arc::as_ptr)
            && (self.nulls.is_some() || !shape.nullable)
    }

    /// The same rows with no dictionary.
    pub fn decoded(&self) -> Vector {
        let Some(dictionary) = &self.dictionary else { return self.clone() };
        let codes = self.values.integers::<i32>();
        Vector::new(dictionary.gather(bytemuck::cast_slice(&codes))).with_nulls(self.nulls.clone())
    }

    /// The least and greatest integer or code that is not NULL.
    pub fn bounds(&self) -> Option<Bounds> {
        fn of<T: Integer>(ints: impl Iterator<Item = T>) -> Option<Bounds> {
            let (min, max) = ints.fold((T::MAX, T::MIN), |(min, max), v| (min.min(v), max.max(v)));
            (min <= max).then(|| (min.into(), max.into()))
        }
        match_integers!(&self.values, ints => match &self.nulls {
            None => of(ints.iter().copied()),
            Some(nulls) => of(ints.iter().zip(nulls).filter(|(_, n)| **n == 0).map(|(v, _)| *v)),
        }, _ => None)
    }

    /// The same rows, laid out as `shape` says. They must meet its promises.
    pub fn conform(&self, shape: &Shape) -> Vector {
        let values = match (&shape.dictionary, &self.dictionary) {
            (None, Some(_)) => self.decoded().values,
            (None, None) => self.values.to_layout(shape.layout),
            (Some(wanted), Some(held)) if Arc::ptr_eq(wanted, held) => {
                self.values.to_layout(shape.layout)
            }
            (Some(_), _) => {
                assert!((0..self.len()).all(|row| self.is_null(row)), "a foreign dictionary");
                Native::wrap(vec![0_i8; self.len()].into()).to_layout(shape.layout)
            }
        };
        let nulls = || self.nulls.clone().unwrap_or_else(|| vec![0; self.len()].into());
        Vector { values, dictionary: shape.dictionary.clone(), nulls: shape.nullable.then(nulls) }
    }
}
