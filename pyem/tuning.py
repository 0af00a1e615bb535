"""Every value that was chosen rather than derived, with its unit and its reason.

None of these is part of EM itself, which `reference` has. They say how much effort to
spend, and where to draw a line on untidy data. Times are nanoseconds as `rows.cost`
estimates them. Log-likelihoods are in nats, and a criterion such as BIC is in units of
-2 x log-likelihood. The limits on a model's size are with the checks that enforce them.
"""

# ---- Chunks, threads and calls into C (rows/, gaussians/driver.py) ----

# Nanoseconds of work in a chunk. That hides the tens of microseconds that Python spends
# on each, and still gives threads many chunks to share.
CHUNK_TIME = 5e5

# Rows in a chunk, at least. A large model's sums are long, and adding up too many sets
# of them would cost more than making them.
LEAST_CHUNK_ROWS = 1024

# Nanoseconds in one call into C, at most. Ctrl-C is heard only between calls.
LONGEST_CALL = 1e8

# Nanoseconds in a pass, for tasks made of such passes to be worth threads. With shorter
# passes the tasks are mostly Python, and threads would only queue for the GIL.
LEAST_THREADED_PASS = 2.5e4

# Nanoseconds in an iteration, at most, for the loop in C to take it. From here on the
# data makes two chunks, which only the loop in Python can share among threads.
LONGEST_ITERATION_IN_C = 1.5 * CHUNK_TIME

# Nanoseconds of a batch's runs in one call of the loop in C. Each call is a task for a
# thread, and must be long enough to repay starting one.
BATCH_CALL_TIME = 5e6

# Nanoseconds of a recorded run in one call of the loop in C. Convergence is tested only
# between calls, so up to this much work is wasted at the end.
PATH_CALL_TIME = 1.5e5

# ---- Skipping tiny responsibilities (gaussians/passes.py) ----

# A responsibility under this times the component's weight is left out of the moments.
# Even the sum of a million such terms is below float64's rounding.
NEGLIGIBLE = 1e-22

# Components and columns, at least, for looking for those to save more than it costs.
LEAST_SIZE_FOR_SKIPPING = 12

# If a component gets under this share of the rows that its weight led it to expect,
# the terms left out could matter to it, and the pass is made again in full.
STARVED = 1e-6

# ---- What counts as a collapse (fitting/columns.py, csrc/m_step.c) ----

# A component with a smaller weight has no rows. Dividing by it would risk overflow.
EMPTY_WEIGHT = 1e-100

# A column's conditional variance, as a share of its variance, at least. float64 has 16
# digits, so a matrix holds a smaller one to fewer than 4.
LEAST_VARIANCE_RATIO = 1e-12

# The same with missing cells, since filling those in loses more digits.
LEAST_VARIANCE_RATIO_WITH_MISSING = 1e-8

# A sigma, as a share of its column's spread, at least. It is low enough that it never
# bites on real clusters, however tight or far apart.
LEAST_SIGMA_PER_SPREAD = 1e-12

# A sigma, as a share of its column's values, at least. That is a few rounding errors.
LEAST_SIGMA_PER_VALUE = 1e-15

# A variance under this share of the fine quantisation variance rests on tied values.
# It is under 1 so that a real cluster about one grid step wide keeps its estimate.
TIE_FLOOR_SHARE = 1 / 4

# ---- Measuring the columns (fitting/columns.py, fitting/redundancy.py) ----

# Rows that are measured. They give a median gap to a few percent, and are quick to sort.
MEASURED_ROWS = 1024

# A value is a spike if it is over this many times as common as the values beside it.
# Neighbours in a smooth histogram seldom differ by so much.
SPIKE_RATIO = 4

# Rows. The quantisation variance is halved in a table of so few, where ties are as
# likely to mark the groups as to show a grid.
FEW_ROWS_FOR_TIES = 20

# A component owns a spike if it holds over this share of the spike's rows.
SPIKE_OWNER_SHARE = 0.9

# The error allowed in a sum of columns, as a share of its spread. Text files often keep
# only six digits.
SUM_TOLERANCE = 1e-6

# A sum is kept if it stands in for a missing term in over this share of the rows,
# because dropping it would then lose real information.
INFORMATIVE_SUM_SHARE = 0.05

# The sigma that a redundant column is put back with, as a share of its spread. Its
# square is well above LEAST_VARIANCE_RATIO, so the matrix can still be factored.
REDUNDANT_SIGMA = 1e-4

# ---- The subsample (fitting/partitions.py) ----

# Rows in the subsample, at least. A pass over so few is quick, and a cluster with 1% of
# the data still has dozens. Under NARROW_COLUMNS, twice as many cost no more.
SUBSAMPLE_ROWS = 4096
NARROW_COLUMNS = 16

# Rows for each component. The larger number lets small clusters show, and is given up
# past MOST_OPTIONAL_ROWS in all, where the search would rival the final fit in cost.
ROWS_PER_COMPONENT = 250
LEAST_ROWS_PER_COMPONENT = 50
MOST_OPTIONAL_ROWS = 16384

# Rows for each column of each distinct matrix, so that none is near singular.
ROWS_PER_CORRELATED_COLUMN = 8

# ---- Partitions and starts (fitting/partitions.py, fitting/initialise.py) ----

# Starts in a default fit. The least is one for each of the most reliable recipes.
# With fewer than the most, some seeds miss the best fit of Old Faithful with k = 3.
LEAST_STARTS = 3
MOST_STARTS = 24

# The search may take this many nanoseconds, which nobody notices, or as long as this
# many passes over all the rows, which is about what the final fit takes.
SEARCH_TIME = 5e7
SEARCH_PASSES = 10

# What one start costs in passes over the subsample, with its partition.
PASSES_PER_START = 20

# Centres picked over all the starts, at most, since each takes some calls of NumPy. But
# that rule never brings the starts below STARTS_FOR_ANY_K.
MOST_CENTRES = 72
STARTS_FOR_ANY_K = 12

# Seeds for each component, before merging. With three, every cluster nearly always gets
# one. They are drawn in this many passes, and then get this many steps of k-means.
SURPLUS_FACTOR = 3
SEEDING_PASSES = 8
SURPLUS_K_MEANS_STEPS = 4

# Columns, at most, for whitening. More cost much, and leave all rows equally far apart.
MOST_WHITENED_COLUMNS = 256

# Random rows whose distances find the densest spot, and each row's isolation. Their
# cost grows with the square of the first, and with the second times the subsample.
ROWS_FOR_DENSEST_SPOT = 128
ROWS_FOR_ISOLATION = 256

# Complete rows for each component, that rows with missing cells may borrow values from.
# With fewer than the least, some cluster would have none near it.
LEAST_DONORS = 10
MOST_DONORS = 50

# Rows that an empty group counts as in a start, since EM never revives a weight of 0.
LEAST_START_ROWS = 1e-3

# ---- Short runs, and the choice among them (fitting/multistart.py, evidence.py) ----

# Rows of prior in the penalised likelihood. Any amount bounds it. A whole row would be
# enough to hide thin, tilted clusters.
SEARCH_PRIOR_ROWS = 1 / 16

# Steps in a short run. It gets more than the least while they fit in SHORT_RUN_TIME
# nanoseconds, which is a few times what Python takes to make its start.
LEAST_SHORT_RUN = 10
MOST_SHORT_RUN = 30
SHORT_RUN_TIME = 4e5

# Steps, at most, for a run that goes on after the choice but is not the final fit.
FURTHER_STEPS = 40

# A short run ends when its steps gain less than this many nats a row, which is too
# little to change its rank. On a part of the data, it also ends under this many nats
# for each parameter: a two-hundredth of what each gains there by chance.
SHORT_RUN_TOL = 2.5e-5
SHORT_RUN_TOL_PER_PARAMETER = 2.5e-3

# Rows of prior that the evidence is computed with, strongest first. They run from
# "the groups have one covariance" to "they have nothing in common".
EVIDENCE_PRIOR_ROWS = tuple(4.0**power for power in range(5, -4, -1))

# Nats of evidence that are too close to call, since another prior could move it so
# far. On a very small table that would cover every run, so it is capped for each row.
EVIDENCE_MARGIN = 10
EVIDENCE_MARGIN_PER_ROW = 0.1

# ---- The M-step and its acceleration (csrc/constraints.c, csrc/acceleration.c) ----

# Rounds of the search for equal volumes, shapes or axes. Each M-step goes on from the
# last, so one is enough. The other number is enough to reach the maximum.
ROUNDS_PER_STEP = 1
ROUNDS_TO_CONVERGE = 500

# Rows at the data's mean in the conjugate prior. This is mclust's default shrinkage.
CONJUGATE_MEAN_ROWS = 0.01

# With c for this number, a prior's scale is too wide in a column if both of these hold.
# It is over c times the column's squared spread, so it mostly measures the gaps between
# clusters. And it would add over (spread / k)^2 / c to a cluster's variance, which would
# about double that. Two clusters of 100 rows reach this at 30 sigmas apart.
WIDEST_PRIOR = 4

# Moves that L-BFGS remembers. More gained nothing on overlapping clusters. A huge model
# remembers fewer, to stay near this many numbers, which is 128 MB.
REMEMBERED_MOVES = 5
MOST_REMEMBERED_NUMBERS = 2**24

# EM counts as slow if a step promises over this share of what the last one did. If it
# converges faster than that, a longer step has nothing to add.
SLOW_RATIO = 0.01

# Times that a guess is halved if it lands on no valid mixture, such as one with a
# negative weight. After that it would hardly differ from EM's step.
HALVINGS = 4

# ---- When the final fit stops (gaussians/driver.py) ----

# The default tolerance, in nats a row that may be left to gain. It is this much for
# each nanosecond of a pass, so cheap fits run to many digits. Even the loosest is far
# below the sampling noise.
TOL_PER_NANOSECOND = 3e-13
TIGHTEST_TOL = 1e-10
LOOSEST_TOL = 1e-5

# That tolerance is multiplied by the rows, but by no fewer than this many for each
# parameter. p parameters gain about p / 2 nats by fitting chance features, so at the
# loosest what is left is 0.6% of that. Gains go with the square of a distance, so the
# estimate is then about 8% of its sampling error from the maximum.
TOL_ROWS_PER_PARAMETER = 300

# Iterations after which the tolerance becomes the loosest. An accelerated run that is
# still going then has a spare component, and is creeping along a flat ridge.
PATIENCE = 300

# Nats a row, for the fit of one Gaussian that scales a prior. It converges quickly.
ONE_GAUSSIAN_TOL = 1e-12

# Nats a row that adding up log-densities can lose. A smaller fall is not an error.
SUMMING_ERROR = 1e-9

# Bytes of parameters in a history, at most. It is thinned out beyond that.
HISTORY_BYTES = 32 * 2**20

# ---- Outliers and noise (fitting/outliers.py, fitting/noise.py) ----

# Rows kept from a pass that looks for the worst. More than so many are a cluster, which
# the subsample will have seen.
MOST_WORST_ROWS = 256

# Rows, at most, that show what log-densities are typical. Their lowest 1% is 20 rows.
TYPICAL_ROWS = 2048

# Nats by which a distant row must be worse than the tail of the typical ones suggests.
# e^15 is three million, so chance seldom gives one even in a large table.
DISTANT_MARGIN = 15

# A component with no more rows than this is a few outliers, and not a cluster.
MOST_ROWS_IN_NO_CLUSTER = 5

# A row is named as an outlier only if all three hold, so that heavy tails are not. It
# is this many of the column's spreads from its cluster's mean. Its squared z-score is
# this far above the largest that chance gives. And such rows make this share of the
# cluster's variance, or are in no cluster.
OUTLIER_SPREADS = 3
OUTLIER_MARGIN = 10
OUTLIER_VARIANCE_SHARE = 2 / 3

# Widths of the noise's box. A value further than that beyond it stays outside, as does
# a misplaced decimal point. The box grows at most so many times, each up to sevenfold.
BOX_REACH = 3
BOX_GROWTHS = 8

# Noise with no more than this share of the rows may be outliers. They must have this
# share of an even background's sigma in some column, or else they are a small cluster.
MOST_OUTLIER_SHARE = 0.03
LEAST_OUTLIER_SCATTER = 0.2

# How far a background's means and variances may be from even ones, beyond chance, in
# units of the even sigma. A background that spans 85% of each side passes.
MOST_UNEVENNESS = 1 / 3

# How far a background's sigma in its widest direction may exceed an even one's, beyond
# chance. In two columns, that is a correlation of 0.2.
MOST_EXCESS_SIGMA = 0.1

# The shares of the rows that successive starts leave to noise. They vary widely,
# because noise can be a few outliers or most of the table.
NOISE_SHARES = 0.03, 0.3, 0.6, 0.1, 0.8

# The weight that noise starts with, if a start leaves it none. EM cannot raise a 0.
FIRST_NOISE_WEIGHT = 0.05

# ---- Labels (fitting/labels.py, fitting/unlabelled.py) ----

# To pull a start towards the labelled rows, they weigh this many times the other rows
# together, for this many steps. Any longer and it would forget the other rows' groups.
LABEL_EMPHASIS = 9
LABEL_PULL_STEPS = 4

# Folds of the cross-validation that decides whether unlabelled rows help. It uses about
# this many labelled rows at most, which tell accuracies apart to 2%, and as many others.
# Its fits get few starts, since the labels already say much about where to begin.
FOLDS = 5
CROSS_VALIDATION_ROWS = 1000
CROSS_VALIDATION_STARTS = 4

# ---- Choosing a model (fitting/model_search.py, fitting/model_choice.py) ----

# The largest numbers of components that are tried by default. A longer range is tried
# only if the best model suggests it. The time grows with the square of the last.
LARGEST_K = 9, 18, 36

# Rows for each component, at least, to probe one of those larger numbers at once.
ROWS_PER_PROBED_COMPONENT = 15

# Sigmas within the clusters, in some column, that set a group of a few rows well apart.
# A chance group inside one Gaussian is hardly ever over four from its centre.
SIGMAS_APART = 6

# Rows in a component that is no finding. A small table always has some three rows
# that lie close to a line by chance, and a thin Gaussian gains much from those.
MOST_ROWS_BY_CHANCE = 3

# Cells of data for each covariance parameter, at least, in a model tried by default.
# One with more parameters than that has no chance against their penalty.
CELLS_PER_PARAMETER = 3

# Fresh partitions for each k. At first they are the most reliable recipes. Each time a
# model is refined, it gets one more turn through the other recipes.
FIRST_PARTITIONS = 3
REFINING_PARTITIONS = 10

# Steps in a short run, outside a refinement. With 10, correlated tables such as the
# breast cancer data lose their best start before it has shown its worth.
MODEL_SHORT_RUN = 14

# A model is near the lead if its criterion on the subsample is within this of the best.
# That is about what a better start gains on a small table. So many are refined anyway.
NEAR_THE_LEAD = 40
LEAST_LEADERS = 4

# Refinements in one search, at most, which bounds its time when many models are close.
# On the benchmark's fourteen real tables, 12 already find the same winners as 20.
MOST_REFINEMENTS = 16

# A refinement borrows from this many of the best models with one component more, and
# with one fewer. In each it drops or cuts this many groups, one at a time.
NEIGHBOURS = 2
GROUPS_TO_CHANGE = 3

# Nats by which a run must beat a model's best, to count as a different maximum.
LEAST_IMPROVEMENT = 0.1

# Nats a row that a run may still gain after its short run. It is a generous guess.
HOPED_GAIN = 0.1

# What a final fit may gain in the criterion over a rough one, on the subsample's scale.
WHOLE_FIT_GAIN = 3

# Nats in all that may be left to gain in a fit that is only for ranking, as far as
# that lies between LOOSEST_TOL and this many nats a row.
RANKING_TOL = 0.01
LOOSEST_RANKING_TOL = 1e-4

# ---- Resampling (fitting/resampling.py, fitting/likelihood_ratio.py) ----

# Nats in all that a refit may leave, which moves no estimate by a twentieth of its
# standard error. A run in a batch cannot tell what is left, so it goes on until its
# steps gain much less.
RESAMPLE_TOL = 1e-3
RESAMPLE_STEP_TOL = RESAMPLE_TOL / 30

# Steps that a refit may take even if the model's `max_iter` is less. It equals the
# default `max_iter`.
RESAMPLE_STEPS = 1000

# Nats that a step must gain in the likelihood-ratio test. Its statistic is a few nats,
# and the data and the simulations are treated alike.
RATIO_STEP_TOL = RESAMPLE_TOL / 4

# Resamples that share a generator and a thread. They run as one batch, as far as their
# rows' weights come to no more than this many numbers.
RESAMPLES_PER_BLOCK = 8
MOST_RESAMPLE_WEIGHTS = 10**6

# Nanoseconds for a resample, as timed, for threads to do more than queue for the GIL.
LEAST_THREADED_RESAMPLE = 3e5

# A split puts two halves this many sigmas to either side, which is where the halves of
# a Gaussian have their means. It tries that along this many columns, at most. Or it
# puts one inside the other, with these multiples of the variance, whose mean is 1.
SPLIT_SIGMAS = 0.8
MOST_SPLIT_COLUMNS = 8
SPLIT_VARIANCES = 0.4, 1.6

# ---- Streams (fitting/online.py) ----

# A batch's rows count this many times as much as earlier ones. Those were shared out by
# poorer parameters, so their sums should fade.
BATCH_EMPHASIS = 2

# A redundant column has begun to vary if its mean squared error is this many times the
# variance that it was given, which is four sigmas.
BROKEN_SUM_RATIO = 16

# A collapsed component stays so while its new rows show under this share of its
# variance in some column.
STILL_COLLAPSED_SHARE = 0.01

# Rows that a component needs for each correlated column, before its own covariance is
# trusted. With five, the narrowest direction has about half of its true sigma.
STREAM_ROWS_PER_COLUMN = 5

# Rows that a model stands for, at least, if nobody has said. One more row then hardly
# moves it, and it is all but forgotten after ten times as many.
ASSUMED_ROWS = 1000

# Sigmas of the whole mixture, beyond which a row may be an outlier. That is about where
# the noise's box leaves a value outside.
STREAM_OUTLIER_SIGMAS = 20

# Standard errors by which a batch's mean must have moved, for a stream to seem sorted.
# Chance gives that once in a million batches.
SORTED_STANDARD_ERRORS = 5

# ---- Variational fits (fitting/variational.py) ----

# Starts, at most. With components to spare, nearly any start gives each cluster one.
MOST_VARIATIONAL_STARTS = 6

# Components that must prove to be needed, one after another, before pruning ends. The
# order in which they are tried is a guess, so one is too few.
PRUNING_PATIENCE = 3

# Nats that a step must gain while a component's removal is tried. A component costs at
# least ten times that.
PRUNING_TOL = 0.5

# The default prior's degrees of freedom are d, or up to d^2 / this if that raises the
# bound. In many columns, a weak prior charges each covariance so much that plain groups
# merge. In few columns a strong one would hold all the clusters to one size.
COLUMNS_PER_PRIOR_STRENGTH = 4

# Rounds of pruning, each with the prior's scale measured afresh. The first scale comes
# from too many groups, and so is too small.
PRUNING_ROUNDS = 2

# ---- The perceptron (perceptron.py, estimator/perceptron_training.py) ----

# Epochs by default. With more, the average of the weights starts to learn the noise.
PERCEPTRON_EPOCHS = 20

# The work to spend on finding weights that make no errors, in units x epochs x rows x
# (columns + 4)^2, and the most epochs that it may buy. Many columns get few epochs,
# because such weights are then likely to exist by chance, and to have learnt noise.
SEPARATOR_BUDGET = 4 * 10**7
MOST_SEPARATOR_EPOCHS = 10**5
