"""
Compare models
==============

Choose a model for section 7 of the LSAT (Bock and Lieberman, 1970), and check it with girth.
"""

import psychotext as pt

lsat = pt.load_dataset("lsat7")
rasch, two_pl = (pt.fit_irt(lsat, model=model, priors=None) for model in ("rasch", "2pl"))

print(pt.compare(rasch, two_pl).round(3))
print(pt.cross_check(two_pl).round(4))
print(pt.conditional_rasch(lsat).round(3))
