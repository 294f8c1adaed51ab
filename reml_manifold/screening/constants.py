"""Every number that screening rests on, with its reason."""

RARE = 1e-3
"""Clean data must give a gap so wide, or copies so many, less often than this. For gaps it is the
chance in an exponential tail; in a Gaussian one it is far smaller."""

VALUE_REACHES = 1.5
"""A gap in the values must be this many times the rest's reach from their mean, as in Tukey's
fences. Values that crowd at an edge would otherwise make any step look wide."""

TIME_REACHES = 5.0
"""The same for times, which have no tail to go by. Designs often treble the last interval."""

FOLLOW_UP_REACHES = 50.0
"""The same for late times that several subjects share, such as a year's check after a month."""

NINES = [10**digits - 1 for digits in range(2, 10)]
"""Codes for a missing time, which several subjects share without its being a visit."""

LEAST_SHARE_OF_RANGE = 1 / 3
"""A gap narrower than this share of the rest's range is not far, even beside a hard floor."""

MOST_SHARE = 0.05
"""More rows than this beyond a gap are a feature of the data, such as excess zeros."""

COINCIDENCE = 0.01
"""Far rows are real if slips, which strike at random, would gather as they do less often."""

DIGIT = 10.0
"""A neighbour bears a row out only within this factor, the least by which a stray digit errs."""

STANDARD_ERRORS = 5.0
"""A known error explains a value up to this many times its size: all but one in a million."""

SEVERAL = 3
"""Two alike may be one accident repeated. It takes this many to make a pattern."""

BEYOND_CHANCE = 20.0
"""Copies must outnumber what real replicates would give by this factor."""

UNRELATED = 0.7
"""Rows under one id pass for strangers' if they differ by this share of what strangers' rows do, in
mean square. Replicates so unlike would agree with a correlation under 0.3. The rows of one
subject must in turn differ by less than this share of what those do."""

BLUR = 0.25
"""Saved limits are rounded outward to this share of an SD, so they give no measurement away."""
