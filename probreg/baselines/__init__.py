"""The classifiers that logistic regression is usually taught beside."""

from probreg.baselines._classifier import Classifier
from probreg.baselines._naive_bayes import NaiveBayes, naive_bayes
from probreg.baselines._perceptron import Perceptron, perceptron

__all__ = ["Classifier", "NaiveBayes", "Perceptron", "naive_bayes", "perceptron"]
