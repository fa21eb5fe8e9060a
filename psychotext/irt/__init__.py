"""Item response theory: models, marginal maximum likelihood by EM, and scoring."""
