"""The main job: a table in, a model out."""
