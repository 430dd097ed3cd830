// One set, with ties, and a bias and a lapse rate for each judge. The decided judgments come first.
data {
  int N, n_decided, n_items, n_judges;
  array[N] int a, b, judge;
  array[n_decided] int y;
}
parameters {
  sum_to_zero_vector[n_items] theta;
  real rho, log_nu;
  vector[n_judges] beta;
  vector<lower=0, upper=1>[n_judges] epsilon;
}
model {
  vector[N] t = theta[a] - theta[b] + beta[judge];
  vector[N] tie_logit = log_nu - log(2 * cosh(t / 2));
  vector[n_decided] lapse = epsilon[judge[:n_decided]];
  theta ~ normal(0, exp(rho));
  target += rho;  // theta has one free value fewer than its length
  rho ~ normal(0, 0.7);
  log_nu ~ normal(0, 2);
  beta ~ normal(0, 0.3);
  epsilon ~ beta(2, 20);
  0 ~ bernoulli_logit(tie_logit[:n_decided]);
  1 ~ bernoulli_logit(tie_logit[n_decided + 1:]);
  y ~ bernoulli((1 - lapse) .* inv_logit(t[:n_decided]) + lapse / 2);
}
