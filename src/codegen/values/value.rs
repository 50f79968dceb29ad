//! A value that carries its shape, and a null flag only if it can be NULL.

use wholestage_runtime::abi::{Field, text};
use wholestage_runtime::batch::{Layout, Shape, Strings};
use wholestage_runtime::value::{float_ordinal, hash};

use crate::codegen::builder::{Bool, Builder, Float, Val, Var, Wide, Word};

#[derive(Clone)]
pub struct SqlValue<'b> {
    /// Under a NULL it is arbitrary, but a string or a code is still safe to read.
    pub data: Data<'b>,
    pub null: Option<Val<'b, Bool>>,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub enum Data<'b> {
    Bool(Val<'b, Bool>),
    /// An integer of any width up to 64 bits, or a code into the shape's dictionary.
    Word(Val<'b, Word>),
    Wide(Val<'b, Wide>),
    /// A FLOAT is held as the DOUBLE that equals it.
    Float(Val<'b, Float>),
    Text(Text<'b>),
}

#[derive(Clone, Copy)]
pub struct Text<'b> {
    pub address: Val<'b, Word>,
    pub len: Val<'b, Word>,
}

impl<'b> Text<'b> {
    pub(super) fn at(
        offsets: Val<'b, Word>,
        bytes: Val<'b, Word>,
        index: Val<'b, Word>,
    ) -> Text<'b> {
        let [start, end] = [0, 8].map(|offset| offsets.element(index, 8).field(Field(offset)));
        Text { address: bytes + start, len: end - start }
    }

    fn of_entry(dictionary: &Strings, code: Val<'b, Word>) -> Text<'b> {
        let b = code.builder;
        Text::at(
            b.address(dictionary.offsets().as_ptr()),
            b.address(dictionary.bytes().as_ptr()),
            code,
        )
    }
}

impl<'b> Data<'b> {
    /// As the words that [`Data::from_words`] takes.
    pub fn words(self) -> Vec<Val<'b, Word>> {
        match self {
            Data::Bool(truth) => vec![truth.to_word()],
            Data::Word(word) => vec![word],
            Data::Wide(wide) => wide.halves().to_vec(),
            Data::Float(float) => vec![float.to_bits()],
            Data::Text(text) => vec![text.address, text.len],
        }
    }

    /// `word` gives the first word, and for a wide integer or a string the second.
    pub fn from_words(layout: Layout, mut word: impl FnMut(usize) -> Val<'b, Word>) -> Data<'b> {
        match layout {
            Layout::I128 => Data::Wide(Val::from_halves(word(0), word(1))),
            Layout::F32 | Layout::F64 => Data::Float(word(0).bits_to_float()),
            Layout::Strings => Data::Text(Text { address: word(0), len: word(1) }),
            _ => Data::Word(word(0)),
        }
    }

    /// Stores it at `address + offset`, a string as its address and length.
    pub fn store(self, address: Val<'b, Word>, offset: usize, layout: Layout) {
        match self {
            Data::Bool(truth) => address.store(offset, layout, truth.to_word()),
            Data::Word(word) => address.store(offset, layout, word),
            Data::Wide(wide) => address.store(offset, layout, wide),
            Data::Float(float) => address.store(offset, layout, float),
            Data::Text(text) => {
                address.store(offset, Layout::I64, text.address);
                address.store(offset + 8, Layout::I64, text.len);
            }
        }
    }
}

impl<'b> SqlValue<'b> {
    pub fn boolean(truth: Val<'b, Bool>, null: Option<Val<'b, Bool>>) -> SqlValue<'b> {
        SqlValue { data: Data::Bool(truth), null, shape: Shape::integers((0, 1), null.is_some()) }
    }

    pub fn null(b: Builder<'b>, shape: &Shape) -> SqlValue<'b> {
        let data = Data::from_words(shape.layout, |_| b.word(0));
        SqlValue { data, null: Some(b.truth(true)), shape: shape.clone().or_null(true) }
    }

    pub fn builder(&self) -> Builder<'b> {
        match self.data {
            Data::Bool(truth) => truth.builder,
            Data::Word(word) | Data::Text(Text { len: word, .. }) => word.builder,
            Data::Wide(wide) => wide.builder,
            Data::Float(float) => float.builder,
        }
    }

    /// An integer's or code's low 64 bits.
    pub fn word(&self) -> Val<'b, Word> {
        self.data.words()[0]
    }

    pub fn wide(&self) -> Val<'b, Wide> {
        if let Data::Wide(wide) = self.data { wide } else { self.word().widen() }
    }

    pub fn float(&self) -> Val<'b, Float> {
        if let Data::Float(float) = self.data { float } else { self.word().to_float() }
    }

    pub fn text(&self) -> Text<'b> {
        match (self.data, &self.shape.dictionary) {
            (Data::Text(text), _) => text,
            (_, Some(dictionary)) => Text::of_entry(dictionary, self.word()),
            _ => unreachable!("not a byte string"),
        }
    }

    /// A boolean's value, whether or not it is NULL.
    pub fn truth(&self) -> Val<'b, Bool> {
        if let Data::Bool(truth) = self.data { truth } else { self.word().ne(0) }
    }

    /// Whether a boolean is `wanted`, and not NULL.
    pub fn is(&self, wanted: bool) -> Val<'b, Bool> {
        let equal = if wanted { self.truth() } else { !self.truth() };
        self.null.map_or(equal, |null| equal & !null)
    }

    pub fn is_null(&self) -> Val<'b, Bool> {
        self.null.unwrap_or_else(|| self.builder().truth(false))
    }

    /// Whether any of `values` is NULL; nothing if none can be.
    pub fn any_null<'v>(values: impl IntoIterator<Item = &'v SqlValue<'b>>) -> Option<Val<'b, Bool>>
    where
        'b: 'v,
    {
        values.into_iter().filter_map(|value| value.null).reduce(|a, b| a | b)
    }

    /// The value, or NULL if `absent`.
    pub fn or_null(self, absent: Option<Val<'b, Bool>>) -> SqlValue<'b> {
        let null = [self.null, absent].into_iter().flatten().reduce(|a, b| a | b);
        SqlValue { null, shape: self.shape.or_null(null.is_some()), data: self.data }
    }

    /// `word`, or `fallback` if the value is NULL.
    pub fn unless_null(&self, word: Val<'b, Word>, fallback: Val<'b, Word>) -> Val<'b, Word> {
        self.null.map_or(word, |null| null.select(fallback, word))
    }

    /// An integer or a code as it is, a float as [`float_ordinal`] gives it.
    pub fn ordinal(&self) -> Val<'b, Word> {
        let Data::Float(float) = self.data else { return self.word() };
        let bits = (float + 0.0).to_bits();
        float.is_nan().select(float_ordinal(f64::NAN), bits ^ (bits.shift_signed(63) >> 1))
    }

    /// The word that stands for it in a hash, as `Vector::zip_words` gives it.
    pub fn hash_word(&self) -> Val<'b, Word> {
        match self.data {
            _ if self.shape.is_bytes() => {
                let Text { address, len } = self.text();
                len.builder.call(text::HASH, [address, len])
            }
            Data::Wide(wide) => {
                let [low, high] = wide.halves();
                low ^ ((high ^ low.shift_signed(63)) * hash::MULTIPLIERS[1] as i64)
            }
            _ => self.ordinal(),
        }
    }

    /// The same value as `shape` holds it.
    pub fn conform(&self, shape: &Shape) -> SqlValue<'b> {
        let data = match (shape.layout, self.data) {
            (Layout::Strings, _) => Data::Text(self.text()),
            (Layout::I128, _) => Data::Wide(self.wide()),
            (_, Data::Wide(_)) => Data::Word(self.word()),
            // Only a NULL is ever a plain string where a code is wanted.
            (_, Data::Text(_)) => Data::Word(self.builder().word(0)),
            (_, data) => data,
        };
        SqlValue { data, null: shape.nullable.then(|| self.is_null()), shape: shape.clone() }
    }

    /// `self` or `other`, which have one shape, without a branch.
    pub fn when(&self, condition: Val<'b, Bool>, other: &SqlValue<'b>) -> SqlValue<'b> {
        let (then, otherwise) = (self.data.words(), other.data.words());
        let data =
            Data::from_words(self.shape.layout, |at| condition.select(then[at], otherwise[at]));
        let null =
            self.null.zip(other.null).map(|(then, otherwise)| condition.select(then, otherwise));
        SqlValue { data, null, shape: self.shape.clone() }
    }
}

/// A value that is set on several paths.
pub struct SqlVar<'b> {
    words: Vec<Var<'b, Word>>,
    null: Option<Var<'b, Bool>>,
    shape: Shape,
}

impl<'b> SqlVar<'b> {
    /// It starts as NULL, if it can be.
    pub fn new(b: Builder<'b>, shape: &Shape) -> SqlVar<'b> {
        let words =
            SqlValue::null(b, shape).data.words().into_iter().map(|word| b.var(word)).collect();
        SqlVar { words, null: shape.nullable.then(|| b.var(b.truth(true))), shape: shape.clone() }
    }

    pub fn set(&self, value: &SqlValue<'b>) {
        let value = value.conform(&self.shape);
        self.words.iter().zip(value.data.words()).for_each(|(var, word)| var.set(word));
        self.null.iter().zip(value.null).for_each(|(var, null)| var.set(null));
    }

    pub fn get(&self) -> SqlValue<'b> {
        let data = Data::from_words(self.shape.layout, |at| self.words[at].get());
        SqlValue { data, null: self.null.map(Var::get), shape: self.shape.clone() }
    }
}
