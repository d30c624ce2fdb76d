# Lauritzen and Spiegelhalter's network. It has no source, because it ships with the package.
name: asia
kind: network
noise_states: own
