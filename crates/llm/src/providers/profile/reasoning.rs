//! Maps the `reasoning` setting to the nearest that a model accepts.

use super::{Profile, SamplingSupport};
use crate::Sampling;
use crate::providers::{InvalidSetting, Reasoning};

const OFF: &str = "off";
/// In rising order, each with the budget in tokens that stands for it.
const LEVELS: [(&str, u32); 6] = [
    ("minimal", 1024),
    ("low", 2048),
    ("medium", 8192),
    ("high", 16_384),
    ("xhigh", 32_768),
    ("max", 65_536),
];

impl Profile {
    /// The reasoning to request. `None` leaves it to the server.
    pub(in crate::providers) fn resolve_reasoning(
        &self,
        requested: Option<&Reasoning>,
        sampling: &Sampling,
    ) -> Result<Option<Reasoning>, InvalidSetting> {
        let reasoning = match requested {
            Some(requested) => self.map_reasoning(requested, sampling.max_tokens)?,
            None => None,
        };
        let is_reasoning =
            reasoning.as_ref().map_or(self.reasons_by_default, |level| *level != Reasoning::Off);
        self.check_sampling(sampling, is_reasoning).map(|()| reasoning)
    }

    fn map_reasoning(
        &self,
        requested: &Reasoning,
        max_tokens: Option<u32>,
    ) -> Result<Option<Reasoning>, InvalidSetting> {
        let accepts = |level: &str| {
            self.reasoning_levels
                .as_ref()
                .is_none_or(|levels| levels.iter().any(|accepted| accepted == level))
        };
        let target_tokens = match requested {
            Reasoning::Off if accepts(OFF) => return Ok(Some(Reasoning::Off)),
            Reasoning::Off => 0,
            Reasoning::Effort(level) => match LEVELS.iter().find(|(name, _)| name == level) {
                Some((_, tokens)) if !accepts(level) => *tokens,
                _ => return Ok(Some(requested.clone())),
            },
            Reasoning::Tokens(tokens) => *tokens,
        };
        // Only these three levels are common to servers whose own are not listed.
        let candidates = if self.reasoning_levels.is_some() { &LEVELS[..] } else { &LEVELS[1..4] };
        let nearest_level = (candidates.iter().filter(|(name, _)| accepts(name)))
            .min_by_key(|(_, tokens)| tokens.abs_diff(target_tokens))
            .map(|(name, _)| Reasoning::Effort((*name).to_owned()));
        let prefers_budget = matches!(requested, Reasoning::Tokens(_)) || nearest_level.is_none();
        match (self.reasoning_budget.filter(|_| prefers_budget), nearest_level) {
            (Some([minimum, maximum]), _) => {
                // Reasoning counts against `max_tokens`, so the answer needs a share of that.
                let maximum = max_tokens.map_or(maximum, |limit| maximum.min(limit - limit / 4));
                if maximum < minimum {
                    let message = format!(
                        "`max_tokens` leaves less than the {minimum} tokens that `reasoning` needs; raise it"
                    );
                    return Err(InvalidSetting::new("max_tokens", message));
                }
                Ok(Some(Reasoning::Tokens(target_tokens.clamp(minimum, maximum))))
            }
            (None, Some(level)) => Ok(Some(level)),
            (None, None) if *requested == Reasoning::Off && !self.reasons_by_default => Ok(None),
            (None, None) => {
                Err(InvalidSetting::new("reasoning", "this model takes no `reasoning` setting; remove it"))
            }
        }
    }

    fn check_sampling(&self, sampling: &Sampling, is_reasoning: bool) -> Result<(), InvalidSetting> {
        let setting = match sampling {
            Sampling { temperature: Some(_), .. } => "temperature",
            Sampling { top_p: Some(_), .. } => "top_p",
            _ => return Ok(()),
        };
        let message = match self.sampling {
            SamplingSupport::Never => format!("this model rejects `{setting}`; remove it"),
            SamplingSupport::WithoutReasoning if is_reasoning => {
                format!("this model rejects `{setting}` while it reasons; remove it, or set `reasoning: off`")
            }
            _ => return Ok(()),
        };
        Err(InvalidSetting::new(setting, message))
    }
}
