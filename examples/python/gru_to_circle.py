"""Turns the loop that TensorFlow's converter makes of a Keras GRU into Circle's GRU operator.

python gru_to_circle.py ../gru.tflite gru.circle
"""

import sys

import graphir

source, destination = sys.argv[1:]
module, report = graphir.optimize(source, target="circle", explain=True)
print(report)
module.save(destination)
sys.exit(not graphir.verify(source, destination))
