"""What the verdict says of draws that it cannot judge, or cannot pass."""

STUCK = (
    "A chain is stuck: {name} keeps one value for {draws:,} draws. "
    "Tune for longer, or lower the step size."
)
COPIED = "Two chains are copies, or nearly so. Give each chain its own seed."
REPEATED = (
    "{share} of the draws repeat earlier ones: they were duplicated or resampled, or rounding "
    "made them equal. Pass each draw once, in full."
)
INTERLEAVED = (
    "The draws look like {chains} chains, interleaved in one. "
    "Give them the shape (chain, draw, ...), or a column 'chain'."
)
SLOW = (
    "The draws of {name} are worth {ess} independent ones, and a pass needs {needed}. "
    "Run longer chains, or reparameterise."
)
DISAGREEING = (
    "The chains disagree on {name}: R-hat is {r_hat:.3f}. Tune for longer, and discard the warm-up."
)
DIVERGENT = (
    "The sampler had {divergences}, so it may have missed a region. "
    "Raise target_accept, or reparameterise."
)
TOO_ROUNDED = (
    "The draws of {name} are rounded to {precision}, and that rounding hides too much for a pass. "
    "Sample in double precision, and save every figure."
)
ROUNDED = (
    "The draws of {name} are rounded to {precision}, and that rounding hides {lost} of what they "
    "could show."
)
ON_A_BOUND = (
    "Rounding has put {count:,} of the draws{which} on a bound, where the density cannot score "
    "them. Save draws at full precision, or reparameterise."
)
BLURRED = "Rounding blurs the draws of {name} too much. Save every figure."
FLAT = "The density hardly falls along {name}. Is the posterior proper?"
RESTORED = "The draws lack {names}, which the model's formulas gave from {sources}."
UNRESTORED = (
    "The draws lack {name}, and rounding or a factor of 0 keeps it from being rebuilt from "
    "{source}. Store {name} too, or save every figure."
)
UNKNOWN_CENTRES = (
    "Bambi moves the intercept of its draws by the predictors' means, which its PyMC model does "
    "not keep, so these cannot be judged by that alone. Pass the bambi.Model itself."
)
CENTRED = "The draws hold each intercept as Bambi samples it, at the means of the predictors."
UNCENTRED = "The draws hold each intercept as Bambi reports it, where the predictors are 0."
