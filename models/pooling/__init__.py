"""What the pooled families share: groups that are independent once their population is fixed.

The population's spread is v = log strength, and t = strength^(−½) is about the groups' relative
sd. Every family has the prior p(strength) ∝ (scale + strength)^(−3/2), which is flat near t = 0.

    posterior.py, metric.py, best.py, fit.py    any pooled family
    distinct.py, conjugate.py, mixtures.py,     those whose group is a Beta or a Gamma, with a
    pair.py, above.py                           population that has a strength and a mean
"""
