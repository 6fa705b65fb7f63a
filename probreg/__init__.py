"""Linear and logistic regression with honest uncertainty."""
from probreg.errors import ProbregWarning
