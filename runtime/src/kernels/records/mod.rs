//! Records as JSON and CSV text, read and written as Spark does.

pub mod csv;
mod formats;
pub mod json;
mod options;

pub use formats::Formats;
pub use options::Options;

use crate::error;
use crate::error::Result;
use crate::value::nested::{self, List};
use crate::value::{DataType, Field};

/// What becomes of a record that does not fit its schema.
pub struct Leniency {
    fail_fast: bool,
    /// The field that takes the text of such a record.
    corrupt_field: Option<usize>,
}

impl Leniency {
    pub fn new(fields: &[Field], options: &Options) -> Result<Leniency> {
        let mode = options.text("mode").unwrap_or_default().to_ascii_uppercase();
        if mode == "DROPMALFORMED" {
            return Err(error!(
                PARSE_MODE_UNSUPPORTED,
                "A function cannot drop malformed records."
            ));
        }
        let name = options.text("columnNameOfCorruptRecord").unwrap_or("_corrupt_record");
        let takes_text =
            |field: &Field| &*field.name == name && field.data_type == DataType::String;
        Ok(Leniency {
            fail_fast: mode == "FAILFAST",
            corrupt_field: fields.iter().position(takes_text),
        })
    }

    /// The value for the malformed `text`, of which `salvaged` could be read.
    fn malformed(&self, text: &str, salvaged: Option<Vec<u8>>) -> Result<Option<Vec<u8>>> {
        if self.fail_fast {
            return Err(error!(
                MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION,
                "This record does not fit its schema, and the mode is FAILFAST: {text}"
            ));
        }
        let (Some(corrupt), Some(record)) = (self.corrupt_field, &salvaged) else {
            return Ok(salvaged);
        };
        let fields = List::new(record).iter().enumerate();
        Ok(Some(nested::list(
            fields.map(|(at, item)| if at == corrupt { Some(text.as_bytes()) } else { item }),
        )))
    }
}
