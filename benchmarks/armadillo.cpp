// EM steps by Armadillo, in place, for peers.py. Arrays are C-ordered, so points are columns.
#include <armadillo>

extern "C" int learn(int full, double *X, int n, int d, int k, int iterations,
                     double *weights, double *means, double *covariances) {
    const arma::mat points(X, d, n, false, true);
    arma::mat mu(means, d, k, false, true);
    arma::rowvec hefts(weights, k, false, true);
    auto fit = [&](auto &model, auto &sigma, const auto &fitted_sigma) {
        model.set_params(mu, sigma, hefts);
        bool ok = model.learn(points, k, arma::eucl_dist, arma::keep_existing, 0, iterations,
                              1e-10, false);
        if (ok) mu = model.means, hefts = model.hefts, sigma = fitted_sigma;
        return ok;
    };
    if (full) {
        arma::gmm_full model;
        arma::cube sigma(covariances, d, d, k, false, true);
        return fit(model, sigma, model.fcovs);
    }
    arma::gmm_diag model;
    arma::mat sigma(covariances, d, k, false, true);
    return fit(model, sigma, model.dcovs);
}
