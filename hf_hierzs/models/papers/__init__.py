"""The models of Liu et al. (2021) and Yao et al. (2019), with word vectors and the co-occurrence initialisation."""
