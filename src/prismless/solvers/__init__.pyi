from .dictionary_learning import learn_dictionary as learn_dictionary
from .gradient import compound_projection as compound_projection
from .gradient import projected_gradient as projected_gradient
from .interior_point import l1_ls as l1_ls
from .nonnegative import compound as compound
from .nonnegative import nnls as nnls
from .problem import Solution as Solution
from .sparse import lasso as lasso
