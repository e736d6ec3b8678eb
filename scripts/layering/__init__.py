"""Checks that the code keeps to its layers. Each rule yields what breaks it."""
