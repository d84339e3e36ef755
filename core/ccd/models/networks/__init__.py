"""Everything that is written against Keras. Importing it takes seconds, so that is put off until a network must run."""

from ccd.models.device import start_keras

DEVICE = start_keras()
