//! Arguments that are compiled before use, such as patterns, formats and the names of zones.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use crate::error::Result;

/// How many different texts are remembered when the argument is not constant.
const CAPACITY: usize = 1024;

type Prepare<T> = Box<dyn Fn(&str) -> Result<T> + Send + Sync>;

pub struct Prepared<T> {
    constant: Option<T>,
    recent: Mutex<HashMap<String, Arc<T>>>,
    prepare: Prepare<T>,
}

impl<T> Prepared<T> {
    /// A `constant` that is invalid raises its error only when a row needs it.
    pub fn new(
        constant: Option<&str>,
        prepare: impl Fn(&str) -> Result<T> + Send + Sync + 'static,
    ) -> Prepared<T> {
        let constant = constant.and_then(|text| prepare(text).ok());
        Prepared { constant, recent: Mutex::default(), prepare: Box::new(prepare) }
    }

    pub fn constant(&self) -> Option<&T> {
        self.constant.as_ref()
    }

    /// Runs `work` on the compiled form of this row's `text`.
    #[inline]
    pub fn with<R>(&self, text: &str, work: impl FnOnce(&T) -> Result<R>) -> Result<R> {
        match &self.constant {
            Some(constant) => work(constant),
            None => work(&*self.compile(text)?),
        }
    }

    fn compile(&self, text: &str) -> Result<Arc<T>> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = recent.get(text) {
            return Ok(known.clone());
        }
        if recent.len() == CAPACITY {
            recent.clear();
        }
        let compiled = Arc::new((self.prepare)(text)?);
        recent.insert(text.to_owned(), compiled.clone());
        Ok(compiled)
    }
}
