"""The recipe of Zheng, Gong and Xiang (2009). Equation numbers are theirs."""
