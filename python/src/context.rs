//! Tables, settings and functions.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use wholestage::error_class::{FAILED_EXECUTE_UDF, OPERATION_CANCELED};
use wholestage::{Error, Result};

use crate::expression::Expression;
use crate::frame::Frame;
use crate::interrupt::Calls;
use crate::stream::{self, Batches};

#[pyclass(frozen, module = "wholestage._native")]
pub struct Context {
    context: wholestage::Context,
    calls: Arc<Calls>,
}

#[pymethods]
impl Context {
    #[new]
    fn new() -> Context {
        Context::over(wholestage::Context::new())
    }

    fn child(&self, py: Python<'_>) -> Context {
        py.detach(|| Context::over(self.context.child()))
    }

    /// The name of a `?` is its position, from 1.
    fn sql(
        &self,
        py: Python<'_>,
        sql: &str,
        parameters: Vec<(String, Py<Expression>)>,
    ) -> PyResult<Frame> {
        let values = parameters.iter().map(|(name, value)| (name, value.get().tree()));
        let frame = self.calls.run(py, || match parameters.is_empty() {
            // Only this way are plans cached.
            true => self.context.sql(sql),
            false => self.context.sql_with_named(sql, values),
        })?;
        Ok(Frame { frame, calls: self.calls.clone() })
    }

    fn set(&self, py: Python<'_>, key: &str, value: &str) -> PyResult<()> {
        self.to_the_end(py, |context| context.set(key, value))
    }

    fn get(&self, py: Python<'_>, key: &str) -> Option<String> {
        py.detach(|| self.context.get(key))
    }

    fn table_names(&self, py: Python<'_>) -> Vec<String> {
        py.detach(|| self.context.table_names())
    }

    fn register(&self, py: Python<'_>, name: &str, source: &Bound<'_, PyAny>) -> PyResult<()> {
        let reader = stream::read(source)?;
        self.to_the_end(py, |context| context.register_reader(name, reader))
    }

    fn register_file(&self, py: Python<'_>, name: &str, path: PathBuf) -> PyResult<()> {
        self.to_the_end(py, |context| context.register_file(name, path))
    }

    fn register_tpch(&self, py: Python<'_>, scale: f64) -> PyResult<()> {
        self.to_the_end(py, |context| context.register_tpch(scale))
    }

    /// The columns of `signature` have the types of the parameters, and last that of the result.
    /// `body` takes a stream of the arguments, and returns a stream of one batch of one column.
    fn register_function(
        &self,
        py: Python<'_>,
        name: &str,
        signature: &Frame,
        body: Py<PyAny>,
    ) -> PyResult<()> {
        let schema = signature.frame.schema();
        let mut types: Vec<_> = schema.fields().iter().map(|f| f.data_type().clone()).collect();
        let result = types.pop().ok_or_else(|| PyValueError::new_err("No type of result."))?;
        let function = PythonFunction { name: name.into(), body };
        self.to_the_end(py, |context| {
            context.register_batch_function(name, &types, &result, move |rows| function.call(rows))
        })
    }
}

impl Context {
    fn over(context: wholestage::Context) -> Context {
        Context { calls: Calls::on(&context), context }
    }

    /// For work that runs no query, and so cannot be cancelled.
    fn to_the_end(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&wholestage::Context) -> Result<()> + Send,
    ) -> PyResult<()> {
        py.detach(|| work(&self.context)).map_err(crate::exception)
    }
}

struct PythonFunction {
    name: String,
    body: Py<PyAny>,
}

impl PythonFunction {
    fn call(&self, arguments: RecordBatch) -> Result<ArrayRef> {
        let call = |py: Python<'_>| self.apply(py, arguments).map_err(|why| self.failure(py, why));
        Python::try_attach(call)
            .unwrap_or_else(|| Err(Error::new(OPERATION_CANCELED, "Python is shutting down.")))
    }

    fn apply(&self, py: Python<'_>, arguments: RecordBatch) -> PyResult<ArrayRef> {
        let arguments = Batches { schema: arguments.schema(), batches: vec![arguments] };
        let batch = stream::read(&self.body.bind(py).call1((arguments,))?)?.next().transpose();
        let batch = batch.map_err(|why| PyValueError::new_err(why.to_string()))?;
        let column = batch.and_then(|batch| batch.columns().first().cloned());
        column.ok_or_else(|| PyValueError::new_err("It returned no values."))
    }

    fn failure(&self, py: Python<'_>, why: PyErr) -> Error {
        let traceback = why.traceback(py).and_then(|traceback| traceback.format().ok());
        let message = format!("`{}` failed.\n{}{why}", self.name, traceback.unwrap_or_default());
        Error::new(FAILED_EXECUTE_UDF, message)
    }
}
