//! Variance, correlation, regression and the higher moments.

use wholestage_runtime::kernels::statistics::{self, Statistic};
use wholestage_runtime::value::Moments;

use super::basic::{average, count};
use super::{Aggregate, Aggregation, aggregate_builtin as builtin};
use crate::expr::{AggregateCall, Expr, Fold};
use crate::types::{DataType, Result};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Aggregate] = &[
    builtin("var_samp|variance(x: double)", "The variance of a sample.", |a| of_moments(a, statistics::sample_variance)),
    builtin("var_pop(x: double)", "The variance of a population.", |a| of_moments(a, statistics::variance)),
    builtin("stddev_samp|stddev|std(x: double)", "The standard deviation of a sample.", |a| of_moments(a, |m| statistics::sample_variance(m).map(f64::sqrt))),
    builtin("stddev_pop(x: double)", "The standard deviation of a population.", |a| of_moments(a, |m| statistics::variance(m).map(f64::sqrt))),
    builtin("covar_samp(x: double, y: double)", "The covariance of a sample.", |a| of_moments(a, statistics::sample_covariance)),
    builtin("covar_pop(x: double, y: double)", "The covariance of a population.", |a| of_moments(a, statistics::covariance)),
    builtin("corr(x: double, y: double)", "Pearson's correlation coefficient.", |a| of_moments(a, statistics::correlation)),
    builtin("regr_count(y: numeric, x: numeric)", "The number of rows in which neither is NULL. The other `regr_` functions see only those.", count),
    builtin("regr_avgx(y: numeric, x: numeric)", "The mean of `x`.", |a| paired_mean(a, 1)),
    builtin("regr_avgy(y: numeric, x: numeric)", "The mean of `y`.", |a| paired_mean(a, 0)),
    builtin("regr_sxx(y: double, x: double)", "The sum of the squared distances of `x` from its mean.", |a| regression(a, |m| Some(m.central().0))),
    builtin("regr_syy(y: double, x: double)", "The sum of the squared distances of `y` from its mean.", |a| regression(a, |m| Some(m.central().1))),
    builtin("regr_sxy(y: double, x: double)", "The sum of the products of both distances from the means.", |a| regression(a, |m| Some(m.central().2))),
    builtin("regr_slope(y: double, x: double)", "The slope of the least-squares line.", |a| regression(a, statistics::slope)),
    builtin("regr_intercept(y: double, x: double)", "The least-squares line's value where `x` is zero.", |a| regression(a, statistics::intercept)),
    builtin("regr_r2(y: double, x: double)", "The coefficient of determination.", |a| regression(a, statistics::determination)),
    builtin("skewness(x: double)", "The third standardized moment.", |a| of_values(a, |values| statistics::standardized_moment(values, 3))),
    builtin("kurtosis(x: double)", "The fourth standardized moment, less 3.", |a| of_values(a, |values| Some(statistics::standardized_moment(values, 4)? - 3.0))),
];

fn of_moments(mut a: Aggregation, statistic: Statistic) -> Result<AggregateCall> {
    let moments = a.slot(Fold::Moments, a.call.args.clone(), DataType::Binary);
    let call = a.over([moments]).returning(DataType::Double);
    let value = call.kernel(move |moments: &[u8]| statistic(&Moments::from_bytes(moments)))?;
    a.finish(value)
}

fn regression(mut a: Aggregation, statistic: Statistic) -> Result<AggregateCall> {
    a.call.args.swap(0, 1);
    of_moments(a, statistic)
}

fn paired_mean(mut a: Aggregation, position: usize) -> Result<AggregateCall> {
    let (own, other) = (a.call.arg(position), a.call.arg(1 - position));
    a.call.args = vec![other.is_null().if_else(Expr::null(own.data_type().clone()), own)];
    average(a)
}

fn of_values(mut a: Aggregation, statistic: fn(&[u8]) -> Option<f64>) -> Result<AggregateCall> {
    let values = a.slot(Fold::Append, [a.call.arg(0)], DataType::Binary);
    let value = a
        .over([values])
        .returning(DataType::Double)
        .kernel(move |values: &[u8]| statistic(values))?;
    a.finish(value)
}
