//! Finds a function by name, and picks the overload that takes the arguments.

use foldhash::HashMap;
use wholestage_runtime::error;

use super::call::Call;
use super::signature::Signature;
use crate::expr::Expr;
use crate::types::{Error, Result, Settings};

/// Makes the call of a scalar function.
pub(super) type Scalar = fn(Call) -> Result<Expr>;

/// One line of the registry. `Bind` makes a call of it from coerced arguments.
pub(super) struct Builtin<Bind = Scalar> {
    pub signature: &'static str,
    pub summary: &'static str,
    pub bind: Bind,
}

/// A scalar function. See [`super::signature`] for how to write the signature.
pub(super) const fn builtin(
    signature: &'static str,
    summary: &'static str,
    bind: Scalar,
) -> Builtin {
    Builtin { signature, summary, bind }
}

/// Functions under the heading that the reference gives them.
pub(super) type Family<Bind = Scalar> = (&'static str, &'static [Builtin<Bind>]);

pub(super) struct Overload<Bind: 'static> {
    pub signature: Signature,
    pub builtin: &'static Builtin<Bind>,
}

pub(super) struct Registry<Bind: 'static>(HashMap<&'static str, Vec<Overload<Bind>>>);

impl<Bind> Registry<Bind> {
    pub fn new(families: &[Family<Bind>]) -> Registry<Bind> {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
        for builtin in families.iter().flat_map(|(_, builtins)| *builtins) {
            for name in Signature::parse(builtin.signature).names {
                let signature = Signature::parse(builtin.signature);
                by_name.entry(name).or_default().push(Overload { signature, builtin });
            }
        }
        Registry(by_name)
    }

    pub fn overloads(&self, name: &str) -> &[Overload<Bind>] {
        self.0.get(name.to_ascii_lowercase().as_str()).map_or(&[], Vec::as_slice)
    }

    /// The first overload to which the arguments can be coerced.
    pub fn resolve<'a>(
        &self,
        name: &str,
        args: &[Expr],
        settings: &'a Settings,
    ) -> Result<(&'static Bind, Call<'a>)> {
        let overloads = self.overloads(name);
        let mut mismatch = None;
        for Overload { signature, builtin } in overloads {
            if !signature.arity().contains(&args.len()) {
                continue;
            }
            match signature.coerce(args, settings) {
                Ok(args) => {
                    let mut call = Call::new(signature.names[0], args, settings);
                    call.result.clone_from(&signature.result);
                    return Ok((&builtin.bind, call));
                }
                Err(error) => mismatch = mismatch.or(Some(error)),
            }
        }
        Err(mismatch.unwrap_or_else(|| no_overload(name, args.len(), overloads)))
    }
}

fn no_overload<Bind>(name: &str, given: usize, overloads: &[Overload<Bind>]) -> Error {
    if overloads.is_empty() {
        return error!(UNRESOLVED_ROUTINE, "No function is named `{name}`.");
    }
    let forms: Vec<&str> = overloads.iter().map(|overload| overload.builtin.signature).collect();
    error!(
        WRONG_NUM_ARGS.WITHOUT_SUGGESTION,
        "`{name}` cannot take {given} argument(s). Its form is {}.",
        forms.join(", or ")
    )
}
