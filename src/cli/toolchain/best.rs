//! Compiles a module in several ways, and finds the best for each function.

use std::ffi::OsString;

use itertools::Itertools;
use rayon::prelude::*;

use super::{FileType, Job};
use crate::report::assembly::{FinalComparison, FinalFunction};
use crate::targets::toolchain::{is_device, model};
use crate::{Error, ErrorKind};

/// The plugin's name for leaving a function to LLVM, and for each of its own ways to optimize one.
const STOCK: &str = "stock";
const STRATEGIES: [&str; 4] = ["default", "twice", "sparing", "eager"];

/// The strategy for each function. Without any, all get the default.
#[derive(Default)]
pub(in crate::cli) struct Plan(Vec<(String, &'static str)>);

impl Plan {
    /// The plugin's options for it.
    pub fn options(&self) -> Vec<OsString> {
        self.0
            .iter()
            .map(|(name, strategy)| format!("-eqmir-strategy={strategy}={name}").into())
            .collect()
    }
}

/// Assembly, with the model of each function in it.
#[derive(Clone)]
pub(in crate::cli) struct Built {
    pub assembly: Vec<u8>,
    pub functions: Vec<FinalFunction>,
}

impl Built {
    fn function(&self, name: &str) -> Option<&FinalFunction> {
        self.functions.iter().find(|each| each.name == name)
    }

    /// The functions that lose to their namesakes in `other` in some way.
    fn losses(&self, other: &Self) -> Vec<&str> {
        let loses = |own: &&FinalFunction| {
            other.function(&own.name).is_some_and(|old| !own.is_no_worse_than(old))
        };
        self.functions.iter().filter(loses).map(|each| &*each.name).collect()
    }

    /// Whether this takes less time than `other`, and loses nothing for it.
    pub fn beats(&self, other: &Self) -> bool {
        self.losses(other).is_empty()
            && FinalComparison::new(&other.functions, &self.functions).mean() < 1.0
    }
}

impl Job {
    pub fn modelled(&self, assembly: Vec<u8>) -> Result<Built, Error> {
        let Some(cpu) = self.cpu.as_ref().filter(|_| is_device(&self.triple)) else {
            let message = format!("there is no model of final code for {}", self.triple);
            return Err(Error::new(ErrorKind::Target, message)
                .with_hint("drop --best, --compare and --report; --stats works"));
        };
        Ok(Built { functions: model(cpu, &String::from_utf8_lossy(&assembly))?, assembly })
    }

    /// With these further options for the plugin, or for `None` by stock LLVM.
    pub fn build(&self, more: Option<&[OsString]>) -> Result<Built, Error> {
        self.modelled(self.compile(FileType::Assembly, more)?.0)
    }

    /// A plan by which no function is worse than in `stock`, and what it gives.
    pub fn best(&self, stock: &Built) -> Result<(Plan, Built), Error> {
        let build = |strategy: &&'static str| {
            Ok((*strategy, self.build(Some(&[format!("-eqmir-strategy={strategy}").into()]))?))
        };
        let trials: Vec<(&str, Built)> =
            STRATEGIES.par_iter().map(build).collect::<Result<_, Error>>()?;
        let choose = |old: &FinalFunction| {
            let tried = trials
                .iter()
                .filter_map(|(strategy, built)| Some((*strategy, built.function(&old.name)?)));
            let best = tried
                .filter(|(_, new)| new.is_no_worse_than(old))
                .min_by(|a, b| a.1.time.cycles.total_cmp(&b.1.time.cycles));
            (old.name.clone(), best.map_or(STOCK, |(strategy, _)| strategy))
        };
        let mut plan = Plan(stock.functions.iter().map(choose).collect());
        if let Ok(only) = plan.0.iter().map(|each| each.1).all_equal_value() {
            let built = trials.into_iter().find(|each| each.0 == only);
            return Ok((plan, built.map_or_else(|| stock.clone(), |each| each.1)));
        }
        // A caller's registers depend on its callees', which may have been compiled in another way.
        loop {
            let built = self.build(Some(&plan.options()))?;
            let losses = built.losses(stock);
            let is_loss = |each: &(String, &str)| each.1 != STOCK && losses.contains(&&*each.0);
            let blames_callees = !plan.0.iter().any(is_loss);
            if losses.is_empty() || plan.0.iter().all(|each| each.1 == STOCK) {
                return Ok((plan, built));
            }
            plan.0
                .iter_mut()
                .filter(|each| blames_callees || is_loss(each))
                .for_each(|each| each.1 = STOCK);
        }
    }
}
