"""Fills the table of one instruction set."""

cimport design.rows as rows
cimport fourier.features as features
cimport fourier.normal as normal
cimport fourier.pseudo_gradients as pseudo_gradients
cimport kernels.centring as centring
cimport kernels.tiles as tiles
cimport levels.counts as counts
cimport levels.modes as modes
cimport pairwise.sums as sums
cimport sorted.factors as factors
cimport sorted.moments as moments
cimport sorted.ordering as ordering
cimport sorted.quadrants as quadrants
cimport sorted.spreads as spreads
cimport sorted.sweeps as sweeps
cimport surface.covariance as covariance
cimport surface.mean as mean


cdef void offer_all(Loops* loops) noexcept nogil:
    loops.evaluate_waves = features.evaluate_waves
    loops.normal_product = normal.normal_product
    loops.fourier_workspace = pseudo_gradients.fourier_workspace
    loops.pseudo_gradients = pseudo_gradients.pseudo_gradients
    loops.centre = centring.centre
    loops.add_centring = centring.add_centring
    loops.fill_gram = tiles.fill_gram
    loops.fill_diagonal = tiles.fill_diagonal
    loops.pair_workspace = sums.pair_workspace
    loops.sum_pairs = sums.sum_pairs
    loops.write_records = factors.write_records
    loops.find_mean = factors.find_mean
    loops.running_sums = moments.running_sums
    loops.gaussian_sums = moments.gaussian_sums
    loops.make_keys = ordering.make_keys
    loops.finish_sort = ordering.finish_sort
    loops.unsort = ordering.unsort
    loops.mid_ranks = ordering.mid_ranks
    loops.concordant_sum = quadrants.concordant_sum
    loops.deviation = spreads.deviation
    loops.trimmed_deviation = spreads.trimmed_deviation
    loops.median_distance = spreads.median_distance
    loops.extremes = spreads.extremes
    loops.sweep = sweeps.sweep
    loops.fill_radial = covariance.fill_radial
    loops.fill_with_slopes = covariance.fill_with_slopes
    loops.surface_mean = mean.surface_mean
    loops.hash_rows = rows.hash_rows
    loops.count_agreements = rows.count_agreements
    loops.find_levels = modes.find_levels
    loops.sum_modes = modes.sum_modes
    loops.code_values = counts.code_values
    loops.count_pairs_of_levels = counts.count_pairs_of_levels
