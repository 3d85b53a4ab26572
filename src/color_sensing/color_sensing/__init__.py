"""Colour sampling, calibration, training and inference.

There are two classifiers, and both are built from one model file:

- `ColorModel.predict_labels` labels independent readings with the trained logistic regression
  weights. `rovuno color predict` and the exported Arduino header use it.
- `StreamClassifier` estimates how much of each sensor's spot each colour covers, by linear
  unmixing of the class means. The classifier node uses it. It ignores the trained weights, except
  with a blog model, which has nothing else.
"""
