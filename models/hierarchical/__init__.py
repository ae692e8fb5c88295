"""Models that are conjugate once a few outer parameters φ are fixed, integrated over those few.

    p(φ | y) ∝ p(φ) p(y | φ)               a `Hyperposterior` tabulates this along a chart
    p(θ | y) = ∫ p(θ | y, φ) p(φ | y) dφ   and gives the nodes of a `QuadratureMixture`

A pooled family states a `Conditional`, from which `Population` draws the chart. For any other
density, `survey` finds one. A batch of outer parameters is an array with their own axis first.

See Gelman and others (2013), sections 5.3 and 5.4, and Rue, Martino and Chopin (2009).
"""
