"""Every tuned number of the search, with its reason. Losses and gains are in nats."""

# --- What a larger model must gain, beyond what cross-validation charges it.

COMPONENT_PRICE = 3.0
"""A spare component wins cross-validation about half the time, and seldom by more than this. The
last that a basis has room for adds a single parameter, and costs half."""
FUNCTION_PRICE = 0.4
"""Among bases that fit alike, the smaller wins. It is paid for the larger of the two bases."""
CLEAR_GAIN = 6.0
"""A likelihood ratio of 400. Neither a change of scale nor a noise that varies is taken for
less."""
NOISE_GAIN = 0.01
"""For each measurement. A variance that strays by a fifth gains this, and moves bands by a
tenth."""
SCALE_GAIN = 0.02
"""For each measurement. Below it, intervals from another scale are as often worse as better."""

# --- One subject's say in cross-validation.

MOST_LEVERAGE = 0.7
"""One Newton step cannot tell what happens as a curve's leverage nears one."""
CURVES_PER_ODD, MOST_ODD = 100, 3
"""One subject in so many, on each side, may be odd. More than a few are the population's tail."""
LEAST_TO_TRIM = 5
"""With fewer subjects than this, none can be called the odd one out."""

# --- Which candidates are worth solving.

CLEARLY_WORSE = 3.0
"""A candidate that loses by less is a near tie, and does not end a walk."""
HOPELESS_PER_FUNCTION = 20.0
"""A basis that loses by this much for each function is too small: its knots were not just
unlucky."""
AMPLE = 4.0
"""Where the penalty takes this many degrees of freedom from a function, more knots will not
help."""
WORTH_A_PASS, CERTAIN = 5.0, 10.0
"""A direction without signal promises about one nat for each basis function. Promises this many
times larger justify a pass over many curves, and adding several components at once."""
MOST_OPTIMISM = 2.0
"""Where cross-validation charges this many times what Akaike's criterion does, the curves are far
from Gaussian. That criterion would go on adding components for their tails, so larger samples keep
the model."""
NEGLIGIBLE = 0.01
"""A component is dropped if the measurements take less than this share off its scores' variance."""
CLEAR_SIGNAL = 1.5
"""The first candidate holds the components whose variance in a curve is this many times the
noise's."""
CURVES_PER_COMPONENT = 10
"""It has at most one component for so many curves, since few curves overstate the rank."""
SKEW_SCORE = 0.12
"""Other scales are tried where the likelihood's slope in a bend of the values, for each
measurement, exceeds this and chance. Less could not reach ``SCALE_GAIN``."""
UNEVEN = 0.15
"""A clock is tried where the times' distribution strays this far from even."""

# --- The ladder of sizes.

SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64, 80, 100, 128)
"""Each is about a quarter larger than the last."""
MOST_FOR_SHORT_CURVES = 64
"""Curves of fewer points than this do not show detail that needs more functions."""
MOST_COMPONENTS = 24
"""Past this rank the walk costs more than it gains. The bands allow for what is left out."""
FIRST_SIZE, FIRST_SIZE_IF_FEW, MOST_FIRST_SIZE, FEW_CURVES = 10, 6, 32, 60
"""Where the walk starts. With few curves the scores are noisy, so a larger model must beat a small
one."""
MANY_CURVES, LEAST_FOR_MEAN = 1000, 4
"""Past so many curves, spare functions do the components no harm, and one basis is quicker than
two. The mean then shares theirs, down to a cubic."""
POINTS_PER_FUNCTION, OBSERVATIONS_PER_FUNCTION = 3, 6
"""Long curves start with more functions, and tiny samples with fewer."""
NOISE_PIECES, TIMES_PER_NOISE_PIECE = 4, 3
"""The log variance has few pieces, and is too stiff to single out one visit and vanish there."""
STRETCHES = 12
"""A varying noise is checked in so many stretches of time, each a few to a piece."""
STANDARD_ERRORS = 3.0
"""What lies this far out is not taken for chance."""
POWERS = (0.5, 0.0, -0.5), (1.5, 2.0, 3.0)
"""Tukey's ladder, down for a long upper tail and up for a long lower one."""
POWER_STEP = 0.25
"""The power is rounded to this: finer ones predict alike, and are harder to read."""
TAIL_SHARE = 0.1
"""The mean of this share of the values, at either end, places a scale's origin and its straight
part."""

# --- Models that are ruled out.

WIDE_GAP = 0.2
"""Between times closer than this share of a knot's spacing, no function has room to swing."""
SWING = 0.15
"""Midway between two visits, curves may leave the chord by this many standard deviations of the
values, and by more where they change along it or the gap is long."""

# --- The guard against local optima.

RIVAL_SHARE = 0.2
"""A new direction is tried if it promises this share of what the weakest component is worth."""
MOST_SWAPS, WEAKEST_LEFT_OUT, SWAPS_TRIED = 4, 6, 3
"""Rounds; how many of the weakest components may give way in each; and how many trials are
solved."""
ROUGH_ADVANTAGE = 4.0
"""A rough direction is preferred to a smooth one once it gains this many times its chance
promise."""
