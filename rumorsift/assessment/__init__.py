"""How good a model is: on test posts where there are any, and from random checks where there are none."""
