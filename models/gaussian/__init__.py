"""The Gaussian class-conditional family.

One set of formulas serves the three kinds of covariance. The d features fall into F independent
blocks of p: one block of d for "full" and "shared", and d blocks of one for "diagonal". Means have
shape (K, F, p) for K classes. Matrices have shape (B, F, p, p), with B = 1 if shared and else K.
"""
