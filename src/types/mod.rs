//! Data types, errors and settings: what every other layer speaks in.

mod moment;
mod settings;

pub use moment::Moment;
pub use settings::{Bytes, FactoryMode, MapKeyPolicy, Setting, Settings};
pub use wholestage_runtime::error;
pub use wholestage_runtime::error::{Error, Result, Span};
pub use wholestage_runtime::value::{DataType, Decimal, Field, Value};
